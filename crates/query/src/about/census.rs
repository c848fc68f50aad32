//! One pass over all records.

use rustc_hash::FxHashMap;
use tracesift_plan::counters::perf_name;
use tracesift_trace::{Id, Metric, MetricId, MetricKind, Trace};

use crate::{Unit, WaitPart, Weight};

pub struct Census {
    /// Samples of the timer and of sampled counters.
    pub samples: u64,
    pub samples_by_thread: Vec<u64>,
    /// For each thread, the time of its first sample or wait, or `u64::MAX`.
    pub first_seen_ns: Vec<u64>,
    /// For each thread, whether it has any record.
    pub is_active: Vec<bool>,
    /// The most frequent first.
    pub event_kinds: Vec<EventKind>,
    pub kind_of_type: Vec<usize>,
    /// The counters that were gathered; without any, those that were sampled.
    pub counters: Vec<MetricId>,
    /// Where cycles and instructions are in `counters`.
    pub cpi: Option<(usize, usize)>,
    /// What the trace can be weighed by. The first is the default.
    pub weights: Vec<WeightChoice>,
}

/// The events of one provider and name, whatever their fields.
#[derive(Clone, Debug)]
pub struct EventKind {
    pub provider: String,
    pub provider_guid: String,
    pub name: String,
    pub count: u64,
}

impl EventKind {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.provider, self.name)
    }
}

#[derive(Clone, Debug)]
pub struct WeightChoice {
    pub weight: Weight,
    /// As `--weight` takes it.
    pub name: String,
    pub label: String,
    pub unit: Unit,
}

pub(super) fn unit_of(metric: &Metric) -> Unit {
    let is_time =
        metric.kind == MetricKind::Nanoseconds || matches!(&*metric.name, "task-clock" | "cpu-clock");
    if is_time { Unit::Nanoseconds } else { Unit::Count }
}

impl Census {
    pub(crate) fn of(trace: &Trace) -> Self {
        let threads = trace.threads.len();
        let metrics = trace.metrics.rows();
        let mut is_used = vec![false; metrics.len()];
        let (mut samples_by_thread, mut first_seen_ns) = (vec![0; threads], vec![u64::MAX; threads]);
        for sample in trace.samples.iter().rev() {
            is_used[sample.metric.index()] = true;
            samples_by_thread[sample.thread.index()] +=
                metrics[sample.metric.index()].kind.samples(sample.weight.into());
            first_seen_ns[sample.thread.index()] = sample.time_ns;
        }
        for wait in &trace.waits {
            first_seen_ns[wait.thread.index()] = first_seen_ns[wait.thread.index()].min(wait.start_ns);
        }
        let mut is_active: Vec<bool> = first_seen_ns.iter().map(|&time_ns| time_ns != u64::MAX).collect();
        for thread in
            trace.events.rows.iter().map(|event| event.thread).chain(trace.file_io.iter().map(|io| io.thread))
        {
            is_active[thread.index()] = true;
        }

        let used: Vec<_> = trace.metrics.iter().filter(|(id, _)| is_used[id.index()]).collect();
        let of_kind = |kind| used.iter().filter(move |(_, metric)| metric.kind == kind).map(|&(id, _)| id);
        let mut counters: Vec<MetricId> = of_kind(MetricKind::Gathered).collect();
        if counters.is_empty() {
            counters.extend(of_kind(MetricKind::Sampled));
        }
        let find = |name: &str| counters.iter().position(|&id| perf_name(&trace.metrics[id].name) == name);
        let (event_kinds, kind_of_type) = event_kinds(trace);
        Self {
            samples: samples_by_thread.iter().sum(),
            samples_by_thread,
            first_seen_ns,
            is_active,
            cpi: find("cycles").zip(find("instructions")),
            counters,
            weights: weight_choices(trace, &used, &event_kinds),
            event_kinds,
            kind_of_type,
        }
    }
}

fn event_kinds(trace: &Trace) -> (Vec<EventKind>, Vec<usize>) {
    let mut by_type = vec![0; trace.event_types.len()];
    for event in &trace.events.rows {
        by_type[event.kind.index()] += 1;
    }
    let types = trace.event_types.rows();
    let mut by_name = FxHashMap::default();
    for (of, count) in types.iter().zip(by_type).filter(|&(_, count)| count > 0) {
        let new = || EventKind {
            provider: of.provider.clone(),
            provider_guid: of.provider_guid.clone(),
            name: of.name.clone(),
            count: 0,
        };
        by_name.entry((&of.provider, &of.name)).or_insert_with(new).count += count;
    }
    let mut kinds: Vec<EventKind> = by_name.into_values().collect();
    kinds.sort_unstable_by(|a, b| (b.count, &a.provider, &a.name).cmp(&(a.count, &b.provider, &b.name)));
    let index: FxHashMap<_, usize> = kinds.iter().map(|kind| (&kind.provider, &kind.name)).zip(0..).collect();
    let kind_of_type =
        types.iter().map(|of| index.get(&(&of.provider, &of.name)).copied().unwrap_or(usize::MAX)).collect();
    (kinds, kind_of_type)
}

fn weight_choices(trace: &Trace, metrics: &[(MetricId, &Metric)], kinds: &[EventKind]) -> Vec<WeightChoice> {
    let choice = |weight, name: &str, label: &str, unit| WeightChoice {
        weight,
        name: name.into(),
        label: label.into(),
        unit,
    };
    let of_metric = |&(id, metric): &(MetricId, &Metric)| {
        let label = if id == MetricId::CPU { "Samples" } else { &metric.name };
        choice(Weight::Metric(id), &metric.name, label, unit_of(metric))
    };
    // What has stacks comes first, as it makes the better default and wins a shared name.
    let (gathered, with_stacks): (Vec<_>, Vec<_>) =
        metrics.iter().partition(|(_, metric)| metric.kind == MetricKind::Gathered);
    let mut choices: Vec<WeightChoice> = with_stacks.iter().map(of_metric).collect();
    if !trace.waits.is_empty() {
        choices.extend([
            choice(Weight::Wait(WaitPart::Whole), "wait", "Waiting", Unit::Nanoseconds),
            choice(Weight::Wait(WaitPart::Blocked), "blocked", "Blocked", Unit::Nanoseconds),
            choice(Weight::Wait(WaitPart::Runnable), "runnable", "Runnable", Unit::Nanoseconds),
        ]);
    }
    let is_own_name =
        |choice: &WeightChoice| with_stacks.iter().all(|(_, metric)| metric.name != choice.name);
    choices.extend(gathered.iter().map(of_metric).filter(is_own_name));
    let timer = Weight::Metric(MetricId::CPU);
    if choices.iter().all(|choice| choice.weight != timer) {
        choices.push(choice(timer, "samples", "Samples", Unit::Count));
    }
    for (index, kind) in kinds.iter().enumerate() {
        choices.push(choice(Weight::Events(index), &kind.full_name(), &kind.full_name(), Unit::Count));
    }
    choices
}
