//! The summary of a recording.

use crate::Engine;
use crate::units::{count, counted, duration};

impl Engine {
    /// Names and values for people to read. What the trace does not say is left out.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let (trace, census) = (self.trace(), self.census());
        let info = &trace.info;
        let unless_zero = |value: u64, text: String| if value == 0 { String::new() } else { text };
        let counted_rows = |rows: usize| unless_zero(rows as u64, count(rows as u64));
        let cpus = unless_zero(info.cpus.into(), counted(info.cpus.into(), "CPU"));
        let machine =
            [&*info.host, &info.os, &info.architecture, &cpus].into_iter().filter(|part| !part.is_empty());
        let started = jiff::Timestamp::from_nanosecond(info.started_unix_ns.into())
            .ok()
            .filter(|_| info.started_unix_ns != 0);
        let mut length = duration(info.duration_ns.saturating_sub(info.kept_from_ns));
        if info.kept_from_ns > 0 {
            length += &format!(", the newest of {}", duration(info.duration_ns));
        }
        let rate = (1e9 / info.sample_interval_ns as f64).round() as u64;
        let counters: Vec<&str> =
            census.counters.iter().map(|&metric| &*trace.metrics[metric].name).collect();
        let mut facts = vec![
            ("Command", info.command.clone()),
            ("Machine", machine.collect::<Vec<_>>().join(", ")),
            ("Source", info.source.clone()),
            (
                "Started",
                started.map(|time| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()).unwrap_or_default(),
            ),
            ("Duration", length),
            ("Rate", unless_zero(info.sample_interval_ns.min(census.samples), format!("{} Hz", count(rate)))),
            ("Samples", count(census.samples)),
            ("Waits", counted_rows(trace.waits.len())),
            ("Events", counted_rows(trace.events.rows.len())),
            ("File operations", counted_rows(trace.file_io.len())),
            ("Counters", counters.join(", ")),
            ("All records", info.source_records.map(count).unwrap_or_default()),
            ("Processes", count(trace.processes.len() as u64)),
            ("Threads", count(trace.threads.len() as u64)),
        ];
        facts.retain(|(_, value)| !value.is_empty());
        facts
    }
}
