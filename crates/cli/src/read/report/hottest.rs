//! The short summary that follows a recording.

use std::io::{self, Write};
use std::path::Path;

use tracesift_query::{Engine, Grouping, Query, Selection, Sources, WaitPart, Weight};

use super::sheet::{self, share};
use crate::read::input::{Detail, Input};
use crate::read::notes;
use crate::symbolize::SymbolOptions;
use crate::terminal::{Cell, Column, Output, Table, style};

const FUNCTIONS: usize = 10;
const WAITERS: usize = 5;
const LINES: usize = 5;
const SYSTEM_LIBRARIES: [&str; 9] =
    ["libc", "libpthread", "ntdll", "kernelbase", "kernel32", "win32u", "wow64", "wow64cpu", "wow64win"];

/// Prints the hottest functions and lines of a file, where it waited, and its serious gaps, on standard error.
pub fn print_hottest(path: &Path) -> anyhow::Result<()> {
    let engine = Input::open(&[path.to_owned()], &SymbolOptions::default(), Detail::Totals)?.engine;
    let selection = Selection { weight: engine.census().weights[0].weight, ..Selection::default() };
    let query = Query::from(selection);
    let mut output = Output::stderr();
    if super::write_heading(&mut output, &engine, &query)? {
        write_functions(&mut output, &engine, &query, FUNCTIONS)?;
        write_lines(&mut output, &engine, &query)?;
        writeln!(output)?;
    }
    let waiting = Query::from(Selection { weight: Weight::Wait(WaitPart::Whole), ..Selection::default() });
    if !engine.trace().waits.is_empty()
        && waiting != query
        && super::write_heading(&mut output, &engine, &waiting)?
    {
        write_functions(&mut output, &engine, &waiting, WAITERS)?;
        writeln!(output)?;
    }
    output.flush()?;
    let mut gaps = engine.gaps(&query.selection);
    gaps.retain(|gap| gap.is_serious);
    Ok(notes::print_gaps(&gaps)?)
}

/// The functions with the most weight of their own.
pub fn write_functions(output: &mut Output, engine: &Engine, query: &Query, most: usize) -> io::Result<()> {
    let is_wait = matches!(query.selection.weight, Weight::Wait(_));
    let mut query = query.clone();
    if is_wait {
        // Every wait ends in the scheduler, which says nothing about its cause.
        let functions = engine.functions();
        let libraries =
            SYSTEM_LIBRARIES.iter().flat_map(|name| functions.find_module(name).unwrap_or_default());
        query.shape.hidden_modules.extend(libraries.chain(functions.kernel_modules()));
    }
    let mut sheet = engine.sheet(&query, Grouping::Function);
    sheet.rows.retain(|row| row[0] != 0);
    if is_wait {
        sheet.columns[2].title = "Function that called into the system".into();
    }
    sheet::write_rows(output, &sheet, most)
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
            Cell::function(style::PLAIN, engine.functions().name(function)),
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
