//! `status`

use std::io::Write;

use anyhow::Result;
use serde_json::json;
use tracesift_record::background::{self, Background, State};

use super::Choice;
use crate::Status;
use crate::record::messages;
use crate::terminal::{Column, Output, Table, print_json, style, units};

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
