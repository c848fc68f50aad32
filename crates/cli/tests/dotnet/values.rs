//! Every kind of value, to the chosen depth.

use serde_json::{Value, json};

use crate::support::{Desk, RUNTIMES};

fn arguments(frame: &Value) -> Value {
    frame["args"].as_array().unwrap().iter().map(|argument| argument["value"].clone()).collect()
}

fn calls_of<'a>(frames: &'a [Value], method: &str) -> Vec<&'a Value> {
    frames.iter().filter(|frame| frame["name"] == format!("Sample.Values.{method}")).collect()
}

pub fn check_values(desk: &Desk) {
    desk.trace("--detailed --value-depth 4", "Values.All");
    let frames = desk.frames("");
    let call = |method| calls_of(&frames, method)[0];
    let mixed = json!({"$type": "Sample.Mixed", "Whole": 5, "Real": 2.5});
    let unreadable = json!({"$missing": "unreadable"});

    let primitives =
        json!([true, "é", -8, 200, -16, 60000, -32, 4000000000u32, i64::MIN, u64::MAX, 1.5, "NaN", -1, 2]);
    assert_eq!(arguments(call("Primitives")), primitives);
    assert_eq!(call("Primitives")["args"][6], json!({"name": "g", "type": "int", "value": -32}));
    assert_eq!(arguments(call("Texts")), json!(["héllo \u{1b}[31m\"world\" 🙂", "", null]));
    assert_eq!(call("Texts")["return"], "héllo \u{1b}[31m\"world\" 🙂!");

    let cycle = json!({"$type": "Sample.Node", "$missing": "cycle"});
    let second = json!({"$type": "Sample.Node", "Name": "second", "Next": cycle, "Rank": 2});
    let first = json!({"$type": "Sample.Node", "Name": "first", "Next": second, "Rank": 1});
    let pair = json!({"$type": "System.Collections.Generic.KeyValuePair<string, Sample.Mixed>", "key": "key", "value": mixed});
    let holder = json!({"$type": "Sample.Holder<Sample.Mixed>", "Item": mixed, "Pair": pair});
    assert_eq!(arguments(call("Objects")), json!([first, 17, mixed, holder]));

    let itself = json!([1, {"$type": "object[]", "$missing": "cycle"}]);
    assert_eq!(
        arguments(call("Arrays")),
        json!([[1, 2, 3], [["a", "b"], ["c", "d"]], [mixed], itself, [[1], []]])
    );

    let pointers = arguments(call("Pointers"));
    let targets: Value = (0..5).map(|index| pointers[index]["$target"].clone()).collect();
    assert_eq!(targets, json!([9, "pinned", mixed, null, unreadable]));
    assert_eq!((&pointers[4]["$address"], &pointers[5]), (&json!("0x10"), &Value::Null));
    assert_eq!(pointers[6]["$target"], pointers[0]);
    assert!(pointers[7].as_u64().unwrap() > 4096);

    let references = call("References");
    assert_eq!(arguments(references), json!([9, {"$missing": "unset"}, mixed, [4]]));
    assert_eq!(references["args"][0]["value_after"], 10);
    assert_eq!(references["args"][1]["value_after"], "set");
    assert_eq!(references["args"][1]["type"], "out string");

    assert_eq!(arguments(call("Wrapped")), json!([3, null, 5, "span", [7, 8]]));
    let echoes: Value =
        calls_of(&frames, "Echo").iter().map(|it| json!([it["args"][0]["value"], it["return"]])).collect();
    assert_eq!(echoes, json!([["shared", "shared"], [mixed, mixed]]));
    assert_eq!(arguments(call("Misread")), json!([unreadable, null]));

    let large = arguments(call("Large"));
    assert_eq!(
        large[0]["$start"].as_str().unwrap().len() as u64 + large[0]["$more"].as_u64().unwrap(),
        100_000
    );
    assert_eq!(
        large[1]["$start"].as_array().unwrap().len() as u64 + large[1]["$more"].as_u64().unwrap(),
        100_000
    );
    assert_eq!(large[2], 99);
}

#[test]
fn every_kind_of_value_is_recorded() {
    RUNTIMES.into_iter().for_each(|runtime| check_values(&Desk::new(runtime)));
}

#[test]
fn each_level_of_depth_adds_one_layer_of_fields() {
    let desk = Desk::new(10);
    let shallow = json!({"$type": "Sample.Node", "$missing": "depth"});
    desk.trace("--detailed --ignore-pointer-value", "Values.All");
    assert_eq!(desk.frames("--method Objects")[0]["args"][0]["value"], shallow);
    assert_eq!(desk.frames("--method Arrays")[0]["args"][4]["value"], json!([[1], []]));
    assert_eq!(desk.frames("--method Pointers")[0]["args"][0]["value"]["$target"], Value::Null);
    desk.trace("--detailed --value-depth 2", "Values.All");
    assert_eq!(desk.frames("--method Objects")[0]["args"][0]["value"]["Next"], shallow);
}

#[test]
fn without_detailed_the_file_holds_no_value() {
    let desk = Desk::new(10);
    desk.trace("", "Values.All");
    assert!(desk.frames("").iter().all(|frame| frame["args"] == json!([]) && frame["return"].is_null()));
    let trace = tracesift_trace::sift::read(std::fs::File::open(desk.path("calls.sift")).unwrap()).unwrap();
    let secret: Vec<u8> = "pinned".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(
        trace.attachments.iter().all(|chunk| !chunk.payload().unwrap().windows(12).any(|it| it == secret))
    );
    assert!(desk.error("dotnet trace --value-depth 2 -- true").contains("--detailed"));
}

#[test]
fn a_string_cannot_send_commands_to_the_terminal() {
    let desk = Desk::new(10);
    desk.trace("--detailed", "Values.All");
    let shown = desk.stdout("dotnet show --method Texts");
    assert!(shown.contains("[31m") && !shown.contains('\u{1b}'), "{shown}");
}

pub fn check_values_under_collection(desk: &Desk) {
    desk.trace("--detailed --value-depth 2", "Values.UnderCollection");
    let frames = desk.frames("--method Pass");
    assert_eq!(frames.len(), 50_000);
    for (rank, frame) in frames.iter().enumerate() {
        let node = json!({"$type": "Sample.Node", "Name": format!("n{rank}"), "Next": null, "Rank": rank});
        assert_eq!((arguments(frame), &frame["return"]), (json!([node, node["Name"]]), &node));
    }
}

#[test]
fn values_are_right_while_the_collector_moves_objects() {
    RUNTIMES.into_iter().for_each(|runtime| check_values_under_collection(&Desk::new(runtime)));
}
