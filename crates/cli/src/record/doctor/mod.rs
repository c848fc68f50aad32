//! `doctor`: what this machine allows, and whether a real recording comes out right.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod machine;

use std::fs::File;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use tracesift_record::launch::Launch;
use tracesift_record::{Destination, Format, Recording, Request};
use tracesift_trace::{Id, Location, Sample, StringId, Trace, sift};

use super::demo;
use crate::Status;
use crate::terminal::{Output, print_json, style, units};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tracesift doctor\n  tracesift doctor --json")]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    verdict: Verdict,
    detail: String,
    remedy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    /// Recording works without this.
    Limited,
    Failed,
}

impl Check {
    fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, verdict: Verdict::Ok, detail: detail.into(), remedy: None }
    }

    fn limited(name: &'static str, detail: impl Into<String>, remedy: &str) -> Self {
        Self { name, verdict: Verdict::Limited, detail: detail.into(), remedy: Some(remedy.into()) }
    }

    /// The text of an error holds its remedy.
    fn failed(name: &'static str, error: impl std::fmt::Display) -> Self {
        Self { name, verdict: Verdict::Failed, detail: format!("{error:#}"), remedy: None }
    }
}

impl Doctor {
    pub fn run(self) -> Result<Status> {
        let has_failed = |checks: &[Check]| checks.iter().any(|check| check.verdict == Verdict::Failed);
        let mut checks = machine::checks();
        if !has_failed(&checks) {
            checks.extend(
                record().map_or_else(|error| vec![Check::failed(RECORDING, error)], |trace| judge(&trace)),
            );
        }
        if self.json {
            print_json(&serde_json::json!({ "can_record": !has_failed(&checks), "checks": checks }))?;
        } else {
            print(&checks)?;
        }
        Ok(has_failed(&checks).into())
    }
}

const RECORDING: &str = "Test recording";

fn record() -> Result<Trace> {
    let folder = tempfile::tempdir()?;
    let request = Request { launch: Some(Launch::new(demo::command("0.4")?)), ..Request::default() };
    let mut recording =
        Recording::start(request, &Destination::file(folder.path().join("test.sift"), Format::Sift))?;
    recording.run();
    Ok(sift::read(File::open(recording.finish().saved?)?)?)
}

fn judge(trace: &Trace) -> Vec<Check> {
    let truncated = trace.stacks.truncated();
    let total = trace.samples.len() as u64;
    let whole = trace.samples.iter().filter(|sample| !truncated[sample.stack.index()]).count() as u64;
    let lost = trace.lost_events();
    let detail = format!(
        "{}, {} whole stacks, {lost} lost",
        units::counted(total, "sample"),
        units::percent(whole, total)
    );
    let recording = match total {
        0 => {
            return vec![Check::failed(
                RECORDING,
                "no samples arrived; a sandbox or hypervisor may withhold the timer",
            )];
        }
        _ if lost > 0 => Check::limited(RECORDING, detail, "record with a lower --rate"),
        _ if whole * 10 < total * 9 => {
            Check::limited(RECORDING, detail, "report this, with the output of `tracesift demo`")
        }
        _ => Check::ok(RECORDING, detail),
    };

    let locations =
        |sample: &Sample| trace.stacks.frames(sample.stack).flat_map(|frame| trace.symbols.of(frame));
    let is_hottest = |at: &&Location| {
        trace.strings[trace.symbols.functions[at.function].name].contains(demo::HOTTEST_FUNCTION)
    };
    let remedy = "build tracesift with `cargo build --release` and keep its debug information; other programs are not affected";
    let names = match trace.samples.iter().flat_map(locations).find(is_hottest) {
        Some(at) if at.file != StringId::EMPTY => {
            Check::ok("Names and lines", "the known hot function was found")
        }
        _ => Check::limited("Names and lines", "not checked: this executable has no line data", remedy),
    };
    vec![recording, names]
}

fn print(checks: &[Check]) -> std::io::Result<()> {
    let width = checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
    let mut output = Output::stdout();
    for check in checks {
        let (style, verdict) = match check.verdict {
            Verdict::Ok => (style::GOOD, "ok"),
            Verdict::Limited => (style::WARNING, "limited"),
            Verdict::Failed => (style::BAD, "failed"),
        };
        output.styled(style, &format!("{verdict:9}"))?;
        output.line(style::PLAIN, &format!("{:width$}  {}", check.name, check.detail))?;
        if let Some(remedy) = &check.remedy {
            output.line(style::FAINT, &format!("{:9}{:width$}  To fix: {remedy}", "", ""))?;
        }
    }
    output.flush()
}
