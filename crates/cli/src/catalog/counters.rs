//! `counters`: lists the machine's counters, and writes the .reg file that adds more on Windows.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use serde::Serialize;
use tracesift_plan::counters::{etw_name, perf_name};
use tracesift_plan::registry::{self, Cpu};
use tracesift_record::output::{self, cannot_write};

use super::{machine, print_table};
use crate::terminal::{print_json, units, warn};

pub const EXAMPLES: &str = "\
Examples:
  tracesift counters
  tracesift counters --reg-file perfmon/ -o events.reg      This CPU's events, from a checkout of Intel's perfmon
  tracesift counters --reg-file r01c4 --family 6 --model 0x97   One event by its raw code, for another machine";

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON
    #[arg(long, conflicts_with = "reg_file")]
    json: bool,
    /// Write a .reg file for the events of an Intel perfmon JSON file, a checkout of perfmon, or raw codes
    #[arg(long, value_name = "JSON|DIR|CODE", num_args = 1.., help_heading = "Registering events on Windows")]
    reg_file: Vec<PathBuf>,
    /// The CPU's family [default: this machine's]
    #[arg(long, requires_all = ["reg_file", "model"], value_parser = number, help_heading = "Registering events on Windows")]
    family: Option<u32>,
    /// The CPU's model, in decimal or after 0x [default: this machine's]
    #[arg(long, requires = "family", value_parser = number, help_heading = "Registering events on Windows")]
    model: Option<u32>,
    /// Add each event's description
    #[arg(long, requires = "reg_file", help_heading = "Registering events on Windows")]
    descriptions: bool,
    /// Write to this file, not to standard output
    #[arg(
        short,
        long,
        value_name = "FILE",
        requires = "reg_file",
        help_heading = "Registering events on Windows"
    )]
    output: Option<PathBuf>,
}

fn number(text: &str) -> Result<u32, &'static str> {
    tracesift_plan::number(text)
        .and_then(|number| number.try_into().ok())
        .ok_or("it must be a decimal or 0x number")
}

#[derive(Serialize)]
pub struct Counter {
    pub name: String,
    pub hardware: bool,
    /// Whether `--pmc` can take it. `--gather` takes any.
    pub can_sample: bool,
    /// The intervals at which it can be sampled.
    pub intervals: String,
}

impl Options {
    pub fn run(self) -> anyhow::Result<()> {
        if self.reg_file.is_empty() { list(self.json) } else { self.write_reg_file() }
    }

    fn write_reg_file(self) -> anyhow::Result<()> {
        let given = self.family.zip(self.model).map(|(family, model)| Cpu { family, model });
        let cpu = given.or_else(Cpu::current).context(
            "this machine's CPU is not Intel's; give the --family and --model of the one that will record",
        )?;
        let mut groups = Vec::new();
        for source in &self.reg_file {
            groups.extend(registry::read_groups(source, cpu)?);
        }
        let text = registry::reg_file(&groups, cpu, self.descriptions);
        match &self.output {
            Some(path) => {
                let mut output = output::Output::at(path)?;
                output.file().write_all(text.as_bytes()).map_err(|cause| cannot_write(path, cause))?;
                output.keep()?;
            }
            None => std::io::stdout().write_all(text.as_bytes())?,
        }
        let events = |count: fn(&registry::Group) -> usize| groups.iter().map(count).sum::<usize>() as u64;
        if let skipped @ 1.. = events(|group| group.skipped.len()) {
            warn(format_args!(
                "{} left out for needing a fixed counter or a second register, which Windows cannot set up.",
                units::counted(skipped, "event")
            ));
        }
        eprintln!(
            "Wrote {}. Import the file with `reg import` as an administrator, then restart Windows.",
            units::counted(events(|group| group.events.len()), "event")
        );
        Ok(())
    }
}

fn list(json: bool) -> anyhow::Result<()> {
    let counters = machine::counters().context("no counter can be read")?;
    let why_no_hardware =
        counters.iter().all(|counter| !counter.hardware).then(machine::why_no_hardware_counters);
    if json {
        return print_json(&serde_json::json!({ "counters": counters, "why_no_hardware": why_no_hardware }));
    }
    let row = |counter: Counter| {
        let other_name = [etw_name(&counter.name), perf_name(&counter.name)]
            .into_iter()
            .find(|&name| name != counter.name);
        let kind = if counter.hardware { "hardware" } else { "software" };
        let options = if counter.can_sample {
            format!("--gather, --pmc ({})", counter.intervals)
        } else {
            "--gather".to_owned()
        };
        [counter.name.clone(), other_name.unwrap_or_default().to_owned(), kind.to_owned(), options]
    };
    print_table(["Counter", "Also called", "Kind", "Works with"], counters.into_iter().map(row))?;
    why_no_hardware.inspect(|why| warn(format_args!("There are no hardware counters: {why}.")));
    Ok(())
}
