//! `demo` and `doctor`.

use serde_json::Value;

use crate::support::*;

#[test]
fn the_demo_carries_the_source_of_its_hottest_lines() {
    let sandbox = Sandbox::new();
    expect(&mut sandbox.tracesift("demo -o a.sift"), 0, "count_primes");
    let trace = sandbox.trace("a.sift");
    let frames = trace.samples.iter().flat_map(|sample| trace.stacks.frames(sample.stack));
    let mut lines = frames.flat_map(|frame| trace.symbols.of(frame)).filter_map(|at| {
        let source = trace.sources.iter().find(|source| source.path == trace.strings[at.file])?;
        source.text.lines().nth(at.line.checked_sub(1)? as usize)
    });
    assert!(lines.any(|line| line.contains("number % divisor")));
    assert!(samples_in(&trace, "escape_time") > 0, "an inlined function");
}

#[test]
fn doctor_checks_a_real_recording_and_leaves_no_file() {
    let sandbox = Sandbox::new();
    let report: Value = serde_json::from_str(&stdout(&mut sandbox.tracesift("doctor --json"))).unwrap();
    let recording =
        report["checks"].as_array().unwrap().iter().find(|check| check["name"] == "Test recording");
    assert_eq!(recording.unwrap()["verdict"], "ok", "{report}");
    assert!(sandbox.files().is_empty());
}
