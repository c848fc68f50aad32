//! Flat tables.

use std::io::{self, Write};

use serde_json::{Map, Value, json};
use tracesift_query::{Sheet, SheetColumn, Unit, units};

use crate::terminal::{Cell, Column, Output, Table, style};

pub fn write_json(output: &mut Output, sheet: &Sheet, most: usize) -> anyhow::Result<()> {
    let object =
        |row: &Vec<Value>| sheet.columns.iter().map(|column| column.key.clone()).zip(row.clone()).collect();
    let rows: Vec<Map<String, Value>> = sheet.rows.iter().take(most).map(object).collect();
    serde_json::to_writer(&mut *output, &json!({ "total": sheet.whole, "rows": rows }))?;
    Ok(writeln!(output)?)
}

pub fn write_text(output: &mut Output, sheet: &Sheet, most: usize) -> io::Result<()> {
    write_rows(output, sheet, most)?;
    if sheet.rows.len() > most {
        let rest = units::count((sheet.rows.len() - most) as u64);
        output.line(style::FAINT, &format!("and {rest} more, which --limit 0 lists"))?;
    }
    Ok(())
}

pub fn write_rows(output: &mut Output, sheet: &Sheet, most: usize) -> io::Result<()> {
    let shown = || sheet.columns.iter().enumerate().filter(|(_, column)| !column.title.is_empty());
    let columns = shown().flat_map(|(index, column)| {
        let is_text =
            sheet.rows.first().is_some_and(|row| row[index].is_string()) && column.unit == Unit::Text;
        let own = if is_text { Column::text(&column.title) } else { Column::number(&column.title) };
        std::iter::once(own).chain(column.is_share.then(|| Column::number("%")))
    });
    let mut table = Table::new(columns);
    for row in sheet.rows.iter().take(most) {
        table.row(shown().flat_map(|(index, column)| cells(column, &row[index], sheet.whole)));
    }
    table.write(output)
}

fn cells(column: &SheetColumn, value: &Value, whole: u64) -> Vec<Cell> {
    match (value, value.as_u64()) {
        (Value::String(text), _) if column.key == "module" => vec![Cell::styled(style::FAINT, text)],
        (Value::String(text), _) if column.unit == Unit::Change => {
            let style = match text.get(..1) {
                Some("+") => style::BAD,
                Some("-") => style::GOOD,
                _ => style::FAINT,
            };
            vec![Cell::styled(style, text)]
        }
        (Value::String(text), _) if column.title.starts_with("Function") => {
            vec![Cell::function(style::PLAIN, text)]
        }
        (Value::String(text), _) => vec![text.into()],
        (_, Some(number)) if column.is_share => share(column.unit, number, whole).into(),
        (_, Some(number)) => vec![column.unit.format(number).into()],
        _ => vec![value.as_f64().map(|ratio| format!("{ratio:.2}")).unwrap_or_default().into()],
    }
}

/// An amount and its percentage, the hotter the louder. Zero is left blank.
pub fn share(unit: Unit, part: u64, whole: u64) -> [Cell; 2] {
    let style = match part as f64 / whole as f64 {
        _ if part == 0 => return Default::default(),
        0.2.. => style::BAD,
        0.05.. => style::WARNING,
        _ => style::PLAIN,
    };
    [unit.format(part).into(), Cell::styled(style, units::percent(part, whole))]
}
