//! What this Linux machine can record.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracesift_perf::Listed;
use tracesift_plan::{known, linux};

use super::counters::Counter;
use super::providers::{Entry, Field};
use crate::terminal::{units, warn};

const TRACEPOINT: &str = "tracepoint";

fn entry(kind: &'static str, Listed { name, fields }: Listed) -> Entry {
    Entry {
        fields: fields.into_iter().map(|(name, kind)| Field { name, kind }).collect(),
        ..Entry::new(kind, name)
    }
}

pub fn providers() -> Vec<Entry> {
    let software = linux::SOFTWARE_EVENTS.iter().map(|names| Entry::new("software event", names[0]));
    let of_dotnet = known::PROVIDERS
        .iter()
        .filter(|(name, _)| name.contains("DotNETRuntime") || name.starts_with("System."));
    let of_dotnet = of_dotnet
        .map(|&(name, guid)| Entry { note: "in .NET processes".to_owned(), ..Entry::provider(name, guid) });
    let tracepoints = tracesift_perf::providers("*", "*", false)
        .inspect_err(|error| warn(format_args!("Tracepoints are left out: {error}.")));
    software
        .chain(of_dotnet)
        .chain(tracepoints.into_iter().flatten().map(|listed| entry(TRACEPOINT, listed)))
        .collect()
}

pub fn add_details(described: &mut Entry) -> Result<()> {
    if let Some((system, name)) = described.name.split_once('/').filter(|_| described.kind == TRACEPOINT)
        && let Some(listed) = tracesift_perf::providers(system, name, true)?.pop()
    {
        *described = entry(TRACEPOINT, listed);
    }
    Ok(())
}

pub fn probes(binaries: &[PathBuf], pids: &[u32]) -> Result<Vec<Entry>> {
    let mut listed = Vec::new();
    for binary in binaries {
        listed.extend(tracesift_perf::usdt_probes(binary)?);
    }
    for &pid in pids {
        // A process may map a file that is deleted by now.
        listed.extend(
            code_files(pid)?.iter().filter_map(|path| tracesift_perf::usdt_probes(path).ok()).flatten(),
        );
    }
    Ok(listed.into_iter().map(|listed| entry("USDT probe", listed)).collect())
}

/// The paths that lead from here to the files whose code a process has mapped.
fn code_files(pid: u32) -> Result<BTreeSet<PathBuf>> {
    let maps = std::fs::read(format!("/proc/{pid}/maps"))
        .with_context(|| format!("cannot look at process {pid}; check the pid, or use sudo"))?;
    let mounts = |process: &str| std::fs::read_link(format!("/proc/{process}/ns/mnt")).ok();
    let root =
        if mounts(&pid.to_string()) == mounts("self") { String::new() } else { format!("/proc/{pid}/root") };
    let maps = String::from_utf8_lossy(&maps);
    let code = maps.lines().filter(|line| line.split(' ').nth(1).is_some_and(|rights| rights.contains('x')));
    Ok(code.filter_map(|line| Some(format!("{root}{}", &line[line.find('/')?..]).into())).collect())
}

pub fn counters() -> Result<Vec<Counter>> {
    let counter = |counter: tracesift_perf::Counter| Counter {
        // The time stamp counter ticks everywhere, and says nothing of a performance unit.
        hardware: counter.hardware && !counter.name.starts_with("msr/"),
        can_sample: counter.interval.is_some(),
        intervals: counter
            .interval
            .map(|interval| format!("every {} by default", units::count(interval)))
            .unwrap_or_default(),
        name: counter.name,
    };
    Ok(tracesift_perf::counters()?.into_iter().map(counter).collect())
}

pub fn why_no_hardware_counters() -> &'static str {
    let flags = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    if flags.split_whitespace().any(|flag| flag == "hypervisor") || Path::new("/sys/hypervisor/type").exists()
    {
        "this is a virtual machine whose host does not pass them on; turn on its virtual PMU, or use a physical machine"
    } else {
        "the kernel has no driver for this processor's performance unit, or the firmware has turned it off"
    }
}
