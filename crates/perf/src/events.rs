//! The events that a recording has open: each source, on each CPU, for each subject.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use perf_event_open_sys::bindings as sys;
use rustc_hash::FxHashMap;

use crate::bpf::Copier;
use crate::kernel::event::{Event, Subject};
use crate::kernel::ring::Rings;
use crate::kernel::wait_for;
use crate::sources::{Role, Source, Sources};
use crate::track::Opened;
use crate::{Error, Scope};

pub struct Events {
    scope: Scope,
    /// Each with its source's index. They are closed before the sources remove their probes.
    open: Vec<(Event, usize)>,
    pub sources: Sources,
    pub copier: Option<Copier>,
    pub rings: Rings,
    /// The number of open events at which it is worth looking for ended ones.
    sweep_at: usize,
    lost_by_closed: u64,
}

impl Events {
    pub fn new(scope: Scope, sources: Sources, copier: Option<Copier>, rings: Rings) -> Self {
        copier.iter().for_each(|copier| sources.copy_paths(copier));
        Self { scope, open: Vec::new(), sources, copier, rings, sweep_at: 64, lost_by_closed: 0 }
    }

    pub fn len(&self) -> usize {
        self.open.len()
    }

    pub fn close_from(&mut self, first: usize) {
        self.open.truncate(first);
    }

    /// Opens the sources that belong on this subject, on every CPU. Unless they wait for an exec, only
    /// that for lifetimes starts at once, so that nothing is missed before `/proc` is read.
    pub fn open(
        &mut self,
        subject: Subject,
        on_exec: bool,
        ids: &mut FxHashMap<u64, Opened>,
    ) -> Result<(), Error> {
        for (sample_ring, mapping_ring) in self.rings.for_samples().iter().zip(self.rings.for_mappings()) {
            let mut leader = 0;
            for (index, source) in self.sources.all.iter().enumerate() {
                if (subject == Subject::Machine) != (source.machine_wide || self.scope == Scope::Machine) {
                    continue;
                }
                let is_lifetimes = matches!(source.role, Role::Lifetimes);
                let mut attributes = source.attributes_on(sample_ring.cpu);
                if subject != Subject::Machine {
                    attributes.set_inherit(1);
                    attributes.set_inherit_thread((self.scope == Scope::Targets).into());
                    attributes.sig_data = self.copier.as_ref().and_then(Copier::mark).unwrap_or(0);
                }
                attributes.set_enable_on_exec(on_exec.into());
                attributes.set_disabled((!source.in_group && (on_exec || !is_lifetimes)).into());
                if attributes.read_format == 0 {
                    attributes.read_format = sys::PERF_FORMAT_LOST.into();
                }
                let open = || {
                    let leader = source.in_group.then(|| &self.open[leader].0);
                    let event = Event::open_with_fallback(attributes, subject, sample_ring.cpu, leader)?;
                    event.write_to(if is_lifetimes { &mapping_ring.owner } else { &sample_ring.owner })?;
                    if let Some(copier) = self.copier.as_ref().filter(|_| source.deep) {
                        event.set_program(copier.stack_program())?;
                    }
                    io::Result::Ok((event.id()?, event))
                };
                let (id, event) = open().map_err(|cause| Error::of_event(&source.name, subject, cause))?;
                let root = if let Subject::Thread(tid) = subject { tid } else { 0 };
                ids.insert(id, Opened { source: index, root });
                if !source.in_group {
                    leader = self.open.len();
                }
                self.open.push((event, index));
            }
        }
        Ok(())
    }

    pub fn enable_from(&self, first: usize) -> Result<(), Error> {
        let mut events = self.open[first..].iter();
        events
            .try_for_each(|(event, _)| event.set_enabled(true))
            .map_err(Error::system("starting the events"))
    }

    pub fn disable(&self) {
        for (event, _) in &self.open {
            // It fails only for an event that has stopped already.
            let _ = event.set_enabled(false);
        }
    }

    /// Closes the events whose thread and all its heirs have ended, and gives their ids. Asking uses up
    /// the rings' wake-ups, so they must be drained next.
    pub fn close_ended(&mut self) -> Vec<u64> {
        if self.open.len() < self.sweep_at {
            return Vec::new();
        }
        let states = wait_for(self.open.iter().map(|(event, _)| event.as_fd()), Duration::ZERO);
        let mut has_ended = states.into_iter().flatten().map(|state| state & libc::POLLHUP != 0);
        let ended: Vec<_> = self.open.extract_if(.., |_| has_ended.next() == Some(true)).collect();
        self.lost_by_closed +=
            ended.iter().filter_map(|(event, index)| lost(event, &self.sources.all[*index])).sum::<u64>();
        self.sweep_at = self.sweep_at.max(2 * self.open.len());
        ended.iter().filter_map(|(event, _)| event.id().ok()).collect()
    }

    /// All records that had no room in a ring. `None` before Linux 6.0.
    pub fn lost(&self) -> Option<u64> {
        let open = self.open.iter().map(|(event, index)| lost(event, &self.sources.all[*index]));
        let pieces = self.copier.iter().flat_map(Copier::events).map(Event::lost);
        open.chain(pieces).chain([Some(self.lost_by_closed)]).sum()
    }

    /// The targets' CPU time, where each has a timer of its own.
    pub fn timed_ns(&self) -> Option<u64> {
        let timers = self.open.iter().filter(|(_, index)| self.sources.all[*index].is_own_timer());
        let counts = timers
            .filter(|_| self.scope != Scope::Machine)
            .filter_map(|(event, _)| event.read().ok()?.first().copied());
        counts.reduce(u64::saturating_add)
    }
}

fn lost(event: &Event, source: &Source) -> Option<u64> {
    // What a group loses is made up for by its next reading.
    if source.attributes.read_format == 0 { event.lost() } else { Some(0) }
}
