//! Memory shared through a file.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU32;

/// A writable view of part of a file.
pub struct Mapping {
    start: *mut u8,
    #[cfg(unix)]
    length: usize,
}

// SAFETY: the view belongs to no thread, and hands out only a raw pointer.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub(super) fn start(&self) -> *mut u8 {
        self.start
    }
}

#[cfg(unix)]
mod system {
    use std::os::fd::AsRawFd;

    use super::*;

    unsafe extern "C" {
        fn mmap(at: *mut u8, length: usize, protection: i32, flags: i32, fd: i32, offset: u64) -> *mut u8;
        fn munmap(start: *mut u8, length: usize) -> i32;
    }

    impl Mapping {
        pub(in super::super) fn new(file: &File, offset: u64, length: usize) -> io::Result<Self> {
            const READ_WRITE: i32 = 3;
            const SHARED: i32 = 1;
            let anywhere = std::ptr::null_mut();
            // SAFETY: the kernel picks an unused address.
            let start = unsafe { mmap(anywhere, length, READ_WRITE, SHARED, file.as_raw_fd(), offset) };
            if start as isize == -1 { Err(io::Error::last_os_error()) } else { Ok(Self { start, length }) }
        }
    }

    impl Drop for Mapping {
        fn drop(&mut self) {
            // SAFETY: `new` mapped this range, and borrows of it have ended.
            unsafe { munmap(self.start, self.length) };
        }
    }
}

#[cfg(windows)]
mod system {
    use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle, RawHandle};

    use super::*;

    unsafe extern "system" {
        fn CreateFileMappingW(
            file: RawHandle,
            security: usize,
            protection: u32,
            size_high: u32,
            size_low: u32,
            name: usize,
        ) -> HandleOrNull;
        fn MapViewOfFile(section: RawHandle, access: u32, high: u32, low: u32, length: usize) -> *mut u8;
        fn UnmapViewOfFile(start: *mut u8) -> i32;
    }

    impl Mapping {
        pub(in super::super) fn new(file: &File, offset: u64, length: usize) -> io::Result<Self> {
            const PAGE_READWRITE: u32 = 4;
            const FILE_MAP_WRITE: u32 = 2;
            // SAFETY: the file is open, and the optional arguments are null.
            let section = unsafe { CreateFileMappingW(file.as_raw_handle(), 0, PAGE_READWRITE, 0, 0, 0) };
            let section = OwnedHandle::try_from(section).map_err(|_| io::Error::last_os_error())?;
            let (high, low) = ((offset >> 32) as u32, offset as u32);
            // SAFETY: the section is open, and the view keeps it alive afterwards.
            let start = unsafe { MapViewOfFile(section.as_raw_handle(), FILE_MAP_WRITE, high, low, length) };
            if start.is_null() { Err(io::Error::last_os_error()) } else { Ok(Self { start }) }
        }
    }

    impl Drop for Mapping {
        fn drop(&mut self) {
            // SAFETY: `new` mapped this view, and borrows of it have ended.
            unsafe { UnmapViewOfFile(self.start) };
        }
    }
}

/// The words that all processes of a channel share.
#[repr(C)]
pub struct SwitchWords {
    /// The number of the running recording, or 0. First, because the hooks' assembly reads it.
    pub recording: AtomicU32,
    /// The number that the latest recording had.
    pub latest: AtomicU32,
    /// Events that agents could not store, because they could not get memory to share.
    pub lost: AtomicU32,
}

/// A channel's `switch` file.
pub struct Switch(Mapping);

impl Switch {
    pub const BYTES: usize = size_of::<SwitchWords>();

    pub fn open(channel: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(channel.join(super::file::SWITCH))?;
        if file.metadata()?.len() < Self::BYTES as u64 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Mapping::new(&file, 0, Self::BYTES).map(Self)
    }
}

impl std::ops::Deref for Switch {
    type Target = SwitchWords;

    #[inline]
    fn deref(&self) -> &SwitchWords {
        // SAFETY: the mapping is that large and aligned to a page, and any bytes are valid atomics.
        unsafe { &*self.0.start().cast() }
    }
}
