//! A standard stream, with its width and whether it takes colour.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::Style;
use terminal_size::{Width, terminal_size_of};
use unicode_width::UnicodeWidthStr;

use super::harmless;

/// The few styles that all commands share.
pub mod style {
    use anstyle::{AnsiColor, Style};

    pub const PLAIN: Style = Style::new();
    pub const HEADING: Style = Style::new().bold();
    pub const FAINT: Style = Style::new().dimmed();
    pub const ACCENT: Style = AnsiColor::Cyan.on_default();
    pub const GOOD: Style = AnsiColor::Green.on_default();
    pub const WARNING: Style = AnsiColor::Yellow.on_default();
    pub const BAD: Style = AnsiColor::Red.on_default();
}

/// A buffered stream. Call `flush` at the end, so that a failed write is reported.
pub struct Output {
    stream: BufWriter<Box<dyn Write>>,
    width: Option<usize>,
    colour: bool,
}

impl Output {
    pub fn stdout() -> Self {
        Self::new(io::stdout(), terminal_size_of(io::stdout()).map(|size| size.0))
    }

    pub fn stderr() -> Self {
        Self::new(io::stderr(), terminal_size_of(io::stderr()).map(|size| size.0))
    }

    fn new<S>(stream: S, width: Option<Width>) -> Self
    where
        S: anstream::stream::RawStream + anstream::stream::AsLockedWrite + 'static,
    {
        let colour = AutoStream::choice(&stream) != ColorChoice::Never;
        let stream: Box<dyn Write> =
            if colour { Box::new(AutoStream::always(stream)) } else { Box::new(stream) };
        let width = width.map(|width| usize::from(width.0));
        let width = width.or_else(|| std::env::var("COLUMNS").ok()?.parse().ok());
        Self { stream: BufWriter::with_capacity(64 << 10, stream), width, colour }
    }

    /// The terminal's width, else `COLUMNS`. Without either, nothing is cut.
    pub fn width(&self) -> Option<usize> {
        self.width
    }

    /// Writes `text` harmlessly, in `style` if the stream takes colour.
    pub fn styled(&mut self, style: Style, text: &str) -> io::Result<()> {
        let text = harmless(text);
        if self.colour { write!(self, "{style}{text}{style:#}") } else { self.write_all(text.as_bytes()) }
    }

    /// A styled label, then text that wraps at the width and lines up after the label.
    pub fn paragraph(&mut self, style: Style, label: &str, text: &str) -> io::Result<()> {
        self.styled(style, label)?;
        let (indent, mut used) = (label.width(), 0);
        let room = self.width.unwrap_or(usize::MAX).saturating_sub(indent);
        for word in harmless(text.trim_end()).split(' ') {
            if used > 0 && used + 1 + word.width() > room {
                write!(self, "\n{:indent$}", "")?;
                used = 0;
            }
            let space = if used > 0 { " " } else { "" };
            write!(self, "{space}{word}")?;
            used += space.len() + word.width();
        }
        writeln!(self)
    }

    /// `styled`, then the end of the line.
    pub fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.styled(style, text)?;
        self.write_all(b"\n")
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// Prints `value` as one line of JSON on standard output.
pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut output = Output::stdout();
    serde_json::to_writer(&mut output, value)?;
    writeln!(output)?;
    Ok(output.flush()?)
}

/// Prints `warning: MESSAGE` on standard error, harmlessly.
pub fn warn(message: impl Display) {
    let mut output = Output::stderr();
    // With standard error gone there is nowhere left to report a failure.
    let _ = output.paragraph(style::WARNING, "warning: ", &message.to_string());
}
