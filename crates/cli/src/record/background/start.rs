//! `start`

use std::ffi::OsString;

use anyhow::{Result, ensure};
use tracesift_record::background::{self, DEFAULT_NAME};
use tracesift_record::{Destination, Format, Place, Request, Until};

use crate::Status;
use crate::record::destination::Formats;
use crate::record::foreground::status_without_recording;
use crate::record::options::{RecordingOptions, TargetOptions};
use crate::record::status::{BAD_USAGE, FAILED, fail};
use crate::record::{messages, say, values};
use crate::terminal::warn;

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "\
Examples:
  tracesift start -t postgres --children
  tracesift start --name web -t nginx --loop 16MB
  tracesift start --all --cswitch"
)]
pub struct Start {
    /// The program to launch, and its arguments
    #[arg(last = true)]
    command: Vec<OsString>,
    /// What to call this recording, so that several can run
    #[arg(long, default_value = DEFAULT_NAME)]
    name: String,
    /// Keep only the newest data, up to this size [default: 64MB]
    #[arg(long = "loop", value_name = "SIZE", value_parser = values::size, num_args = 0..=1)]
    #[arg(default_missing_value = "64MB", conflicts_with = "max_size")]
    loop_bytes: Option<u64>,
    #[command(flatten)]
    running: TargetOptions,
    #[command(flatten)]
    options: RecordingOptions,
}

impl Start {
    pub fn run(self) -> Status {
        match self.prepare() {
            Err(error) => fail(&error, BAD_USAGE),
            Ok((request, destination)) => {
                self.start(request, destination).unwrap_or_else(|error| fail(&error, FAILED))
            }
        }
    }

    fn prepare(&self) -> Result<(Request, Destination)> {
        let preferred = if self.loop_bytes.is_some() { Formats::PreferSift } else { Formats::PreferEtl };
        let mut destination =
            self.options.output.destination(Formats::live(preferred), self.options.debug)?;
        ensure!(
            self.loop_bytes.is_none() || destination.format == Format::Sift,
            "--loop cannot record an .etl; name a .sift file"
        );
        if let Place::File(path) | Place::Folder(path) = &mut destination.place {
            *path = std::path::absolute(&*path)?.into();
        }
        let request = self.options.request(&self.running, &self.command, &destination, self.loop_bytes)?;
        Ok((Request { until: Until::Stopped, ..request }, destination))
    }

    fn start(&self, request: Request, destination: Destination) -> Result<Status> {
        if let Some(status) = status_without_recording(&self.options)? {
            return Ok(status);
        }
        if self.options.output.names_place() {
            // Better to hear now that the file cannot be written than at the stop.
            destination.open(&self.name, 0)?;
        }
        messages::plan(&request, &self.options);
        let (subject, is_whole_machine) = (request.subject(), request.is_whole_machine());
        let started = background::start(&self.name, request, destination)?;
        started.warnings.iter().for_each(warn);
        messages::notices(&started.notices);
        started.dumps.iter().for_each(|dump| say(format_args!("Saved {dump}")));
        let targets = match &started.targets[..] {
            _ if is_whole_machine => "the whole machine".into(),
            [] if self.command.is_empty() => format!("{subject}, once it starts"),
            [] => subject,
            targets => messages::processes(targets),
        };
        let name = if self.name == DEFAULT_NAME { String::new() } else { format!(" --name {}", self.name) };
        say(format_args!("Recording {targets}. `tracesift stop{name}` saves it."));
        Ok(0)
    }
}
