//! What the recording commands tell the user, on standard error.

use std::fmt::Display;
use std::path::Path;

use tracesift_record::{Progress, Request, Stop, TargetProcess};
use tracesift_trace::Notice;

use super::options::RecordingOptions;
use crate::terminal::{Output, style, units, warn};

/// Prints a line, harmlessly. A terminal that has hung up must not stop a file from being finished.
pub fn say(message: impl Display) {
    let mut output = Output::stderr();
    for line in message.to_string().lines() {
        let _ = output.line(style::PLAIN, line);
    }
}

pub fn plan(request: &Request, options: &RecordingOptions) {
    let plan = &request.plan;
    plan.warnings.iter().for_each(warn);
    if options.verbose || options.debug {
        let rate = plan.rate_hz.map_or("the default rate".into(), |rate| format!("{rate} Hz"));
        let children = if request.children { " and its descendants" } else { "" };
        say(format_args!("Target: {}{children}, at {rate}", request.subject()));
        for provider in plan.session_providers() {
            say(format_args!("Provider: {}", provider.source));
        }
    }
    if options.debug {
        say(format_args!("{plan:#?}"));
    }
}

/// `app (42), app (43)`
pub fn processes(processes: &[TargetProcess]) -> String {
    const MOST_NAMED: usize = 5;
    let mut names: Vec<_> =
        processes.iter().take(MOST_NAMED).map(|it| format!("{} ({})", it.name, it.pid)).collect();
    if processes.len() > MOST_NAMED {
        names.push(format!("{} more", processes.len() - MOST_NAMED));
    }
    names.join(", ")
}

/// Nothing for the ends that the user brought about.
pub fn stop_reason(stop: Stop) -> Option<&'static str> {
    match stop {
        Stop::Duration => Some("--duration was reached"),
        Stop::MaxSize => Some("--max-size was reached"),
        Stop::Outside => Some("another program stopped the ETW session"),
        Stop::TargetsEnded | Stop::Interrupt | Stop::Signal | Stop::Asked | Stop::Failed => None,
    }
}

pub fn saved(path: &Path, progress: &Progress) {
    tracesift_record::session::remember_saved(path);
    let samples = units::counted(progress.samples, "sample");
    let last = if progress.kept_from_s > 0.0 { "the last " } else { "" };
    let time = units::duration(((progress.duration_s - progress.kept_from_s) * 1e9) as u64);
    let size = units::bytes(path.metadata().map_or(progress.bytes, |file| file.len()));
    say(format_args!("Saved {} ({samples} in {last}{time}, {size})", path.display()));
}

pub fn notices(notices: &[Notice]) {
    for Notice { text, remedy } in notices {
        say(format!("note: {text} {remedy}").trim_end());
    }
}

pub fn loss(progress: &Progress) {
    if progress.lost_events > 0 {
        warn(format_args!("{} lost; try a lower --rate", units::counted(progress.lost_events, "event")));
    }
}
