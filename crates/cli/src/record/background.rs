//! `start`, `stop`, `snapshot`, `status` and `cancel`.

use std::ffi::OsString;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tracesift_record::background::{self, Background, DEFAULT_NAME, Saved, State};
use tracesift_record::{Destination, Format, Place, Request, Until};

use super::destination::{Formats, OutputOptions};
use super::foreground::status_without_recording;
use super::options::{RecordingOptions, TargetOptions};
use super::status::{BAD_USAGE, FAILED, fail};
use super::{messages, say, values};
use crate::Status;
use crate::terminal::{Column, Output, Progress, Table, print_json, style, units, warn};

/// Start recording in the background
///
/// Returns once it is recording, and records until `tracesift stop`. A name also catches processes that
/// start later.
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
    /// Keep only the newest data, in this much memory [default: 64MB]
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

#[derive(clap::Args)]
struct Choice {
    /// The recording's name, where there are several
    #[arg(long)]
    name: Option<String>,
}

impl Choice {
    fn find(&self) -> Result<Option<Background>> {
        Background::find(self.name.as_deref())
    }

    fn require(&self) -> Result<Background> {
        self.find()?.with_context(|| format!("{}; `tracesift start` begins one", self.absence()))
    }

    fn absence(&self) -> String {
        self.name.as_ref().map_or("no recording is running".into(), |name| {
            format!("no recording named {name:?} is running")
        })
    }
}

/// Stop a background recording and save it
///
/// Saves where `start` was told to, or else in the working folder. After a crash of the recorder it saves
/// what was recorded until then.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tracesift stop\n  tracesift stop --name web -o web.sift")]
pub struct Stop {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    output: OutputOptions,
}

impl Stop {
    pub fn run(self) -> Result<Status> {
        let recording = self.choice.require()?;
        let planned = &recording.about.destination;
        let mut destination =
            if self.output.is_empty() { planned.clone() } else { given(&self.output, &recording)? };
        if matches!((&destination.place, &planned.place), (Place::Here, Place::File(_) | Place::Folder(_))) {
            destination.place = Place::Folder(planned.folder().into());
        }
        let progress = Progress::start("Saving the recording");
        let saved = recording.stop(&destination)?;
        drop(progress);
        Ok(report(&saved))
    }
}

/// Save what a background recording has so far, and let it go on
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tracesift snapshot\n  tracesift snapshot --name web -o spike.sift")]
pub struct Snapshot {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    output: OutputOptions,
}

impl Snapshot {
    pub fn run(self) -> Result<Status> {
        let recording = self.choice.require()?;
        let progress = Progress::start("Saving the recording");
        let saved = recording.snapshot(&given(&self.output, &recording)?)?;
        drop(progress);
        Ok(report(&saved))
    }
}

fn given(output: &OutputOptions, recording: &Background) -> Result<Destination> {
    let is_sift = recording.about.destination.format == Format::Sift;
    output.destination(Formats::live(if is_sift { Formats::PreferSift } else { Formats::PreferEtl }), false)
}

fn report(Saved { path, status }: &Saved) -> Status {
    match status.state {
        State::Crashed => warn("the recorder had died; the trace holds what it wrote until then"),
        State::Ended(stop) if stop.is_signal() => say("It had ended: its recorder got a signal."),
        State::Ended(stop) => {
            messages::stop_reason(stop).iter().for_each(|why| say(format_args!("It had ended: {why}.")))
        }
        State::Recording => {}
    }
    status.error.iter().for_each(warn);
    messages::notices(&status.notices);
    messages::saved(path, &status.progress);
    messages::loss(&status.progress);
    0
}

/// Stop a background recording and discard it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tracesift cancel\n  tracesift cancel --name web")]
pub struct Cancel {
    #[command(flatten)]
    choice: Choice,
}

impl Cancel {
    pub fn run(self) -> Result<Status> {
        match self.choice.find()? {
            Some(recording) => {
                let name = recording.name().to_owned();
                recording.cancel()?;
                say(format_args!("Discarded {name:?}."));
            }
            None => say(format_args!("Nothing to cancel: {}.", self.choice.absence())),
        }
        Ok(0)
    }
}

/// Show the background recordings
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tracesift status\n  tracesift status --verbose\n  tracesift status --name web --json"
)]
pub struct ShowStatus {
    #[command(flatten)]
    choice: Choice,
    /// Add the running targets, collectors, keywords, providers and counters
    #[arg(short, long)]
    verbose: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl ShowStatus {
    pub fn run(self) -> Result<Status> {
        let recordings =
            if self.choice.name.is_some() { Vec::from_iter(self.choice.find()?) } else { Background::all()? };
        let statuses = recordings.iter().map(Background::status).collect::<Result<Vec<_>>>()?;
        let rows: Vec<_> = recordings.iter().zip(&statuses).collect();
        if self.json {
            print_json(
                &json!({ "recordings": Vec::from_iter(rows.iter().map(|(it, status)| as_json(it, status))) }),
            )?;
        } else if rows.is_empty() {
            let absence = self.choice.absence();
            writeln!(Output::stdout(), "N{}.", &absence[1..])?;
        } else {
            print_table(&rows, self.verbose)?;
        }
        Ok(0)
    }
}

fn state_name(state: State) -> &'static str {
    match state {
        State::Recording => "recording",
        State::Ended(_) => "ended",
        State::Crashed => "crashed",
    }
}

fn as_json(recording: &Background, status: &background::Status) -> serde_json::Value {
    let (about, progress) = (&recording.about, &status.progress);
    json!({
        "name": recording.name(),
        "state": state_name(status.state),
        "recorder_pid": about.recorder_pid,
        "subject": about.subject,
        "targets": status.targets,
        "duration_s": progress.duration_s,
        "kept_from_s": progress.kept_from_s,
        "bytes": progress.bytes,
        "loop_bytes": about.loop_bytes,
        "samples": progress.samples,
        "lost_events": progress.lost_events,
        "collectors": about.collectors,
        "system_keywords": about.system_keywords,
        "providers": about.providers,
        "counters": about.counters,
        "error": status.error,
    })
}

fn print_table(rows: &[(&Background, &background::Status)], verbose: bool) -> Result<()> {
    let numbers = ["Time", "Size", "Samples", "Lost"].map(Column::number);
    let mut table = Table::new(
        ["Name", "State"].map(Column::text).into_iter().chain(numbers).chain([Column::text("Targets")]),
    );
    for (recording, background::Status { state, progress, targets, .. }) in rows {
        let capacity =
            recording.about.loop_bytes.map_or(String::new(), |bytes| format!(" of {}", units::bytes(bytes)));
        let known = |text| if *state == State::Crashed { "?".into() } else { text };
        table.row([
            recording.name().into(),
            state_name(*state).into(),
            known(units::duration((progress.duration_s * 1e9) as u64)),
            units::bytes(progress.bytes) + &capacity,
            known(units::count(progress.samples)),
            known(units::count(progress.lost_events)),
            if targets.is_empty() { recording.about.subject.clone() } else { messages::processes(targets) },
        ]);
    }
    let mut output = Output::stdout();
    table.write(&mut output)?;
    for (recording, status) in rows.iter().filter(|_| verbose) {
        let about = &recording.about;
        output.line(style::PLAIN, "")?;
        output.line(
            style::PLAIN,
            &format!("{} (recorder: process {})", recording.name(), about.recorder_pid),
        )?;
        let lists = [
            ("Asked for", &vec![about.subject.clone()]),
            ("Collectors", &about.collectors),
            ("Keywords", &about.system_keywords),
            ("Providers", &about.providers),
            ("Counters", &about.counters),
            ("Error", &Vec::from_iter(status.error.clone())),
        ];
        for (title, list) in lists.iter().filter(|(_, list)| !list.is_empty()) {
            output.line(style::PLAIN, &format!("  {title}: {}", list.join(", ")))?;
        }
    }
    Ok(output.flush()?)
}
