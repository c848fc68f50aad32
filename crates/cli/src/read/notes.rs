//! Says on standard error what a trace lacks.

use std::io::{self, Write};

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
