//! Maps files whose paths come from a trace, and so may be anything.

use std::fs::File;
use std::path::Path;

use memmap2::Mmap;

/// Opens a regular file. Opening a pipe would block, and opening a device can act on it.
pub fn regular_file(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

pub fn open(path: &Path) -> Option<Mmap> {
    map(&regular_file(path)?)
}

pub fn map(file: &File) -> Option<Mmap> {
    // SAFETY: the bytes are only parsed, with bounds checks, while names are looked up. Linkers and package
    // managers replace a binary with a new file, which leaves this mapping as it is.
    unsafe { Mmap::map(file) }.ok()
}
