//! One thread's stacks in the order of time.

use serde_json::json;
use tracesift_query::{Detail, Selection, Slice, Weight};
use tracesift_trace::{Id, MetricId, ThreadId};

use super::parameters::Parameters;
use super::{Api, Reply, reply};

/// With more, the chart is made coarser.
const MOST_SLICES: usize = 40_000;

impl Api {
    /// Whether the trace has samples that stand for a stretch of time.
    pub(super) fn has_order(&self) -> bool {
        let trace = self.engine.trace();
        trace.info.sample_interval_ns > 0 && trace.samples.iter().any(|sample| sample.metric == MetricId::CPU)
    }

    pub(super) fn order(&self, parameters: &Parameters) -> Reply {
        let (engine, info) = (&self.engine, &self.engine.trace().info);
        let mut query = parameters.query(engine)?;
        let search = std::mem::take(&mut query.search);
        let thread = ThreadId::new(parameters.index("thread", engine.trace().threads.len())?);
        let range = &query.selection.time_ns;
        let pixels = parameters.need::<u64>("pixels")?.max(1);
        let mut resolution_ns = (range.end.min(info.duration_ns).saturating_sub(range.start) / pixels).max(1);
        // The sample before the range reaches into it.
        let time_ns = range.start.saturating_sub(info.sample_interval_ns)..range.end;
        query.selection =
            Selection { time_ns, threads: Some(vec![thread]), weight: Weight::Metric(MetricId::CPU) };

        let mut slices: Vec<Slice> = Vec::new();
        let mut collect = |width_ns| {
            slices.clear();
            engine.slices(&query, Detail::Pixels { width_ns }, |_, slice| {
                slices.push(slice);
                if slices.len() > MOST_SLICES { Err(()) } else { Ok(()) }
            })
        };
        while collect(resolution_ns).is_err() && resolution_ns <= info.duration_ns / 4 {
            resolution_ns *= 4;
        }
        let matched = engine.functions().matching(&search);
        let functions = self.functions(slices.iter().map(|slice| slice.function), |id| {
            !search.trim().is_empty() && matched[id.index()]
        });
        let packed = |slice: &Slice| {
            (slice.depth, slice.function, slice.time_ns.start, slice.time_ns.end, slice.is_wait)
        };
        let slices: Vec<_> = slices.iter().map(packed).collect();
        reply(json!({ "slices": slices, "functions": functions }))
    }
}
