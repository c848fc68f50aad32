use tracesift_testkit::succeed;

use crate::clr::text;
use crate::support::*;

/// Records a command, and removes the perf maps that it wrote.
fn record(bench: &Bench, command: &[&str]) -> Profile {
    let profile = bench.run("", command).0;
    for process in profile.0.processes.rows() {
        let _ = std::fs::remove_file(format!("/tmp/perf-{}.map", process.pid));
    }
    profile
}

#[test]
fn node_is_named_by_either_switch_and_has_lines_by_its_jitdump() {
    for switch in ["--perf-basic-prof", "--perf-prof"] {
        let profile = record(&Bench::new(), &["node", switch, "--no-turbo-inlining", &program("work.js")]);
        profile.assert_whole(99.0);
        assert!(profile.percent(profile.through(&["leaf"])) > 30.0, "{:?}", profile.stacks());
        assert!(profile.through(&["outer", "leaf"]) > 0);
        if switch == "--perf-prof" {
            profile.assert_hot_line("leaf", "work.js", hot_line(include_str!("programs/work.js")));
        }
    }
}

#[test]
fn node_functions_that_reuse_memory_keep_their_own_samples() {
    for switch in ["--perf-basic-prof", "--perf-prof"] {
        let profile = record(&Bench::new(), &["node", switch, "--expose-gc", &program("work.js"), "churn"]);
        let mut seen = Vec::from_iter(profile.timeline("made").into_iter().map(|(_, name)| name));
        seen.dedup();
        assert_eq!(seen, Vec::from_iter((0..8).map(|round| format!("made{round}"))));
        assert!(!profile.0.replacements.is_empty(), "no address was used twice");
    }
}

#[test]
fn without_its_switch_the_report_names_that() {
    let bench = Bench::new();
    record(&bench, &["node", &program("work.js")]);
    assert!(text(&succeed(&mut bench.tracesift("report out.sift")).stderr).contains("--perf-basic-prof"));
}

#[test]
fn python_functions_are_named_on_both_sides_of_a_fork() {
    let profile = record(&Bench::new(), &[&tool("python/bin/python3"), "-X", "perf", &program("work.py")]);
    profile.assert_whole(99.0);
    let mut paths = std::collections::BTreeSet::new();
    for sample in &profile.0.samples {
        let mut names = profile.names(sample.stack);
        names.retain(|name| ["<module>", "split", "in_child", "in_parent", "spin", "[jit]"].contains(name));
        paths.extend(names.contains(&"spin").then(|| (profile.0.threads[sample.thread].process.0, names)));
    }
    let path = |caller| vec!["<module>", "split", caller, "spin"];
    assert_eq!(Vec::from_iter(paths), [(0, path("in_parent")), (1, path("in_child"))]);
}
