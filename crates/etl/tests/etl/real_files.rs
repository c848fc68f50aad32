//! Traces that Windows wrote, against values from other readers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tracesift_etl::decode::{Decoded, decode};
use tracesift_etl::schema::Schemas;
use tracesift_etl::{Converter, Events, Kind, LiveFilter, Request, Selection, item};
use tracesift_plan::Plan;
use tracesift_testkit::shared;
use tracesift_trace::{Builder, FrameId, Targets, Trace, sift};

use crate::support::{filter, frame_name, mentions, pid_of, profile, reader, records, trace};

const SAMPLED: [(&str, u32); 2] = [("slow-ppt.etl", 5100), ("net.4.5.2.x64.etl", 3676)];

fn load(name: &str) -> Option<(Vec<u8>, Value)> {
    let folder = shared("traces")?;
    let expected = std::fs::read(folder.join(format!("expected/{name}.json"))).unwrap();
    Some((std::fs::read(folder.join("etl").join(name)).unwrap(), serde_json::from_slice(&expected).unwrap()))
}

fn counts(keys: impl Iterator<Item = String>) -> Value {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_insert(0) += 1);
    json!(counts)
}

#[test]
fn every_trace_gives_its_expected_counts() {
    let Some(folder) = shared("traces/etl") else { return };
    let names =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    for name in names.filter(|name| name.ends_with(".etl")) {
        let (file, expected) = load(&name).unwrap();
        let (mut kinds, mut items, mut self_described) = (Vec::new(), Vec::new(), Vec::new());
        let (mut schemas, mut switches, mut last_tick) = (Schemas::default(), 0, 0);
        let damage = reader(&file).for_each(|record| {
            let (descriptor, family) =
                (record.descriptor(), if record.kind == Kind::Event { "event" } else { "classic" });
            kinds.push(record.hook().map_or_else(
                || format!("{family}:{}:{}", descriptor.provider, descriptor.id),
                |hook| format!("kernel:{hook:04x}"),
            ));
            items.extend(record.items().map(|(kind, _)| kind.to_string()));
            switches += u32::from(matches!(decode(record), Decoded::Switch(_)));
            assert!(std::mem::replace(&mut last_tick, record.time) <= record.time, "{name} is out of order");
            schemas.observe(record);
            let schema = record.item(item::SCHEMA).map(|_| schemas.describe(record));
            self_described.extend(schema.map(|schema| format!("{}/{}", schema.provider, schema.layout.name)));
        });
        assert_eq!(damage.unwrap().describe(), None, "{name}");
        assert_eq!(counts(kinds.into_iter()), expected["events_by_kind"], "{name}");
        assert_eq!(counts(items.into_iter()), expected["extended_items"], "{name}");
        assert_eq!(
            &counts(self_described.into_iter()),
            expected.get("tracelogging_events").unwrap_or(&json!({})),
            "{name}"
        );
        assert_eq!(
            (json!(switches), json!(last_tick)),
            (expected["cswitch"].clone(), expected["header"]["last_timestamp"].clone())
        );

        let trace = trace(&file);
        assert_eq!(json!(trace.info.source_records), expected["total_events"], "{name}");
        assert_eq!(json!(trace.samples.len()), expected["samples"]["total"], "{name}");
        let announced = trace
            .processes
            .rows()
            .iter()
            .filter_map(|process| Some(json!([process.pid, process.name, process.parent_pid?])));
        let listed = expected["processes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| json!([row["pid"], row["name"], row["parent"]]));
        let set = |rows: Vec<Value>| rows.iter().map(Value::to_string).collect::<BTreeSet<_>>();
        assert_eq!(set(announced.collect()), set(listed.collect()), "{name}");
    }
}

fn leaves(trace: &Trace, pid: &str) -> Vec<FrameId> {
    let own = trace.samples.iter().filter(|sample| pid_of(trace, sample.thread).to_string() == pid);
    own.map(|sample| trace.stacks[sample.stack].frame).collect()
}

#[test]
fn samples_have_their_process_module_and_method() {
    for (name, _) in SAMPLED {
        let Some((file, expected)) = load(name) else { return };
        let (trace, expected) = (trace(&file), &expected["samples"]);
        let module = |frame: FrameId| trace.modules[trace.frames[frame].module].name().to_lowercase();
        assert_eq!(
            counts(trace.samples.iter().map(|sample| pid_of(&trace, sample.thread).to_string())),
            expected["per_pid"]
        );
        for (pid, modules) in expected["self_per_module"].as_object().unwrap() {
            assert_eq!(&counts(leaves(&trace, pid).into_iter().map(module)), modules, "{name} {pid}");
        }
        for (pid, methods) in expected["self_per_jit_method"].as_object().into_iter().flatten() {
            let jitted = leaves(&trace, pid).into_iter().filter(|&frame| module(frame) == "[jit]");
            assert_eq!(&counts(jitted.map(|frame| frame_name(&trace, frame))), methods, "{name} {pid}");
        }
    }
}

#[test]
fn joined_stacks_have_the_expected_number_of_frames() {
    for (name, _) in SAMPLED {
        let Some((file, expected)) = load(name) else { return };
        let trace = trace(&file);
        for (pid, frames) in expected["samples"]["stack_frames"].as_object().unwrap() {
            let own = trace.samples.iter().filter(|sample| &pid_of(&trace, sample.thread).to_string() == pid);
            let stackless =
                own.clone().count() as u64 - expected["samples"]["with_stack_per_pid"][pid].as_u64().unwrap();
            let counted = own
                .flat_map(|sample| trace.stacks.frames(sample.stack))
                .filter(|&frame| frame != FrameId::TRUNCATED);
            // A sample's own address is a frame too where its stack lacks it, as one of this process does.
            let added = stackless + u64::from(pid == "4112");
            assert_eq!(json!(counted.count() as u64 - added), *frames, "{name} {pid}");
        }
    }
}

fn request(pid: u32) -> Request {
    Request { pids: vec![pid], plan: Plan { cswitch: true, ..Plan::default() }, ..Request::default() }
}

#[test]
fn filtering_keeps_each_profile_and_a_second_pass_changes_nothing() {
    for (name, _) in SAMPLED {
        let Some((file, expected)) = load(name) else { return };
        let whole = trace(&file);
        for pid in
            expected["samples"]["self_per_module"].as_object().unwrap().keys().map(|pid| pid.parse().unwrap())
        {
            let filtered = filter(&file, &request(pid), pid % 8 == 4);
            assert!(profile(&trace(&filtered), pid) == profile(&whole, pid), "{name} {pid}");
            assert!(filter(&filtered, &request(pid), pid % 8 == 4) == filtered, "{name} {pid}");
        }
    }
}

#[test]
fn no_other_process_is_named_in_the_output() {
    for (name, pid) in SAMPLED.into_iter().chain([("TraceLoggingTester.etl", 38196)]) {
        let Some((file, expected)) = load(name) else { return };
        let filtered = filter(&file, &request(pid), false);
        let own = trace(&filtered);
        let own_text = format!("{:?}", (own.processes.rows(), own.strings.rows())).to_lowercase();
        let others =
            expected["processes"].as_array().unwrap().iter().map(|process| process["name"].as_str().unwrap());
        let others: BTreeSet<_> =
            others.filter(|name| name.contains('.') && !own_text.contains(&name.to_lowercase())).collect();
        assert!(others.len() > 10 && mentions(&filtered, "ntdll.dll"));
        let leaked: Vec<_> = others.into_iter().filter(|other| mentions(&filtered, other)).collect();
        assert!(leaked.is_empty(), "{name} leaks {leaked:?}");
    }
}

#[test]
fn a_whole_file_gives_what_its_records_do() {
    for (name, _) in SAMPLED {
        let Some((file, _)) = load(name) else { return };
        crate::support::assert_converts_as_one_by_one(&file);
        assert!(crate::support::assert_same_totals(&file) > 50_000, "{name}");
    }
}

#[test]
fn a_live_stream_gives_what_the_file_does() {
    for (name, pid) in SAMPLED {
        let Some((file, _)) = load(name) else { return };
        let (source, emulated) = (reader(&file), filter(&file, &request(pid), false));
        let mut targets = Targets::new(false);
        targets.add_pid(pid);
        let mut live = LiveFilter::new(Selection::new(targets, &request(pid).plan), source.header());
        let mut kept = tracesift_etl::Records::default();
        source.for_each(|record| live.push(record, &mut |record| kept.push(record))).unwrap();
        assert!(kept.iter().eq(records(&emulated).iter()), "{name}");

        let (mut builder, mut converter) =
            (Builder::default(), Converter::new(source.header(), Events::Recorded));
        let mut writer = sift::Writer::new(Vec::new()).unwrap();
        for (index, record) in kept.iter().enumerate() {
            converter.push(&record, &mut builder);
            if index % 2000 == 0 {
                converter.flush(&mut builder);
                writer.flush(&mut builder.trace).unwrap();
            }
        }
        converter.finish(source.header(), &mut builder);
        let flushed = sift::read(&writer.finish(&builder.trace).unwrap()[..]).unwrap();
        assert!(profile(&flushed, pid) == profile(&trace(&emulated), pid), "{name}");
    }
}

#[test]
fn compressed_output_is_no_larger_than_what_windows_wrote() {
    for name in ["net.4.5.2.x64.etl", "DynamicEvents.etl"] {
        let Some((file, _)) = load(name) else { return };
        let mut writer =
            tracesift_etl::Writer::new(std::io::Cursor::new(Vec::new()), reader(&file).header(), true)
                .unwrap();
        records(&file).iter().for_each(|record| writer.push(&record));
        let size = writer.finish().unwrap().into_inner().len();
        assert!(size <= file.len(), "{name}: {size} bytes, against {}", file.len());
    }
}
