//! `run` and `profile`: recording while the user waits.

use std::ffi::OsString;
use std::io::{IsTerminal, stderr, stdin, stdout};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use tracesift_record::launch::LaunchError;
use tracesift_record::signals::Signals;
use tracesift_record::{Destination, Finished, Format, Recording, Request, Stop, wait};
use tracesift_trace::SourceFile;

use super::destination::Formats;
use super::emulate::EmulateOptions;
use super::options::{RecordingOptions, TargetOptions};
use super::status::{BAD_USAGE, FAILED, RUN_FAILED, fail};
use super::{messages, run_with_rights, say};
use crate::Status;
use crate::terminal::{Progress, warn};

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "\
Examples:
  tracesift run python3 slow.py
  tracesift run --no-view -o build.sift make -j8
  tracesift run --cswitch --rate 5000 ./server --port 8080"
)]
pub struct Run {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    options: RunOptions,
}

#[derive(clap::Args)]
pub struct RunOptions {
    /// Do not open the viewer
    #[arg(long)]
    no_view: bool,
    #[command(flatten)]
    recording: RecordingOptions,
}

impl Run {
    pub fn run(self) -> Status {
        self.options.run(&self.command, Vec::new())
    }
}

impl RunOptions {
    pub fn run(self, command: &[OsString], sources: Vec<SourceFile>) -> Status {
        crate::memory::fail_with(RUN_FAILED);
        self.try_run(command, sources).unwrap_or_else(|error| {
            fail(&error, error.downcast_ref().map_or(RUN_FAILED, LaunchError::shell_status))
        })
    }

    fn try_run(mut self, command: &[OsString], sources: Vec<SourceFile>) -> Result<Status> {
        let options = &mut self.recording;
        options.children = true;
        let preferred = if options.output.names_folder() { Formats::PreferEtl } else { Formats::PreferSift };
        let destination = options.output.destination(Formats::live(preferred), options.debug)?;
        let request =
            Request { sources, ..options.request(&TargetOptions::default(), command, &destination, None)? };
        if let Some(status) = status_without_recording(options)? {
            return Ok(status);
        }
        let (Finished { saved, progress, notices, child, signals }, stop) =
            record(request, &destination, options)?;
        let saved = saved.map_err(|error| fail(&error, RUN_FAILED));
        if let Ok(path) = &saved {
            if let Err(error) = crate::read::print_hottest(path) {
                warn(format_args!("{error:#}"));
            }
            if destination.format != Format::Sift {
                // An .etl has no place for them.
                messages::notices(&notices);
            }
            messages::saved(path, &progress);
        }
        let status = child.map_or(0, |mut child| {
            if !stop.is_signal() && child.status().is_none() {
                say(format_args!("Waiting for process {} to end.", child.pid()));
            }
            child.wait(&signals)
        });
        let Ok(path) = saved else { return Ok(RUN_FAILED) };
        let is_at_terminal = stdin().is_terminal() && stdout().is_terminal() && stderr().is_terminal();
        if !self.no_view && is_at_terminal && stop != Stop::Signal && progress.samples > 0 {
            view_until_signal(path, &signals);
        }
        Ok(status)
    }
}

/// Returns, where the viewer would not, so that Ctrl+C still ends `run` with its program's status.
fn view_until_signal(path: PathBuf, signals: &Signals) {
    #[cfg(target_os = "linux")]
    if let Some(user) = tracesift_record::account::Account::behind_sudo() {
        return super::sudo::view_as(user, path, signals);
    }
    let (failed, failure) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        if let Err(error) = crate::read::view(&path) {
            warn(format_args!("{error:#}"));
        }
        let _ = failed.send(());
        wait::ring_alarm();
    });
    signals.take();
    while signals.take().is_none() && failure.try_recv().is_err() {
        wait::any(&[wait::alarm()], Duration::MAX);
        wait::reset_alarm();
    }
}

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    version,
    after_help = "\
Examples:
  tracesift profile -t nginx --children --duration 30 -o nginx.sift
  tracesift profile -t 4242 --cswitch --mdump --outdir . --compress 7z
  tracesift profile -o build.sift --children -- make -j8
  tracesift profile --emulate all.etl -t app.exe --from 2 --to 5 -o app.etl
  tracesift profile @arguments.txt"
)]
pub struct Profile {
    /// The program to launch, and its arguments
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    running: TargetOptions,
    #[command(flatten)]
    options: RecordingOptions,
    #[command(flatten)]
    file: EmulateOptions,
}

impl Profile {
    pub fn run(self) -> Status {
        match self.prepare() {
            Err(error) => fail(&error, BAD_USAGE),
            Ok((request, destination)) => self.record(request, &destination).unwrap_or_else(|error| {
                let is_bad_usage = error.downcast_ref().is_some_and(LaunchError::is_not_found);
                fail(&error, if is_bad_usage { BAD_USAGE } else { FAILED })
            }),
        }
    }

    fn prepare(&self) -> Result<(Request, Destination)> {
        let output = &self.options.output;
        ensure!(output.names_place(), "say where to write the trace: -o FILE or --outdir DIR");
        let formats =
            if self.file.emulate.is_some() { Formats::PreferEtl } else { Formats::live(Formats::PreferEtl) };
        let destination = output.destination(formats, self.options.debug)?;
        if let Some(input) = &self.file.emulate {
            self.file.check(input, &destination)?;
        }
        Ok((self.options.request(&self.running, &self.command, &destination, None)?, destination))
    }

    fn record(&self, request: Request, destination: &Destination) -> Result<Status> {
        if let Some(input) = self.file.emulate.as_ref().filter(|_| !self.options.noaction) {
            messages::plan(&request, &self.options);
            return self.file.run(input, request, destination).map(|()| 0);
        }
        if let Some(status) = status_without_recording(&self.options)? {
            return Ok(status);
        }
        let (Finished { saved, progress, notices, child, .. }, stop) =
            record(request, destination, &self.options)?;
        if let Some(mut child) = child.filter(|_| !stop.is_signal())
            && child.status().is_none()
        {
            say(format_args!("Process {} runs on.", child.pid()));
        }
        messages::notices(&notices);
        messages::saved(&saved?, &progress);
        messages::loss(&progress);
        Ok(0)
    }
}

/// The status to end with, if the options were only to be checked or an elevated run did the recording.
pub fn status_without_recording(options: &RecordingOptions) -> Result<Option<Status>> {
    if options.noaction { Ok(Some(0)) } else { run_with_rights() }
}

fn record(
    request: Request,
    destination: &Destination,
    options: &RecordingOptions,
) -> Result<(Finished, Stop)> {
    messages::plan(&request, options);
    let subject = request.launch.is_none().then(|| request.subject());
    let mut recording = Recording::start(request, destination)?;
    recording.warnings.iter().for_each(warn);
    for dump in &recording.dumps {
        say(format_args!("Saved {}", dump.display()));
    }
    if let Some(subject) = subject {
        let targets = recording.targets();
        let targets = if targets.is_empty() { subject } else { messages::processes(&targets) };
        say(format_args!("Recording {targets}. Press Ctrl+C to stop."));
    }
    let stop = recording.run();
    if let Some(reason) = messages::stop_reason(stop) {
        say(format_args!("Stopped: {reason}."));
    }
    let _progress = Progress::start("Finishing the trace");
    Ok((recording.finish(), stop))
}
