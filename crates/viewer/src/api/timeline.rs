//! The graphs of the tracks in view.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use serde_json::{Value, json};
use tracesift_query::units::seconds;
use tracesift_query::{Bins, Engine, FunctionId, Query, Selection, Shape, ThreadState, Unit, Weight};
use tracesift_trace::{Id, MetricId, ThreadId};

use super::parameters::{Parameters, track_id, unfit};
use super::{Api, Reply, reply};

const MOST_PIXELS: usize = 8192;
const MOST_TRACKS: usize = 512;
const PIXELS_A_BIN: usize = 2;
/// With fewer ticks of the timer in a bin, one more or less makes a steady load look ragged.
const TICKS_A_BIN: u64 = 8;
const FEWEST_BINS: u64 = 120;

#[derive(Serialize)]
struct Series {
    values: Value,
    /// The value that fills the track.
    full: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    states: Option<String>,
}

impl Series {
    fn new(values: &[u64], full: u64) -> Self {
        Self { values: values.into(), full: full.max(1) as f64, states: None }
    }

    fn to_peak(values: &[u64]) -> Self {
        Self::new(values, peak(values))
    }
}

fn peak(values: &[u64]) -> u64 {
    values.iter().copied().max().unwrap_or(0)
}

fn sum<'a>(bins: Bins, parts: impl IntoIterator<Item = &'a Vec<u64>>) -> Vec<u64> {
    let mut sums = vec![0u64; bins.count];
    for part in parts {
        sums.iter_mut().zip(part).for_each(|(sum, value)| *sum = sum.saturating_add(*value));
    }
    sums
}

struct Graphs<'a> {
    engine: &'a Engine,
    /// Of the chosen threads, at all times.
    selection: Selection,
    view_ns: Range<u64>,
    pixels: usize,
    bins: Bins,
    /// What one busy CPU puts in a bin, where samples are counted.
    one_cpu: Option<u64>,
    shown: Vec<&'a str>,
    tracks: BTreeMap<String, Series>,
}

impl Api {
    /// The tracks of threads ignore which threads are selected, unless `only_selected`.
    pub(super) fn graphs(
        &self,
        parameters: &Parameters,
        selection: Selection,
        only_selected: bool,
    ) -> Result<Value, String> {
        let mut graphs = Graphs::new(&self.engine, parameters, selection)?;
        let lone_threads = graphs.add_threads(only_selected, Vec::new())?;
        graphs.add_states(&lone_threads);
        graphs.add_events()?;
        graphs.add_counters();
        Ok(graphs.into_json())
    }

    /// The part of each process's and thread's graph in which a function was on the stack.
    pub(super) fn highlight(&self, parameters: &Parameters) -> Reply {
        let mut graphs = Graphs::new(&self.engine, parameters, parameters.selection(&self.engine)?)?;
        graphs.add_threads(false, vec![parameters.function(&self.engine)?])?;
        reply(graphs.into_json())
    }
}

impl<'a> Graphs<'a> {
    fn new(engine: &'a Engine, parameters: &'a Parameters, mut selection: Selection) -> Result<Self, String> {
        let view_ns = Selection::range(parameters.get("from")?, parameters.get("to")?);
        selection.time_ns = 0..u64::MAX;
        let pixels = parameters.need::<usize>("pixels")?.clamp(PIXELS_A_BIN, MOST_PIXELS);
        let shown = parameters.text("show").split(',').take(MOST_TRACKS).collect();
        let interval_ns = engine.trace().info.sample_interval_ns;
        let tick_ns = if selection.weight == Weight::Metric(MetricId::CPU) { interval_ns } else { 0 };
        let ticks =
            (view_ns.end.saturating_sub(view_ns.start) / FEWEST_BINS).checked_div(tick_ns).unwrap_or(0);
        let grain_ns =
            tick_ns.saturating_mul(ticks.clamp(1, TICKS_A_BIN)).max(engine.step_ns(selection.weight));
        let bins = Bins::covering(&view_ns, pixels / PIXELS_A_BIN, grain_ns);
        let one_cpu = bins.width_ns.checked_div(tick_ns);
        Ok(Self { engine, selection, view_ns, pixels, bins, one_cpu, shown, tracks: BTreeMap::new() })
    }

    fn state_bins(&self) -> Bins {
        Bins::covering(&self.view_ns, self.pixels, 1)
    }

    fn into_json(self) -> Value {
        let states = self.state_bins();
        json!({
            "from_s": seconds(states.start_ns),
            "to_s": seconds(states.range(states.count).start),
            "start_s": seconds(self.bins.start_ns),
            "bin_s": seconds(self.bins.width_ns),
            "one_cpu": self.one_cpu,
            "tracks": self.tracks,
        })
    }

    /// The numbers of the shown tracks that have this letter.
    fn shown(&self, letter: &str, count: usize) -> Result<Vec<usize>, String> {
        let numbers = self.shown.iter().filter_map(|track| track_id(track)).filter(|&(own, _)| own == letter);
        numbers.map(|(_, index)| (index < count).then_some(index).ok_or_else(|| unfit("show"))).collect()
    }

    /// Bins each record once, under the narrowest shown track that holds it, and sums the wider tracks.
    /// Returns the tracks that show one thread.
    fn add_threads(
        &mut self,
        only_selected: bool,
        focus: Vec<FunctionId>,
    ) -> Result<Vec<(String, ThreadId)>, String> {
        let is_time = self.engine.unit(self.selection.weight) == Unit::Nanoseconds;
        let one_thread = if is_time { Some(self.bins.width_ns) } else { self.one_cpu };
        let (trace, is_active) = (self.engine.trace(), &self.engine.census().is_active);
        let (processes, threads) =
            (self.shown("p", trace.processes.len())?, self.shown("t", trace.threads.len())?);
        let (others, idle) = (threads.len() + processes.len(), threads.len() + processes.len() + 1);
        let process_of = |thread: usize| trace.threads.rows()[thread].process.index();
        let is_idle = |process: usize| trace.processes.rows()[process].pid == 0;
        let mut group_of_process: Vec<usize> =
            (0..trace.processes.len()).map(|process| if is_idle(process) { idle } else { others }).collect();
        processes.iter().zip(threads.len()..).for_each(|(&process, group)| group_of_process[process] = group);
        let mut group_of_thread: Vec<usize> =
            (0..trace.threads.len()).map(|thread| group_of_process[process_of(thread)]).collect();
        threads.iter().zip(0..).for_each(|(&thread, group)| group_of_thread[thread] = group);
        let everyone = Selection {
            threads: self.selection.threads.clone().filter(|_| only_selected),
            ..self.selection.clone()
        };
        let query = Query { shape: Shape { focus, ..Shape::default() }, ..everyone.into() };
        let groups = self.engine.histograms(&query, self.bins, &group_of_thread, idle + 1);

        let thread_full = one_thread
            .unwrap_or_else(|| groups[..threads.len()].iter().map(|values| peak(values)).max().unwrap_or(0));
        let whole_threads = |values: &[u64]| {
            one_thread.map_or(peak(values), |one| (peak(values).saturating_add(one / 2) / one).max(1) * one)
        };
        let mut lone_threads = Vec::new();
        for (&thread, values) in threads.iter().zip(&groups) {
            self.tracks.insert(format!("t{thread}"), Series::new(values, thread_full));
            lone_threads.push((format!("t{thread}"), ThreadId::new(thread)));
        }
        for &process in &processes {
            let own = threads.iter().zip(&groups).filter(|&(&thread, _)| process_of(thread) == process);
            let values =
                sum(self.bins, own.map(|(_, values)| values).chain([&groups[group_of_process[process]]]));
            self.tracks.insert(format!("p{process}"), Series::new(&values, whole_threads(&values)));
            let mut members =
                (0..trace.threads.len()).filter(|&thread| process_of(thread) == process && is_active[thread]);
            if let (Some(only), None) = (members.next(), members.next()) {
                lone_threads.push((format!("p{process}"), ThreadId::new(only)));
            }
        }
        let owners = threads.iter().map(|&thread| process_of(thread)).chain(processes.iter().copied());
        let busy = owners.zip(&groups).filter(|&(process, _)| !is_idle(process)).map(|(_, values)| values);
        let values = sum(self.bins, busy.chain([&groups[others]]));
        self.tracks.insert("all".into(), Series::new(&values, whole_threads(&values)));
        Ok(lone_threads)
    }

    fn add_states(&mut self, lone_threads: &[(String, ThreadId)]) {
        if self.engine.trace().waits.is_empty() {
            return;
        }
        let letter = |state| match state {
            ThreadState::Unknown => ' ',
            ThreadState::Running => 'r',
            ThreadState::Runnable => 'q',
            ThreadState::Blocked => 'b',
        };
        let threads: Vec<ThreadId> = lone_threads.iter().map(|&(_, thread)| thread).collect();
        for ((track, _), states) in lone_threads.iter().zip(self.engine.states(&threads, self.state_bins())) {
            self.tracks
                .entry(track.clone())
                .and_modify(|series| series.states = Some(states.into_iter().map(letter).collect()));
        }
    }

    fn add_events(&mut self) -> Result<(), String> {
        let count = self.engine.census().event_kinds.len();
        let kinds = self.shown("e", count)?;
        let mut group_of_kind = vec![kinds.len(); count];
        kinds.iter().zip(0..).for_each(|(&kind, group)| group_of_kind[kind] = group);
        let groups =
            self.engine.event_histograms(&self.selection, self.bins, &group_of_kind, kinds.len() + 1);
        self.tracks.extend(
            kinds.iter().zip(&groups).map(|(kind, values)| (format!("e{kind}"), Series::to_peak(values))),
        );
        self.tracks.insert("events".into(), Series::to_peak(&sum(self.bins, &groups)));
        Ok(())
    }

    fn add_counters(&mut self) {
        let census = self.engine.census();
        let together = vec![0; self.engine.trace().threads.len()];
        let histogram = |&metric: &MetricId| {
            let selection = Selection { weight: Weight::Metric(metric), ..self.selection.clone() };
            self.engine.histograms(&selection.into(), self.bins, &together, 1).remove(0)
        };
        let counters: Vec<Vec<u64>> = census.counters.iter().map(histogram).collect();
        self.tracks.extend(
            counters.iter().enumerate().map(|(index, values)| (format!("c{index}"), Series::to_peak(values))),
        );
        if let Some((cycles, instructions)) = census.cpi {
            let ratio = |(&cycles, &instructions): (&u64, &u64)| {
                if instructions == 0 { 0.0 } else { cycles as f64 / instructions as f64 }
            };
            let values: Vec<f64> = counters[cycles].iter().zip(&counters[instructions]).map(ratio).collect();
            let full = values.iter().copied().fold(1.0, f64::max);
            self.tracks.insert("cpi".into(), Series { values: values.into(), full, states: None });
        }
    }
}
