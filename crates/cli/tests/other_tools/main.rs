//! The files of other tools, through the command line: .etl, perf.data and .wprp.

mod catalog;
mod etl;
mod limits;
mod perf_data;
#[allow(dead_code)]
#[path = "../../../etl/tests/etl/script.rs"]
mod script;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// The working folder of the commands that a test runs.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// In `arguments`, which are split at spaces, `shared/` stands for the folder of outside test files.
    fn program(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let shared = |word: &str| {
            word.strip_prefix("shared/").and_then(tracesift_testkit::shared).unwrap_or(word.into())
        };
        let mut command = Command::new(program.as_ref());
        command.args(arguments.split(' ').map(shared)).current_dir(self.0.path());
        command.env("HOME", self.0.path()).env("TRACESIFT_HOME", self.path("home"));
        for variable in ["COLUMNS", "WPT_XPERF", "WPT_WPRP", "DEBUGINFOD_URLS", "_NT_SYMBOL_PATH"] {
            command.env_remove(variable);
        }
        command
    }

    fn command(&self, arguments: &str) -> Command {
        self.program(env!("CARGO_BIN_EXE_tracesift"), arguments)
    }

    #[track_caller]
    fn text(&self, arguments: &str) -> String {
        printed(&mut self.command(arguments))
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --json"))).unwrap()
    }

    #[track_caller]
    fn error(&self, arguments: &str) -> String {
        refusal(&mut self.command(arguments))
    }

    /// The collapsed stacks, sorted.
    #[track_caller]
    fn stacks(&self, arguments: &str) -> Vec<String> {
        let mut lines: Vec<_> =
            self.text(&format!("export --format collapsed {arguments}")).lines().map(String::from).collect();
        lines.sort();
        lines
    }

    /// Checks `info` against the values that other readers found in each outside file of a folder.
    fn assert_expected_counts(&self, folder: &str) {
        let Some(traces) = tracesift_testkit::shared("traces") else { return };
        for name in traces
            .join(folder)
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        {
            let (info, expected) =
                (self.json(&format!("info shared/traces/{folder}/{name}")), expected(&name));
            assert_eq!(
                [&info["events"], &info["samples"], &info["complete"]],
                [&expected["total_events"], &expected["samples"]["total"], &true.into()],
                "{name}"
            );
            let processes = list(&info["processes"]);
            for (pid, samples) in expected["samples"]["per_pid"].as_object().into_iter().flatten() {
                let own = processes.iter().filter(|process| {
                    process["pid"].as_i64().map(|pid| pid as i32)
                        == pid.parse::<i64>().ok().map(|pid| pid as i32)
                });
                assert_eq!(
                    own.map(|process| process["samples"].as_u64().unwrap()).sum::<u64>(),
                    *samples,
                    "{name} {pid}"
                );
            }
            for listed in list(&expected["processes"]) {
                let is_it = |process: &Value| {
                    process["pid"] == listed["pid"]
                        && (process["name"] == listed["name"] || listed["name"].is_null())
                };
                assert!(processes.iter().any(is_it), "{name} lacks {listed}");
            }
        }
    }
}

fn expected(name: &str) -> Value {
    let path = tracesift_testkit::shared(&format!("traces/expected/{}.json", name.trim_end_matches(".zip")));
    serde_json::from_slice(&std::fs::read(path.unwrap()).unwrap()).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    String::from_utf8(tracesift_testkit::succeed(command).stdout).unwrap()
}

/// The message of a command that must fail, and not by a panic or a signal.
#[track_caller]
fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        matches!(output.status.code(), Some(1 | 2 | 260 | 262)) && output.stdout.is_empty(),
        "{output:?}"
    );
    String::from_utf8(output.stderr).unwrap()
}
