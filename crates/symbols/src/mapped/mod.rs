//! Maps files whose paths come from a trace. They may be anything, and their owner may change them at any time.

#[cfg(target_os = "linux")]
mod cut;

use std::fs::File;
use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use memmap2::Mmap;

/// How often a file has been found changed while it was mapped.
static CHANGES: AtomicUsize = AtomicUsize::new(0);

pub struct Mapped {
    // Dropped in this order, so that the guard never covers another mapping.
    #[cfg(target_os = "linux")]
    _guard: cut::Guard,
    bytes: Mmap,
    file: File,
    stamp: (u64, SystemTime),
}

impl Mapped {
    pub fn file(&self) -> &File {
        &self.file
    }
}

impl Deref for Mapped {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        if stamp(&self.file) != Some(self.stamp) {
            CHANGES.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// A file's size and the time of its last change.
pub fn stamp(file: &File) -> Option<(u64, SystemTime)> {
    let metadata = file.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// The result of a call of `read` during which no mapped file changed, as one does under `cp new old`.
pub fn undisturbed<T>(mut read: impl FnMut() -> Option<T>) -> Option<T> {
    const ATTEMPTS: usize = 3;
    (0..ATTEMPTS).find_map(|_| {
        let before = CHANGES.load(Ordering::Relaxed);
        let result = read();
        (CHANGES.load(Ordering::Relaxed) == before).then_some(result)
    })?
}

/// Opens a regular file. Opening a pipe would block, opening a device can act on it, and reading what the
/// kernel lists as empty, such as `/proc/kmsg`, can do both.
pub fn regular_file(path: &Path) -> Option<File> {
    let is_plain = |metadata: std::fs::Metadata| metadata.is_file() && metadata.len() > 0;
    // The handle holds on to what was checked, whatever happens to the path.
    #[cfg(target_os = "linux")]
    if Path::new("/proc/self/fd").is_dir() {
        use std::os::{fd::AsRawFd, unix::fs::OpenOptionsExt};
        let handle = File::options().read(true).custom_flags(libc::O_PATH).open(path).ok()?;
        let same = format!("/proc/self/fd/{}", handle.as_raw_fd());
        return handle.metadata().is_ok_and(is_plain).then(|| File::open(same).ok())?;
    }
    path.metadata().is_ok_and(is_plain).then(|| File::open(path).ok())?
}

pub fn open(path: &Path) -> Option<Mapped> {
    map(&regular_file(path)?)
}

pub fn map(file: &File) -> Option<Mapped> {
    let (file, stamp) = (file.try_clone().ok()?, stamp(file)?);
    // SAFETY: the bytes are only parsed, with bounds checks, and `undisturbed` discards what was read from a
    // file that changed. Windows lets no one cut a mapped file, and on Linux the guard puts zeros there.
    let bytes = unsafe { Mmap::map(&file) }.ok()?;
    Some(Mapped {
        #[cfg(target_os = "linux")]
        _guard: cut::Guard::new(&bytes)?,
        bytes,
        file,
        stamp,
    })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_that_is_cut_while_mapped_is_read_again() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&[7; 1 << 17]).unwrap();
        let mut seen = Vec::new();
        let length = undisturbed(|| {
            let contents = map(&file)?;
            if seen.is_empty() {
                file.set_len(10).unwrap();
            }
            seen.push(*contents.last()?);
            Some(contents.len())
        });
        assert_eq!((seen, length), (vec![0, 7], Some(10)));
    }
}
