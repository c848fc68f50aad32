//! Turns the records of a file, in time order, into the rows of a trace.

use rustc_hash::{FxHashMap, FxHashSet};
use tracesift_trace::{
    Builder, Event, EventType, EventTypeId, Info, Loss, Metric, MetricId, MetricKind, ProcessId,
    Sample as Row, StackId, ThreadId, Trace, Waker,
};

use super::Options;
use super::code::{Code, Sampled};
use super::description::Description;
use crate::records::{Field, Format, Layout, Origin, Record, Sample, is_of_kernel, part};

/// A thread is sampled for a moment after the record of its exit.
const LINGERING_NS: u64 = 1_000_000_000;

/// What the samples of an event become.
struct Role {
    /// They are the trace's samples. Those of other events are weights under the events' names.
    is_main: bool,
    metric: Option<MetricId>,
    tracepoint: Option<(EventTypeId, Format)>,
    /// The field with the thread that it wakes.
    woken: Option<Field>,
}

pub struct Tracker<'a> {
    pub description: Description,
    with_events: bool,
    builder: Builder,
    code: Code<'a>,
    roles: FxHashMap<usize, Role>,
    /// The subject of the event that gives the trace its samples.
    main: Option<(u32, u64)>,
    /// The clock's reading at the start of the trace.
    origin_ns: Option<u64>,
    now_ns: u64,
    /// The threads that have been announced and have not exited.
    running: FxHashMap<ProcessId, FxHashSet<u32>>,
    /// The stacks of threads that are about to leave their CPUs.
    leaving: FxHashMap<ThreadId, StackId>,
    /// The last value of each counter that is read with another's samples, by id.
    readings: FxHashMap<u64, u64>,
    /// The sum of the losses that perf appends at the end, which repeats those that the kernel told of.
    final_losses: u64,
    unreadable: u64,
}

impl<'a> Tracker<'a> {
    pub fn new(description: Description, options: Options<'a>) -> Self {
        Self {
            description,
            with_events: options.with_events,
            builder: Builder::default(),
            code: Code::new(options),
            roles: FxHashMap::default(),
            main: None,
            origin_ns: None,
            now_ns: 0,
            running: FxHashMap::default(),
            leaving: FxHashMap::default(),
            readings: FxHashMap::default(),
            final_losses: 0,
            unreadable: 0,
        }
    }

    pub fn handle(&mut self, words: &[u64]) {
        let Some((index, origin, record)) = self.description.parse(words) else {
            return self.unreadable += 1;
        };
        if origin.time_ns != 0 {
            self.now_ns =
                self.now_ns.max(origin.time_ns.saturating_sub(*self.origin_ns.get_or_insert(origin.time_ns)));
        }
        let (builder, time_ns) = (&mut self.builder, self.now_ns);
        match record {
            Record::Sample { in_kernel, body } => {
                let layout = Layout { family: self.description.family, ..self.description.events[index].layout };
                match Sample::parse(body, &layout) {
                    Some(sample) => self.sample(index, origin, in_kernel, &sample),
                    None => self.unreadable += 1,
                }
            }
            Record::Mapped(mapped) if is_of_kernel(words[0]) || mapped.pid == u32::MAX => {
                self.code.mapped_in_kernel(builder, &self.description, &mapped);
            }
            Record::Mapped(mapped) => self.code.mapped(builder, &self.description, time_ns, &mapped),
            Record::Named { pid, tid, name, exec } => self.named(pid, tid, &String::from_utf8_lossy(name), exec),
            Record::Forked { pid, tid, parent } => self.forked(pid, tid, parent, origin.time_ns == 0),
            Record::Exited { tid } => {
                let Some(thread) = builder.find_thread(tid) else { return };
                let process = builder.trace.threads[thread].process;
                builder.thread_ended(time_ns, thread);
                if self.running.get_mut(&process).is_some_and(|tids| tids.remove(&tid) && tids.is_empty()) {
                    self.running.remove(&process);
                    builder.process_ended(time_ns, process);
                    builder.forget_before(time_ns.saturating_sub(LINGERING_NS));
                }
            }
            // The idle task does not wait, and a thread that has been reaped has no ids.
            Record::SwitchedOut { .. } | Record::SwitchedIn if matches!(origin.tid, 0 | u32::MAX) => {}
            Record::SwitchedOut { preempted } => {
                let thread = builder.thread(time_ns, origin.pid, origin.tid);
                builder.switched_out(time_ns, thread, preempted, self.leaving.remove(&thread).unwrap_or(StackId::EMPTY));
            }
            Record::SwitchedIn => {
                let thread = builder.thread(time_ns, origin.pid, origin.tid);
                builder.switched_in(time_ns, thread, None);
            }
            Record::Lost { count } if origin.time_ns == 0 => self.final_losses = self.final_losses.saturating_add(count),
            Record::Lost { count } => {
                builder.trace.losses.push(Loss { start_ns: time_ns, end_ns: time_ns, count });
                builder.abandon_waits();
            }
            Record::Throttled => builder.trace.info.notice(
                "The kernel paused sampling at times because it took too long, and does not count what that skipped.",
                "Record at a lower frequency.",
            ),
            Record::Other => {}
        }
    }

    fn named(&mut self, pid: u32, tid: u32, name: &str, exec: bool) {
        let builder = &mut self.builder;
        let (thread, process) = (builder.thread(self.now_ns, pid, tid), builder.process(pid));
        builder.thread_named(thread, name);
        self.running.entry(process).or_default().insert(tid);
        if exec {
            builder.process_execed(self.now_ns, process, name);
            self.code.execed(process);
        } else if pid == tid {
            // Before Linux 3.16 nothing tells an exec from a change of name.
            name.clone_into(&mut builder.trace.processes.edit(process).name);
        }
    }

    /// Perf also writes such a record for each thread that `is_older` than the recording.
    fn forked(&mut self, pid: u32, tid: u32, (parent_pid, parent_tid): (u32, u32), is_older: bool) {
        let (builder, time_ns) = (&mut self.builder, self.now_ns);
        let name = builder.find_thread(parent_tid).map(|parent| builder.trace.threads[parent].name.clone());
        let process = match builder.find_process(parent_pid) {
            _ if pid == parent_pid || pid != tid => builder.process(pid),
            Some(parent) if !is_older => builder.process_forked(time_ns, pid, parent),
            _ => builder.process_started(time_ns, pid, Some(parent_pid), ""),
        };
        let thread = builder.thread_started(time_ns, process, tid);
        builder.thread_named(thread, &name.unwrap_or_default());
        self.running.entry(process).or_default().insert(tid);
    }

    fn sample(&mut self, index: usize, origin: Origin, in_kernel: bool, sample: &Sample<'_>) {
        if !self.roles.contains_key(&index) {
            let role = self.role(index);
            self.roles.insert(index, role);
        }
        let (builder, time_ns, event, role) =
            (&mut self.builder, self.now_ns, &self.description.events[index], &self.roles[&index]);
        let thread = builder.thread(time_ns, origin.pid, origin.tid);
        let stack =
            self.code.stack(builder, &Sampled { time_ns, thread, event, in_kernel, pc: origin.pc, sample });
        let (row, trace) = (Row::cpu(time_ns, thread, sample.cpu, stack), &mut builder.trace);
        trace.samples.extend(role.is_main.then_some(row));
        trace.samples.extend(role.metric.map(|metric| Row {
            metric,
            weight: event.weight(sample.period),
            ..row
        }));
        for (id, value) in sample.counters() {
            let growth = value.saturating_sub(self.readings.insert(id, value).unwrap_or(0));
            if let Some(member) =
                self.description.event_with_id(id).filter(|&member| member != index && growth > 0)
            {
                let metric = trace
                    .metrics
                    .intern(Metric::new(self.description.events[member].counter_name(), MetricKind::Count));
                trace.samples.push(Row { metric, weight: growth.try_into().unwrap_or(u32::MAX), ..row });
            }
        }
        if let Some((kind, format)) = role.tracepoint.as_ref().filter(|_| self.with_events) {
            let stack = if event.layout.has(part::CALLCHAIN) { stack } else { StackId::EMPTY };
            trace.events.push(
                Event::new(time_ns, thread, sample.cpu, *kind, stack),
                format.values(sample.raw, &[], |_| true),
            );
        }
        if event.is_at_switches() {
            self.leaving.insert(thread, stack);
        }
        // In a pid namespace, the ids in a tracepoint are other than those of the records.
        let has_our_ids = || sample.raw.get(4..8) == Some(&origin.tid.to_le_bytes());
        if let Some(woken) = role
            .woken
            .as_ref()
            .filter(|_| has_our_ids())
            .and_then(|field| builder.find_thread(field.number(sample.raw)? as u32))
        {
            let by_interrupt = Format::in_interrupt(sample.raw) || origin.tid == 0;
            builder.woken(
                time_ns,
                woken,
                if by_interrupt { Waker::Interrupt } else { Waker::Thread(thread) },
            );
        }
    }

    fn role(&mut self, index: usize) -> Role {
        let Description { events, tracepoints, .. } = &self.description;
        let (event, trace) = (&events[index], &mut self.builder.trace);
        let main = self.main.get_or_insert_with(|| {
            let timer = events.iter().find(|event| event.interval_ns().is_some());
            timer.or(events.iter().find(|event| !event.is_dummy())).unwrap_or(event).subject()
        });
        let is_main = event.subject() == *main;
        if is_main {
            match event.interval_ns() {
                Some(interval_ns) => trace.info.sample_interval_ns = interval_ns,
                None => trace
                    .info
                    .notice(format!("The samples are those of {}, not of CPU time.", event.label()), ""),
            }
            if !event.layout.has(part::CALLCHAIN) {
                trace.info.notice(
                    "Perf recorded no stacks, only where each sample fell.",
                    "Record with `--call-graph dwarf` or `-g`.",
                );
            }
        }
        // The main event's periods differ where perf adjusts them to a frequency, so they are a weight too.
        let kind = if is_main { MetricKind::Count } else { MetricKind::Sampled };
        let has_weight = !is_main || !event.is_clock() && event.tracepoint().is_none();
        let described = event.tracepoint().and_then(|id| tracepoints.get(&id));
        let tracepoint = described.map(|(system, name, format)| {
            let fields = format.fields.iter().map(|field| field.name.clone()).collect();
            let kind =
                EventType { provider: system.clone(), name: name.clone(), fields, ..EventType::default() };
            (trace.event_types.intern(kind), format.clone())
        });
        let waking = described.filter(|(_, name, _)| ["sched_waking", "sched_wakeup"].contains(&&**name));
        Role {
            is_main,
            metric: has_weight.then(|| trace.metrics.intern(Metric::new(event.counter_name(), kind))),
            tracepoint,
            woken: waking.and_then(|(.., format)| format.field("pid").cloned()),
        }
    }

    pub fn finish(mut self) -> Trace {
        self.code.name_jit_frames(&mut self.builder, &self.description, self.now_ns);
        let (builder, described) = (&mut self.builder, self.description.info);
        for (pid, name) in [(0, "swapper"), (u32::MAX, "[no process]")] {
            builder
                .find_process(pid)
                .inspect(|&process| builder.trace.processes.edit(process).name = name.into());
        }
        let trace = &mut builder.trace;
        if let count @ 1.. = self.final_losses.saturating_sub(trace.lost_events()) {
            trace.losses.push(Loss { start_ns: 0, end_ns: self.now_ns, count });
        }
        if self.unreadable > 0 {
            trace.complete = false;
            trace.info.notice(
                format!("{} damaged records were skipped.", self.unreadable),
                "Copy or record it again.",
            );
        }
        let started = self.description.clock_offset_ns.zip(self.origin_ns);
        trace.info = Info {
            source: "perf".into(),
            started_unix_ns: started
                .map_or(0, |(offset_ns, origin_ns)| offset_ns.wrapping_add_unsigned(origin_ns)),
            sample_interval_ns: trace.info.sample_interval_ns,
            notices: std::mem::take(&mut trace.info.notices),
            ..described
        };
        self.builder.finish(self.now_ns)
    }
}
