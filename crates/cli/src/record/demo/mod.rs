//! `demo`: `run` on a workload that is part of the executable.

mod workload;

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result};
use tracesift_trace::SourceFile;

use super::foreground::RunOptions;
use super::values;
use crate::Status;

pub const WORKLOAD_COMMAND: &str = "demo-workload";

/// The function in which the workload spends most of its time.
pub const HOTTEST_FUNCTION: &str = "count_primes";

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Examples:\n  tracesift demo\n  tracesift demo --no-view -o demo.sift"
)]
pub struct Demo {
    #[command(flatten)]
    options: RunOptions,
}

impl Demo {
    pub fn run(self) -> Result<Status> {
        // The checkout that the executable was built from may be gone, so the trace carries the source.
        let source =
            SourceFile { path: "record/demo/workload.rs".into(), text: include_str!("workload.rs").into() };
        Ok(self.options.run(&command("1.5")?, vec![source]))
    }
}

/// The command line that runs the workload for this many seconds.
pub fn command(seconds: &str) -> Result<Vec<OsString>> {
    let executable = std::env::current_exe().context("cannot find tracesift's own executable")?;
    Ok(vec![executable.into(), WORKLOAD_COMMAND.into(), seconds.into()])
}

#[derive(clap::Args)]
pub struct Workload {
    #[arg(value_parser = values::duration)]
    duration: Duration,
}

impl Workload {
    pub fn run(self) -> Status {
        workload::work_for(self.duration);
        0
    }
}
