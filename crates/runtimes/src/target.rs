//! A process's own view of its files.
//!
//! The recorder may be root while the process is not, so a path proves nothing here. A file is checked
//! for its kind and owner through a descriptor that cannot read it, and only then opened.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The kernel stamps files by a clock that lags by up to one tick.
const CLOCK_SLACK: Duration = Duration::from_millis(30);

#[derive(Debug)]
pub(crate) struct Target {
    pub pid: u32,
    /// What the process takes for its pid, which differs in a container.
    pub own_pid: u32,
    /// The user who owns the files that it makes.
    pub uid: u32,
    /// A file that is older was left by another process with its pid.
    pub started: SystemTime,
    /// In clock ticks since the boot; `None` if it has ended.
    pub start_tick: Option<u64>,
    /// It leads to the process's files also after the process has ended.
    root: Option<Pinned>,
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
        let (own_pid, uid) = (last_number(&status, "NSpid:").unwrap_or(pid), last_number(&status, "Uid:")?);
        let task = tracesift_procfs::process(pid)?;
        Some(Self {
            pid,
            own_pid,
            uid,
            started: SystemTime::now() - age(task.start_tick)? - CLOCK_SLACK,
            start_tick: (!task.is_dead()).then_some(task.start_tick),
            root: Pinned::new(Path::new(&format!("/proc/{pid}/root/."))).ok(),
        })
    }

    /// A process that is gone, and was at most this old. Only files of our own user are taken for its.
    pub fn ended(pid: u32, age: Duration) -> Self {
        // SAFETY: takes no arguments and cannot fail.
        let uid = unsafe { libc::geteuid() };
        Self {
            pid,
            own_pid: pid,
            uid,
            started: SystemTime::now() - age - CLOCK_SLACK,
            start_tick: None,
            root: None,
        }
    }

    /// Opens a regular file that the process's user may read.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        let root = self.root.as_ref().map_or("/".into(), Pinned::path);
        let file = Pinned::new(&root.join(path.strip_prefix("/").unwrap_or(path)))?;
        if !file.metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if ![0, file.metadata.uid()].contains(&self.uid) && file.metadata.mode() & libc::S_IROTH == 0 {
            return Err(io::Error::other("it belongs to another user"));
        }
        File::open(file.path())
    }

    /// Opens a file in which the process lists its code. `None` if it has written none.
    pub fn open_own(&self, path: &Path) -> io::Result<Option<File>> {
        let file = match self.open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let found = file.metadata()?;
        if found.modified()? < self.started {
            return Ok(None);
        }
        if ![self.uid, 0].contains(&found.uid()) {
            return Err(io::Error::other("it belongs to another user"));
        }
        Ok(Some(file))
    }

    pub fn perf_map(&self) -> PathBuf {
        format!("/tmp/perf-{}.map", self.own_pid).into()
    }

    /// What it takes for the id of each of its threads, with ours.
    pub fn threads(&self) -> impl Iterator<Item = (u32, u32)> {
        fs::read_dir(format!("/proc/{}/task", self.pid)).into_iter().flatten().flatten().filter_map(|task| {
            let status = fs::read(task.path().join("status")).ok()?;
            Some((
                last_number(&String::from_utf8_lossy(&status), "NSpid:")?,
                task.file_name().to_str()?.parse().ok()?,
            ))
        })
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
}

/// The perf map of a process that is gone, and was at most this old. Only this user and root are believed.
pub fn perf_map_left_by(pid: u32, age: Duration) -> Option<File> {
    let target = Target::ended(pid, age);
    target.open_own(&target.perf_map()).ok()?
}

/// The time since a clock tick.
fn age(tick: u64) -> Option<Duration> {
    /// Linux shows programs this rate on every architecture that is supported here.
    const TICKS_A_SECOND: u32 = 100;
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live timespec.
    let is_read = unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut now) } == 0;
    is_read.then(|| {
        Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
            .saturating_sub(Duration::from_secs(tick) / TICKS_A_SECOND)
    })
}

/// A variable's value in the text of an `environ` file.
pub(crate) fn variable<'a>(environment: &'a [u8], name: &str) -> Option<&'a OsStr> {
    let mut entries = environment.split(|&byte| byte == 0);
    entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")).map(OsStr::from_bytes)
}
