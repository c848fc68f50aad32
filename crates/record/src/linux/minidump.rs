//! A minidump of a running process, which is paused meanwhile.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};
use minidump_writer::app_memory::AppMemory;
use minidump_writer::minidump_writer::MinidumpWriterConfig;

/// Windows' flags that ask for data segments, all memory, or private memory.
const WITH_MEMORY: u32 = 0x1 | 0x2 | 0x200;

/// The dump is put together in memory, with 32-bit offsets.
const MOST_MEMORY_BYTES: usize = 2 << 30;

pub fn write(pid: u32, flags: u32, file: &File) -> Result<()> {
    let status = fs::read(format!("/proc/{pid}/status"))?;
    ensure!(String::from_utf8_lossy(&status).contains("TracerPid:\t0\n"), "a debugger holds it; detach that");
    let written = std::thread::scope(|threads| {
        let write = || {
            give_up_sending_signals();
            write_here(pid, flags, file)
        };
        threads.spawn(write).join()
    });
    written.unwrap_or_else(|_| bail!("its state could not be read"))
}

/// The library sends SIGSTOP and SIGCONT, and has no setting against that. They would make a shell take the
/// terminal from the target, and wake one that the user had stopped. Its own ptrace holds the threads anyway.
fn give_up_sending_signals() {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        // The number of the call comes first in what a filter sees.
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_kill as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let (on, unused): (libc::c_ulong, libc::c_ulong) = (1, 0);
    // SAFETY: `program` describes `steps`. Both settings are this thread's alone, and end with it.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused);
        libc::prctl(libc::PR_SET_SECCOMP, libc::c_ulong::from(libc::SECCOMP_MODE_FILTER), &program);
    }
}

fn write_here(pid: u32, flags: u32, mut file: &File) -> Result<()> {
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
