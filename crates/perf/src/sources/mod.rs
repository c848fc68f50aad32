//! Turns a plan into the perf events that carry it out.

mod counters;
mod file_calls;
mod providers;
mod tracefs;
mod uprobes;
mod usdt;

use perf_event_open_sys::bindings as sys;
use tracesift_plan::Plan;
use tracesift_trace::{EventTypeId, MetricId, Trace};

pub use self::counters::{Counter, counters};
pub use self::file_calls::{Call, FileCall};
pub use self::providers::{Listed, providers, usdt_probes};
use self::tracefs::Tracefs;
use crate::Error;
use crate::bpf::Copier;
use crate::kernel::event::{Attributes, Event, Subject, USER_REGISTERS};
use crate::records::{Field, Format};

pub const KERNEL_REMEDY: &str = "Record with sudo, or run `sudo sysctl kernel.perf_event_paranoid=1`.";

/// What the samples of a source mean.
pub enum Role {
    /// No samples, but the records of processes, threads and mappings.
    Lifetimes,
    Samples {
        metric: MetricId,
        weight: u64,
    },
    /// No samples, but the records of context switches.
    Switches,
    /// The stack of a thread that is about to leave the CPU.
    WaitStacks,
    Wakings {
        woken: Field,
    },
    /// The values of the gathered counters in its group.
    Readings,
    /// A counter that is only read.
    Gathered(MetricId),
    SoftwareEvent(EventTypeId),
    /// One without a `kind` is recorded only to follow file descriptors.
    Tracepoint {
        kind: Option<EventTypeId>,
        format: Format,
        file_call: Option<FileCall>,
    },
}

/// What this recording may do.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    /// A CPU on which to try events.
    pub cpu: u16,
    pub kernel: bool,
    pub kernel_names: bool,
    /// BPF can copy stacks.
    pub deep: bool,
    /// BPF can tell the targets' threads from others.
    pub knows_targets: bool,
    /// How much of a stack the kernel copies otherwise.
    pub copy_bytes: u32,
}

/// The type and the code that an event has on one kind of core.
struct Variant {
    cpus: Vec<u16>,
    kind: u32,
    config: u64,
}

/// An event that is opened for each target and CPU.
pub struct Source {
    pub name: String,
    pub role: Role,
    pub attributes: Attributes,
    /// It belongs to the group of the nearest source before it that does not.
    pub in_group: bool,
    /// BPF copies its stacks.
    pub deep: bool,
    /// It sees every process, so its records must be filtered.
    pub machine_wide: bool,
    variants: Vec<Variant>,
}

impl Source {
    /// A source that counts, and samples after each `period` events unless that is zero.
    fn new(
        name: impl ToString,
        role: Role,
        mut attributes: Attributes,
        period: u64,
        abilities: Abilities,
    ) -> Self {
        attributes.sample_period = period;
        attributes.include_kernel(abilities.kernel);
        let (name, variants) = (name.to_string(), Vec::new());
        Self { name, role, attributes, in_group: false, deep: false, machine_wide: false, variants }
    }

    fn with_stacks(mut self, abilities: Abilities) -> Self {
        // A program on a tracepoint would run for every process of the machine.
        self.deep = abilities.deep && self.attributes.type_ != sys::PERF_TYPE_TRACEPOINT;
        let attributes = &mut self.attributes;
        attributes.sample_type |= u64::from(sys::PERF_SAMPLE_CALLCHAIN | sys::PERF_SAMPLE_REGS_USER);
        attributes.sample_regs_user = USER_REGISTERS;
        // Only the kernel's walk of frame pointers reaches a coroutine's parent stack. A wait is too cheap for it.
        attributes.set_exclude_callchain_user((self.deep && matches!(self.role, Role::WaitStacks)).into());
        attributes.set_exclude_callchain_kernel((!abilities.kernel).into());
        if !self.deep {
            attributes.sample_type |= u64::from(sys::PERF_SAMPLE_STACK_USER);
            attributes.sample_stack_user = abilities.copy_bytes;
        }
        self
    }

    pub fn is_own_timer(&self) -> bool {
        !self.machine_wide && matches!(self.role, Role::Samples { metric: MetricId::CPU, .. })
    }

    pub fn attributes_on(&self, cpu: u16) -> Attributes {
        let mut attributes = self.attributes.clone();
        if let Some(variant) = self.variants.iter().find(|variant| variant.cpus.contains(&cpu)) {
            (attributes.type_, attributes.config) = (variant.kind, variant.config);
        }
        attributes
    }

    /// Opens it once, so that what cannot be had is known before a target is touched.
    fn try_out(&self, abilities: Abilities) -> std::io::Result<Event> {
        let subject = if self.machine_wide { Subject::Machine } else { Subject::own() };
        Event::open(&self.attributes_on(abilities.cpu), subject, abilities.cpu, None)
    }
}

/// All sources of a recording.
pub struct Sources {
    pub all: Vec<Source>,
    abilities: Abilities,
    /// One event of each tracepoint, with its source's index. It stays open, since closing the last one
    /// takes the kernel 30 ms.
    trials: Vec<(Event, usize)>,
    /// Dropped last, since it removes the probes.
    tracefs: Option<Tracefs>,
}

impl Sources {
    /// Adds the metrics, event types and notices of the plan to the trace.
    pub fn new(plan: &Plan, period_ns: u64, abilities: Abilities, trace: &mut Trace) -> Result<Self, Error> {
        let mut sources = Self { all: Vec::new(), abilities, trials: Vec::new(), tracefs: None };
        sources.add_lifetimes();
        sources.add_timer(period_ns);
        if plan.cswitch || plan.has_keyword("CSwitch") || plan.has_keyword("CompactCSwitch") {
            sources.add_waits(trace);
        }
        sources.add_counters(&plan.counters, period_ns, trace)?;
        sources.add_providers(plan, trace)?;
        Ok(sources)
    }

    fn add_lifetimes(&mut self) {
        let mut attributes = Attributes::dummy();
        attributes.set_task(1);
        attributes.set_comm(1);
        attributes.set_comm_exec(1);
        attributes.set_mmap(1);
        attributes.set_mmap2(1);
        attributes.set_build_id(1);
        self.all.push(Source::new("processes", Role::Lifetimes, attributes, 0, self.abilities));
    }

    /// A thread's own timer starts with the thread, and so never sees its first interval. The timer of a
    /// CPU has no such bias. It interrupts other processes too, so it is used only at modest rates.
    fn add_timer(&mut self, period_ns: u64) {
        const SHORTEST_CPU_PERIOD_NS: u64 = 500_000;
        let machine_wide = self.abilities.knows_targets && period_ns >= SHORTEST_CPU_PERIOD_NS;
        // Slightly off, or it would keep step with whatever wakes on the kernel's tick.
        let period_ns = if machine_wide { period_ns - period_ns / 1000 } else { period_ns };
        let source = timer(Role::Samples { metric: MetricId::CPU, weight: 1 }, period_ns, self.abilities);
        self.all.push(Source { machine_wide, ..source }.with_stacks(self.abilities));
    }

    /// Has BPF copy the paths of the system calls. Where it cannot, the kernel's own fields remain.
    pub fn copy_paths(&self, copier: &Copier) {
        for (trial, index) in &self.trials {
            if let Role::Tracepoint { format, .. } = &self.all[*index].role {
                let offsets: Vec<_> = format.fields.iter().filter_map(|field| field.path_pointer).collect();
                if !offsets.is_empty() {
                    let _ = copier.copy_paths(trial, &offsets);
                }
            }
        }
    }

    fn add_waits(&mut self, trace: &mut Trace) {
        let abilities = self.abilities;
        let mut attributes = Attributes::dummy();
        attributes.set_context_switch(1);
        self.all.push(Source::new("context switches", Role::Switches, attributes, 0, abilities));
        if abilities.kernel {
            self.all.push(each_switch(Role::WaitStacks, abilities).with_stacks(abilities));
        } else {
            trace.info.notice("Waits have their times but no stacks.", KERNEL_REMEDY);
        }
        if self.add_wakings().is_none() {
            trace.info.notice(
                "Wake-ups were not recorded: waits name no waker, and time spent runnable after one counts as blocked.",
                "Record with sudo, outside a container.",
            );
        }
    }

    /// For the whole machine, since anyone may wake a target.
    fn add_wakings(&mut self) -> Option<()> {
        // The ids in a tracepoint's fields are those of the first namespace.
        crate::kernel::settings::is_in_first_pid_namespace().then_some(())?;
        let format = self.tracefs().ok()?.format("sched", "sched_waking")?;
        let role = Role::Wakings { woken: format.field("pid")?.clone() };
        let source = tracepoint("wake-ups", role, format.id, self.abilities);
        self.add_tried(Source { machine_wide: true, ..source }).ok()
    }

    fn add_tried(&mut self, source: Source) -> std::io::Result<()> {
        let trial = source.try_out(self.abilities)?;
        self.trials.extend(
            (source.attributes.type_ == sys::PERF_TYPE_TRACEPOINT).then_some((trial, self.all.len())),
        );
        self.all.push(source);
        Ok(())
    }

    fn tracefs(&mut self) -> Result<&mut Tracefs, Error> {
        let tracefs = self.tracefs.take().map_or_else(Tracefs::open, Ok)?;
        Ok(self.tracefs.insert(tracefs))
    }
}

/// The software clock, also where there are counters: each of its samples stands for the same time, at
/// any frequency and on any kind of core.
fn timer(role: Role, period_ns: u64, abilities: Abilities) -> Source {
    let mut attributes = Attributes::software(sys::PERF_COUNT_SW_CPU_CLOCK);
    attributes.set_exclude_idle(1);
    Source::new("CPU samples", role, attributes, period_ns, abilities)
}

fn each_switch(role: Role, abilities: Abilities) -> Source {
    Source::new(
        "context switches",
        role,
        Attributes::software(sys::PERF_COUNT_SW_CONTEXT_SWITCHES),
        1,
        abilities,
    )
}

fn tracepoint(name: impl ToString, role: Role, id: u64, abilities: Abilities) -> Source {
    let mut attributes = Attributes::new(sys::PERF_TYPE_TRACEPOINT, id);
    // Without its period, a tracepoint that counts nanoseconds gives a sample for each of them.
    attributes.sample_type |= u64::from(sys::PERF_SAMPLE_RAW | sys::PERF_SAMPLE_PERIOD);
    Source::new(name, role, attributes, 1, abilities)
}

/// Fails the recording for something that it must have, and otherwise leaves a notice.
fn refuse_or_skip(error: Error, strict: bool, trace: &mut Trace) -> Result<(), Error> {
    if strict {
        return Err(error);
    }
    trace.info.notice(format!("Skipped: {error}."), "");
    Ok(())
}
