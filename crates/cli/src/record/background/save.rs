//! `stop` and `snapshot`

use anyhow::Result;
use tracesift_record::background::{Background, Saved, State};
use tracesift_record::output::remove_unfinished_on_signal;
use tracesift_record::{Destination, Format, Place};

use super::Choice;
use crate::Status;
use crate::record::destination::{Formats, OutputOptions};
use crate::record::{messages, say};
use crate::terminal::{Progress, warn};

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
        remove_unfinished_on_signal();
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
        remove_unfinished_on_signal();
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
