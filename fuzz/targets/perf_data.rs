//! perf.data files, with the formats of their tracepoints.
#![no_main]

use std::io::Cursor;
use std::process::Command;

use tracesift_fuzz::seeds;
use tracesift_perf::file::{Options, read};

/// The same file in pipe mode, where no offset has to stay right, with two records of each kind.
fn shortened(file: Vec<u8>) -> Vec<u8> {
    let word = |at: usize| u64::from_le_bytes(*file[at..].first_chunk().unwrap()) as usize;
    let (mut short, mut seen) = ([&file[..8], &16_u64.to_le_bytes()].concat(), [0; 256]);
    let (mut at, end) = if word(8) == 16 { (16, file.len()) } else { (word(40), word(40) + word(48)) };
    for entry in
        (word(24)..).step_by(word(16).max(1)).take(if word(8) == 16 { 0 } else { word(32) / word(16) })
    {
        let place = entry + word(16) - 16;
        let body = [&file[entry..place], &file[word(place)..][..word(place + 8)]].concat();
        short.extend([&(((8 + body.len() as u64) << 48) | 64).to_le_bytes()[..], &body].concat());
    }
    while at < end {
        let kind = usize::from(file[at]);
        let length = (word(at) >> 48) + if kind == 66 { word(at + 8) as u32 as usize } else { 0 };
        seen[kind] += 1;
        if seen[kind] <= if matches!(kind, 64 | 80) { 12 } else { 2 } {
            short.extend(&file[at..at + length]);
        }
        at += length;
    }
    short
}

fn seeds() -> Vec<Vec<u8>> {
    // The real files have no copied stacks and no compressed records.
    let recorded = ["--call-graph=dwarf,64", "-z"].into_iter().filter_map(|option| {
        let output = Command::new("perf")
            .args(["record", "-e", "page-faults", "-c", "9", "-o", "-", option, "true"])
            .output();
        output.ok().filter(|output| output.status.success()).map(|output| output.stdout)
    });
    let files = seeds::shared("traces/perf", ".data").chain(recorded);
    files.flat_map(|file| [file[..file.len().min(16384)].to_vec(), shortened(file)]).collect()
}

libfuzzer_sys::fuzz_target!(init: seeds::sow("fuzz_perf_data", seeds), |bytes: &[u8]| {
    if let Ok(trace) = read(Cursor::new(bytes), Options { with_events: true, written: None, find_binary: &|_| None }) {
        tracesift_fuzz::query(trace);
    }
});
