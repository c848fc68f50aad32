//! Several recordings as one profile.

use std::collections::BTreeSet;

use tracesift_query::units::counted;
use tracesift_trace::{Info, Metric, MetricId, MetricKind, Trace};

use super::copier::{Copier, Target};

/// Joins traces one at a time, so that only the result has to fit in memory.
///
/// Recordings that were made at the same time stay side by side, by their machines' clocks. One that
/// overlaps no earlier one follows on at the end, as the days between them would leave a timeline empty.
#[derive(Default)]
pub struct Combiner {
    target: Target,
    parts: Vec<Part>,
    recordings: BTreeSet<(String, String)>,
}

struct Part {
    info: Info,
    /// Where its first kept moment lies in the result.
    start_ns: u64,
    /// One past its last sample in the result.
    samples_end: usize,
    has_timer_samples: bool,
}

impl Combiner {
    /// Returns false, and adds nothing, for a recording that is already there.
    pub fn add(&mut self, trace: &Trace) -> bool {
        if !self.recordings.insert((trace.info.host.clone(), recording_id(trace))) {
            return false;
        }
        let info = &trace.info;
        let after_all =
            self.parts.iter().map(|part| part.start_ns + length_ns(&part.info)).max().unwrap_or(0);
        let start_ns = self.parts.iter().find_map(|part| part.beside(info)).unwrap_or(after_all);
        // Later parts may follow, so whatever still runs at the end of this one must end with it.
        self.target.trace.info.duration_ns = u64::MAX;
        self.target.trace.complete &= trace.complete;
        Copier::new(trace, &mut self.target, info.kept_from_ns, start_ns).copy(&(0..u64::MAX), None);
        self.parts.push(Part {
            info: info.clone(),
            start_ns,
            samples_end: self.target.trace.samples.len(),
            has_timer_samples: trace.samples.iter().any(|sample| sample.metric == MetricId::CPU),
        });
        true
    }

    pub fn finish(self) -> Trace {
        let (mut trace, parts) = (self.target.trace, self.parts);
        let listed = |text: fn(&Info) -> &String| {
            let texts = parts.iter().map(|part| &**text(&part.info)).filter(|text| !text.is_empty());
            Vec::from_iter(texts.collect::<BTreeSet<&str>>()).join(", ")
        };
        let timed = parts.iter().filter(|part| part.has_timer_samples);
        let intervals: BTreeSet<u64> = timed.map(|part| part.info.sample_interval_ns).collect();
        let cpus: BTreeSet<u32> = parts.iter().map(|part| part.info.cpus).collect();
        trace.info = Info {
            source: format!(
                "{}, in {}",
                listed(|info| &info.source),
                counted(parts.len() as u64, "recording")
            ),
            command: listed(|info| &info.command),
            host: listed(|info| &info.host),
            os: listed(|info| &info.os),
            architecture: listed(|info| &info.architecture),
            cpus: only(&cpus).unwrap_or(0),
            started_unix_ns: parts.first().and_then(|part| kept_from_unix_ns(&part.info)).unwrap_or(0),
            kept_from_ns: 0,
            duration_ns: parts.iter().map(|part| part.start_ns + length_ns(&part.info)).max().unwrap_or(0),
            sample_interval_ns: only(&intervals).unwrap_or(0),
            source_records: parts
                .iter()
                .try_fold(0u64, |sum, part| sum.checked_add(part.info.source_records?)),
            notices: trace.info.notices,
        };
        for notice in parts.iter().flat_map(|part| &part.info.notices) {
            trace.info.notice(&notice.text, &notice.remedy);
        }
        if intervals.contains(&0) && intervals.len() > 1 {
            trace
                .info
                .notice("Some recordings state no rate, so their samples may stand for other times.", "");
        } else if intervals.len() > 1 {
            weigh_by_time(&mut trace, &parts);
        }
        trace.settle();
        trace
    }
}

impl Part {
    /// Where another recording starts in the result, if it was made during this one. One that began
    /// before the result does starts with it.
    fn beside(&self, other: &Info) -> Option<u64> {
        let later_ns = kept_from_unix_ns(other)?.checked_sub(kept_from_unix_ns(&self.info)?)?;
        let earlier_one = if later_ns < 0 { other } else { &self.info };
        (later_ns.unsigned_abs() < length_ns(earlier_one))
            .then(|| self.start_ns.saturating_add_signed(later_ns))
    }
}

/// A damaged length must not make the sum of all overflow.
fn length_ns(info: &Info) -> u64 {
    const YEAR_NS: u64 = 366 * 86_400 * 1_000_000_000;
    info.duration_ns.saturating_sub(info.kept_from_ns).min(YEAR_NS)
}

fn kept_from_unix_ns(info: &Info) -> Option<i64> {
    (info.started_unix_ns != 0).then(|| info.started_unix_ns.saturating_add_unsigned(info.kept_from_ns))
}

fn only<T: Copy + Ord>(values: &BTreeSet<T>) -> Option<T> {
    values.first().copied().filter(|_| values.len() == 1)
}

/// Samples of different rates cannot be added up, but the times that they stand for can.
fn weigh_by_time(trace: &mut Trace, parts: &[Part]) {
    trace
        .info
        .notice("The recordings have different rates, so they are weighed by CPU time, as cpu-clock.", "");
    let metric = trace.metrics.intern(Metric::new("cpu-clock", MetricKind::Sampled));
    let mut first = 0;
    for part in parts {
        for sample in
            trace.samples[first..part.samples_end].iter_mut().filter(|sample| sample.metric == MetricId::CPU)
        {
            let time_ns = part.info.sample_interval_ns.saturating_mul(sample.weight.into());
            (sample.metric, sample.weight) = (metric, time_ns.try_into().unwrap_or(u32::MAX));
        }
        first = part.samples_end;
    }
}

/// The same for every copy of a recording, whatever its file is called and whichever names it has gained.
pub fn recording_id(trace: &Trace) -> String {
    let info = &trace.info;
    let first_pid = trace.processes.rows().first().map_or(0, |process| process.pid);
    // Without a start time, only its size tells a recording from others of its kind.
    let size = match info.started_unix_ns {
        0 => format!("-{}-{}", info.duration_ns, trace.samples.len()),
        _ => String::new(),
    };
    format!("{}-{first_pid}-{}{size}", info.started_unix_ns, info.kept_from_ns)
}
