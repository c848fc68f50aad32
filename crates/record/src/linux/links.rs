//! Following a path as root, where other users may have laid links.
//!
//! A user's link may lead only into a folder of that user's own, where it gains them nothing. The walk
//! holds each folder open, so that no part can be swapped after it was checked.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// A path to the file that `path` leads to, which need not exist, and the open folder that it goes through.
pub fn follow(path: &Path) -> io::Result<(PathBuf, File)> {
    let parts = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<OsString>>();
    let (mut pending, mut links) = (parts(path), Vec::new());
    let mut folder = open(Path::new(if path.is_absolute() { "/" } else { "." }), 0)?;
    let proc_device = Path::new("/proc/self").metadata()?.dev();
    let followed = loop {
        let name = pending.pop().ok_or(io::ErrorKind::InvalidFilename)?;
        // The first part of an absolute path is `/`, which takes the place of the folder.
        let inside = path_of(&folder).join(&name);
        let entry = open(&inside, libc::O_NOFOLLOW).and_then(|entry| Ok((entry.metadata()?, entry)));
        match entry {
            Ok((about, link)) if about.is_symlink() => {
                if links.len() == MOST_LINKS {
                    return Err(io::Error::from_raw_os_error(libc::ELOOP));
                }
                links.push((about.uid(), name));
                if about.dev() == proc_device && !pending.is_empty() {
                    // Only the kernel knows where `/proc/PID/root` leads.
                    folder = open(&inside, 0)?;
                } else {
                    pending.extend(parts(&read_link(&link)?));
                }
            }
            _ if pending.is_empty() => break inside,
            entry => folder = entry?.1,
        }
    };
    let owner = folder.metadata()?.uid();
    match links.iter().find(|(uid, _)| *uid != 0 && *uid != owner) {
        Some((_, name)) => Err(io::Error::other(format!(
            "{name:?} is another user's link, and leads to a folder that is not theirs"
        ))),
        None => Ok((followed, folder)),
    }
}

/// A path that leads to an open file, wherever that is by now.
pub fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn open(path: &Path, flags: libc::c_int) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_PATH | flags).open(path)
}

fn read_link(link: &File) -> io::Result<PathBuf> {
    let mut text = [0_u8; libc::PATH_MAX as usize];
    // SAFETY: the empty path ends with a zero, and the pointer and the length describe `text`.
    let length =
        unsafe { libc::readlinkat(link.as_raw_fd(), c"".as_ptr(), text.as_mut_ptr().cast(), text.len()) };
    Ok(OsStr::from_bytes(&text[..super::checked(length)? as usize]).into())
}
