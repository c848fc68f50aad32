//! The calls of `bpf(2)` that the programs need. Each takes its own view of `union bpf_attr`.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use crate::kernel::checked;

pub const PERF_EVENT_ARRAY: u32 = 4;
pub const PER_CPU_ARRAY: u32 = 6;

pub const FOR_TRACEPOINTS: u32 = 5;
pub const FOR_SAMPLES: u32 = 7;

const MAP_CREATE: i32 = 0;
const MAP_UPDATE_ELEM: i32 = 2;
const PROG_LOAD: i32 = 5;
const BTF_LOAD: i32 = 18;

/// # Safety
/// `attributes` is what `command` takes, without padding, and the addresses in it are of live memory.
unsafe fn bpf<T>(command: i32, attributes: &T) -> io::Result<i32> {
    // SAFETY: as the caller promises.
    checked(unsafe { libc::syscall(libc::SYS_bpf, command, attributes as *const T, size_of::<T>()) } as i32)
}

/// # Safety
/// As for [`bpf`], and `command` returns a new descriptor.
unsafe fn bpf_object<T>(command: i32, attributes: &T) -> io::Result<OwnedFd> {
    // SAFETY: as the caller promises.
    unsafe { bpf(command, attributes).map(|fd| OwnedFd::from_raw_fd(fd)) }
}

/// An array, whose keys are 32-bit indices.
pub fn create_map(kind: u32, value_bytes: u32, entries: u32) -> io::Result<OwnedFd> {
    // SAFETY: these are the command's first four fields, and none is an address.
    unsafe { bpf_object(MAP_CREATE, &[kind, 4, value_bytes, entries]) }
}

pub fn set_entry(map: BorrowedFd, key: u32, value: u32) -> io::Result<()> {
    let attributes = [map.as_raw_fd() as u64, &raw const key as u64, &raw const value as u64, 0];
    // SAFETY: the map's keys and values have these sizes, and both outlive the call.
    unsafe { bpf(MAP_UPDATE_ELEM, &attributes).map(drop) }
}

#[repr(C)]
#[derive(Default)]
struct ProgramAttributes {
    kind: u32,
    instruction_count: u32,
    instructions: u64,
    licence: u64,
    log_and_flags: [u32; 6],
    name: [u8; 16],
    attachment: [u32; 2],
    types_fd: u32,
    function_bytes: u32,
    functions: u64,
    function_count: u32,
    line_bytes: u32,
}

/// Loads a program. Its second function, if it has one, starts at instruction `callback`.
pub fn load_program(kind: u32, code: &[u64], callback: Option<usize>) -> io::Result<OwnedFd> {
    let types = load_function_type()?;
    let starts = [0].into_iter().chain(callback);
    let functions: Vec<_> = starts.map(|start| [start as u32, FUNCTION_TYPE]).collect();
    let attributes = ProgramAttributes {
        kind,
        instruction_count: code.len() as u32,
        instructions: code.as_ptr() as u64,
        // The kernel keeps the functions that read user memory for licences that go with its own.
        licence: c"Dual MIT/GPL".as_ptr() as u64,
        name: *b"tracesift\0\0\0\0\0\0\0",
        types_fd: types.as_raw_fd() as u32,
        function_bytes: 8,
        functions: functions.as_ptr() as u64,
        function_count: functions.len() as u32,
        ..ProgramAttributes::default()
    };
    // SAFETY: the struct follows the command's fields, and what it points to outlives the call.
    unsafe { bpf_object(PROG_LOAD, &attributes) }
}

const FUNCTION_TYPE: u32 = 3;

/// The verifier takes a callback only with type information. `static int tracesift(void)` is enough.
fn load_function_type() -> io::Result<OwnedFd> {
    let strings = *b"\0int\0tracesift\0\0";
    let (int, prototype, function) = ([1, 1 << 24, 4, 1 << 24 | 32], [0, 13 << 24, 1], [5, 12 << 24, 2]);
    let types: Vec<u32> = [&int[..], &prototype, &function].concat();
    let type_bytes = size_of_val(&*types) as u32;
    let header = [0x0001_eb9f, 24, 0, type_bytes, type_bytes, strings.len() as u32];
    let blob = [bytemuck::cast_slice(&header), bytemuck::cast_slice(&types), &strings[..]].concat();
    // SAFETY: these are the blob's address, no log, and the blob's size; the blob outlives the call.
    unsafe { bpf_object(BTF_LOAD, &[blob.as_ptr() as u64, 0, blob.len() as u64, 0]) }
}
