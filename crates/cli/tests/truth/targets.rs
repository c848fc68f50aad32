//! Targets that fork, exec, unload, vanish or crowd, and recorders that are short of something.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use tracesift_testkit::succeed;

use crate::support::{Bench, Profile, assert_near};

/// The number of threads that have a sample in a function.
fn threads_in(profile: &Profile, function: &str) -> usize {
    let samples = profile.0.samples.iter().filter(|sample| profile.names(sample.stack).contains(&function));
    samples.map(|sample| sample.thread).collect::<HashSet<_>>().len()
}

fn build_stages(bench: &Bench, flags: &str) {
    for name in ["first", "other"] {
        bench.build_as(name, "stage", &format!("-DNAME={name} {flags}"));
    }
}

#[track_caller]
fn assert_one_after_the_other(profile: &Profile) {
    let samples = profile.0.samples.iter();
    let mut order: Vec<_> = samples.flat_map(|sample| profile.names(sample.stack)).collect();
    order.retain(|name| ["first", "other"].contains(name));
    order.dedup();
    assert_eq!(order, ["first", "other"]);
    profile.assert_called_by(&["main", "enter"], "first");
    profile.assert_called_by(&["main", "enter"], "other");
}

#[test]
fn no_child_or_thread_is_missed() {
    Bench::for_each_user(|bench| {
        bench.build("family");
        let profile = bench.record("", "./family 50");
        assert_eq!([threads_in(&profile, "child_work"), threads_in(&profile, "thread_work")], [50, 50]);
        assert!(
            profile
                .0
                .processes
                .rows()
                .iter()
                .all(|process| process.name == "family" && process.end_ns.is_some())
        );
        profile.assert_whole(99.0);
    });
}

#[test]
fn five_hundred_children_that_never_exec_are_all_named() {
    let bench = Bench::new();
    bench.build("forks");
    let profile = bench.record("", "./forks 500");
    assert_eq!(threads_in(&profile, "child_work"), 500);
    profile.assert_called_by(&["main"], "child_work");
}

#[test]
fn children_stay_out_unless_asked_for() {
    let bench = Bench::new();
    bench.build("family");
    succeed(&mut bench.tracesift("profile -o out.sift -- ./family 5"));
    let profile = bench.profile();
    assert_eq!((profile.0.processes.len(), threads_in(&profile, "thread_work")), (1, 5));
}

#[test]
fn an_exec_at_the_same_addresses_gets_the_new_names() {
    Bench::for_each_user(|bench| {
        for flags in ["-no-pie", "-no-pie -DFROM_THREAD"] {
            build_stages(bench, flags);
            let profile = bench.record("", "./first ./other");
            assert_one_after_the_other(&profile);
            assert_eq!(profile.0.processes.rows()[0].command_line, "./other");
        }
    });
}

#[test]
fn a_library_at_the_address_of_an_unloaded_one_gets_its_own_names() {
    let bench = Bench::without_rights();
    build_stages(&bench, "-shared -fPIC");
    bench.build("plugins");
    assert_one_after_the_other(&bench.record("", "./plugins ./first ./other"));
}

#[test]
fn a_binary_that_is_deleted_or_replaced_keeps_its_names() {
    Bench::for_each_user(|bench| {
        for flags in ["", "-Wl,--build-id=none"] {
            build_stages(bench, flags);
            let wait_for_exec = "until [ /proc/$!/exe -ef app ]; do :; done";
            let script = format!(
                "mv first app; ./app & {wait_for_exec}; mv other app; wait; ./app & {wait_for_exec}; rm app; wait"
            );
            assert_one_after_the_other(&bench.record_script("", &script));
        }
    });
}

#[test]
fn a_target_in_another_mount_namespace_gets_its_own_files() {
    let Some(bench) = Bench::as_root() else { return };
    build_stages(&bench, "");
    std::fs::write(bench.path("inside"), "mount --bind other first; exec ./first").unwrap();
    assert_one_after_the_other(&bench.record_script("", "./first; unshare --mount --pid --fork sh inside"));
}

#[test]
fn a_path_that_is_not_utf_8_is_found() {
    let bench = Bench::new();
    let program = bench.build_as(OsStr::from_bytes(b"pr\xc3\xb6gram \xff"), "split", "");
    succeed(bench.recorder("--").arg(program).arg("60"));
    let profile = bench.profile();
    profile.assert_called_by(&["main", "left"], "sixty");
    assert_eq!(profile.0.processes.rows()[0].name, "prögram \u{fffd}");
}

#[test]
fn an_attach_to_a_growing_crowd_samples_each_thread_once() {
    let bench = Bench::new().with_limit(libc::RLIMIT_NOFILE as _, 256, false);
    let mut crowd = bench
        .command(bench.build("growing_crowd"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(crowd.stdout.take().unwrap()).lines();
    said.next();
    let mut recorder = bench.recorder(&format!("-t {}", crowd.id())).stderr(Stdio::piped()).spawn().unwrap();
    let mut messages = BufReader::new(recorder.stderr.take().unwrap()).lines();
    let first = messages.next().unwrap().unwrap();
    assert!(first.starts_with("Recording"), "{first}");
    writeln!(crowd.stdin.take().unwrap()).unwrap();
    let threads: usize = said.next().unwrap().unwrap().parse().unwrap();
    assert!(crowd.wait().unwrap().success() && recorder.wait().unwrap().success());

    let profile = bench.profile();
    assert_eq!((profile.0.threads.len(), threads_in(&profile, "member_work")), (threads + 1, threads));
    let mut moments = HashSet::new();
    let twice = profile
        .0
        .samples
        .iter()
        .filter(|it| !moments.insert((it.thread, it.cpu, it.time_ns / 500_000)))
        .count();
    assert!(twice * 100 <= profile.0.samples.len(), "{twice} samples came twice");
}

#[test]
fn a_user_who_may_lock_little_memory_gets_whole_stacks() {
    let bench = Bench::without_rights().with_limit(libc::RLIMIT_MEMLOCK as _, 64 << 10, true);
    bench.build("deep");
    let profile = bench.record("", "./deep 300 300");
    profile.assert_whole(99.0);
    assert!(profile.through(&["bottom"]) >= 100);
}

#[test]
fn what_a_stopped_recorder_loses_is_counted_and_shown() {
    Bench::for_each_user(|bench| {
        bench.build("deep");
        // The recorder goes on once while the target still runs, and once when it has ended.
        let script = "kill -STOP $PPID; ./deep 300 1000; kill -CONT $PPID; ./deep 300 100; kill -STOP $PPID; \
                      ./deep 300 1000; times >times; (sleep 0.1; kill -CONT $PPID) &";
        let profile = bench.record_script("", script);
        let seconds = seconds_in_times(bench, 1);
        let lost = profile.0.lost_events();
        assert!(lost > 100, "{lost}");
        assert_near((lost as usize + profile.count(|_| true)) as f64, seconds * 1000.0, seconds * 150.0);
        let shown = succeed(&mut bench.tracesift("report out.sift"));
        assert!(String::from_utf8_lossy(&[shown.stdout, shown.stderr].concat()).contains("lost"));
    });
}

#[test]
fn processes_shorter_than_the_interval_get_their_share_or_the_user_is_told() {
    Bench::for_each_user(|bench| {
        let profile = bench.record_script("", "for i in $(seq 1000); do /bin/true; done; times >times");
        if bench.is_root() {
            // The kernel does not let events see the end of an exit.
            assert_near(profile.count(|_| true) as f64 / 1000.0 / seconds_in_times(bench, 0), 0.9, 0.2);
            profile.assert_whole(99.0);
        } else {
            assert!(profile.has_notice("Short threads"));
        }
    });
}

/// The sum of what the shell's `times` wrote, from this line on: its own time, then its children's.
fn seconds_in_times(bench: &Bench, line: usize) -> f64 {
    let text = std::fs::read_to_string(bench.path("times")).unwrap();
    let times = text.split_whitespace().skip(2 * line);
    times.map(|time| time[2..].trim_end_matches('s').parse::<f64>().unwrap()).sum()
}
