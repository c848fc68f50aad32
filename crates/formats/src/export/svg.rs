//! A flame graph in one SVG file. It reads without scripts; with them it zooms and searches.

use std::fmt::Write as _;
use std::hash::BuildHasher;
use std::io::{self, Write};

use rustc_hash::FxBuildHasher;
use tracesift_query::{Engine, Limits, Query, units};

const WIDTH: f64 = 1200.0;
const LEVEL: u32 = 18;
const HEADER: u32 = 36;
const LETTER: f64 = 7.3;
/// Frames narrower than a pixel are kept down to this share, as zooming shows them.
const LEAST_SHARE: f64 = 1e-4;

const STYLE: &str = "text{font:12px monospace;fill:#1b2028}.frame,#find,#reset{cursor:pointer}\
.frame:hover rect{stroke:#000}.found rect{fill:#e879f9}";

pub fn svg(engine: &Engine, query: &Query, out: &mut dyn Write) -> io::Result<()> {
    let (answer, names) = (engine.answer(query), engine.functions());
    let rows = answer.rows(&[], Limits { least_share: LEAST_SHARE, ..Limits::NONE });
    let (unit, total) = (engine.unit(query.selection.weight), answer.total());
    let height = HEADER + LEVEL * rows.iter().map(|row| row.depth + 1).max().unwrap_or(0) + 4;
    let weight = engine.weight_choice(query.selection.weight).map_or("samples", |choice| &choice.name);
    let command: String = engine.trace().info.command.chars().take(80).collect();
    let title = escaped(format!("{command} ({} {weight})", unit.format(total)).trim_start());
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}"><style>{STYLE}</style>"#
    )?;
    writeln!(out, r##"<rect width="100%" height="100%" fill="#fff"/><text x="4" y="20">{title}</text>"##)?;
    writeln!(out, r#"<text id="reset" x="880" y="20"/><text id="find" x="1196" y="20" text-anchor="end"/>"#)?;
    let mut next_left = vec![0u64];
    for row in &rows {
        next_left.truncate(row.depth as usize + 1);
        let left = next_left[row.depth as usize];
        next_left[row.depth as usize] += row.total;
        next_left.push(left);
        let [x, width] = [left, row.total].map(|part| part as f64 * WIDTH / total as f64);
        let (name, y) = (names.name(row.function), height - 4 - LEVEL * (row.depth + 1));
        let shade = FxBuildHasher.hash_one(name) % 40;
        let hue = if names.is_kernel(row.function) { 190 + shade } else { 8 + shade };
        let room = ((width - 6.0) / LETTER) as usize;
        let label = escaped(&name.chars().take(if room < 3 { 0 } else { room }).collect::<String>());
        let (name, amount, share) = (escaped(name), unit.format(row.total), units::percent(row.total, total));
        writeln!(
            out,
            r#"<g class="frame" data-left="{left}" data-total="{}" data-name="{name}"><title>{name} ({amount}, {share})</title><rect x="{x:.2}" y="{y}" width="{width:.2}" height="{}" fill="hsl({hue},85%,72%)" stroke="white" stroke-width="0.4"/><text x="{:.2}" y="{}">{label}</text></g>"#,
            row.total,
            LEVEL - 1,
            x + 3.0,
            y + 13,
        )?;
    }
    writeln!(
        out,
        "<script><![CDATA[\n{}flameGraph({total}, {WIDTH}, {LETTER});\n]]></script></svg>",
        include_str!("svg.js")
    )
}

fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '<' | '>' | '&' | '"' => {
                write!(escaped, "&#{};", u32::from(character)).expect("a string takes any text")
            }
            // XML has no way to write these.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => escaped.push('\u{fffd}'),
            _ => escaped.push(character),
        }
    }
    escaped
}
