//! Says on standard error what a trace lacks.

use std::io::{self, Write};
use std::path::Path;

use tracesift_query::Gap;

use crate::terminal::{Output, style};

pub fn print_gaps(gaps: &[Gap]) -> io::Result<()> {
    let mut output = Output::stderr();
    for gap in gaps {
        let (style, label) =
            if gap.is_serious { (style::WARNING, "warning: ") } else { (style::FAINT, "note: ") };
        output.paragraph(style, label, &format!("{} {}", gap.problem, gap.remedy))?;
    }
    output.flush()
}

pub fn print_note(text: &str) -> io::Result<()> {
    print_gaps(&[Gap { problem: text.into(), remedy: String::new(), is_serious: false }])
}

/// For a command that reads several traces apart.
pub fn print_gaps_of(file: &Path, mut gaps: Vec<Gap>) -> io::Result<()> {
    gaps.iter_mut().for_each(|gap| gap.problem = format!("{}: {}", file.display(), gap.problem));
    print_gaps(&gaps)
}
