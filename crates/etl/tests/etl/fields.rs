use std::collections::BTreeMap;

use tracesift_etl::{Descriptor, Record, item};
use tracesift_plan::Guid;
use tracesift_trace::{Event, Trace, Value};

use crate::script::{LISTED, Script, payload};
use crate::support::{stack_text, trace};

fn shown(value: &Value<'_>) -> String {
    match value {
        Value::Text(text) => text.to_string(),
        Value::Signed(number) => number.to_string(),
        Value::Unsigned(number) | Value::Hex(number) => number.to_string(),
        Value::Bool(flag) => flag.to_string(),
        Value::List(items) => format!("[{}]", items.iter().map(shown).collect::<Vec<_>>().join(",")),
        Value::Struct(members) => {
            members.iter().map(|(name, value)| format!("({name} {})", shown(value))).collect()
        }
        other => format!("{other:?}"),
    }
}

fn line(trace: &Trace, event: &Event) -> String {
    let kind = &trace.event_types[event.kind];
    let fields = kind
        .fields
        .iter()
        .zip(trace.events.values(event))
        .map(|(name, value)| format!(" {name}={}", shown(&value)));
    format!("{}/{}{}", kind.provider, kind.name, fields.collect::<String>())
}

fn last_line(script: Script) -> String {
    let trace = trace(&script.finish());
    line(&trace, trace.events.rows.iter().max_by_key(|event| event.cpu).unwrap())
}

#[test]
fn tracelogging_events_describe_themselves() {
    let fields =
        payload().bytes(&[0x80, 0]).narrow("Step").narrow("n").bytes(&[5]).narrow("list").bytes(&[0x44]);
    let fields =
        fields.narrow("pair").bytes(&[0x98, 2]).narrow("ok").bytes(&[0x84, 3]).narrow("text").bytes(&[22]);
    let schema = payload().u16(2 + fields.0.len() as u16).bytes(&fields.0).0;
    let (traits, stack) = (payload().u16(6).narrow("App").0, payload().u64(0).u64(0x1010).u64(0x1021).0);
    let mut script = Script::new();
    let values = payload().u16(0xFFFE).u16(2).bytes(&[7, 8, 1]).u16(4).u16(0xE9).u16(0x21).bytes(&[9]);
    script.at(1).program(LISTED, 10, 1, "a.exe").at(2).by(10, 11);
    script.event(
        Descriptor::default(),
        &[(item::TRAITS, &traits), (item::STACK_64, &stack), (item::SCHEMA, &schema)],
        values,
    );
    let trace = trace(&script.finish());
    let event = trace.events.rows.last().unwrap();
    assert_eq!(line(&trace, event), "App/Step n=-2 list=[7,8] pair=(ok true)(text é!) data=Bytes([9])");
    assert_eq!(stack_text(&trace, event.stack), "a.exe+20;a.exe+10");
}

#[test]
fn a_manifest_in_chunks_describes_earlier_events() {
    let provider = Guid::of_name("Shop");
    let xml = format!(
        r#"<instrumentationManifest><provider name="Shop" guid="{{{provider}}}">
        <event value="3" version="0" task="Order" opcode="win:Start" template="T"/>
        <template tid="T"><data name="size" inType="win:UInt8"/><data name="items" inType="win:UInt16" count="size"/>
        <data name="who" inType="win:UnicodeString"/></template></provider></instrumentationManifest>"#
    );
    let mut script = Script::new();
    let descriptor = |id| Descriptor { provider, id, ..Descriptor::default() };
    script
        .at(1)
        .by(10, 11)
        .on(1)
        .event(descriptor(3), &[], payload().bytes(&[2]).u16(5).u16(6).wide("Ada"))
        .on(0);
    for (chunk, number) in xml.as_bytes().chunks(xml.len().div_ceil(3)).zip(0..) {
        script.at(2).by(10, 11).event(
            descriptor(65534),
            &[],
            payload().bytes(&[1, 1, 0, 0x5B]).u16(3).u16(number).bytes(chunk),
        );
    }
    assert_eq!(last_line(script), "Shop/Order/Start size=2 items=[5,6] who=Ada");
}

#[test]
fn an_undescribed_event_keeps_its_provider_id_and_bytes() {
    let mut script = Script::new();
    script.at(1).by(10, 11).on(1).classic(Guid::from_u128(1), 42, payload().u16(0x0201));
    assert_eq!(last_line(script), "00000000-0000-0000-0000-000000000001/42 data=Bytes([1, 2])");
}

#[test]
fn the_rarer_headers_are_read() {
    let guid = Guid::from_u128(5);
    let context = || payload().u32(11).u32(10).u64(99);
    let compact = payload().bytes(&[2, 0, 0x04, 0xC0]).u16(25).u16(0x0F2E).bytes(&context().0).bytes(&[7]);
    let instance = payload()
        .u16(73)
        .bytes(&[0x0B, 0xC0, 3, 0, 0, 0])
        .bytes(&context().0)
        .bytes(&guid.0)
        .zeros(32)
        .bytes(&[7]);
    let message = payload()
        .u16(45)
        .bytes(&[0, 0x90])
        .u16(3)
        .u16(0xAB)
        .u32(1)
        .bytes(&guid.0)
        .u64(99)
        .u32(11)
        .u32(10)
        .bytes(&[7]);
    for (bytes, provider, pointer_size) in
        [(compact, Guid::default(), 8), (instance, guid, 4), (message, guid, 8)]
    {
        let record = Record::parse(&bytes.0, 0, 0).unwrap();
        assert_eq!((record.time, record.context(), record.payload().rest), (99, (10, 11), &[7][..]));
        assert_eq!((record.descriptor().provider, record.pointer_size()), (provider, pointer_size));
    }
}

/// Compares each plain number that PerfView shows for an event with our field of that name.
#[test]
fn fields_of_real_events_agree_with_perfview() {
    let Some(folder) = tracesift_testkit::shared("traces") else { return };
    for (name, least) in
        [("primitive-types", 30), ("gcevents", 100), ("gcrundownevents", 50), ("net.4.5.2.x64", 500)]
    {
        let trace = trace(&std::fs::read(folder.join(format!("etl/{name}.etl"))).unwrap());
        let mut by_time: BTreeMap<u64, Vec<&Event>> = BTreeMap::new();
        trace.events.rows.iter().for_each(|event| by_time.entry(event.time_ns).or_default().push(event));
        let baseline =
            std::fs::read_to_string(folder.join(format!("baselines/{name}.baseline.txt"))).unwrap();
        let mut compared = 0;
        for (time, rest) in baseline.lines().filter_map(|line| line.strip_prefix("EVENT ")?.split_once(": "))
        {
            let time_ns = time.replace([',', '.'], "").parse::<u64>().unwrap() * 1000;
            let near: Vec<String> = by_time
                .range(time_ns.saturating_sub(500)..=time_ns + 500)
                .flat_map(|row| row.1)
                .map(|event| line(&trace, event) + " ")
                .collect();
            for (field, value) in rest.split("; ").skip(5).filter_map(|pair| pair.split_once('=')) {
                let number = value.strip_prefix("0x").map_or_else(
                    || value.replace(',', "").parse().ok(),
                    |hex| i128::from_str_radix(hex, 16).ok(),
                );
                let has = |text: String| near.iter().any(|line| line.contains(&text));
                // PerfView shows a character as its code, masks these options, and takes some numbers as signed.
                let comparable =
                    !["char_type", "CreateOptions"].contains(&field) && has(format!(" {field}="));
                if let Some(number) = number.filter(|_| comparable) {
                    let forms = [number, (number as u32).into(), (number as u64).into()];
                    let agrees = forms[..if number < 0 { 3 } else { 1 }]
                        .iter()
                        .any(|form| has(format!(" {field}={form} ")));
                    assert!(agrees, "{name} at {time}: {field}={number} in {near:?}");
                    compared += 1;
                }
            }
        }
        assert!(compared >= least, "{name}: {compared}");
    }
}
