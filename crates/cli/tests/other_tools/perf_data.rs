use std::collections::BTreeMap;

use serde_json::json;
use tracesift_formats::Options;
use tracesift_testkit::shared;
use tracesift_trace::{FrameId, MetricKind};

use crate::{Folder, expected};

fn counts(keys: impl Iterator<Item = String>) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_insert(0) += 1);
    counts
}

#[test]
fn real_files_give_their_expected_counts() {
    Folder::new().assert_expected_counts("perf");
}

#[test]
fn the_samples_of_real_files_have_their_modules_and_frames() {
    let Some(folder) = shared("traces/perf") else { return };
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let (trace, expected) = (
            tracesift_formats::open(&entry.path(), &Options::default()).unwrap(),
            &expected(&name)["samples"],
        );
        for (pid, modules) in expected["self_per_module"].as_object().unwrap() {
            let own = trace.samples.iter().filter(|sample| {
                trace.metrics[sample.metric].kind != MetricKind::Count
                    && trace.processes[trace.threads[sample.thread].process].pid.to_string() == *pid
            });
            let leaves = own.clone().map(|sample| trace.frames[trace.stacks[sample.stack].frame].module);
            assert_eq!(
                json!(counts(leaves.map(|module| trace.modules[module].name().replace("[jit]", "[anon]")))),
                *modules,
                "{name} {pid}"
            );
            let frames = own
                .flat_map(|sample| trace.stacks.frames(sample.stack))
                .filter(|&frame| frame != FrameId::TRUNCATED);
            expected["stack_frames"]
                .get(pid)
                .inspect(|&expected| assert_eq!(frames.count(), *expected, "{name} {pid}"));
        }
    }
}

#[test]
fn tracepoints_become_events_with_fields() {
    let Some(_) = shared("traces") else { return };
    let events =
        Folder::new().text("events shared/traces/perf/tracepoints-pipe.perf.data --name sched_switch --json");
    let event: serde_json::Value = serde_json::from_str(events.lines().next().unwrap()).unwrap();
    assert_eq!((&event["provider"], &event["fields"]["prev_comm"]), (&json!("sched"), &json!("perf")));
}

#[cfg(target_os = "linux")]
mod fresh {
    use tracesift_testkit::{project, succeed};

    use super::*;
    use crate::printed;

    /// Records a workload into `perf.data`.
    fn record(workload: &str, flags: &str, options: &str) -> Folder {
        let (folder, (name, arguments)) = (Folder::new(), workload.split_once(' ').unwrap());
        let source = project().join(format!("workloads/{name}.c"));
        succeed(folder.program("cc", &format!("-O2 -g -pthread {flags} -o {name}")).arg(source));
        let output = succeed(
            &mut folder.program("perf", &format!("record -q -N -o perf.data {options} ./{name} {arguments}")),
        );
        if options.contains("-o -") { folder.with("perf.data", output.stdout) } else { folder }
    }

    /// The functions of the workload in each stack, as a collapsed stack has them.
    fn own_functions<'a>(functions: impl Iterator<Item = &'a str>) -> String {
        functions
            .filter(|name| ["main", "left", "right", "sixty", "thirty", "ten"].contains(name))
            .collect::<Vec<_>>()
            .join(";")
    }

    fn assert_agrees_with_perf_script(folder: &Folder) -> BTreeMap<String, u64> {
        let script =
            printed(&mut folder.program("perf", "script -i perf.data --no-inline -F tid,event,ip,sym"));
        let samples = script.split("\n\n").filter(|sample| sample.contains("cpu-clock"));
        let theirs = counts(samples.map(|sample| {
            own_functions(sample.lines().rev().filter_map(|line| line.split_whitespace().nth(1)))
        }));
        let mut ours = BTreeMap::new();
        for line in folder.stacks("perf.data") {
            let (stack, count) = line.rsplit_once(' ').unwrap();
            *ours.entry(own_functions(stack.split(';'))).or_insert(0) += count.parse::<u64>().unwrap();
        }
        assert_eq!(ours, theirs);
        ours
    }

    #[test]
    fn frame_pointer_stacks_agree_with_perf_script() {
        let folder = record("split 150", "-O0 -fno-omit-frame-pointer", "-F 1000 -e cpu-clock -g");
        assert!(assert_agrees_with_perf_script(&folder)["main;left;sixty"] > 10);
        assert_eq!(folder.json("info perf.data")["sample_interval_ns"], 1_000_000);
    }

    #[test]
    fn copied_stacks_are_unwound_also_when_compressed_or_piped() {
        for options in ["--call-graph=dwarf,16384", "-z", "-o -", "--buildid-mmap"] {
            let folder = record(
                "split 150",
                "-fomit-frame-pointer",
                &format!("-F 1000 -e cpu-clock --call-graph dwarf {options}"),
            );
            assert!(assert_agrees_with_perf_script(&folder)["main;left;sixty"] > 10, "{options}");
            for stack in folder.stacks("perf.data").iter().filter(|stack| stack.contains("main;left;sixty")) {
                assert!(stack.starts_with("_start;"), "{options}: {stack}");
            }
        }
    }

    #[test]
    fn a_binary_that_was_rebuilt_since_gives_no_names() {
        let folder = record("split 50", "-fomit-frame-pointer", "-F 1000 -e cpu-clock --call-graph dwarf -z");
        succeed(folder.program("cc", "-O0 -g -o split").arg(project().join("workloads/split.c")));
        assert!(
            folder.stacks("perf.data").iter().all(|stack| own_functions(stack.split([';', ' '])).is_empty())
        );
    }

    #[test]
    fn each_further_event_is_a_weight() {
        let folder = record(
            "split 50",
            "-fno-omit-frame-pointer",
            "-e page-faults/period=2/ -e cpu-clock/freq=1000/ -g",
        );
        assert_agrees_with_perf_script(&folder);
        let faults = printed(&mut folder.program("perf", "script -i perf.data -F event"))
            .matches("page-faults")
            .count();
        let weighed = folder.stacks("perf.data --weight page-faults");
        let weights = weighed.iter().map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap());
        assert!(faults > 0 && weights.sum::<usize>() == 2 * faults, "{faults} {weighed:?}");
    }

    #[test]
    fn a_perf_map_names_code_that_was_made_at_run_time() {
        let folder = Folder::new();
        let script = "(function\thot(){for(let\ti=0,x=1;i<2e8;i++)x=x*3|1})();console.log(process.pid)";
        let pid = printed(&mut folder.program(
            "perf",
            &format!("record -q -N -o perf.data -e cpu-clock -g node --perf-basic-prof -e {script}"),
        ));
        let stacks = folder.stacks("perf.data");
        std::fs::remove_file(format!("/tmp/perf-{}.map", pid.trim())).unwrap();
        assert!(stacks.iter().any(|stack| stack.contains(";hot")), "{stacks:?}");
    }

    #[test]
    fn a_cut_file_gives_its_first_samples() {
        let folder = record("split 100", "-fomit-frame-pointer", "-F 1000 -e cpu-clock --call-graph dwarf");
        let (whole, all) =
            (folder.read("perf.data"), folder.json("info perf.data")["samples"].as_u64().unwrap());
        let info = folder.with("cut", &whole[..whole.len() / 2]).json("info cut");
        assert!(info["complete"] == false && (1..all).contains(&info["samples"].as_u64().unwrap()), "{info}");
    }
}
