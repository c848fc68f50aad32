//! `root;…;leaf WEIGHT` lines, as flame graph tools read them.

use std::io::{self, Write};

use tracesift_query::{Engine, Query};

/// Each distinct line once, sorted frame by frame. Functions of different modules can share a line.
pub fn collapsed(engine: &Engine, query: &Query, out: &mut dyn Write) -> io::Result<()> {
    let functions = engine.functions();
    let names: Vec<String> =
        functions.ids().map(|id| functions.name(id).chars().map(harmless).collect()).collect();
    let (mut line, mut frame_ends) = (String::new(), vec![0]);
    engine.answer(query).walk_by(
        |function| names[function.index()].as_str(),
        |depth, name, weight| {
            frame_ends.truncate(depth + 1);
            line.truncate(frame_ends[depth]);
            line.extend([if depth > 0 { ";" } else { "" }, name]);
            frame_ends.push(line.len());
            if weight > 0 { writeln!(out, "{line} {weight}") } else { Ok(()) }
        },
    )
}

/// The format has no escapes, so a name must not hold what ends a frame or a line.
fn harmless(character: char) -> char {
    match character {
        ';' => ':',
        '\u{2028}' | '\u{2029}' => ' ',
        _ if character.is_control() => ' ',
        _ => character,
    }
}
