//! The JSON of speedscope: one sampled profile for each thread, in time order.

use std::io::{self, Write};

use serde_json::{Value, json};
use tracesift_query::{Engine, Query, Unit};

pub fn speedscope(engine: &Engine, query: &Query, out: &mut dyn Write) -> io::Result<()> {
    let (names, records) = (engine.functions(), engine.records(query));
    let unit = if engine.unit(query.selection.weight) == Unit::Nanoseconds { "nanoseconds" } else { "none" };
    let mut threads: Vec<_> = super::by_thread(&records).into_iter().collect();
    threads.sort_by_cached_key(|(_, records)| {
        std::cmp::Reverse(records.iter().map(|record| u128::from(record.weight)).sum::<u128>())
    });
    // Only the functions that are used, so that the file holds nothing of what was filtered out.
    let (mut frames, mut frame_of) = (Vec::new(), vec![None; names.ids().len()]);

    let (mut cursor, mut text) = (records.cursor(), Vec::new());

    let title = json!(engine.trace().info.command);
    write!(
        out,
        r#"{{"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"tracesift","name":{title},"profiles":["#
    )?;
    for (index, (thread, own)) in threads.iter().enumerate() {
        let runs = || own.chunk_by(|a, b| a.stack == b.stack);
        let weights: Vec<u64> =
            runs().map(|run| run.iter().fold(0, |sum, record| record.weight.saturating_add(sum))).collect();
        let total = weights.iter().fold(0, |sum, weight| weight.saturating_add(sum));
        let (comma, name) = (if index == 0 { "" } else { "," }, json!(engine.thread_label(*thread)));
        write!(
            out,
            r#"{comma}{{"type":"sampled","name":{name},"unit":"{unit}","startValue":0,"endValue":{total},"samples":["#
        )?;
        for (index, run) in runs().enumerate() {
            let stack = cursor.move_to(run[0].stack, |site, _| {
                *frame_of[site.function.index()].get_or_insert_with(|| {
                    let (name, module) = (names.name(site.function), names.module_name_of(site.function));
                    frames.push(json!({ "name": name, "file": module }));
                    frames.len() - 1
                })
            });
            text.clear();
            text.extend((index > 0).then_some(b','));
            serde_json::to_writer(&mut text, stack)?;
            out.write_all(&text)?;
        }
        write!(out, r#"],"weights":{}}}"#, Value::from(weights))?;
    }
    writeln!(out, r#"],"shared":{{"frames":{}}}}}"#, Value::from(frames))
}
