use serde_json::{Value, json};
use tracesift_trace::{Wait, Waker};

use crate::{Folder, columns};

#[test]
fn info_counts_samples_losses_and_cut_stacks() {
    let folder = Folder::new();
    let info = folder.json("info known.sift");
    let keys = ["samples", "events", "lost_events", "truncated_stacks", "complete", "duration_s"];
    assert_eq!(columns(&json!([info]), &keys), json!([[1000, 301, 7, 40, true, 1.0]]));
    assert_eq!(
        columns(&info["processes"], &["pid", "name", "samples"]),
        json!([[10, "server", 800], [20, "Helper.exe", 200]])
    );
    let server = folder.json("info known.sift --pid 10 --to 0.1");
    assert_eq!(columns(&json!([server]), &["samples", "truncated_stacks"]), json!([[100, 0]]));
    assert!(folder.text("info known.sift").0.contains("1,000 Hz"));
}

#[test]
fn a_wait_counts_for_its_part_inside_the_range() {
    let folder = Folder::new();
    let own = |options: &str| {
        columns(
            &folder.json(&format!("report known.sift --by function --limit 1 {options}"))["rows"],
            &["name", "self"],
        )
    };
    assert_eq!(own("--weight wait --from 0.4 --to 0.7"), json!([["nap", 200_000_000]]));
    assert_eq!(own("--weight runnable"), json!([["await_work", 50_000_000]]));
    assert_eq!(
        folder.text("export known.sift --format collapsed --weight wait --tid 11").0,
        "start;await_work 500000000\n"
    );
}

#[test]
fn events_come_with_fields_and_stacks() {
    let folder = Folder::new();
    let events = |options: &str| -> Vec<Value> {
        let (text, _) = folder.text(&format!("events known.sift --json {options}"));
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let expected = json!({
        "time_s": 0.042, "pid": 10, "tid": 10, "provider": "syscalls", "name": "sys_enter_openat",
        "fields": {"filename": "/data/42.txt"}, "stack": ["load", "main"],
    });
    assert_eq!(events("--search /42.TXT"), [expected]);
    assert_eq!(events("--name *_enter_w*")[0]["fields"]["count"], u64::MAX);
    assert_eq!([events("--provider SYSCALLS --from 0.2").len(), events("--provider sched").len()], [101, 0]);
    assert_eq!(folder.json("report known.sift --weight sys_enter_openat")["roots"][0]["total"], 300);
}

#[test]
fn a_disk_transfer_is_not_added_to_the_read_that_it_serves() {
    let files = Folder::new().json("report known.sift --by file");
    let keys = ["name", "count", "bytes", "time_ns", "disk_bytes"];
    assert_eq!(columns(&files["rows"], &keys), json!([["/data/0.txt", 2, 120, 10_000, 4096]]));
}

#[test]
fn counters_and_their_ratio_are_given_by_process_and_over_time() {
    let folder = Folder::new();
    let rows = |options: &str| {
        columns(&folder.json(&format!("report known.sift {options}"))["rows"], &["cycles", "cpi"])
    };
    assert_eq!(rows("--by process"), json!([[9_000_000_000u64, 3.0], [1000, 0.5]]));
    assert_eq!(
        rows("--by time --to 1 --limit 4"),
        json!([[0, null], [9_000_000_000u64, 3.0], [0, null], [1000, 0.5]])
    );
    assert_eq!(folder.json("report known.sift --weight TotalCycles --by thread")["total"], 9_000_001_000u64);
}

#[test]
fn collapsed_stacks_are_one_line_each_and_add_up() {
    let folder = Folder::new();
    folder.text("export known.sift --format collapsed -o out.txt");
    let text = std::fs::read_to_string(folder.0.path().join("out.txt")).unwrap();
    assert!(
        text.contains("\nmain;parse;scan 400\n") && text.starts_with("[truncated];crunch 40\n"),
        "{text}"
    );
    assert_eq!(
        text.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum::<u64>(),
        1000
    );
}

#[test]
fn the_overview_of_waits_names_the_callers_of_the_system() {
    let folder = Folder::new();
    let mut sketch = tracesift_query::sketch::Sketch::default();
    let (thread, stack) =
        (sketch.thread("app", 1, 1), sketch.stack("main;nap;libc.so.6!usleep;kernel!schedule"));
    let wait = Wait { start_ns: 0, blocked_ns: 9, runnable_ns: 0, thread, stack, waker: Waker::Unknown };
    sketch.builder.trace.waits.push(wait);
    folder.write("waits.sift", &sketch.finish());
    let (text, _) = folder.text("report waits.sift --weight wait");
    assert!(text.lines().nth(3).unwrap().contains("nap") && text.contains("schedule"), "{text}");
}
