use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;
use tracesift_testkit::{project, skip, succeed};
use tracesift_trace::{MetricId, StackId, Trace, sift};

pub const TRACESIFT: &str = env!("CARGO_BIN_EXE_tracesift");

pub fn is_root() -> bool {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() == 0 }
}

/// A folder in which programs are built and recorded, by one user.
pub struct Bench {
    folder: TempDir,
    /// A user of its own, because all of a user's recordings share one allowance of locked memory.
    uid: Option<u32>,
    limits: Vec<(u32, u64, bool)>,
}

impl Bench {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        Self { folder, uid: None, limits: Vec::new() }
    }

    pub fn as_root() -> Option<Self> {
        is_root().then(Self::new).or_else(|| {
            skip("needs root");
            None
        })
    }

    pub fn without_rights() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let uid = 1_000_000 + std::process::id() * 100 + COUNT.fetch_add(1, Ordering::Relaxed);
        Self { uid: is_root().then_some(uid), ..Self::new() }
    }

    /// Root's stacks are copied by BPF and others' by the kernel, so both are tried.
    pub fn for_each_user(test: impl Fn(&Self)) {
        Self::as_root().iter().chain([&Self::without_rights()]).for_each(test);
    }

    pub fn is_root(&self) -> bool {
        is_root() && self.uid.is_none()
    }

    pub fn with_limit(mut self, resource: u32, value: u64, is_hard: bool) -> Self {
        self.limits.push((resource, value, is_hard));
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Compiles a workload or a program of these tests, optimised and without frame pointers.
    pub fn build_as(&self, output: impl AsRef<Path>, source: &str, flags: &str) -> PathBuf {
        let folders = ["workloads", "crates/cli/tests/truth/programs"].map(|folder| project().join(folder));
        let source =
            folders.iter().map(|folder| folder.join(format!("{source}.c"))).find(|path| path.exists());
        let mut compiler = Command::new("cc");
        compiler
            .args("-O2 -g -fomit-frame-pointer -pthread -Wall -Wextra -Werror -I".split(' '))
            .arg(&folders[0]);
        succeed(
            compiler.arg(source.unwrap()).args(flags.split_whitespace()).arg("-o").arg(self.path(&output)),
        );
        self.path(output)
    }

    pub fn build(&self, source: &str) -> PathBuf {
        self.build_as(source, source, "")
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("TRACESIFT_HOME", self.path("home")).env_remove("SUDO_UID");
        if let Some(uid) = self.uid {
            command.uid(uid).gid(uid).env("HOME", self.folder.path()).env("PATH", "/usr/bin:/bin");
        }
        let limits = self.limits.clone();
        let set_limits = move || {
            for &(resource, value, is_hard) in &limits {
                let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
                // SAFETY: both calls get a pointer to a live rlimit.
                unsafe {
                    libc::getrlimit(resource as _, &mut limit);
                    limit = libc::rlimit {
                        rlim_cur: value,
                        rlim_max: if is_hard { value } else { limit.rlim_max },
                    };
                    libc::setrlimit(resource as _, &limit);
                }
            }
            Ok(())
        };
        // SAFETY: the closure only makes system calls.
        unsafe { command.pre_exec(set_limits) };
        command
    }

    /// The arguments are split at spaces.
    pub fn tracesift(&self, arguments: &str) -> Command {
        // Another user may have no way through the folders above the executable.
        static OPENED: LazyLock<File> = LazyLock::new(|| File::open(TRACESIFT).unwrap());
        let mut command = self.command(format!("/proc/self/fd/{}", OPENED.as_raw_fd()));
        command.args(arguments.split_whitespace());
        command
    }

    pub fn recorder(&self, options: &str) -> Command {
        self.tracesift(&format!("profile --children -o out.sift {options}"))
    }

    /// Records a command line that is split at spaces.
    #[track_caller]
    pub fn record(&self, options: &str, command: &str) -> Profile {
        succeed(self.recorder(options).arg("--").args(command.split_whitespace()));
        self.profile()
    }

    #[track_caller]
    pub fn record_script(&self, options: &str, script: &str) -> Profile {
        succeed(self.recorder(options).args(["--", "sh", "-ec", script]));
        self.profile()
    }

    pub fn profile(&self) -> Profile {
        let profile = Profile(sift::read(File::open(self.path("out.sift")).unwrap()).unwrap());
        assert!(profile.0.complete);
        profile
    }
}

pub struct Profile(pub Trace);

impl Profile {
    /// The functions of a stack, outermost first. A frame without a name gives its module's.
    pub fn names(&self, stack: StackId) -> Vec<&str> {
        let trace = &self.0;
        let mut names = Vec::new();
        for frame in trace.stacks.frames(stack) {
            let functions =
                trace.symbols.of(frame).iter().rev().map(|at| trace.symbols.functions[at.function].name);
            names.extend(functions.map(|name| trace.strings[name].as_str()));
            if trace.symbols.of(frame).is_empty() {
                names.push(trace.modules[trace.frames[frame].module].name());
            }
        }
        names.reverse();
        names
    }

    /// The distinct stacks of the timer's samples, with their counts.
    pub fn stacks(&self) -> Vec<(Vec<&str>, usize)> {
        let mut counts = BTreeMap::new();
        for sample in self.0.samples.iter().filter(|sample| sample.metric == MetricId::CPU) {
            *counts.entry(sample.stack).or_default() += 1;
        }
        counts.into_iter().map(|(stack, count)| (self.names(stack), count)).collect()
    }

    pub fn count(&self, wanted: impl Fn(&[&str]) -> bool) -> usize {
        self.stacks().iter().filter(|(names, _)| wanted(names)).map(|(_, count)| count).sum()
    }

    /// The samples in which these functions call each other directly.
    pub fn through(&self, path: &[&str]) -> usize {
        self.count(|names| names.windows(path.len()).any(|part| part == path))
    }

    pub fn percent(&self, samples: usize) -> f64 {
        100.0 * samples as f64 / self.count(|_| true) as f64
    }

    #[track_caller]
    pub fn assert_whole(&self, least_percent: f64) {
        let is_cut = |names: &[&str]| names.first() == Some(&"[truncated]");
        let cut: Vec<_> = self.stacks().into_iter().filter(|(names, _)| is_cut(names)).take(10).collect();
        let whole = self.percent(self.count(|names| !is_cut(names)));
        assert!(whole >= least_percent, "{whole:.2}% whole; cut are {cut:?}");
    }

    /// Every sample in `function` comes by way of `callers`, and there are some.
    #[track_caller]
    pub fn assert_called_by(&self, callers: &[&str], function: &str) {
        let (all, right) = (self.through(&[function]), self.through(&[callers, &[function]].concat()));
        assert!(all >= 10 && right == all, "{right} of {all} samples in {function}: {:?}", self.stacks());
    }

    pub fn has_notice(&self, text: &str) -> bool {
        self.0.info.notices.iter().any(|notice| notice.text.contains(text))
    }
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found:.3} is not within {tolerance:.3} of {expected:.3}"
    );
}
