//! The kernel's catalogue of tracepoints, and the probes that a recording adds to it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use crate::Error;
use crate::kernel::{checked, procfs};
use crate::records::Format;

/// The probes of a recorder are in a group named by this and its pid.
const GROUP_PREFIX: &str = "tracesift_";

pub struct Tracefs {
    folder: OwnedFd,
    probes: usize,
}

impl Tracefs {
    /// Uses the machine's mount, or else one that is attached nowhere and goes with this value.
    pub fn open() -> Result<Self, Error> {
        let mounted = ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"].into_iter().find_map(|folder| {
            fs::read_dir(Path::new(folder).join("events")).and_then(|_| File::open(folder)).ok()
        });
        match mounted.map_or_else(mount_privately, |folder| Ok(folder.into())) {
            Ok(folder) => Ok(Self { folder, probes: 0 }),
            Err(error) if error.raw_os_error() == Some(libc::ENODEV) => Err(Error::unavailable(
                "a tracepoint",
                "this kernel has no tracefs; use one built with CONFIG_FTRACE",
            )),
            Err(_) => Err(Error::NeedsRights("reading the kernel's tracepoints".into())),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        procfs::own_descriptor(&self.folder).join(name)
    }

    /// The systems and names of the tracepoints that match two patterns, sorted.
    pub fn matching(&self, system: &str, name: &str) -> Vec<(String, String)> {
        let folders = |parent: String, pattern: &str| {
            let pattern = WildMatch::new_case_insensitive(pattern);
            let entries = fs::read_dir(self.path(&parent)).into_iter().flatten().flatten();
            let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            folders
                .filter_map(|entry| entry.file_name().into_string().ok())
                .filter(move |name| pattern.matches(name))
        };
        let systems = folders("events".into(), system);
        // The events of ftrace's own tracers cannot be opened as tracepoints.
        let systems = systems.filter(|system| system != "ftrace" && !system.starts_with(GROUP_PREFIX));
        let mut found: Vec<_> = systems
            .flat_map(|system| {
                folders(format!("events/{system}"), name).map(move |name| (system.clone(), name))
            })
            .collect();
        found.sort_unstable();
        found
    }

    pub fn format(&self, system: &str, name: &str) -> Option<Format> {
        Format::parse(&fs::read_to_string(self.path(&format!("events/{system}/{name}/format"))).ok()?)
    }

    /// Adds a probe to a binary. `place` is its offset and arguments, as `uprobe_events` takes them.
    pub fn add_probe(&mut self, binary: &File, place: &str) -> io::Result<Format> {
        if self.probes == 0 {
            // What a killed recorder has left.
            self.remove_probes(|pid| procfs::thread(pid, pid).is_none() || pid == std::process::id());
        }
        self.probes += 1;
        let (group, name) =
            (format!("{GROUP_PREFIX}{}", std::process::id()), format!("probe{}", self.probes));
        // The real path may hold spaces, which end a word there.
        self.command(&format!("p:{group}/{name} {}:{place}", procfs::own_descriptor(binary).display()))?;
        self.format(&group, &name).ok_or(io::ErrorKind::NotFound.into())
    }

    fn command(&self, line: &str) -> io::Result<()> {
        // Truncating the file would remove everyone's probes.
        OpenOptions::new()
            .append(true)
            .open(self.path("uprobe_events"))?
            .write_all(format!("{line}\n").as_bytes())
    }

    fn remove_probes(&self, of_recorder: impl Fn(u32) -> bool) {
        for line in fs::read_to_string(self.path("uprobe_events")).unwrap_or_default().lines() {
            let name = line.split([':', ' ']).nth(1).unwrap_or_default();
            let pid = || name.strip_prefix(GROUP_PREFIX)?.split_once('/')?.0.parse().ok();
            if pid().is_some_and(&of_recorder) {
                // The kernel refuses while a probe is in use, by a recorder in another namespace, say.
                let _ = self.command(&format!("-:{name}"));
            }
        }
    }
}

impl Drop for Tracefs {
    fn drop(&mut self) {
        if self.probes > 0 {
            self.remove_probes(|pid| pid == std::process::id());
        }
    }
}

fn mount_privately() -> io::Result<OwnedFd> {
    const CLOSE_ON_EXEC: u32 = 1;
    const CREATE: u32 = 6;
    // SAFETY: the only pointer is to a constant string, and each new descriptor gets one owner.
    unsafe {
        let context = checked(libc::syscall(libc::SYS_fsopen, c"tracefs".as_ptr(), CLOSE_ON_EXEC))?;
        let context = OwnedFd::from_raw_fd(context as i32);
        checked(libc::syscall(libc::SYS_fsconfig, context.as_raw_fd(), CREATE, 0usize, 0usize, 0))?;
        let mount = checked(libc::syscall(libc::SYS_fsmount, context.as_raw_fd(), CLOSE_ON_EXEC, 0))?;
        Ok(OwnedFd::from_raw_fd(mount as i32))
    }
}
