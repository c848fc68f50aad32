//! The library that the kernel maps into every process, and that has no file.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::FromRawFd;

/// A copy of this process's own.
pub fn own() -> Option<File> {
    let maps = BufReader::new(File::open("/proc/self/maps").ok()?);
    let line =
        maps.lines().map_while(Result::ok).find(|line| line.split_whitespace().nth(5) == Some("[vdso]"))?;
    let (start, end) = line.split(' ').next()?.split_once('-')?;
    let (start, end) = (usize::from_str_radix(start, 16).ok()?, usize::from_str_radix(end, 16).ok()?);
    // SAFETY: the kernel keeps these pages readable and unchanged. The name ends with a zero, and the new
    // descriptor gets one owner.
    let (image, mut file) = unsafe {
        let descriptor = libc::memfd_create(c"vdso".as_ptr(), libc::MFD_CLOEXEC);
        let file = (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?;
        (std::slice::from_raw_parts(start as *const u8, end - start), file)
    };
    file.write_all(image).ok().map(|()| file)
}
