//! Tracepoints, probes and file I/O.

use tracesift_testkit::succeed;
use tracesift_trace::{Event, FileOperation, Value};

use crate::support::{Bench, Profile};

/// The events of a name, each with the value of one field.
fn field<'a>(profile: &'a Profile, event: &str, field: &str) -> Vec<(&'a Event, Value<'a>)> {
    let trace = &profile.0;
    let rows = trace.events.rows.iter().filter(|row| trace.event_types[row.kind].name == event);
    let value = |row: &'a Event| {
        let at = trace.event_types[row.kind].fields.iter().position(|name| name == field).unwrap();
        (row, trace.events.values(row).nth(at).unwrap())
    };
    rows.map(value).collect()
}

#[test]
fn a_tracepoint_gives_every_call_of_the_target_and_no_other() {
    let Some(bench) = Bench::as_root() else { return };
    let mut stranger = bench.command(bench.build("calls")).arg("1000000000").spawn().unwrap();
    let profile = bench.record("--enable syscalls/sys_enter_lse*", "./calls 50000");
    stranger.kill().and_then(|()| stranger.wait()).unwrap();
    let offsets = field(&profile, "sys_enter_lseek", "offset").into_iter().map(|(_, value)| value);
    assert!(offsets.eq((0..50_000).map(Value::Unsigned)));
}

#[test]
fn functions_and_static_probes_give_arguments_and_stacks_and_leave_nothing_behind() {
    let Some(bench) = Bench::as_root() else { return };
    bench.build("events");
    let mut recorder =
        bench.recorder("--enable uprobe/events/touch:::'stack'+usdt/events/shop/sale:::'stack' -- sh -c");
    succeed(recorder.arg("echo $PPID >pid; ./events; true"));
    let profile = bench.profile();
    let shown = |event| {
        let events = field(&profile, event, "arg1").into_iter();
        events
            .map(|(row, value)| (value, profile.names(row.stack).last_chunk::<2>().unwrap().join(" ")))
            .collect::<Vec<_>>()
    };
    assert_eq!(shown("touch"), [(Value::Signed(5000), "main touch".into())]);
    assert_eq!(shown("sale"), [-1, -2, -3].map(|price| (Value::Signed(price), "main sell".into())));

    let script = "mount -t tracefs none /sys/kernel/tracing; cat /sys/kernel/tracing/uprobe_events";
    let probes = succeed(bench.command("unshare").args(["--mount", "sh", "-c", script])).stdout;
    let group = format!("tracesift_{}/", std::fs::read_to_string(bench.path("pid")).unwrap().trim());
    assert!(!String::from_utf8_lossy(&probes).contains(&group));
}

#[test]
fn a_software_event_needs_no_rights() {
    let bench = Bench::without_rights();
    bench.build("events");
    let profile = bench.record("--enable page-faults", "./events");
    assert!((5000..5500).contains(&field(&profile, "page-faults", "address").len()));
}

#[test]
fn file_io_follows_descriptors_through_fork_dup_and_reuse() {
    let Some(bench) = Bench::as_root() else { return };
    bench.build("events");
    let trace = bench.record("--profile FileIO.Light", "./events").0;
    let path = bench.path("data.txt").canonicalize().unwrap();
    let bytes = |operation| {
        let rows = trace
            .file_io
            .iter()
            .filter(|row| row.operation == operation && *trace.strings[row.path] == *path);
        rows.map(|row| row.bytes).collect::<Vec<_>>()
    };
    assert_eq!(bytes(FileOperation::Open), [0]);
    assert_eq!(bytes(FileOperation::Write), [1000; 3]);
    assert_eq!(bytes(FileOperation::Read), [1000, 1000, 1000, 0]);
}

#[test]
fn the_scheduler_s_events_do_not_name_other_processes() {
    let Some(bench) = Bench::as_root() else { return };
    let profile = bench.record("--enable sched/sched_switch", "sleep 0.05");
    let names =
        |name| field(&profile, "sched_switch", name).into_iter().map(|(_, value)| value).collect::<Vec<_>>();
    assert!(names("next_comm").iter().all(|name| *name == Value::Null));
    assert!(!names("prev_comm").is_empty());
}

#[test]
fn what_cannot_be_enabled_is_refused_before_the_target_runs() {
    let bench = Bench::new();
    for name in ["syscalls/no_such_call", "uprobe/sh/no_such_function", "usdt/no-such-file/a/b"] {
        let output = bench.recorder(&format!("--enable {name} -- touch ran")).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && (message.contains("no such") || message.contains("sudo")),
            "{message}"
        );
        assert!(!bench.path("ran").exists() && !bench.path("out.sift").exists());
    }
}

#[test]
fn long_paths_are_whole() {
    let Some(bench) = Bench::as_root() else { return };
    let name = "long".repeat(50);
    let profile = bench.record_script("--profile FileIO.Light", &format!("echo >{name}1; echo >{name}2"));
    let trace = &profile.0;
    let written = trace.file_io.iter().filter(|row| row.operation == FileOperation::Write);
    let folder = bench.path("").canonicalize().unwrap();
    assert!(
        written
            .map(|row| trace.strings[row.path].clone())
            .eq([1, 2].map(|at| format!("{}/{name}{at}", folder.display())))
    );
    assert!(
        field(&profile, "sys_enter_openat", "filename")
            .iter()
            .any(|(_, value)| *value == Value::Text(format!("{name}2").into()))
    );
}
