//! Aligned columns that fit the terminal.

use std::io::{self, Write};

use anstyle::Style;
use tracesift_query::names::brief;
use unicode_width::UnicodeWidthStr;

use super::text::shorten;
use super::{Output, harmless, style};

const GAP: usize = 2;
const NARROWEST_TEXT: usize = 8;
/// Where nothing is shortened, a longer text pushes only its own row aside.
const WIDEST_PADDED: usize = 100;

pub struct Column {
    title: String,
    is_number: bool,
}

impl Column {
    /// Aligned left, and shortened when the table is too wide.
    pub fn text(title: impl Into<String>) -> Self {
        Self { title: title.into(), is_number: false }
    }

    /// Aligned right, and never shortened.
    pub fn number(title: impl Into<String>) -> Self {
        Self { title: title.into(), is_number: true }
    }
}

/// Any text converts into a cell, and is made harmless on the way.
#[derive(Clone, Default)]
pub struct Cell {
    prefix: String,
    text: String,
    style: Style,
    is_function: bool,
}

impl Cell {
    pub fn styled(style: Style, text: impl AsRef<str>) -> Self {
        Self { prefix: String::new(), text: harmless(text.as_ref()).into_owned(), style, is_function: false }
    }

    /// A function's name, which loses its arguments first when it has to be shortened.
    pub fn function(style: Style, name: impl AsRef<str>) -> Self {
        Self { is_function: true, ..Self::styled(style, name) }
    }

    /// Puts a tree's faint guide lines in front. They stay whole when the text is shortened.
    pub fn indented(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    fn width(&self) -> usize {
        self.prefix.width() + self.text.width()
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::styled(style::PLAIN, text)
    }
}

/// A table whose titles are all empty has no heading, which suits a list of names and values.
pub struct Table {
    is_number: Vec<bool>,
    rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        let (is_number, heading): (Vec<_>, Vec<_>) = columns
            .into_iter()
            .map(|column| (column.is_number, Cell::styled(style::HEADING, column.title)))
            .unzip();
        let has_heading = heading.iter().any(|cell| !cell.text.is_empty());
        Self { is_number, rows: if has_heading { vec![heading] } else { Vec::new() } }
    }

    pub fn row<C: Into<Cell>>(&mut self, cells: impl IntoIterator<Item = C>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    pub fn write(&self, output: &mut Output) -> io::Result<()> {
        let widths = self.widths(output.width());
        for row in &self.rows {
            // Spaces are owed until text follows them, so that no line ends in any.
            let mut owed = 0;
            for ((cell, &width), &is_number) in row.iter().zip(&widths).zip(&self.is_number) {
                let room = if output.width().is_some() { width } else { usize::MAX };
                let prefix =
                    shorten(&cell.prefix, room.saturating_sub(cell.text.width().min(NARROWEST_TEXT)));
                let text = if cell.is_function && cell.width() > room {
                    brief(&cell.text)
                } else {
                    cell.text.as_str().into()
                };
                let text = shorten(&text, room - prefix.width());
                let spare = width.saturating_sub(prefix.width() + text.width());
                let (before, after) = if is_number { (spare, 0) } else { (0, spare) };
                owed += before;
                if cell.width() > 0 {
                    write!(output, "{}", " ".repeat(std::mem::take(&mut owed)))?;
                    if !prefix.is_empty() {
                        output.styled(style::FAINT, &prefix)?;
                    }
                    output.styled(cell.style, &text)?;
                }
                owed += after + GAP;
            }
            writeln!(output)?;
        }
        Ok(())
    }

    /// Takes what is too much from the widest text columns first.
    fn widths(&self, limit: Option<usize>) -> Vec<usize> {
        let mut widths = vec![0; self.is_number.len()];
        for row in &self.rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.width().max(*width);
            }
        }
        let capped = |cap: usize| {
            let columns = widths.iter().zip(&self.is_number);
            columns.map(move |(&width, &is_number)| if is_number { width } else { width.min(cap) })
        };
        let Some(limit) = limit else { return capped(WIDEST_PADDED).collect() };
        let fits = |&cap: &usize| capped(cap).map(|width| width + GAP).sum::<usize>() <= limit + GAP;
        capped((NARROWEST_TEXT..=limit).rfind(fits).unwrap_or(NARROWEST_TEXT)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_widest_text_gives_way() {
        let mut table =
            Table::new([Column::number("Self"), Column::text("Function"), Column::text("Module")]);
        table.row(["1,234,567,890,123", &"f".repeat(200), "libc.so.6"]);
        assert_eq!(table.widths(None), [17, WIDEST_PADDED, 9]);
        assert_eq!(table.widths(Some(80)), [17, 50, 9]);
        assert_eq!(table.widths(Some(10)), [17, 8, 8]);
    }
}
