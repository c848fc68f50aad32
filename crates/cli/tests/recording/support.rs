use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;
pub use tracesift_testkit::eventually;
use tracesift_testkit::{project, succeed};
use tracesift_trace::{Trace, sift};

pub const TRACESIFT: &str = env!("CARGO_BIN_EXE_tracesift");

/// Rounds of the workload that outlast any test.
pub const FOREVER: &str = "300000";

static WORKLOAD: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("recording-split");
    let draft = path.with_extension(std::process::id().to_string());
    succeed(
        Command::new("cc").args(["-O2", "-g", "-o"]).arg(&draft).arg(project().join("workloads/split.c")),
    );
    fs::rename(draft, &path).unwrap();
    path
});

/// A working folder, and a private folder for tracesift beside it.
pub struct Sandbox {
    root: TempDir,
    /// Names the workload, and no process of another test.
    pub name: String,
}

impl Sandbox {
    pub fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let root = tempfile::tempdir().unwrap();
        let name = format!("7w{}.{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let sandbox = Self { root, name };
        fs::create_dir(sandbox.path("")).unwrap();
        sandbox.copy_workload(&sandbox.workload());
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    /// The program `split`, whose argument is about its CPU time in milliseconds.
    pub fn workload(&self) -> PathBuf {
        self.root.path().join(&self.name)
    }

    pub fn copy_workload(&self, path: &Path) {
        // A file that this process wrote could be open in another test's fork, and so refuse to run.
        succeed(Command::new("cp").arg(&*WORKLOAD).arg(path));
    }

    /// Any program, with `$TRACESIFT` and `$WORKLOAD` set.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).stdin(Stdio::null()).env("TRACESIFT_HOME", self.home());
        command.env("TRACESIFT", TRACESIFT).env("WORKLOAD", self.workload());
        command.env_remove("SUDO_UID").env_remove("WPT_XPERF").env_remove("WPT_WPRP");
        command
    }

    /// The arguments are split at spaces.
    pub fn tracesift(&self, arguments: &str) -> Command {
        let mut command = self.command(TRACESIFT);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.command("bash");
        command.args(["-c", script]);
        command
    }

    pub fn start_workload(&self, rounds: &str) -> Running {
        Running::start(self.command(self.workload()).arg(rounds).stdout(Stdio::null()))
    }

    /// Starts an attaching `profile`, and waits until it says that it records.
    pub fn start_profile(&self, arguments: &str) -> Running {
        let mut recorder =
            Running::start(self.tracesift(&format!("profile {arguments}")).stderr(Stdio::piped()));
        let lines = BufReader::new(recorder.0.stderr.as_mut().unwrap()).lines();
        let mut said = Vec::new();
        let mut lines = lines.map(Result::unwrap).inspect(|line| said.push(line.clone()));
        assert!(lines.any(|line| line.starts_with("Recording")), "{said:?}");
        recorder
    }

    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("")).unwrap();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    #[track_caller]
    pub fn trace(&self, name: impl AsRef<Path>) -> Trace {
        sift::read(File::open(self.path(name)).unwrap()).unwrap()
    }

    /// Waits until a file that is being written holds some samples.
    #[track_caller]
    pub fn await_samples(&self, name: &str) {
        let samples = || Some(sift::read(File::open(self.path(name)).ok()?).ok()?.samples.len());
        eventually("samples in the file", || samples().is_some_and(|count| count >= 20));
    }
}

impl Drop for Sandbox {
    /// Ends the background recordings and workloads that a test leaves.
    fn drop(&mut self) {
        for session in fs::read_dir(self.home().join("recordings")).into_iter().flatten().flatten() {
            if session.path().is_dir() {
                let _ = self.tracesift("cancel --name").arg(session.file_name()).output();
            }
        }
        let is_ours =
            |pid| fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|it| it.starts_with(&self.root));
        for process in tracesift_record::process::list(is_ours).unwrap_or_default() {
            let _ = tracesift_record::process::kill(&process);
        }
    }
}

/// A process that does not outlive its test.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn is_alive(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn code(&mut self) -> Option<i32> {
        eventually("the process to end", || !self.is_alive());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn signal(pid: u32, number: i32) {
    // SAFETY: takes no pointers.
    assert_eq!(unsafe { libc::kill(pid.cast_signed(), number) }, 0);
}

pub fn is_root() -> bool {
    tracesift_record::account::own_uid() == 0
}

/// Runs a command that must end with this status and say this on standard error.
#[track_caller]
pub fn expect(command: &mut Command, status: i32, message: &str) -> Output {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{command:?} said:\n{said}");
    assert!(said.contains(message), "{command:?} did not say {message:?} but:\n{said}");
    output
}

pub fn stdout(command: &mut Command) -> String {
    String::from_utf8_lossy(&succeed(command).stdout).into_owned()
}

/// How many samples have this function on their stack.
pub fn samples_in(trace: &Trace, function: &str) -> usize {
    let is_it = |at: &tracesift_trace::Location| {
        trace.strings[trace.symbols.functions[at.function].name].contains(function)
    };
    let holds_it = |stack| trace.stacks.frames(stack).any(|frame| trace.symbols.of(frame).iter().any(is_it));
    trace.samples.iter().filter(|sample| holds_it(sample.stack)).count()
}

/// The pids that have samples, in order.
pub fn sampled_pids(trace: &Trace) -> Vec<u32> {
    let pids = trace.samples.iter().map(|sample| trace.processes[trace.threads[sample.thread].process].pid);
    pids.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
