//! `tracesift diff`

use std::io::Write;
use std::path::PathBuf;

use anyhow::ensure;
use serde_json::json;
use tracesift_query::{Change, Comparison};

use super::filters::{Filters, StackOptions};
use super::input::{Detail, Input};
use super::notes;
use super::report::{percent, sheet};
use crate::Status;
use crate::symbolize::SymbolOptions;
use crate::terminal::{Output, print_json, style};

pub const EXAMPLES: &str = "\
Examples:
  tracesift diff before.sift after.sift
  tracesift diff main.sift branch.sift --fail-above 10
  tracesift view after.sift --baseline before.sift";

/// Apart from 1, which any failure gives.
const REGRESSION: Status = 3;
const NOTABLE_DRIFT: f64 = 0.1;

#[derive(clap::Args)]
pub struct Options {
    before: PathBuf,
    after: PathBuf,
    /// Exit with 3 if a function, or the whole, grew beyond noise by more than this percentage of BEFORE's total
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
    /// Put a change of all functions alike down to the machine, up to this percentage; 0 for a steady machine
    /// [default: 50 for the same command and binaries, else 10]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    max_drift: Option<f64>,
    /// Show this many functions; 0 is all [default: 20; all in JSON]
    #[arg(long, value_name = "ROWS")]
    limit: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    symbols: SymbolOptions,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    stacks: StackOptions,
}

impl Options {
    pub fn run(self) -> anyhow::Result<Status> {
        let open = |file: &PathBuf| {
            let input =
                Input::open(std::slice::from_ref(file), &self.symbols, self.stacks.detail(Detail::Records))?;
            let (query, engine) = (self.stacks.query(&self.filters, &input)?, input.engine);
            let weight = engine
                .weight_choice(query.selection.weight)
                .map(|choice| choice.name.clone())
                .unwrap_or_default();
            // An empty run would pass any gate.
            ensure!(engine.answer(&query).total() > 0, "{} has no {weight} to compare", file.display());
            Ok((engine, query, weight))
        };
        let (before, after) = (open(&self.before)?, open(&self.after)?);
        ensure!(
            before.2 == after.2,
            "one trace is weighed by {:?} and the other by {:?}; choose with --weight",
            before.2,
            after.2
        );
        let mut comparison = Comparison::of([(&before.0, &before.1), (&after.0, &after.1)], self.max_drift);

        let fails = |change: &Change| {
            change.significant
                && self.fail_above.is_some_and(|most| comparison.percent_beyond_drift(change) > most)
        };
        let changes = comparison
            .functions
            .iter()
            .flat_map(|function| [(&*function.name, &function.own), (&function.name, &function.total)]);
        let failure = changes.chain([("The whole run", &comparison.total)]).find(|(_, change)| fails(change));
        let failure = failure.map(|(name, change)| {
            format!("{name} grew by {:.1}% of the earlier total.", comparison.percent(change))
        });
        let most = match self.limit {
            Some(rows @ 1..) => rows,
            None if !self.json => 20,
            _ => usize::MAX,
        };
        if self.json {
            comparison.functions.truncate(most);
            let Comparison { unit, total, drift, functions } = &comparison;
            print_json(
                &json!({ "unit": unit, "total": total, "drift": drift, "functions": functions, "failed": failure.is_some() }),
            )?;
        } else {
            print_text(&comparison, most)?;
        }
        for (file, engine) in [(&self.before, &before.0), (&self.after, &after.0)] {
            notes::print_gaps_of(file, engine.recording_gaps())?;
        }
        let Some(failure) = failure else { return Ok(0) };
        let mut output = Output::stderr();
        output.paragraph(style::BAD, "regression: ", &failure).and_then(|()| output.flush())?;
        Ok(REGRESSION)
    }
}

fn print_text(comparison: &Comparison, most: usize) -> std::io::Result<()> {
    let (mut output, Comparison { unit, total, .. }) = (Output::stdout(), comparison);
    let has_drifted = (comparison.drift - 1.0).abs() >= NOTABLE_DRIFT;
    let verdict = match (total.significant, has_drifted) {
        (true, _) => "",
        (false, true) => ", in all functions alike",
        (false, false) => ", which sampling noise can explain",
    };
    let [before, after] = [total.before, total.after].map(|amount| unit.format(amount));
    output.line(
        style::HEADING,
        &format!("{before} before, {after} after: {:+.1}%{verdict}", comparison.percent(total)),
    )?;
    writeln!(output)?;
    sheet::write_text(&mut output, &comparison.sheet(), most)?;
    output.paragraph(style::FAINT, "", "Percentages are of the earlier total.")?;
    if has_drifted {
        let percent = (comparison.drift - 1.0) * 100.0;
        let text = format!(
            "All functions changed by about {percent:+.0}%, as they do when a machine's speed changes, so that counts as noise. On a steady machine give --max-drift 0."
        );
        output.paragraph(style::WARNING, "", &text)?;
    }
    output.flush()
}
