//! What `/proc` says about a target that was running before its events were opened.

use std::fs;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

pub use tracesift_procfs::{processes, thread, threads};

use crate::records::{FileKey, Mapped};

fn link(path: String) -> Option<String> {
    Some(fs::read_link(path).ok()?.to_string_lossy().into_owned())
}

pub fn program(pid: u32) -> Option<String> {
    link(format!("/proc/{pid}/exe"))
}

/// What a descriptor of a process leads to, or without one its working folder.
pub fn descriptor_path(pid: u32, number: Option<i32>) -> Option<String> {
    link(number.map_or(format!("/proc/{pid}/cwd"), |number| format!("/proc/{pid}/fd/{number}")))
}

/// A path to a file that this process has open.
pub fn own_descriptor(file: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

pub fn command_line(pid: u32) -> Option<String> {
    /// Linkers take megabytes of arguments, and the start is what tells processes apart.
    const MOST_BYTES: usize = 4096;
    let mut bytes = [0; MOST_BYTES];
    let length =
        std::io::Read::read(&mut fs::File::open(format!("/proc/{pid}/cmdline")).ok()?, &mut bytes).ok()?;
    let line = String::from_utf8_lossy(&bytes[..length]).trim_end_matches('\0').replace('\0', " ");
    (!line.is_empty()).then_some(line)
}

/// Calls `visit` for each executable mapping. It asks through a thread, as the main one may have exited.
pub fn mappings(pid: u32, tid: u32, mut visit: impl FnMut(&Mapped)) {
    let maps = fs::read(format!("/proc/{pid}/task/{tid}/maps")).unwrap_or_default();
    maps.split(|&byte| byte == b'\n').filter_map(|line| mapping(pid, line)).for_each(|mapped| visit(&mapped));
}

fn mapping(pid: u32, line: &[u8]) -> Option<Mapped<'_>> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut field = || str::from_utf8(fields.next()?).ok();
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let ((start, end), rights, offset, _device, inode) =
        (field()?.split_once('-')?, field()?, field()?, field()?, field()?);
    let (file, path) =
        (FileKey::Inode(inode.parse().ok()?), fields.next().unwrap_or_default().trim_ascii_start());
    rights.contains('x').then_some(Mapped {
        pid,
        start: hex(start)?,
        end: hex(end)?,
        offset: hex(offset)?,
        file,
        path,
    })
}

/// The stack pointer and the instruction pointer of a thread that is blocked.
pub fn blocked_at(pid: u32, tid: u32) -> Option<(u64, u64)> {
    let call = fs::read_to_string(format!("/proc/{pid}/task/{tid}/syscall")).ok()?;
    let mut last =
        call.split_whitespace().rev().map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let (pc, stack_pointer) = (last.next()??, last.next()??);
    (pc != 0).then_some((stack_pointer, pc))
}

/// Copies a target's memory, up to the first page that is not mapped. Returns how much that was.
pub fn read_memory(pid: u32, address: u64, out: &mut [u8]) -> usize {
    let local = libc::iovec { iov_base: out.as_mut_ptr().cast(), iov_len: out.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: out.len() };
    // SAFETY: `local` describes `out`, and only the kernel uses `remote`.
    usize::try_from(unsafe { libc::process_vm_readv(pid as i32, &local, 1, &remote, 1, 0) }).unwrap_or(0)
}
