//! The reading commands, on a trace whose every number is known.

mod diff;
#[cfg(target_os = "linux")]
mod exports;
mod fixture;
#[cfg(target_os = "linux")]
mod fleet;
mod records;
mod released;
mod report;

use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;
use tracesift_trace::{Trace, sift};

/// A folder that holds `known.sift` and the source that it names.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fixture::write(folder.path());
        Self(folder)
    }

    fn write(&self, file: &str, trace: &Trace) {
        sift::write(std::fs::File::create(self.0.path().join(file)).unwrap(), trace).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tracesift"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command.env("TRACESIFT_HOME", self.0.path().join("home"));
        command.env_remove("COLUMNS").env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        command
    }

    /// Standard output and standard error.
    fn text(&self, arguments: &str) -> (String, String) {
        let Output { stdout, stderr, .. } = tracesift_testkit::succeed(&mut self.command(arguments));
        (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --json")).0).unwrap()
    }

    fn error(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}

/// The values of some keys in each object of a list.
fn columns(rows: &Value, keys: &[&str]) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| keys.iter().map(|key| row[key].clone()).collect::<Value>())
        .collect()
}
