//! A function's source with the hits on each line.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde_json::json;
use tracesift_query::{Engine, FunctionId, Gap, LineHits, Lines, Query, Sources, Unit, units};

use super::sheet::share;
use crate::read::notes;
use crate::terminal::{Cell, Column, Output, Table, print_json, style};

const CONTEXT_LINES: u32 = 3;

/// Prints JSON if there are no `sources`.
pub fn print(
    engine: &Engine,
    query: &Query,
    functions: &[FunctionId],
    sources: Option<&Sources>,
) -> anyhow::Result<()> {
    let lines = engine.lines(query, functions);
    let (trace, name) = (engine.trace(), engine.functions().name(functions[0]));
    let mut gaps = engine.recording_gaps();
    let mut warn =
        |problem: String, remedy: &str| gaps.push(Gap { problem, remedy: remedy.into(), is_serious: true });
    if lines.lines.is_empty() && lines.total > 0 {
        warn(format!("There are no source lines for {name}."), engine.missing_lines_hint(functions[0]));
    }
    if let Some(sources) = sources {
        let (mut output, unit) = (Output::stdout(), engine.unit(query.selection.weight));
        let amount = |part| format!("{} ({})", unit.format(part), units::percent(part, lines.whole));
        output.styled(style::HEADING, name)?;
        output.line(style::PLAIN, &format!(": total {}, self {}", amount(lines.total), amount(lines.own)))?;
        for hits in lines.by_file() {
            let path = &trace.strings[hits[0].file];
            let source = sources.read(trace, path);
            writeln!(output)?;
            output.line(style::ACCENT, path)?;
            write_file(&mut output, &lines, hits, &source.lines, unit)?;
            if !source.problem.is_empty() {
                warn(format!("{path}:"), &source.problem);
            }
        }
        output.flush()?;
    } else {
        let line = |hits: &LineHits| json!({ "file": trace.strings[hits.file], "line": hits.line, "total": hits.total, "self": hits.own });
        let rows: Vec<_> = lines.lines.iter().map(line).collect();
        print_json(&json!({ "name": name, "total": lines.total, "self": lines.own, "lines": rows }))?;
    }
    Ok(notes::print_gaps(&gaps)?)
}

fn write_file(
    output: &mut Output,
    lines: &Lines,
    hits: &[LineHits],
    source: &[String],
    unit: Unit,
) -> io::Result<()> {
    let around = |hits: &LineHits| {
        hits.line.saturating_sub(CONTEXT_LINES).max(1)..=hits.line.saturating_add(CONTEXT_LINES)
    };
    let context = hits.iter().flat_map(around).filter(|&line| line as usize <= source.len());
    let shown: BTreeSet<u32> = context.chain(hits.iter().map(|hits| hits.line)).collect();
    let numbers = ["Total", "%", "Self", "%", "Line"].map(Column::number);
    let mut table = Table::new(numbers.into_iter().chain([Column::text("")]));
    let mut hits = hits.iter().peekable();
    let mut last = None;
    for line in shown {
        if last.replace(line).is_some_and(|last| last + 1 < line) && !source.is_empty() {
            table.row(["", "", "", "", "⋮"].map(|text| Cell::styled(style::FAINT, text)));
        }
        let (total, own) =
            hits.next_if(|hits| hits.line == line).map_or((0, 0), |hits| (hits.total, hits.own));
        let text = source.get(line as usize - 1).map_or("", |text| text.trim_end()).replace('\t', "    ");
        let style = if total > 0 { style::PLAIN } else { style::FAINT };
        let texts = [Cell::styled(style::FAINT, line.to_string()), Cell::styled(style, text)];
        table.row([share(unit, total, lines.whole), share(unit, own, lines.whole), texts].concat());
    }
    table.write(output)
}
