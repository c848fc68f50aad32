//! `tracesift report`

mod hottest;
mod lines;
pub(super) mod sheet;
mod tree;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::bail;
use clap::builder::{PossibleValuesParser, TypedValueParser};
pub use hottest::print_hottest;
use tracesift_query::{Engine, Grouping, Limits, Query, SourceMap, Sources, Tree, Unit, Weight, units};
use tracesift_trace::MetricId;

use super::filters::{Filters, StackOptions, in_file};
use super::input::{Detail, Input};
use super::notes;
use crate::symbolize::SymbolOptions;
use crate::terminal::{Output, style};

pub const EXAMPLES: &str = "\
Examples:
  tracesift report app.sift
  tracesift report app.sift --tree callers --focus malloc
  tracesift report app.sift --lines parse_header
  tracesift report app.sift --weight wait --by thread --from 2 --to 3.5
  tracesift report customer.etl --process app.exe --symbols build --json
  tracesift report monday.sift tuesday.sift --by module";

const HOTTEST_FUNCTIONS: usize = 10;
const TABLE_ROWS: usize = 40;
const TREE_ROWS: usize = 100;
const TIME_ROWS: usize = 20;
/// Every function is a root in two of the trees, so their size can be the square of a stack's depth.
const MOST_JSON_ROWS: usize = 500_000;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum By {
    Function,
    Module,
    Process,
    Thread,
    Time,
    File,
}

#[derive(clap::Args)]
pub struct Options {
    /// A trace of any supported kind; several are read as one
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Show one tree of calls
    #[arg(long, group = "view", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Tree::NAMES).try_map(|name| name.parse::<Tree>()))]
    tree: Option<Tree>,
    /// Show a flat table; file is the file I/O of each path
    #[arg(long, group = "view", ignore_case = true)]
    by: Option<By>,
    /// Show the source lines of a function, given as NAME or MODULE!NAME
    #[arg(long, group = "view", value_name = "FUNCTION")]
    lines: Option<String>,
    /// Leave out the rows of a tree below this percentage [default: 0.5, or up to 5 to keep the overview short; 0 in JSON]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_percent: Option<f64>,
    /// Show this many levels of a tree [default: all from the root and in JSON, else 5]
    #[arg(long, value_name = "LEVELS", value_parser = clap::value_parser!(u32).range(1..))]
    depth: Option<u32>,
    /// Show about this many rows, the heaviest; 0 is all [default: 40 in a table; all in JSON]
    #[arg(long, value_name = "ROWS")]
    limit: Option<usize>,
    /// Find source that was built under the folder FROM under TO; may be repeated
    #[arg(long, value_name = "FROM=TO")]
    source_map: Vec<SourceMap>,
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

pub(super) fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number.filter(|percent| (0.0..f64::INFINITY).contains(percent)).ok_or("give a percentage, such as 2.5")
}

impl Options {
    pub fn run(self) -> anyhow::Result<()> {
        let least = if matches!(self.by, Some(By::File | By::Time)) {
            Detail::Records
        } else {
            self.filters.detail()
        };
        let input = Input::open(&self.files, &self.symbols, self.stacks.detail(least))?;
        let (engine, mut query) = (&input.engine, self.stacks.query(&self.filters, &input)?);
        query.tree = self.tree.unwrap_or_default();
        let mut output = Output::stdout();
        if let Some(name) = &self.lines {
            let functions = in_file(engine.functions().find(name), &input.name)?;
            let sources = Sources::anywhere(self.source_map.clone());
            return lines::print(engine, &query, &functions, (!self.json).then_some(&sources));
        } else if let Some(by) = self.by {
            self.write_table(&mut output, &input, &query, by)?;
        } else if self.json {
            tree::write_json(&mut output, engine, &query, self.limits(query.tree))?;
        } else if write_heading(&mut output, engine, &query)? {
            if self.tree.is_none() {
                hottest::write_functions(&mut output, engine, &query, HOTTEST_FUNCTIONS)?;
                writeln!(output)?;
            }
            tree::write_text(&mut output, engine, &query, self.text_limits(engine, &query))?;
            if self.tree.is_none() && !engine.census().counters.is_empty() {
                writeln!(output)?;
                sheet::write_text(&mut output, &engine.sheet(&query, Grouping::Process), HOTTEST_FUNCTIONS)?;
            }
        }
        output.flush()?;
        if query.selection.threads.is_none() && engine.idle_samples() > 0 {
            let idle = units::percent(engine.idle_samples(), engine.census().samples);
            notes::print_note(&format!(
                "The idle process has {idle} of the samples. Leave it out with --no-idle, or choose a --process."
            ))?;
        }
        let gaps =
            if self.by == Some(By::File) { engine.recording_gaps() } else { engine.gaps(&query.selection) };
        Ok(notes::print_gaps(&gaps)?)
    }

    fn rows_or(&self, default: usize) -> usize {
        self.limit.map_or(default, |rows| if rows == 0 { usize::MAX } else { rows })
    }

    fn limits(&self, tree: Tree) -> Limits {
        let is_square = matches!(tree, Tree::Callers | Tree::Callees);
        Limits {
            least_share: self.min_percent.unwrap_or(if self.json { 0.0 } else { 0.5 }) / 100.0,
            levels: self.depth.unwrap_or(if self.json || tree == Tree::FromRoot { u32::MAX } else { 5 }),
            rows: self.rows_or(if is_square { MOST_JSON_ROWS } else { usize::MAX }),
        }
    }

    /// Unless the user chose, light rows are left out until the tree can be read.
    fn text_limits(&self, engine: &Engine, query: &Query) -> Limits {
        let (answer, given) = (engine.answer(query), self.limits(query.tree));
        let mut coarser = [0.005, 0.01, 0.02].into_iter().map(|least_share| Limits { least_share, ..given });
        let is_short =
            |limits: &Limits| answer.rows(&[], Limits { rows: TREE_ROWS, ..*limits }).len() < TREE_ROWS;
        match (self.tree, self.min_percent, self.limit) {
            (None, None, None) => coarser.find(is_short).unwrap_or(Limits { least_share: 0.05, ..given }),
            _ => given,
        }
    }

    fn write_table(&self, output: &mut Output, input: &Input, query: &Query, by: By) -> anyhow::Result<()> {
        let engine = &input.engine;
        let grouping = match by {
            By::Function => Grouping::Function,
            By::Module => Grouping::Module,
            By::Process => Grouping::Process,
            By::Thread => Grouping::Thread,
            By::Time => Grouping::Time(self.rows_or(TIME_ROWS).min(MOST_JSON_ROWS)),
            By::File if engine.trace().file_io.is_empty() && !self.json => {
                bail!("{} has no file I/O; record it with --profile FileIO", input.name.display())
            }
            By::File => Grouping::File,
        };
        let sheet = engine.sheet(query, grouping);
        let most = if by == By::Time {
            usize::MAX
        } else {
            self.rows_or(if self.json { usize::MAX } else { TABLE_ROWS })
        };
        if self.json {
            sheet::write_json(output, &sheet, most)?;
        } else if by == By::File || write_heading(output, engine, query)? || !sheet.rows.is_empty() {
            sheet::write_text(output, &sheet, most)?;
        }
        Ok(())
    }
}

/// Says how much the query keeps, and returns whether that is anything.
fn write_heading(output: &mut Output, engine: &Engine, query: &Query) -> io::Result<bool> {
    let answer = engine.answer(query);
    let weight = query.selection.weight;
    let name = engine.weight_choice(weight).map_or("samples", |choice| &choice.name);
    let interval_ns = engine.trace().info.sample_interval_ns;
    let mut text = match (weight, engine.unit(weight)) {
        (Weight::Metric(MetricId::CPU), _) if interval_ns > 0 && answer.total() > 0 => {
            let cpu_time = units::duration(answer.total().saturating_mul(interval_ns));
            format!("{}, {cpu_time} of CPU time", units::counted(answer.total(), "sample"))
        }
        (Weight::Wait(_), unit) if name == "wait" => format!("{} off the CPU", unit.format(answer.total())),
        (Weight::Metric(_), unit) if name == "time" => {
            format!("{} in traced calls", unit.format(answer.total()))
        }
        (Weight::Metric(_), unit @ Unit::Nanoseconds) => format!("{} of {name}", unit.format(answer.total())),
        (_, unit) => format!("{} {name}", unit.format(answer.total())),
    };
    if answer.total() != answer.whole() {
        text += &format!(": the {} that match the search", units::percent(answer.total(), answer.whole()));
    }
    output.line(style::HEADING, &text)?;
    if answer.total() > 0 {
        writeln!(output)?;
    }
    Ok(answer.total() > 0)
}
