//! A process's own view of its files.
//!
//! The recorder may be root while the process is not, so a path proves nothing here. A file is checked
//! for its kind and owner through a descriptor that cannot read it, and only then opened.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub pid: u32,
    /// What the process takes for its pid, which differs in a container.
    pub own_pid: u32,
    /// The user who owns the files that it makes.
    pub uid: u32,
}

/// A file that is held but not open, so that nothing can take its place.
#[derive(Debug)]
pub(crate) struct Pinned {
    handle: File,
    pub metadata: Metadata,
}

impl Pinned {
    /// A symbolic link at the end of the path is pinned itself.
    pub fn new(path: &Path) -> io::Result<Self> {
        let handle = File::options().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(path)?;
        Ok(Self { metadata: handle.metadata()?, handle })
    }

    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.handle.as_raw_fd()).into()
    }
}

/// The last number in a line of a `status` file.
fn last_number(status: &str, key: &str) -> Option<u32> {
    status.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next_back()?.parse().ok()
}

impl Target {
    pub fn find(pid: u32) -> Option<Self> {
        let status = fs::read(format!("/proc/{pid}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let own_pid = last_number(&status, "NSpid:").unwrap_or(pid);
        Some(Self { pid, own_pid, uid: last_number(&status, "Uid:")? })
    }

    /// One of its files in `/proc`.
    pub fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        fs::read(format!("/proc/{}/{name}", self.pid))
    }

    /// Where we find what it finds at `path`.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let start = if path.is_absolute() { "root" } else { "cwd" };
        Path::new(&format!("/proc/{}/{start}", self.pid)).join(path.strip_prefix("/").unwrap_or(path))
    }

    /// When it started, in clock ticks since the boot; `None` once it has ended.
    pub fn start_tick(&self) -> Option<u64> {
        let stat = self.read("stat").ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        fields.get(19).filter(|_| !matches!(fields[0], "Z" | "X"))?.parse().ok()
    }
}

/// A variable's value in the text of an `environ` file.
pub(crate) fn variable<'a>(environment: &'a [u8], name: &str) -> Option<&'a OsStr> {
    let mut entries = environment.split(|&byte| byte == 0);
    entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")).map(OsStr::from_bytes)
}
