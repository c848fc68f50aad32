use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use tracesift_testkit::{project, succeed, tools};
use tracesift_trace::{Event, FrameId, StackId, Trace, Value};

use crate::clr;
pub use crate::native::{Bench, Profile};

pub const WORK_CS: &str = include_str!("programs/Work.cs");
pub static WORK: LazyLock<String> = LazyLock::new(|| clr::compile(&[("Work", &[WORK_CS])]));

const QUIET_DOTNET: [(&str, &str); 3] = [
    ("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1"),
    ("POWERSHELL_TELEMETRY_OPTOUT", "1"),
    ("POWERSHELL_UPDATECHECK", "Off"),
];

pub fn program(name: &str) -> String {
    project().join("crates/cli/tests/runtimes/programs").join(name).display().to_string()
}

pub fn tool(path: &str) -> String {
    assert!(tools().join(path).is_file(), "{path} is missing; run the scripts in scripts/setup");
    tools().join(path).display().to_string()
}

/// The number of the line that is marked as hot.
pub fn hot_line(source: &str) -> u32 {
    source.lines().position(|line| line.ends_with("// hot line")).unwrap() as u32 + 1
}

impl Bench {
    /// A killed runtime leaves its socket behind, so that goes in the bench's folder.
    pub fn for_dotnet(&self, mut command: Command) -> Command {
        command.envs(QUIET_DOTNET).env("TMPDIR", self.path("")).env("HOME", self.path(""));
        command
    }

    /// Gives what the command printed too.
    #[track_caller]
    pub fn run(&self, options: &str, command: &[&str]) -> (Profile, String) {
        let output = succeed(self.for_dotnet(self.recorder(options)).arg("--").args(command));
        (self.profile(), clr::text(&output.stdout))
    }

    #[track_caller]
    pub fn run_work(&self, options: &str, runtime: u32, commands: &[&str]) -> Profile {
        self.run(options, &[&[&*clr::dotnet(runtime), &WORK], commands].concat()).0
    }

    /// Starts `Work` after the words of `wrapper`, and waits until it takes commands.
    pub fn serve(&self, wrapper: &str, runtime: u32) -> Worker {
        let mut command = self.for_dotnet(self.command("env"));
        command.args(wrapper.split_whitespace()).args([&clr::dotnet(runtime), &WORK]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut worker = Worker { output: BufReader::new(child.stdout.take().unwrap()), child };
        worker.ask("nothing");
        worker
    }

    /// Records a running process for as long as `work` takes.
    pub fn attached(&self, options: &str, pid: u32, work: impl FnOnce()) -> Profile {
        let mut recorder =
            self.recorder(&format!("-t {pid} {options}")).stderr(Stdio::piped()).spawn().unwrap();
        let mut messages = BufReader::new(recorder.stderr.take().unwrap()).lines();
        assert!(messages.any(|line| line.unwrap().starts_with("Recording")));
        work();
        clr::interrupt(recorder);
        self.profile()
    }
}

/// A running `Work`.
pub struct Worker {
    pub child: Child,
    output: BufReader<ChildStdout>,
}

impl Worker {
    pub fn ask(&mut self, command: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{command}").unwrap();
        let mut answer = String::new();
        self.output.read_line(&mut answer).unwrap();
        assert_eq!(answer.trim(), command);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.child.wait().unwrap();
    }
}

impl Profile {
    /// The function, file and line of each location of a stack, innermost first.
    pub fn places(&self, stack: StackId) -> impl Iterator<Item = (&str, &str, u32)> {
        let trace = &self.0;
        let locations = trace.stacks.frames(stack).flat_map(|frame| trace.symbols.of(frame).iter().rev());
        locations.map(|at| {
            (&*trace.strings[trace.symbols.functions[at.function].name], &*trace.strings[at.file], at.line)
        })
    }

    /// Most samples in the function are at this line of this file.
    #[track_caller]
    pub fn assert_hot_line(&self, function: &str, file: &str, line: u32) {
        let places = self.0.samples.iter().flat_map(|sample| self.places(sample.stack));
        let places: Vec<_> = places.filter(|place| place.0 == function).collect();
        let there = places.iter().filter(|place| place.1.ends_with(file) && place.2 == line).count();
        assert!(
            there * 2 > places.len(),
            "{there} of {} at line {line}: {:?}",
            places.len(),
            &places[..places.len().min(20)]
        );
    }

    /// The share of the samples' frames that have names, among those in chosen modules.
    pub fn named_percent(&self, is_chosen: impl Fn(&str) -> bool) -> f64 {
        let trace = &self.0;
        let frames = trace.samples.iter().flat_map(|sample| trace.stacks.frames(sample.stack));
        let frames: Vec<FrameId> =
            frames.filter(|&frame| is_chosen(trace.modules[trace.frames[frame].module].name())).collect();
        100.0 * frames.iter().filter(|&&frame| !trace.symbols.of(frame).is_empty()).count() as f64
            / frames.len() as f64
    }

    /// The time and the name of each sample's innermost function whose name starts so.
    pub fn timeline(&self, start: &str) -> Vec<(u64, &str)> {
        let name = |stack| self.places(stack).map(|place| place.0).find(|name| name.starts_with(start));
        self.0.samples.iter().filter_map(|sample| Some((sample.time_ns, name(sample.stack)?))).collect()
    }

    pub fn events(&self, name: &str) -> Vec<&Event> {
        self.0.events.rows.iter().filter(|event| self.0.event_types[event.kind].name == name).collect()
    }
}

#[track_caller]
pub fn field<'a>(trace: &'a Trace, event: &Event, name: &str) -> Value<'a> {
    let index = trace.event_types[event.kind].fields.iter().position(|field| field == name).unwrap();
    trace.events.values(event).nth(index).unwrap()
}
