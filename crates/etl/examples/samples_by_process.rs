//! Reads an .etl file, and prints how many CPU samples each process has.
//!
//! Usage: `samples_by_process FILE.etl`

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Write, stdout};

use tracesift_etl::{Events, Reader, read_trace};
use tracesift_trace::MetricId;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: samples_by_process FILE.etl")?;
    let trace = read_trace(&Reader::new(File::open(path)?)?, Events::None)?;

    let mut counts = BTreeMap::new();
    for sample in trace.samples.iter().filter(|sample| sample.metric == MetricId::CPU) {
        *counts.entry(trace.threads[sample.thread].process).or_insert(0_u64) += 1;
    }
    for (process, count) in counts {
        let process = &trace.processes[process];
        writeln!(stdout(), "{count:8} {} ({})", process.name.escape_debug(), process.pid)?;
    }
    Ok(())
}
