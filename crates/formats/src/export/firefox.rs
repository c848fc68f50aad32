//! The processed format of the Firefox Profiler.

use std::io::{self, Write};

use fxprof_processed_profile::{
    CategoryColor, CpuDelta, Frame, FrameFlags, FrameInfo, Profile, ReferenceTimestamp, SamplingInterval,
    Timestamp,
};
use rustc_hash::FxHashMap;
use tracesift_query::{Engine, Query, Unit};

/// The format's weights are 32-bit integers, so times are written in microseconds.
const MICROSECOND_NS: u64 = 1000;

pub fn firefox(engine: &Engine, query: &Query, out: &mut dyn Write) -> io::Result<()> {
    let (trace, names, records) = (engine.trace(), engine.functions(), engine.records(query));
    let is_time = engine.unit(query.selection.weight) == Unit::Nanoseconds;
    let title = format!("{}{}", trace.info.command, if is_time { " (a sample is 1 µs)" } else { "" });
    let started = ReferenceTimestamp::from_millis_since_unix_epoch(trace.info.started_unix_ns as f64 / 1e6);
    let interval_ns = engine.interval_ns(query);
    let mut profile =
        Profile::new(&title, started, SamplingInterval::from_nanos(interval_ns.unwrap_or(MICROSECOND_NS)));
    profile.set_symbolicated(true);
    let categories = [("User", CategoryColor::Blue), ("Kernel", CategoryColor::Orange)]
        .map(|(name, colour)| profile.add_category(name, colour));
    let time = Timestamp::from_nanos_since_reference;
    let grain = if is_time { MICROSECOND_NS } else { 1 };

    let mut processes = FxHashMap::default();
    for (id, own) in super::by_thread(&records) {
        let (row, is_first) = (&trace.threads[id], !processes.contains_key(&trace.threads[id].process));
        let owner = &trace.processes[row.process];
        let process = *processes
            .entry(row.process)
            .or_insert_with(|| profile.add_process(&owner.name, owner.pid, time(owner.start_ns)));
        let thread = profile.add_thread(process, row.tid, time(row.start_ns), is_first);
        profile.set_thread_name(thread, &engine.thread_label(id));
        // The part of each stack's weight that is too small to have been written yet.
        let mut rests = FxHashMap::default();
        let (mut cursor, mut frames) = (records.cursor(), FxHashMap::default());
        for record in own {
            let stack = cursor.move_to(record.stack, |site, caller| {
                let frame = *frames.entry(site.function).or_insert_with(|| {
                    let frame = Frame::Label(profile.intern_string(names.name(site.function)));
                    let category_pair = categories[usize::from(names.is_kernel(site.function))].into();
                    profile
                        .intern_frame(thread, FrameInfo { frame, category_pair, flags: FrameFlags::empty() })
                });
                profile.intern_stack(thread, caller.copied(), frame)
            });
            let owed: &mut u64 = if grain == 1 { &mut 0 } else { rests.entry(record.stack).or_default() };
            *owed = owed.saturating_add(record.weight);
            while *owed >= grain {
                let weight = i32::try_from(*owed / grain).unwrap_or(i32::MAX);
                *owed -= weight as u64 * grain;
                profile.add_sample(
                    thread,
                    time(record.time_ns),
                    stack.last().copied(),
                    CpuDelta::from_nanos(interval_ns.unwrap_or(0)),
                    weight,
                );
            }
        }
    }
    Ok(serde_json::to_writer(io::BufWriter::new(out), &profile)?)
}
