//! What the filter must know before the first record: the processes and threads older than the trace.
//!
//! Samples begin before the rundown has listed their threads, and some traces list them only at the end.

use rustc_hash::{FxHashMap, FxHashSet};
use tracesift_trace::Targets;

use crate::decode::{Decoded, Lifetimes, Phase, decode, hook};
use crate::record::Record;

#[derive(Clone, Debug)]
pub(super) struct Announcement {
    pub pid: u32,
    pub parent_pid: u32,
    pub name: String,
    pub phase: Phase,
}

/// Takes a first look at the records that a [`Filter`](super::Filter) will get.
#[derive(Debug, Default)]
pub struct Survey {
    lifetimes: Lifetimes,
    elders: Vec<Announcement>,
    /// Later starts, and every end.
    changes: Vec<(Announcement, bool)>,
    /// For each tid, its process if the thread is older than the trace.
    threads: FxHashMap<u32, Option<u32>>,
    /// The first tick of the time range that is to be kept.
    range_start: u64,
    /// For each thread that may be off the CPU by then, when it left.
    pub(super) waiting_since: FxHashMap<u32, u64>,
    pub(super) has_switch_batches: bool,
    pub(super) last_rundown_tick: Option<u64>,
}

impl Survey {
    /// For a filter whose time range starts at this tick.
    pub fn starting_at(range_start: u64) -> Self {
        Self { range_start, ..Self::default() }
    }

    /// Whether a survey for a range from this tick learns anything from the record.
    #[inline]
    pub(crate) fn needs(record: &Record<'_>, range_start: u64) -> bool {
        match record.hook() {
            Some(0x0301..=0x0304 | 0x0327 | 0x0501..=0x0504 | hook::SWITCH_BATCH) => true,
            Some(hook::SWITCH) => record.time < range_start,
            _ => false,
        }
    }

    #[inline]
    pub fn observe(&mut self, record: &Record<'_>) {
        if Self::needs(record, self.range_start) {
            self.learn(record);
        }
    }

    fn learn(&mut self, record: &Record<'_>) {
        match decode(record) {
            Decoded::Switch(switch) => {
                self.waiting_since.remove(&switch.new_tid);
                self.waiting_since.insert(switch.old_tid, record.time);
            }
            Decoded::SwitchBatch(batch) => {
                self.has_switch_batches = true;
                for left in batch.take_while(|left| left.time < self.range_start) {
                    let since = self.waiting_since.entry(left.tid).or_default();
                    *since = left.time.max(*since);
                }
            }
            Decoded::Process(process) => {
                let (pid, parent_pid, phase) = (process.pid, process.parent_pid, process.phase);
                let elder = phase != Phase::Start && !self.lifetimes.is_known(pid);
                let begins = self.lifetimes.begins(pid, parent_pid, phase);
                let announcement = Announcement { pid, parent_pid, name: process.name().into_owned(), phase };
                if elder {
                    self.elders.push(announcement.clone());
                }
                self.changes.push((announcement, begins && !elder));
            }
            Decoded::Thread(thread) => {
                self.threads
                    .entry(thread.tid)
                    .or_insert((thread.phase != Phase::Start).then_some(thread.pid));
                if thread.phase == Phase::Rundown {
                    self.last_rundown_tick = Some(record.time);
                }
            }
            _ => {}
        }
    }

    /// The processes older than the trace, parents first.
    ///
    /// A rundown lists them by age, so a "parent" that is listed after its child only took the pid of the
    /// real one. A process that is known by its end alone has no place in that order.
    pub(super) fn elders(&self) -> Vec<&Announcement> {
        let by_pid: FxHashMap<u32, &Announcement> =
            self.elders.iter().map(|elder| (elder.pid, elder)).collect();
        let (mut ordered, mut placed) = (Vec::new(), FxHashSet::default());
        let listed = |elder: &&Announcement| elder.phase != Phase::End;
        for elder in
            self.elders.iter().filter(listed).chain(self.elders.iter().filter(|elder| !listed(elder)))
        {
            let first = ordered.len();
            let parent = |child: &&Announcement| {
                by_pid.get(&child.parent_pid).copied().filter(|parent| !listed(parent))
            };
            ordered
                .extend(std::iter::successors(Some(elder), parent).take_while(|one| placed.insert(one.pid)));
            ordered[first..].reverse();
        }
        ordered
    }

    /// The tid and pid of each thread older than the trace.
    pub(super) fn elder_threads(&self) -> impl Iterator<Item = (u32, u32)> {
        self.threads.iter().filter_map(|(&tid, &pid)| Some((tid, pid?)))
    }

    /// The pid and name of each process that `targets` would take.
    pub fn matches(&self, targets: &Targets) -> Vec<(u32, String)> {
        let mut targets = targets.clone();
        let mut matched = Vec::new();
        let elders = self.elders().into_iter().map(|elder| (elder, true, false));
        let changes =
            self.changes.iter().map(|(change, begins)| (change, *begins, change.phase == Phase::End));
        for (Announcement { pid, parent_pid, name, .. }, begins, ends) in elders.chain(changes) {
            if begins && targets.process_started(*pid, Some(*parent_pid), name) {
                matched.push((*pid, name.clone()));
            }
            if ends {
                targets.process_ended(*pid);
            }
        }
        matched
    }
}
