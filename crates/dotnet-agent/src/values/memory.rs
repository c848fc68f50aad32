//! Reading the process's own memory at addresses that may be wrong.

use std::ops::Range;

/// Copies memory, or gives `None` where a plain read would crash.
#[cfg(unix)]
pub fn read_checked(address: usize, buffer: &mut [u8]) -> Option<()> {
    unsafe extern "C" {
        fn process_vm_readv(
            pid: u32,
            to: &[usize; 2],
            n: usize,
            from: &[usize; 2],
            m: usize,
            _: usize,
        ) -> isize;
    }
    let (to, from) = ([buffer.as_mut_ptr() as usize, buffer.len()], [address, buffer.len()]);
    // SAFETY: the kernel checks the source, and the destination is the buffer.
    let copied = unsafe { process_vm_readv(std::process::id(), &to, 1, &from, 1, 0) };
    (copied == buffer.len() as isize).then_some(())
}

/// Copies memory, or gives `None` where a plain read would crash.
#[cfg(windows)]
pub fn read_checked(address: usize, buffer: &mut [u8]) -> Option<()> {
    const THIS_PROCESS: isize = -1;
    unsafe extern "system" {
        fn ReadProcessMemory(process: isize, from: usize, to: *mut u8, length: usize, copied: usize) -> i32;
    }
    // SAFETY: the system checks the source, and the destination is the buffer.
    (unsafe { ReadProcessMemory(THIS_PROCESS, address, buffer.as_mut_ptr(), buffer.len(), 0) } != 0)
        .then_some(())
}

/// Whether an address is that of a class. A class points to its canonical form or, if it is that, to a
/// record that points back. The runtime's own debugger checks the same.
pub fn is_class(address: usize) -> bool {
    const FORM_OR_RECORD: usize = 0x28;
    const BACK: usize = 0x10;
    let word = |address: usize, offset: usize| {
        let mut bytes = [0; 8];
        read_checked(address.checked_add(offset)?, &mut bytes).map(|()| usize::from_le_bytes(bytes))
    };
    let check = || {
        let next = word(address, FORM_OR_RECORD)?;
        let canonical = if next & 3 == 0 { address } else { next & !3 };
        Some(word(word(canonical, FORM_OR_RECORD)?, BACK)? == canonical)
    };
    check() == Some(true)
}

/// The addresses of the calling thread's stack.
#[cfg(unix)]
pub fn stack() -> Range<usize> {
    type Attributes = [usize; 16];
    unsafe extern "C" {
        safe fn pthread_self() -> usize;
        fn pthread_getattr_np(thread: usize, attributes: &mut Attributes) -> i32;
        fn pthread_attr_getstack(attributes: &Attributes, low: &mut usize, size: &mut usize) -> i32;
        fn pthread_attr_destroy(attributes: &mut Attributes) -> i32;
    }
    let (mut attributes, mut low, mut size) = ([0; _], 0, 0);
    // SAFETY: the buffer is larger than `pthread_attr_t`, and is used only once it is initialised.
    unsafe {
        if pthread_getattr_np(pthread_self(), &mut attributes) == 0 {
            pthread_attr_getstack(&attributes, &mut low, &mut size);
            pthread_attr_destroy(&mut attributes);
        }
    }
    low..low + size
}

/// The addresses of the calling thread's stack.
#[cfg(windows)]
pub fn stack() -> Range<usize> {
    unsafe extern "system" {
        safe fn GetCurrentThreadStackLimits(low: &mut usize, high: &mut usize);
    }
    let (mut low, mut high) = (0, 0);
    GetCurrentThreadStackLimits(&mut low, &mut high);
    low..high
}
