//! Trees as text and as JSON.

use std::io::{self, Write};

use tracesift_query::{Engine, Limits, Query, Row, Tree, units};

use super::sheet::share;
use crate::read::notes;
use crate::terminal::{Cell, Column, Output, Table, style};

/// In a deeper tree an only child stays under its parent, as the width would soon be used up.
const DEEPEST_FULLY_INDENTED: u32 = 12;

/// Written by hand, as a recursive serializer would overflow on a deep stack.
pub fn write_json(output: &mut Output, engine: &Engine, query: &Query, limits: Limits) -> anyhow::Result<()> {
    let (answer, functions) = (engine.answer(query), engine.functions());
    let rows = answer.rows(&[], limits);
    let weight = engine.weight_choice(query.selection.weight).map(|choice| &choice.name);
    let (tree, weight) = (serde_json::to_string(&query.tree)?, serde_json::to_string(&weight)?);
    write!(output, r#"{{"tree":{tree},"weight":{weight},"total":{},"roots":["#, answer.total())?;
    for (index, row) in rows.iter().enumerate() {
        output.write_all(br#"{"name":"#)?;
        serde_json::to_writer(&mut *output, functions.name(row.function))?;
        output.write_all(br#","module":"#)?;
        serde_json::to_writer(&mut *output, functions.module_name_of(row.function))?;
        write!(output, r#","total":{},"self":{}"#, row.total, row.own)?;
        let next_depth = rows.get(index + 1).map(|next| next.depth);
        let has_children = next_depth > Some(row.depth);
        let flags = [
            ("inlined", row.inlined),
            ("kernel", functions.is_kernel(row.function)),
            ("closed", row.branches && !has_children),
        ];
        for (flag, _) in flags.iter().filter(|(_, is_set)| *is_set) {
            write!(output, r#","{flag}":true"#)?;
        }
        output.write_all(br#","children":["#)?;
        if !has_children {
            (next_depth.unwrap_or(0)..=row.depth).try_for_each(|_| output.write_all(b"]}"))?;
            output.write_all(if next_depth.is_some() { b"," } else { b"" })?;
        }
    }
    writeln!(output, "]}}")?;
    if rows.len() >= limits.rows {
        let rows = units::count(rows.len() as u64);
        notes::print_note(&format!(
            "Only the heaviest {rows} rows are listed. Give --limit 0 for all, or narrow with --focus."
        ))?;
    }
    Ok(())
}

pub fn write_text(output: &mut Output, engine: &Engine, query: &Query, limits: Limits) -> io::Result<()> {
    let (answer, functions) = (engine.answer(query), engine.functions());
    let (rows, repeats) = without_repeats(answer.rows(&[], limits), query.tree);
    let title = match query.tree {
        Tree::FromRoot => "Calls, from the root",
        Tree::FromSample => "Sampled function, then its callers",
        Tree::Callers => "Function, then its callers",
        Tree::Callees => "Function, then its callees",
    };
    let numbers = ["Total", "%", "Self", "%"].map(Column::number);
    let mut table = Table::new(numbers.into_iter().chain([title, "Module"].map(Column::text)));
    let unit = engine.unit(query.selection.weight);
    for ((row, guide), repeats) in rows.iter().zip(guides(&rows)).zip(repeats) {
        let times = if repeats > 1 { format!(" ×{}", units::count(repeats)) } else { String::new() };
        let name =
            format!("{}{}{times}", functions.name(row.function), if row.inlined { " (inlined)" } else { "" });
        let style = match () {
            () if answer.is_match(row.function) => style::HEADING.underline(),
            () if functions.is_kernel(row.function) => style::ACCENT,
            () => style::PLAIN,
        };
        let texts = [
            Cell::function(style, name).indented(guide),
            Cell::styled(style::FAINT, functions.module_name_of(row.function)),
        ];
        table.row(
            [share(unit, row.total, answer.whole()), share(unit, row.own, answer.whole()), texts].concat(),
        );
    }
    table.write(output)?;
    if is_flat(&rows) {
        output.paragraph(
            style::FAINT,
            "",
            "A row without a branch mark follows on from the row above it.",
        )?;
    }
    let is_closed = |(index, row): (usize, &Row)| {
        row.branches && rows.get(index + 1).is_none_or(|next| next.depth <= row.depth)
    };
    if rows.is_empty() || rows.iter().any(|row| row.more > 0) || rows.iter().enumerate().any(is_closed) {
        let deeper = if limits.levels == u32::MAX {
            String::new()
        } else {
            format!(" or past --depth {}", limits.levels)
        };
        let percent = (limits.least_share * 1e8).round() / 1e6;
        output.paragraph(
            style::FAINT,
            "",
            &format!("Rows under --min-percent {percent}{deeper} are left out."),
        )?;
    }
    Ok(())
}

/// Makes one row of each run of recursive calls in which the weight neither ends nor branches off, and
/// gives the number of calls in each row.
fn without_repeats(rows: Vec<Row>, tree: Tree) -> (Vec<Row>, Vec<u64>) {
    let (mut kept, mut repeats) = (Vec::<Row>::new(), Vec::new());
    // In the other trees a stack enters at each call, so a row can have siblings that weigh as much.
    let enters_once = matches!(tree, Tree::FromRoot | Tree::FromSample);
    // For each level of the rows as they came, the level of its children here.
    let mut levels = vec![0];
    for (index, row) in rows.iter().enumerate() {
        levels.truncate(row.depth as usize + 1);
        let depth = levels[row.depth as usize];
        let repeats_caller = index.checked_sub(1).map(|above| &rows[above]).is_some_and(|caller| {
            (caller.depth + 1, caller.function, caller.total, caller.own)
                == (row.depth, row.function, row.total, 0)
        }) && enters_once;
        match kept.last_mut().zip(repeats.last_mut()).filter(|_| repeats_caller) {
            Some((run, count)) => {
                (*run, *count) = (Row { depth: run.depth, more: run.more, ..*row }, *count + 1);
                levels.push(depth);
            }
            None => {
                kept.push(Row { depth, ..*row });
                repeats.push(1);
                levels.push(depth + 1);
            }
        }
    }
    (kept, repeats)
}

fn is_flat(rows: &[Row]) -> bool {
    rows.iter().any(|row| row.depth > DEEPEST_FULLY_INDENTED)
}

/// The lines that lead to each row.
fn guides(rows: &[Row]) -> Vec<String> {
    let mut is_last = vec![true; rows.len()];
    let mut has_later_sibling: Vec<bool> = Vec::new();
    for (index, row) in rows.iter().enumerate().rev() {
        has_later_sibling.resize(row.depth as usize + 1, false);
        is_last[index] = !std::mem::replace(&mut has_later_sibling[row.depth as usize], true);
    }
    let is_flat = is_flat(rows);
    let mut below: Vec<String> = Vec::new();
    let guide = |(index, row): (usize, &Row)| {
        let is_first = index == 0 || rows[index - 1].depth < row.depth;
        below.truncate(row.depth as usize);
        let above = below.last().cloned().unwrap_or_default();
        let (own, for_children) = match is_last[index] {
            true if is_flat && is_first => ("", ""),
            _ if !is_flat && row.depth == 0 => ("", ""),
            true => ("└ ", "  "),
            false => ("├ ", "│ "),
        };
        below.push(format!("{above}{for_children}"));
        above + own
    };
    rows.iter().enumerate().map(guide).collect()
}
