//! .NET values: alone, in the chunks of a .sift, and in DebugTools' XML.
#![no_main]

use std::hint::black_box;

use tracesift_dotnet::{Calls, Names, Step, Type, Value, add_profile, analysis, tag, xml};
use tracesift_fuzz::{seeds, sift as plain};
use tracesift_trace::{Trace, sift};

const EXPORT: &str = r#"<Root><Methods><MethodInfoDetailed FunctionID="A" MethodName="Add" TypeName="Cart" Token="1"/></Methods>
<Frames><RootFrame ThreadId="1"><MethodFrameDetailed FunctionID="A" Sequence="5" Leave="AgE="
Enter="AgAAAA4DAAAAYQBiAAAAEgoAAABTAGgAbwBwAC4ASQB0AGUAbQAAAAAAAAAAAAAAAQAAAAgHAAAA">
<UnmanagedTransitionFrame FunctionID="A" Sequence="9" Kind="M2U"/></MethodFrameDetailed></RootFrame></Frames></Root>"#;

fn seeds() -> Vec<Vec<u8>> {
    let chunks = plain::unpack(&sift::write(Vec::new(), &xml::import(EXPORT.as_bytes()).unwrap()).unwrap());
    let values = [
        &[tag::OBJECT, 0, 0, tag::STRING, 2, 2, b'a', 0, tag::POINTER, 8, tag::CYCLE, 0][..],
        &[tag::ARRAY, 0, 2, 1, 2, tag::NULL, tag::BOOL, 1, tag::END],
        &[tag::PACKED_ARRAY, 0, 1, 2, tag::CHAR, 4, b'a', 0, b'b', 0],
    ];
    vec![EXPORT.into(), chunks, values.concat()]
}

fn show(value: &Value<'_>) {
    black_box((
        value.to_string(),
        serde_json::to_string(value).unwrap(),
        value.find(&|value| *value == Value::Null),
    ));
}

fn examine(mut trace: Trace) {
    let Ok(calls) = Calls::new(&trace) else { return };
    for thread in &calls.threads {
        _ = thread.walk(0..u64::MAX, |call, _| {
            let values = call.values(&thread.names);
            values.arguments.iter().map(|argument| &argument.value).chain(&values.result).for_each(show);
            Step::Into
        });
        _ = black_box(analysis::spans(thread, 0..u64::MAX, 1 << 20, 16));
        _ = black_box((analysis::children(thread, Some(1), 2, 4), analysis::path_to(thread, 3)));
    }
    if add_profile(&mut trace).is_ok() {
        tracesift_fuzz::query(trace);
    }
}

libfuzzer_sys::fuzz_target!(init: seeds::sow("fuzz_dotnet_values", seeds), |bytes: &[u8]| match bytes.first() {
    Some(b'<') => xml::import(bytes).into_iter().for_each(examine),
    Some(b'A'..=b'Z') => sift::read(&plain::pack(sift::VERSION, bytes)[..]).into_iter().for_each(examine),
    _ => {
        let pair = Type { name: "Pair".into(), is_struct: false, fields: vec!["a".into(), "b".into()] };
        let names = Names { methods: Vec::new(), types: vec![pair, Type::default()] };
        Value::read_all(bytes, &names).for_each(|value| show(&value));
    }
});
