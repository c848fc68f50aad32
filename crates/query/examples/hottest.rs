//! Queries a .sift file for its five hottest functions, and for who called each.
//!
//! Usage: `hottest FILE.sift`

use std::fs::File;
use std::io::{Write, stdout};

use tracesift_query::{Engine, Limits, Query, Row, Tree};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: hottest FILE.sift")?;
    let engine = Engine::checked(tracesift_trace::sift::read(File::open(path)?)?)?;
    let answer = engine.answer(&Query { tree: Tree::FromSample, ..Query::default() });

    let name = |row: &Row| engine.functions().name(row.function).escape_debug();
    let levels = |levels| Limits { levels, ..Limits::NONE };
    for function in answer.rows(&[], levels(1)).iter().take(5) {
        writeln!(stdout(), "{:8} {}", function.total, name(function))?;
        // The first row is the function's own.
        for caller in answer.rows(&[function.function], levels(2)).iter().skip(1) {
            writeln!(stdout(), "{:8}   from {}", caller.total, name(caller))?;
        }
    }
    Ok(())
}
