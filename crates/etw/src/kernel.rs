//! Starts a session that carries out a plan.

use std::collections::BTreeMap;

use tracesift_plan::{Plan, StackCaching, system::keyword_mask};
use tracesift_trace::Info;
use windows_sys::Win32::System::Diagnostics::Etw::{
    TraceStackCachingInfo, TraceStackTracingInfo, TraceSystemTraceEnableFlagsInfo,
};

use crate::buffers::Pool;
use crate::counters::Selection;
use crate::error::{Call, Error};
use crate::lease::{Lease, TIMER};
use crate::{session, system, tolerate};

/// The timer's interval is in units of 100 ns.
pub const TIMER_UNITS_A_SECOND: u32 = 10_000_000;

/// As etwprof asks for.
const DEFAULT_STACK_CACHE: StackCaching = StackCaching { cache_size_kb: 40 << 10, bucket_count: 40_961 };

pub fn start(plan: &Plan, counters: &Selection, info: &mut Info) -> Result<Lease, Error> {
    let mut masks = plan.group_masks();
    if counters.sampled.is_empty() {
        // Without sources of ours, this would sample whichever ones another tool chose last.
        masks[1] &= !(keyword_mask("PmcProfile").unwrap_or(0) & 0x1FFF_FFFF);
    }
    let timer = plan.rate_hz.map(|rate_hz| TIMER_UNITS_A_SECOND / rate_hz.max(1));
    let sampled = counters.sampled.iter().map(|(source, interval)| (source.id, *interval));
    let wanted: BTreeMap<_, _> = sampled.chain([(TIMER, timer)]).collect();
    let lease = Lease::take(&wanted, |name, intervals| {
        let rate_hz = TIMER_UNITS_A_SECOND / intervals[&TIMER].max(1);
        session::start(name, masks[0], Pool::for_plan(plan, rate_hz, system::cpus(), system::memory_bytes()))
    })?;
    note_rate(timer, &lease, info);

    let stacks = session::event_ids(&plan.stack_events());
    Call::Stacks.check(session::set(lease.handle, TraceStackTracingInfo, &stacks))?;
    let asked_cache = plan.collectors.iter().filter_map(|collector| collector.stack_caching).max();
    if let Some(cache) = asked_cache.or(plan.stack_cache.then_some(DEFAULT_STACK_CACHE)) {
        let setting = [1, cache.cache_size_kb.saturating_mul(1024), cache.bucket_count];
        tolerate(
            false,
            info,
            Call::StackCache.check(session::set(lease.handle, TraceStackCachingInfo, &setting)),
        )?;
    }
    tolerate(plan.counters.strict, info, counters.choose_sampled())?;
    tolerate(plan.counters.strict, info, counters.gather(lease.handle, &plan.counters.gathered_on))?;
    if masks[1..] != [0; 7] {
        // Windows adds bits of its own to those that the session started with, and sampling needs them.
        let mut current = [0; 8];
        Call::Keywords.check(session::get(lease.handle, TraceSystemTraceEnableFlagsInfo, &mut current).0)?;
        current.iter_mut().zip(masks).for_each(|(current, wanted)| *current |= wanted);
        Call::Keywords.check(session::set(lease.handle, TraceSystemTraceEnableFlagsInfo, &current))?;
    }
    if !plan.heap_process_ids.is_empty() || !plan.pool_tags.is_empty() {
        info.notice(
            "The profile's heap sessions and pool tag filters were left out.",
            "Record those with WPR.",
        );
    }
    Ok(lease)
}

fn note_rate(wanted: Option<u32>, lease: &Lease, info: &mut Info) {
    let interval = lease.intervals[&TIMER];
    info.sample_interval_ns = u64::from(interval) * 100;
    if wanted.is_some_and(|wanted| wanted != interval) {
        let (cause, remedy) = match lease.shares_timer {
            true => ("another tracesift recording set that for the whole machine", "Stop it first."),
            false => ("Windows allows nothing nearer to the rate that was asked for", ""),
        };
        info.notice(format!("The rate is {} Hz: {cause}.", TIMER_UNITS_A_SECOND / interval.max(1)), remedy);
    }
}
