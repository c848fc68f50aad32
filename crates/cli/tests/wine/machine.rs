//! A Windows machine for one test: a working folder, and the stand-in's state in it.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use tracesift_testkit::{project, succeed, tools};

/// etwprof's status 262, of which Linux sees the low byte.
pub const FAILED: i32 = 6;

fn with_toolchain(program: &str) -> Command {
    let mut command = Command::new("bash");
    let script = r#". "$0"; WINEDLLOVERRIDES+=';advapi32,tdh=n,b'; exec "$@""#;
    command.args(["-ec", script]).arg(tools().join("windows/env.sh")).arg(program);
    command.env("LC_ALL", "C.UTF-8").env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").stdin(Stdio::null());
    command
}

/// The folder with tracesift.exe and the stand-in.
static INSTALLED: LazyLock<PathBuf> = LazyLock::new(|| {
    const TARGET: &str = "x86_64-pc-windows-msvc";
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let lock = File::create(scratch.join("wine.lock")).unwrap();
    lock.lock().unwrap();
    let mut build = with_toolchain(env!("CARGO"));
    build.args(["build", "--package", "tracesift", "--target", TARGET, "--config", "scripts/windows.toml"]);
    succeed(build.current_dir(project()));
    let built = scratch.with_file_name(TARGET).join("debug/tracesift.exe");

    let sources = project().join("crates/cli/tests/wine/standin");
    let mut inputs = DefaultHasher::new();
    for input in sources.read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([built.clone()]) {
        input.metadata().unwrap().modified().unwrap().hash(&mut inputs);
    }
    let (folder, stamp) = (scratch.join("wine"), inputs.finish().to_string());
    if fs::read_to_string(folder.join("stamp")).ok() != Some(stamp.clone()) {
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).unwrap();
        succeed(Command::new(sources.join("build.sh")).arg(&folder));
        fs::copy(built, folder.join("tracesift.exe")).unwrap();
        fs::write(folder.join("stamp"), stamp).unwrap();
    }
    // Without this, Wine would start its services anew for each command. It fails if Wine is running.
    with_toolchain("wineserver").arg("-p20").stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    Running::new(with_toolchain("wine").arg(folder.join("tracesift.exe")).arg("--version"))
        .wait()
        .successfully();
    folder
});

pub struct Machine(TempDir);

/// A program that is killed if the test leaves it running.
pub struct Running {
    process: Child,
    streams: [tempfile::NamedTempFile; 2],
}

#[derive(Debug)]
pub struct Ended {
    pub status: i32,
    pub output: String,
    pub messages: String,
}

impl Machine {
    pub fn new() -> Self {
        let machine = Self(TempDir::new().unwrap());
        fs::create_dir_all(machine.path("etw/sessions")).unwrap();
        for name in ["target.exe", "target.pdb"] {
            fs::copy(INSTALLED.join("programs").join(name), machine.path(name)).unwrap();
        }
        machine
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn windows_path(&self, name: &str) -> String {
        format!("Z:{}", self.path(name).display()).replace('/', r"\")
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn files(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn wine(&self, program: impl AsRef<Path>) -> Command {
        let mut command = with_toolchain("wine");
        command.arg(program.as_ref()).current_dir(self.path("")).env("STANDIN", self.windows_path("etw"));
        command.env_remove("DEBUGINFOD_URLS");
        command
    }

    pub fn executable(&self) -> PathBuf {
        INSTALLED.join("tracesift.exe")
    }

    pub fn tracesift(&self, arguments: &[&str]) -> Command {
        let mut command = self.wine(self.executable());
        command.args(arguments);
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Running {
        Running::new(&mut self.tracesift(arguments))
    }

    /// Runs the lines as a batch file, in which `tracesift` is the executable.
    pub fn batch(&self, lines: &[&str]) -> Running {
        let executable = format!("\"Z:{}\"", self.executable().display()).replace('/', r"\");
        let lines = lines.iter().map(|line| format!("@{}\r\n", line.replace("tracesift", &executable)));
        Running::new(self.write("try.bat", String::from_iter(lines)).wine("cmd").args(["/c", "try.bat"]))
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Ended {
        self.spawn(arguments).wait()
    }

    /// Starts a copy of the target program under this name, and returns its pid too.
    pub fn start_target(&self, name: &str) -> (Running, u32) {
        if name != "target.exe" {
            fs::copy(self.path("target.exe"), self.path(name)).unwrap();
        }
        let target = Running::new(&mut self.wine(self.path(name)));
        (target, self.target_pid())
    }

    pub fn target_pid(&self) -> u32 {
        until("the target runs", || {
            Some(u32::from_le_bytes(fs::read(self.path("pid")).ok()?.try_into().ok()?))
        })
    }

    /// Starts `profile` on a new target, and waits until events flow.
    #[track_caller]
    pub fn start_recording(&self, options: &[&str]) -> (Running, Running) {
        let (target, pid) = self.start_target("target.exe");
        let mut recorder = self.spawn(&[&["profile", &format!("-t={pid}")], options].concat());
        self.await_call(&mut recorder, "ProcessTrace");
        (recorder, target)
    }

    /// Records a target that ends as soon as events flow.
    #[track_caller]
    pub fn record(&self, options: &[&str]) -> Ended {
        let (recorder, _target) = self.start_recording(options);
        self.quit();
        recorder.wait().successfully()
    }

    /// Lets the target compute until the stand-in has sampled it for a while.
    pub fn let_it_work(&self) {
        let samples = |line: &str| self.calls().matches(line).count();
        let line = format!("sampled {}\n", self.write("work", "").target_pid());
        let enough = samples(&line) + 20;
        until("the target is sampled", || (samples(&line) > enough).then_some(()));
        fs::remove_file(self.path("work")).unwrap();
    }

    pub fn quit(&self) {
        self.write("quit", "");
    }

    pub fn calls(&self) -> String {
        self.read("etw/calls")
    }

    #[track_caller]
    pub fn await_call(&self, recorder: &mut Running, call: &str) {
        until(call, || {
            let has_ended = recorder.process.try_wait().unwrap().is_some();
            let is_made = self.calls().contains(call);
            assert!(is_made || !has_ended, "no {call} in:\n{}{}", self.calls(), recorder.stream(1));
            is_made.then_some(())
        });
    }

    /// The calls were made, in this order.
    #[track_caller]
    pub fn assert_calls(&self, expected: &[&str]) {
        let calls = self.calls();
        let mut lines = calls.lines();
        for call in expected {
            assert!(lines.any(|line| line.starts_with(call)), "no {call} at its place in:\n{calls}");
        }
    }

    /// No session runs, and the timer has its usual interval.
    #[track_caller]
    pub fn assert_as_found(&self) {
        assert_eq!(self.files("etw/sessions"), [""; 0]);
        assert!(["", "10000"].contains(&&*self.read("etw/interval-0")), "{}", self.calls());
    }

    /// What the Linux executable prints.
    #[track_caller]
    pub fn on_linux(&self, arguments: &[&str]) -> String {
        self.tool(env!("CARGO_BIN_EXE_tracesift"), arguments)
    }

    /// What a Linux program prints.
    #[track_caller]
    pub fn tool(&self, program: &str, arguments: &[&str]) -> String {
        let mut command = Command::new(program);
        command.env_remove("DEBUGINFOD_URLS").env_remove("_NT_SYMBOL_PATH");
        String::from_utf8(succeed(command.args(arguments).current_dir(self.path(""))).stdout).unwrap()
    }

    #[track_caller]
    pub fn stacks(&self, file: &str) -> String {
        self.on_linux(&["export", file, "--format=collapsed", "--symbols=."])
    }

    #[track_caller]
    pub fn info(&self, file: &str) -> Value {
        serde_json::from_str(&self.on_linux(&["info", file, "--json"])).unwrap()
    }
}

impl Running {
    /// The streams go to files, because Wine's services inherit them and would hold a pipe open.
    pub fn new(command: &mut Command) -> Self {
        let streams = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let process = command
            .stdout(streams[0].reopen().unwrap())
            .stderr(streams[1].reopen().unwrap())
            .spawn()
            .unwrap();
        Self { process, streams }
    }

    pub fn stream(&self, index: usize) -> String {
        String::from_utf8_lossy(&fs::read(&self.streams[index]).unwrap()).into_owned()
    }

    pub fn signal(&self, name: &str) {
        succeed(Command::new("bash").args(["-c", &format!("kill -{name} {}", self.process.id())]));
    }

    #[track_caller]
    pub fn wait(mut self) -> Ended {
        let status = until("the program ends", || self.process.try_wait().unwrap());
        Ended { status: status.code().unwrap_or(-1), output: self.stream(0), messages: self.stream(1) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Ended {
    #[track_caller]
    pub fn successfully(self) -> Self {
        assert_eq!(self.status, 0, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn assert(&self, status: i32, message: &str) {
        assert!(
            self.status == status && self.messages.contains(message),
            "expected {status} and {message:?}: {self:#?}"
        );
    }
}

#[track_caller]
pub fn until<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(start.elapsed() < Duration::from_secs(90), "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
