//! Counters, against known answers and `perf stat`.

use tracesift_testkit::{skip, succeed};
use tracesift_trace::Sample;

use crate::support::{Bench, Profile, assert_near};

fn total(profile: &Profile, counter: &str, wanted: impl Fn(&Sample) -> bool) -> f64 {
    let samples = profile.0.samples.iter().filter(|sample| profile.0.metrics[sample.metric].name == counter);
    samples.filter(|sample| wanted(sample)).map(|sample| f64::from(sample.weight)).sum()
}

/// What `perf stat` counts for a command, and what is gathered from that same run.
fn beside_perf_stat(bench: &Bench, counter: &str, command: &str) -> (f64, f64) {
    let profile = bench
        .record(&format!("--gather {counter}"), &format!("perf stat -x, -o counts -e {counter} {command}"));
    let counts = std::fs::read_to_string(bench.path("counts")).unwrap();
    let [count, unit, ..] = counts.lines().last().unwrap().split(',').collect::<Vec<_>>()[..] else {
        panic!("{counts}")
    };
    let trace = &profile.0;
    let is_measured = |sample: &Sample| trace.processes[trace.threads[sample.thread].process].name != "perf";
    (
        total(&profile, counter, is_measured),
        count.parse::<f64>().unwrap() * if unit == "msec" { 1e6 } else { 1.0 },
    )
}

#[test]
fn a_sampled_counter_weighs_the_function_that_causes_its_events() {
    Bench::for_each_user(|bench| {
        bench.build("events");
        let profile = bench.record("--pmc page-faults=100", "./events");
        let in_touch =
            total(&profile, "page-faults", |sample| profile.names(sample.stack).contains(&"touch"));
        assert_near(in_touch, 5000.0, 200.0);
    });
}

#[test]
fn gathered_counters_agree_with_perf_stat() {
    let Some(bench) = Bench::as_root() else { return };
    bench.build("events");
    bench.build("family");
    let mut cases = vec![("page-faults", "./events"), ("task-clock", "./family 20")];
    cases.extend(has("msr/tsc").then_some(("msr/tsc/", "./family 20")));
    for (counter, command) in cases {
        let (ours, theirs) = beside_perf_stat(&bench, counter, command);
        assert_near(ours, theirs, theirs * 0.03);
    }
}

fn has(counter: &str) -> bool {
    tracesift_perf::counters().unwrap().iter().any(|found| found.name == counter)
}

#[test]
fn hardware_counters_agree_with_perf_stat_or_are_refused_with_the_reason() {
    let bench = Bench::new();
    bench.build("split");
    if !has("instructions") {
        let output = bench.recorder("--cpi -- ./split 1").output().unwrap();
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains("virtual machines")
        );
        return skip("there is no PMU");
    }
    let (ours, theirs) = beside_perf_stat(&bench, "instructions", "./split 300");
    assert_near(ours, theirs, theirs * 0.05);
    succeed(&mut bench.recorder("--pmc InstructionRetired -- ./split 300"));
    let profile = bench.profile();
    let in_sixty =
        total(&profile, "InstructionRetired", |sample| profile.names(sample.stack).contains(&"sixty"));
    assert_near(100.0 * in_sixty / total(&profile, "InstructionRetired", |_| true), 60.0, 6.0);
}
