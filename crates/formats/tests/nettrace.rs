use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use tracesift_etl::Payload;
use tracesift_formats::{OpenError, Options, open};
use tracesift_trace::{FrameId, Trace, Value};

fn counts(keys: impl Iterator<Item = String>) -> Json {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_insert(0) += 1);
    json!(counts)
}

fn function(trace: &Trace, frame: FrameId) -> Option<String> {
    trace
        .symbols
        .of(frame)
        .first()
        .map(|location| trace.strings[trace.symbols.functions[location.function].name].clone())
}

#[test]
fn real_files_give_their_expected_counts() {
    let Some(folder) = tracesift_testkit::shared("traces") else { return };
    for entry in std::fs::read_dir(folder.join("nettrace")).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let expected =
            std::fs::read(folder.join(format!("expected/{}.json", name.trim_end_matches(".zip")))).unwrap();
        let (trace, expected): (_, Json) =
            (open(&entry.path(), &Options::default()).unwrap(), serde_json::from_slice(&expected).unwrap());
        assert!(trace.complete, "{name}");
        assert_eq!(json!(trace.info.source_records), expected["total_events"], "{name}");
        assert_eq!(json!(trace.samples.len() + trace.events.rows.len()), expected["total_events"], "{name}");
        let (process, samples) = (&trace.processes.rows()[0], &expected["samples"]);
        assert_eq!(json!(process.pid), expected["processes"][0]["pid"]);
        assert_eq!(
            process.command_line,
            expected["processes"][0]["command_line"].as_str().unwrap_or_default()
        );
        assert_eq!(json!(trace.samples.len()), samples["total"], "{name}");
        if trace.samples.is_empty() {
            continue;
        }
        let pid = process.pid.to_string();
        let frames = || {
            trace
                .samples
                .iter()
                .map(|sample| trace.stacks.frames(sample.stack).filter(|&frame| frame != FrameId::TRUNCATED))
        };
        let leaves = || frames().filter_map(|mut frames| frames.next());
        assert_eq!(
            counts(trace.samples.iter().map(|sample| trace.threads[sample.thread].tid.to_string())),
            samples["per_tid"]
        );
        assert_eq!(json!(frames().flatten().count()), samples["stack_frames"][&pid], "{name}");
        assert_eq!(
            counts(leaves().map(|frame| trace.modules[trace.frames[frame].module].name().to_lowercase())),
            samples["self_per_module"][&pid]
        );
        assert_eq!(
            &counts(leaves().filter_map(|frame| function(&trace, frame))),
            samples["self_per_jit_method"].get(&pid).unwrap_or(&json!({}))
        );
    }
}

#[test]
fn real_array_fields_are_decoded_to_their_last_byte() {
    let Some(path) =
        tracesift_testkit::shared("traces/nettrace/eventpipe-dotnetcore5.0-win-x64-arraytypes.nettrace")
    else {
        return;
    };
    let trace = open(&path, &Options::default()).unwrap();
    let own: Vec<_> = trace
        .events
        .rows
        .iter()
        .filter(|event| !trace.event_types[event.kind].provider.starts_with("Microsoft"))
        .collect();
    assert!(own.iter().any(|event| {
        trace.events.values(event).any(|value| matches!(value, Value::List(items) if items.len() > 1))
    }));
    for kind in own.iter().map(|event| &trace.event_types[event.kind]) {
        assert!(kind.fields.last().is_none_or(|field| field != "data"), "{kind:?}");
    }
}

fn bytes() -> Payload {
    Payload::default()
}

fn text(text: &str) -> Vec<u8> {
    [&[text.len() as u8], text.as_bytes()].concat()
}

fn sized(content: Payload) -> Vec<u8> {
    bytes().u16(content.0.len() as u16).bytes(&content.0).0
}

/// A sample, an event after two lost ones, and a rundown, in version 6.
fn version_6() -> Vec<u8> {
    let describe = |number: u8, provider: &str, id: &[u8], name: &str, fields: Payload| {
        sized(
            bytes()
                .bytes(&[number])
                .bytes(&text(provider))
                .bytes(id)
                .bytes(&text(name))
                .bytes(&fields.0)
                .u16(0),
        )
    };
    let field = |name: &str, kind: &[u8]| sized(bytes().bytes(&text(name)).bytes(kind));
    let fields = bytes().u16(2).bytes(&field("delta", &[20])).bytes(&field("note", &[19, 23]));
    let metadata = [
        vec![0, 0],
        describe(1, "Microsoft-DotNETCore-SampleProfiler", &[0], "", bytes().u16(0)),
        describe(2, "Shop", &[7], "Order", fields),
        describe(3, "Microsoft-Windows-DotNETRuntimeRundown", &[0x90, 1], "", bytes().u16(0)),
    ];
    let method = bytes().zeros(16).u64(0x5000).u32(0x100).zeros(8).wide("App").wide("Main").wide("").u16(0).0;
    let compressed = bytes().u16(20).u16(1).zeros(16).bytes(&[0x8F, 1, 0, 1, 0, 1, 9, 105, 0]);
    let compressed = compressed.bytes(&[0x83, 2, 2, 1, 0, 5, 5]).bytes(&[3, 2, 0, b'o', b'k']);
    let plain = bytes()
        .u16(20)
        .u16(0)
        .zeros(16)
        .u32(0)
        .u32(3)
        .u32(5)
        .u64(1)
        .u64(1)
        .zeros(8)
        .u64(120)
        .u32(0)
        .u32(method.len() as u32);
    let started = [2024, 1, 0, 1, 0, 0, 0, 0].into_iter().fold(bytes(), Payload::u16);
    let blocks = [
        (1, started.u64(100).u64(1000).u32(8).u32(1).bytes(&text("HardwareThreadCount")).bytes(&text("4"))),
        (99, bytes().zeros(3)),
        (3, Payload(metadata.concat())),
        (6, Payload(sized(bytes().bytes(&[1, 2, 42, 3, 43, 1]).bytes(&text("worker"))))),
        (5, bytes().u32(9).u32(1).u32(8).u64(0x5010)),
        (2, compressed),
        (2, plain.bytes(&method)),
        (0, bytes()),
    ];
    let framed = |file: Payload, (kind, content): (u32, Payload)| {
        file.u32(kind << 24 | content.0.len() as u32).bytes(&content.0)
    };
    blocks.into_iter().fold(bytes().bytes(b"Nettrace").u32(0).u32(6).u32(0), framed).0
}

fn open_bytes(bytes: &[u8]) -> Result<Trace, OpenError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    open(file.path(), &Options::default())
}

#[test]
fn version_6_gives_threads_fields_names_and_losses() {
    let trace = open_bytes(&version_6()).unwrap();
    let (sample, event) = (trace.samples[0], &trace.events.rows[0]);
    let thread = &trace.threads[sample.thread];
    assert_eq!((trace.processes[thread.process].pid, thread.tid, &*thread.name), (42, 43, "worker"));
    assert_eq!(
        (sample.time_ns, function(&trace, trace.stacks[sample.stack].frame)),
        (5_000_000, Some("App.Main".to_owned()))
    );
    assert_eq!(trace.events.values(event).collect::<Vec<_>>(), [Value::Signed(-2), Value::Text("ok".into())]);
    assert_eq!((trace.complete, trace.lost_events(), trace.info.cpus), (true, 2, 4));
    assert_eq!(trace.info.started_unix_ns, 1_704_067_200_000_000_000);
}

#[test]
fn a_cut_or_damaged_file_gives_what_is_readable_or_an_error() {
    let file = version_6();
    for length in 0..file.len() {
        assert!(open_bytes(&file[..length]).ok().is_none_or(|trace| !trace.complete));
        let mut damaged = file.clone();
        damaged[length] ^= 0xFF;
        assert!(open_bytes(&damaged).ok().is_none_or(|trace| trace.samples.len() <= 3));
    }
    assert_eq!(open_bytes(&file[..file.len() - 20]).unwrap().samples.len(), 1);
    assert!(open_bytes(b"Nettrace\0\0\0\0\x07\0\0\0").unwrap_err().to_string().contains("version 7"));
}
