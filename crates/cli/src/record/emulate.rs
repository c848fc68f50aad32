//! `profile --emulate`: filtering an .etl file as if it were being recorded.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use tracesift_etl::Emulation;
use tracesift_record::{Destination, Place, Request, Target};

use super::{say, values};
use crate::terminal::{Progress, units, warn};

/// What only a live recording can do.
const LIVE_OPTIONS: [&str; 10] =
    ["command", "rate", "mdump", "mflags", "scache", "duration", "max_size", "pmc", "gather", "cpi"];

#[derive(clap::Args)]
#[command(next_help_heading = "From a file")]
pub struct EmulateOptions {
    /// Take the events from this .etl file, on any system
    #[arg(long, value_name = "ETL", conflicts_with_all = LIVE_OPTIONS)]
    #[arg(value_parser = PathBufValueParser::new().map(values::expand_variables))]
    pub emulate: Option<PathBuf>,
    /// Keep events from this many seconds after the file's start
    #[arg(long, value_name = "SECONDS", value_parser = values::time_ns, requires = "emulate")]
    from: Option<u64>,
    /// Keep events up to this many seconds after the file's start
    #[arg(long, value_name = "SECONDS", value_parser = values::time_ns, requires = "emulate")]
    to: Option<u64>,
}

impl EmulateOptions {
    pub fn check(&self, input: &Path, destination: &Destination) -> Result<()> {
        ensure!(input.is_file(), "there is no file {input:?} to emulate; check the path");
        ensure!(self.to.is_none_or(|to| to > self.from.unwrap_or(0)), "--to must be later than --from");
        if let Place::File(output) = &destination.place {
            let is_input = std::fs::canonicalize(output)
                .is_ok_and(|output| input.canonicalize().is_ok_and(|input| input == output));
            ensure!(
                !is_input,
                "the output would replace {input:?}, and lose what is filtered out; name another file"
            );
        }
        Ok(())
    }

    pub fn run(&self, input: &Path, request: Request, destination: &Destination) -> Result<()> {
        crate::memory::blame(input);
        tracesift_record::output::remove_unfinished_on_signal();
        let progress = Progress::start("Filtering");
        let emulation = Emulation::new(tracesift_formats::open_etl(input)?, &self.selection(request));
        let emulation = emulation.with_context(|| format!("cannot filter {input:?}"))?;
        let processes = units::counted(emulation.targets().len() as u64, "process");
        let (path, summary) = tracesift_record::emulate::save(emulation, destination)?;
        drop(progress);

        summary.warnings.iter().for_each(warn);
        if summary.lost_events > 0 {
            warn(format_args!(
                "{} lost when the input was recorded",
                units::counted(summary.lost_events, "event")
            ));
        }
        tracesift_record::session::remember_saved(&path);
        say(format_args!(
            "Saved {} ({processes}, {}, {} of {}, {})",
            path.display(),
            units::counted(summary.samples_kept, "sample"),
            units::count(summary.records_kept),
            units::counted(summary.records_read, "record"),
            units::bytes(path.metadata()?.len()),
        ));
        Ok(())
    }

    fn selection(&self, request: Request) -> tracesift_etl::Request {
        let (mut pids, mut names) = (Vec::new(), Vec::new());
        for target in request.targets.iter().filter(|_| !request.is_whole_machine()) {
            match target {
                Target::Pid(pid) => pids.push(*pid),
                Target::Name(name) => names.push(name.clone()),
                Target::WholeMachine => {}
            }
        }
        let Request { children, plan, .. } = request;
        tracesift_etl::Request { pids, names, children, plan, from_ns: self.from, to_ns: self.to }
    }
}
