//! The gzipped protocol buffer of `go tool pprof`, as its `profile.proto` defines it.

use std::hash::Hash;
use std::io::{self, Write};

use flate2::write::GzEncoder;
use prost::Message;
use rustc_hash::FxHashMap;
use tracesift_query::{Engine, Query, Unit};

const BATCH_BYTES: usize = 1 << 20;

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "9")]
    time_ns: i64,
    #[prost(uint64, tag = "10")]
    duration_ns: u64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(uint64, tag = "12")]
    period: u64,
}

#[derive(Clone, Copy, Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Clone, Message)]
struct Label {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(uint64, tag = "2")]
    text: u64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "5")]
    file: u64,
    /// Keeps pprof from looking for the binary.
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(uint32, tag = "2")]
    line: u32,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
}

/// Numbers keys from 1, in the order in which they come.
struct Ids<K>(FxHashMap<K, u64>);

impl<K: Hash + Eq> Ids<K> {
    fn new() -> Self {
        Self(FxHashMap::default())
    }

    fn of(&mut self, key: K) -> u64 {
        let next = self.0.len() as u64 + 1;
        *self.0.entry(key).or_insert(next)
    }

    fn in_order(self) -> impl Iterator<Item = (u64, K)> {
        let mut keys: Vec<_> = self.0.into_iter().map(|(key, id)| (id, key)).collect();
        keys.sort_unstable_by_key(|&(id, _)| id);
        keys.into_iter()
    }
}

pub fn pprof(engine: &Engine, query: &Query, out: &mut dyn Write) -> io::Result<()> {
    let (trace, names, records) = (engine.trace(), engine.functions(), engine.records(query));
    let mut sums = Vec::new();
    records.for_each(|record| sums.push(((record.stack, record.thread), record.weight)));
    sums.sort_unstable_by_key(|&(key, _)| key);
    let mut strings = Ids::new();
    let mut string = |text: &str| if text.is_empty() { 0 } else { strings.of(text.to_owned()) };
    let (mut locations, mut functions, mut modules) = (Ids::new(), Ids::new(), Ids::new());
    let (weight, interval_ns) = (query.selection.weight, engine.interval_ns(query));

    let mut profile = Profile {
        time_ns: trace.info.started_unix_ns,
        duration_ns: trace.info.duration_ns,
        ..Profile::default()
    };
    let unit = if engine.unit(weight) == Unit::Nanoseconds { "nanoseconds" } else { "count" };
    let name = engine.weight_choice(weight).map_or("samples", |choice| &choice.name);
    profile.sample_types.push(ValueType { name: string(name), unit: string(unit) });
    profile
        .sample_types
        .extend(interval_ns.map(|_| ValueType { name: string("cpu"), unit: string("nanoseconds") }));
    (profile.period_type, profile.period) = (profile.sample_types.last().copied(), interval_ns.unwrap_or(1));
    let mut gzip = GzEncoder::new(out, flate2::Compression::fast());
    let (mut cursor, mut labels) = (records.cursor(), FxHashMap::default());
    // Messages that follow each other read as one, so the samples need not all be in memory.
    let mut encoded = Vec::new();
    for alike in sums.chunk_by(|a, b| a.0 == b.0) {
        let (stack, thread) = alike[0].0;
        let weight = alike.iter().fold(0, |sum, (_, weight)| weight.saturating_add(sum));
        let labels: &[Label; 3] = labels.entry(thread).or_insert_with(|| {
            let process = &trace.processes[trace.threads[thread].process];
            [
                ("process", &process.name),
                ("pid", &process.pid.to_string()),
                ("thread", &engine.thread_label(thread)),
            ]
            .map(|(key, text)| Label { key: string(key), text: string(text) })
        });
        let stack = cursor.move_to(stack, |site, _| locations.of((site.function, site.file, site.line)));
        let sample = Sample {
            locations: stack.iter().rev().copied().collect(),
            values: [weight]
                .into_iter()
                .chain(interval_ns.map(|interval| weight.saturating_mul(interval)))
                .collect(),
            labels: labels.into(),
        };
        Profile { samples: vec![sample], ..Profile::default() }.encode(&mut encoded)?;
        if encoded.len() >= BATCH_BYTES {
            gzip.write_all(&std::mem::take(&mut encoded))?;
        }
    }
    gzip.write_all(&encoded)?;
    for (id, (function, file, line)) in locations.in_order() {
        let lines = vec![Line { function: functions.of((function, file)), line }];
        profile.locations.push(Location { id, mapping: modules.of(names.module(function)), lines });
    }
    for (id, (function, file)) in functions.in_order() {
        profile.functions.push(Function {
            id,
            name: string(names.name(function)),
            file: string(&trace.strings[file]),
        });
    }
    for (id, module) in modules.in_order() {
        profile.mappings.push(Mapping { id, file: string(names.module_name(module)), has_functions: true });
    }
    profile.strings = [String::new()].into_iter().chain(strings.in_order().map(|(_, text)| text)).collect();

    gzip.write_all(&profile.encode_to_vec())?;
    gzip.finish().map(drop)
}
