//! `root;…;leaf WEIGHT` lines, as flame graph tools read them.

use std::collections::BTreeMap;
use std::io::{self, Write};

use tracesift_query::{Engine, Query};

/// Each distinct line once, in the order of its text.
pub fn collapsed(engine: &Engine, query: &Query, out: &mut dyn Write) -> io::Result<()> {
    let functions = engine.functions();
    let names: Vec<String> =
        functions.ids().map(|id| functions.name(id).chars().map(harmless).collect()).collect();
    // Functions of different modules can share a name, so equal lines are summed.
    let mut lines: BTreeMap<String, u64> = BTreeMap::new();
    engine.answer(query).for_each_stack(|stack, weight| {
        let frames: Vec<&str> = stack.iter().map(|function| names[function.index()].as_str()).collect();
        *lines.entry(frames.join(";")).or_default() += weight;
        io::Result::Ok(())
    })?;
    lines.iter().try_for_each(|(stack, weight)| writeln!(out, "{stack} {weight}"))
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
