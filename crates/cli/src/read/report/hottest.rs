//! The short summary that follows a recording.

use std::io::{self, Write};
use std::path::Path;

use tracesift_query::{Engine, Grouping, Query, Selection, Sources};

use super::sheet::{self, share};
use crate::read::input::{Events, Input};
use crate::read::notes;
use crate::symbolize::SymbolOptions;
use crate::terminal::{Cell, Column, Output, Table, style};

const FUNCTIONS: usize = 10;
const LINES: usize = 5;

/// Prints the hottest functions and lines of a file, and its serious gaps, on standard error.
pub fn print_hottest(path: &Path) -> anyhow::Result<()> {
    let engine = Input::open(&[path.to_owned()], &SymbolOptions::default(), Events::Skip)?.engine;
    let selection = Selection { weight: engine.census().weights[0].weight, ..Selection::default() };
    let query = Query::from(selection);
    let mut output = Output::stderr();
    if super::write_heading(&mut output, &engine, &query)? {
        write_functions(&mut output, &engine, &query, FUNCTIONS)?;
        write_lines(&mut output, &engine, &query)?;
        writeln!(output)?;
    }
    output.flush()?;
    let mut gaps = engine.gaps(&query.selection);
    gaps.retain(|gap| gap.is_serious);
    Ok(notes::print_gaps(&gaps)?)
}

pub fn write_functions(output: &mut Output, engine: &Engine, query: &Query, most: usize) -> io::Result<()> {
    sheet::write_rows(output, &engine.sheet(query, Grouping::Function), most)
}

fn write_lines(output: &mut Output, engine: &Engine, query: &Query) -> io::Result<()> {
    let (answer, trace) = (engine.answer(query), engine.trace());
    let mut lines = answer.hottest_lines();
    lines.truncate(LINES);
    lines.retain(|(_, hits)| hits.own >= answer.total() / 100);
    if lines.is_empty() {
        return Ok(());
    }
    let sources = Sources::anywhere(Vec::new());
    let numbers = ["Self", "%"].map(Column::number);
    let mut table = Table::new(numbers.into_iter().chain(["Line", "Function", ""].map(Column::text)));
    for (function, hits) in lines {
        let path = &trace.strings[hits.file];
        let source = sources.read(trace, path);
        let texts = [
            Cell::from(format!("{}:{}", path.rsplit(['/', '\\']).next().unwrap_or(path), hits.line)),
            Cell::from(engine.functions().name(function)),
            Cell::styled(
                style::FAINT,
                source.lines.get(hits.line as usize - 1).map_or("", |text| text.trim()),
            ),
        ];
        table.row(
            share(engine.unit(query.selection.weight), hits.own, answer.whole()).into_iter().chain(texts),
        );
    }
    writeln!(output)?;
    table.write(output)
}
