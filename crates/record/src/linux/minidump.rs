//! A minidump of a running process, which is paused meanwhile.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use minidump_writer::app_memory::AppMemory;
use minidump_writer::minidump_writer::MinidumpWriterConfig;

/// Windows' flags that ask for data segments, all memory, or private memory.
const WITH_MEMORY: u32 = 0x1 | 0x2 | 0x200;

/// The dump is put together in memory, with 32-bit offsets.
const MOST_MEMORY_BYTES: usize = 2 << 30;

pub fn write(pid: u32, flags: u32, mut file: &File) -> Result<()> {
    // Without the right to trace, the library writes a dump with no threads. This file needs that right too.
    let memory = File::open(format!("/proc/{pid}/mem")).context("it may not be read; run with sudo")?;
    let mut config = MinidumpWriterConfig::new(pid.cast_signed(), pid.cast_signed());
    if flags & WITH_MEMORY != 0 {
        let regions = writable_regions(pid, &memory)?;
        let bytes: usize = regions.iter().map(|region| region.length).sum();
        ensure!(bytes <= MOST_MEMORY_BYTES, "it has more than 2 GiB of writable memory; leave out --mflags");
        config.set_app_memory(regions);
    }
    config.write(&mut file)?;
    Ok(())
}

fn writable_regions(pid: u32, memory: &File) -> Result<Vec<AppMemory>> {
    let maps = fs::read(format!("/proc/{pid}/maps"))?;
    let region = |line: &str| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let (start, end) = (usize::from_str_radix(start, 16).ok()?, usize::from_str_radix(end, 16).ok()?);
        let is_wanted = rest.starts_with("rw") && memory.read_exact_at(&mut [0], end as u64 - 1).is_ok();
        is_wanted.then_some(AppMemory { ptr: start, length: end - start })
    };
    Ok(String::from_utf8_lossy(&maps).lines().filter_map(region).collect())
}
