//! Compiles the C# programs, and runs tracesift in a folder of its own.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::sync::LazyLock;

use serde_json::Value;
pub use tracesift_testkit::eventually;
use tracesift_testkit::{succeed, tools};

pub const RUNTIMES: [u32; 2] = [8, 10];

pub fn dotnet(version: u32) -> String {
    let path = tools().join(format!("dotnet{version}/lib/dotnet/dotnet"));
    assert!(path.is_file(), "{path:?} is missing; run scripts/setup/dotnet.sh");
    path.display().to_string()
}

fn only_entry(folder: PathBuf) -> PathBuf {
    folder.read_dir().unwrap().next().unwrap().unwrap().path()
}

/// Compiles assemblies, each of which may use those before it. Gives the path of the last, the program.
pub fn compile(assemblies: &[(&str, &[&str])]) -> String {
    let mut hasher = DefaultHasher::new();
    assemblies.hash(&mut hasher);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("dotnet-{:x}", hasher.finish()));
    std::fs::create_dir_all(&folder).unwrap();
    let turn = std::fs::File::create(folder.join("lock")).unwrap();
    turn.lock().unwrap();
    let program = assemblies.last().unwrap().0;
    let configuration = folder.join(format!("{program}.runtimeconfig.json"));
    if !configuration.exists() {
        let root = tools().join("dotnet8/lib/dotnet");
        let framework = only_entry(root.join("packs/Microsoft.NETCore.App.Ref")).join("ref/net8.0");
        let mut references: Vec<PathBuf> =
            framework.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
        references.retain(|path| path.extension().is_some_and(|extension| extension == "dll"));
        for (name, sources) in assemblies {
            let mut csc = Command::new(dotnet(8));
            csc.current_dir(&folder).env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
            csc.arg(only_entry(root.join("sdk")).join("Roslyn/bincore/csc.dll"));
            csc.args([
                "-nologo",
                "-optimize",
                "-debug:portable",
                "-unsafe",
                "-warn:0",
                &format!("-out:{name}.dll"),
            ]);
            csc.arg(if *name == program { "-target:exe" } else { "-target:library" });
            csc.args(references.iter().map(|path| format!("-r:{}", path.display())));
            for (index, source) in sources.iter().enumerate() {
                std::fs::write(folder.join(format!("{name}{index}.cs")), source).unwrap();
                csc.arg(format!("{name}{index}.cs"));
            }
            let output = csc.output().unwrap();
            assert!(output.status.success(), "{}", text(&output.stdout));
            references.push(folder.join(format!("{name}.dll")));
        }
        let framework = r#""framework":{"name":"Microsoft.NETCore.App","version":"8.0.0"}"#;
        std::fs::write(
            configuration,
            format!(r#"{{"runtimeOptions":{{"rollForward":"Major",{framework}}}}}"#),
        )
        .unwrap();
    }
    folder.join(format!("{program}.dll")).display().to_string()
}

pub static SAMPLE: LazyLock<String> = LazyLock::new(|| {
    let sample = [
        include_str!("programs/Program.cs"),
        include_str!("programs/Calls.cs"),
        include_str!("programs/Exceptions.cs"),
        include_str!("programs/Shapes.cs"),
        include_str!("programs/Values.cs"),
    ];
    compile(&[
        ("Plugin", &[include_str!("programs/Plugin.cs"), include_str!("programs/StartupHook.cs")]),
        ("Sample", &sample),
    ])
});

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn signal(pid: u32, signal: i32) {
    // SAFETY: takes no pointers.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

pub fn interrupt(mut recorder: Child) {
    signal(recorder.id(), libc::SIGINT);
    assert!(recorder.wait().unwrap().success());
}

/// Reads no further, so that the rest is still there for others.
fn first_line(input: &mut impl Read) -> String {
    let mut line = String::new();
    BufReader::with_capacity(1, input).read_line(&mut line).unwrap();
    line
}

/// A working folder with a tracesift home of its own.
pub struct Desk {
    pub folder: tempfile::TempDir,
    pub variables: Vec<(String, String)>,
    pub tracesift: String,
    pub dotnet: String,
    /// What runs a program for another system.
    pub runner: Vec<String>,
    attaches: bool,
}

impl Desk {
    pub fn new(runtime: u32) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().join("home").display().to_string();
        let tracesift = env!("CARGO_BIN_EXE_tracesift").into();
        let desk = Self {
            folder,
            variables: Vec::new(),
            tracesift,
            dotnet: dotnet(runtime),
            runner: Vec::new(),
            attaches: false,
        };
        desk.with("TRACESIFT_HOME", &home).with("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Makes `trace` attach just before `Main`.
    pub fn attaching(self) -> Self {
        Self { attaches: true, ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn program(&self, program: &str) -> Command {
        let mut words = self.runner.iter().map(String::as_str).chain([program]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.folder).envs(self.variables.clone()).stdin(Stdio::null());
        command
    }

    /// tracesift with arguments that are separated by spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(&self.tracesift);
        command.args(line.split_whitespace());
        command
    }

    /// `line`, and then the command for a scenario of the sample program.
    pub fn launching(&self, line: &str, scenario: &str) -> Command {
        let mut command = self.command(line);
        command.args(["--", &self.dotnet, &SAMPLE]).args(scenario.split_whitespace());
        command
    }

    /// A scenario of the sample program, untraced.
    pub fn program_for(&self, scenario: &str) -> Command {
        let mut command = self.program(&self.dotnet);
        command.arg(&*SAMPLE).args(scenario.split_whitespace());
        command
    }

    #[track_caller]
    pub fn trace(&self, options: &str, scenario: &str) -> Output {
        self.trace_program(
            options,
            &Vec::from_iter([SAMPLE.as_str()].into_iter().chain(scenario.split_whitespace())),
        )
    }

    /// Gives the program's output, with tracesift's messages.
    #[track_caller]
    pub fn trace_program(&self, options: &str, arguments: &[&str]) -> Output {
        let line = format!("dotnet trace -o calls.sift {options}");
        if !self.attaches {
            return succeed(self.command(&line).args(["--", &self.dotnet]).args(arguments));
        }
        let drive = if self.runner.is_empty() { "" } else { "Z:" };
        let hook = format!("{drive}{}", Path::new(&*SAMPLE).with_file_name("Plugin.dll").display());
        let mut command = self.program(&self.dotnet);
        command
            .args(arguments)
            .env("DOTNET_STARTUP_HOOKS", hook)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut program = command.spawn().unwrap();
        let recorder = self.record(&format!("{line} -t {}", first_line(program.stdout.as_mut().unwrap())));
        let messages = std::thread::spawn(|| recorder.wait_with_output().unwrap());
        let (output, messages) = (program.wait_with_output().unwrap(), messages.join().unwrap());
        assert!(output.status.success() && messages.status.success(), "{output:?} {messages:?}");
        Output { stderr: messages.stderr, ..output }
    }

    /// Returns once recording is on.
    #[track_caller]
    pub fn record(&self, line: &str) -> Child {
        let mut child = self.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let first = first_line(child.stderr.as_mut().unwrap());
        assert!(first.starts_with("Recording"), "{first}");
        child
    }

    #[track_caller]
    pub fn stdout(&self, line: &str) -> String {
        text(&succeed(&mut self.command(line)).stdout)
    }

    /// The message of a command that must fail.
    #[track_caller]
    pub fn error(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2 | 125..=127)), "{line}: {output:?}");
        text(&output.stderr)
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.stdout(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    pub fn frames(&self, options: &str) -> Vec<Value> {
        let lines = self.stdout(&format!("dotnet frames --json {options}"));
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The calls of each method, by its name without the sample's namespace.
    #[track_caller]
    pub fn counts(&self, options: &str) -> BTreeMap<String, u64> {
        let mut counts = BTreeMap::new();
        for method in self.json(&format!("dotnet methods {options}"))["methods"].as_array().unwrap() {
            let name = method["name"].as_str().unwrap().trim_start_matches("Sample.");
            *counts.entry(name.into()).or_default() += method["calls"].as_u64().unwrap();
        }
        counts
    }

    /// The tree as `Outer(Inner Next)`, with `!` after a call that did not return.
    #[track_caller]
    pub fn tree(&self, options: &str) -> String {
        let (mut tree, mut depths) = (String::new(), Vec::new());
        for frame in self.frames(&format!("--roots {options}")) {
            let depth = frame["depth"].as_u64().unwrap();
            let ended = std::iter::from_fn(|| depths.pop_if(|open| *open >= depth)).count();
            tree += &if ended == 0 { "(".into() } else { ")".repeat(ended - 1) + " " };
            tree += frame["name"].as_str().unwrap().rsplit('.').next().unwrap();
            tree += if frame["outcome"] == "returned" { "" } else { "!" };
            depths.push(depth);
        }
        tree.trim_start_matches('(').to_owned() + &")".repeat(depths.len().saturating_sub(1))
    }
}

/// The `Calls.Serve` scenario, which ends when its input does.
pub struct Server {
    pub child: Child,
    input: Option<std::process::ChildStdin>,
    output: BufReader<ChildStdout>,
}

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (input, output) = (child.stdin.take(), BufReader::new(child.stdout.take().unwrap()));
        let mut server = Self { child, input, output };
        server.expect("ready");
        server
    }

    /// Has it call `Add` this many times, and once more for each hundred.
    pub fn work(&mut self, count: u64) {
        self.request(count);
        self.expect("done");
    }

    /// Sends a line, and gives all that comes before `done`.
    pub fn answer(&mut self) -> String {
        self.request(1);
        let lines = self.output.by_ref().lines().map(Result::unwrap);
        lines.take_while(|line| line != "done").collect::<Vec<_>>().join("\n")
    }

    pub fn request(&mut self, count: u64) {
        writeln!(self.input.as_ref().unwrap(), "{count}").unwrap();
    }

    /// Reads the next line, which is empty once the program has ended.
    #[track_caller]
    pub fn expect(&mut self, wanted: &str) {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        assert_eq!(line.trim(), wanted);
    }

    pub fn end(&mut self) {
        self.input = None;
        self.expect("");
    }
}
