//! .etl files, or bare records that get a sound file around them: reading, converting and filtering.
#![no_main]

use std::collections::HashSet;
use std::io::Cursor;

use tracesift_etl::schema::SchemaKey;
use tracesift_etl::{
    Emulation, Events, Header, Reader, Record, Request, Writer, is_etl, read_totals, read_trace,
};
use tracesift_fuzz::seeds;
use tracesift_plan::Plan;
use tracesift_trace::Trace;

const SEED_LEN: usize = 1500;
const BUFFER_HEADER_LEN: usize = 72;

/// A file with no buffer but its first, which is short.
fn empty_file() -> Vec<u8> {
    let header = Header { pointer_size: 8, processors: 2, perf_frequency: 10_000_000, ..Header::default() };
    Writer::new(Cursor::new(Vec::new()), &header, true).unwrap().finish().unwrap().into_inner()
}

fn file_around(records: &[u8]) -> Vec<u8> {
    static START: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(empty_file);
    let mut header = [0; BUFFER_HEADER_LEN];
    for offset in [0, 4, 48] {
        header[offset..][..4].copy_from_slice(&((BUFFER_HEADER_LEN + records.len()) as u32).to_le_bytes());
    }
    [&START[..], &header, records].concat()
}

/// From each real file, its start, and the runs of records that begin with a kind not seen before.
fn seeds() -> Vec<Vec<u8>> {
    let (mut seeds, mut seen) = (vec![empty_file()], HashSet::new());
    for file in seeds::shared("traces/etl", ".etl") {
        seeds.push(file[..file.len().min(8192)].to_vec());
        let mut run = Vec::new();
        let visit = |record: &Record<'_>| {
            let kind = format!("{:?}", record.hook().ok_or(SchemaKey::of(record)));
            let is_new = seen.insert(kind);
            if is_new || !run.is_empty() {
                run.extend(record.bytes());
                run.resize(run.len().next_multiple_of(8), 0);
            }
            if run.len() > SEED_LEN {
                seeds.push(std::mem::take(&mut run));
            }
        };
        Reader::new(file).unwrap().for_each(visit).unwrap();
    }
    seeds
}

libfuzzer_sys::fuzz_target!(init: seeds::sow("fuzz_etl", seeds), |bytes: &[u8]| {
    let Ok(reader) = Reader::new(if is_etl(bytes) { bytes.to_vec() } else { file_around(bytes) }) else { return };
    let trace = read_trace(&reader, Events::All).unwrap();
    assert_eq!(read_trace(&reader, Events::None).unwrap().samples.len(), trace.samples.len());
    let weight = |trace: &Trace| trace.samples.iter().map(|sample| u64::from(sample.weight)).sum::<u64>();
    assert_eq!(weight(&read_totals(&reader, None).unwrap()), weight(&trace));
    let pids = trace.processes.rows().last().map(|process| process.pid).into_iter().collect();
    tracesift_fuzz::query(trace);

    let request = Request { pids, children: true, plan: Plan { cswitch: true, ..Plan::default() }, ..Request::default() };
    let Ok(emulation) = Emulation::new(reader, &request) else { return };
    let mut output = Cursor::new(Vec::new());
    emulation.write_etl(&mut output, true).unwrap();
    let damage = Reader::new(output.into_inner()).unwrap().for_each(|_| {}).unwrap();
    assert_eq!(damage.describe(), None);
});
