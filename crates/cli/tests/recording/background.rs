//! `start`, `stop`, `snapshot`, `status` and `cancel`.

use std::os::unix::fs::MetadataExt;

use serde_json::Value;
use tracesift_testkit::{skip, succeed};

use crate::support::*;

fn recordings(sandbox: &Sandbox) -> Vec<Value> {
    let status: Value = serde_json::from_str(&stdout(&mut sandbox.tracesift("status --json"))).unwrap();
    status["recordings"].as_array().unwrap().clone()
}

/// Waits until every recording has this many samples, and gives the first.
#[track_caller]
pub fn await_samples(sandbox: &Sandbox, count: u64) -> Value {
    eventually("samples", || recordings(sandbox).iter().all(|it| it["samples"].as_u64().unwrap() >= count));
    recordings(sandbox).remove(0)
}

#[test]
fn a_name_catches_processes_that_start_later_and_only_stop_ends_it() {
    let sandbox = Sandbox::new();
    expect(&mut sandbox.tracesift(&format!("start -t {}", sandbox.name)), 0, "once it starts");
    let mut pids = [0; 2].map(|_| {
        let before = recordings(&sandbox)[0]["samples"].as_u64().unwrap();
        let target = sandbox.start_workload(FOREVER);
        eventually("the target", || recordings(&sandbox)[0]["targets"][0]["pid"] == target.pid());
        assert_eq!(await_samples(&sandbox, before + 200)["state"], "recording");
        target.pid()
    });
    pids.sort_unstable();
    assert!(stdout(&mut sandbox.tracesift("status --verbose")).contains(&sandbox.name));
    expect(&mut sandbox.tracesift("stop -o a.sift"), 0, "Saved a.sift");
    let trace = sandbox.trace("a.sift");
    assert!(trace.complete && samples_in(&trace, "sixty") > 0);
    assert_eq!(sampled_pids(&trace), pids);
    assert!(recordings(&sandbox).is_empty());
}

#[test]
fn a_child_with_the_targets_name_is_sampled_once() {
    let sandbox = Sandbox::new();
    let parent = Running::start(
        sandbox.shell("read line; $WORKLOAD 1000 >seconds; read line").stdin(std::process::Stdio::piped()),
    );
    succeed(&mut sandbox.tracesift(&format!("start --children -t {} -t {}", parent.pid(), sandbox.name)));
    std::io::Write::write_all(&mut parent.0.stdin.as_ref().unwrap(), b"\n").unwrap();
    eventually("the child's end", || sandbox.path("seconds").metadata().is_ok_and(|file| file.len() > 0));
    succeed(&mut sandbox.tracesift("stop -o a.sift"));
    let trace = sandbox.trace("a.sift");
    let close_pairs =
        trace.samples.windows(2).filter(|pair| pair[1].time_ns - pair[0].time_ns < 800_000).count();
    assert!(
        trace.samples.len() > 200 && close_pairs * 5 < trace.samples.len(),
        "{close_pairs} of {}",
        trace.samples.len()
    );
}

#[test]
fn mistakes_are_named_and_harm_nothing() {
    let sandbox = Sandbox::new();
    expect(&mut sandbox.tracesift("stop"), 1, "no recording is running");
    expect(&mut sandbox.tracesift("cancel"), 0, "Nothing to cancel");
    expect(&mut sandbox.tracesift("start -t 4194305"), 1, "no running process has the id");
    expect(&mut sandbox.tracesift("start --name ../up -t x"), 1, "cannot name a session");
    expect(&mut sandbox.tracesift("start -t x -o /proc/a.sift"), 1, "cannot write");
    assert_eq!(stdout(&mut sandbox.tracesift("status")), "No recording is running.\n");

    let target = sandbox.start_workload(FOREVER);
    succeed(&mut sandbox.tracesift(&format!("start -t {} -o planned.sift", target.pid())));
    expect(&mut sandbox.tracesift("start -t other"), 1, "already recording");
    expect(&mut sandbox.tracesift("stop -o /proc/a.sift"), 1, "cannot write");
    expect(&mut sandbox.tracesift("stop --name other"), 1, "no recording named");
    assert_eq!(await_samples(&sandbox, 20)["state"], "recording");
    assert!(sandbox.files().is_empty());
    succeed(sandbox.tracesift("stop").current_dir(sandbox.home()));
    assert_eq!(sampled_pids(&sandbox.trace("planned.sift")), [target.pid()]);
}

#[test]
fn several_recordings_run_side_by_side_in_a_private_folder() {
    let sandbox = Sandbox::new();
    let mut target = sandbox.start_workload(FOREVER);
    for name in ["one", "two"] {
        succeed(&mut sandbox.tracesift(&format!("start --name {name} -t {}", target.pid())));
    }
    assert_eq!(sandbox.home().metadata().unwrap().mode() & 0o777, 0o700);
    await_samples(&sandbox, 20);
    expect(&mut sandbox.tracesift("cancel"), 1, "one, two");
    succeed(&mut sandbox.tracesift("cancel --name one"));
    assert!(sandbox.files().is_empty());
    succeed(&mut sandbox.tracesift("stop"));
    assert!(samples_in(&sandbox.trace(&sandbox.files()[0]), "sixty") > 0 && target.is_alive());
}

#[test]
fn a_launched_program_keeps_its_streams() {
    let sandbox = Sandbox::new();
    assert_eq!(stdout(&mut sandbox.shell(r#"echo words | "$TRACESIFT" start -- cat 7>&1"#)), "words\n");
    assert_eq!(recordings(&sandbox)[0]["state"], "recording");
}

#[test]
fn a_snapshot_is_whole_and_the_recording_goes_on() {
    let sandbox = Sandbox::new();
    let target = sandbox.start_workload(FOREVER);
    succeed(&mut sandbox.tracesift(&format!("start -t {}", target.pid())));
    await_samples(&sandbox, 20);
    succeed(&mut sandbox.tracesift("snapshot -o early.sift"));
    let early = sandbox.trace("early.sift");
    assert!(early.complete && samples_in(&early, "sixty") > 0);
    await_samples(&sandbox, early.samples.len() as u64 + 20);
    succeed(&mut sandbox.tracesift("stop -o late.sift"));
    assert!(sandbox.trace("late.sift").samples.starts_with(&early.samples));
}

#[test]
fn stop_after_a_crash_saves_what_was_recorded() {
    let sandbox = Sandbox::new();
    let target = sandbox.start_workload(FOREVER);
    for options in ["", "--loop"] {
        succeed(&mut sandbox.tracesift(&format!("start {options} -t {}", target.pid())));
        let recording = await_samples(&sandbox, 50);
        signal(recording["recorder_pid"].as_u64().unwrap() as u32, libc::SIGKILL);
        eventually("the crash", || recordings(&sandbox)[0]["state"] == "crashed");
        expect(&mut sandbox.tracesift("start -t other"), 1, "is not saved");
        expect(&mut sandbox.tracesift("stop -o a.sift"), 0, "had died");
        let trace = sandbox.trace("a.sift");
        assert!(trace.samples.len() as u64 >= recording["samples"].as_u64().unwrap());
        assert!(!trace.complete && samples_in(&trace, "sixty") > 0);
    }
}

#[test]
fn a_snapshot_shows_a_thread_that_is_still_waiting() {
    let sandbox = Sandbox::new();
    let target = Running::start(sandbox.command("cat").stdin(std::process::Stdio::piped()));
    for options in ["", "--loop"] {
        succeed(&mut sandbox.tracesift(&format!("start {options} --cswitch -t {}", target.pid())));
        eventually("a wait that lasts until the snapshot", || {
            succeed(&mut sandbox.tracesift("snapshot -o a.sift"));
            let trace = sandbox.trace("a.sift");
            trace.waits.iter().any(|wait| wait.blocked_ns > 0 && wait.end_ns() == trace.info.duration_ns)
        });
        succeed(&mut sandbox.tracesift("cancel"));
    }
}

#[test]
fn view_without_a_file_opens_the_one_saved_last() {
    let sandbox = Sandbox::new();
    for arguments in ["start -t none", "snapshot -o first.sift", "stop -o last.sift"] {
        succeed(&mut sandbox.tracesift(arguments));
    }
    let _viewer = Running::start(&mut sandbox.shell(r#"exec "$TRACESIFT" view --no-open >said 2>&1"#));
    let said = || std::fs::read_to_string(sandbox.path("said")).unwrap_or_default();
    eventually("the viewer", || said().contains("Serving"));
    assert!(said().contains("last.sift"));
}

#[test]
fn a_recording_that_reached_its_duration_waits_to_be_saved() {
    let sandbox = Sandbox::new();
    let target = sandbox.start_workload(FOREVER);
    succeed(&mut sandbox.tracesift(&format!("start --duration 0.3 -t {}", target.pid())));
    eventually("the end", || recordings(&sandbox)[0]["state"] == "ended");
    expect(&mut sandbox.tracesift("stop -o a.sift"), 0, "--duration was reached");
    assert!(sandbox.trace("a.sift").complete);
}

#[test]
fn a_loop_keeps_the_newest_samples_with_their_names() {
    let sandbox = Sandbox::new();
    let target = sandbox.start_workload(FOREVER);
    succeed(&mut sandbox.tracesift(&format!("start --loop 100kB --rate 10000 -t {}", target.pid())));
    eventually("the window to move", || recordings(&sandbox)[0]["kept_from_s"].as_f64() > Some(0.2));
    let recording = recordings(&sandbox).remove(0);
    assert!(recording["bytes"].as_u64().unwrap() <= 100_000, "{recording}");
    for command in ["snapshot", "stop"] {
        expect(&mut sandbox.tracesift(&format!("{command} -o a.sift")), 0, "in the last");
        let trace = sandbox.trace("a.sift");
        assert!(trace.complete && trace.info.kept_from_ns > 200_000_000);
        assert!(trace.samples[0].time_ns >= trace.info.kept_from_ns);
        assert!(samples_in(&trace, "sixty") > 0);
        assert_eq!(trace.processes[trace.threads[trace.samples[0].thread].process].name, sandbox.name);
    }
}

#[test]
fn all_records_processes_that_were_not_named() {
    if !is_root() {
        return skip("recording the whole machine needs root");
    }
    let sandbox = Sandbox::new();
    let earlier = sandbox.start_workload(FOREVER);
    succeed(&mut sandbox.tracesift("start --all"));
    expect(&mut sandbox.tracesift("start --name star -t *"), 0, "the whole machine");
    succeed(&mut sandbox.tracesift("cancel --name star"));
    let mut later = sandbox.start_workload("200");
    later.code();
    succeed(&mut sandbox.tracesift("stop -o a.sift"));
    let pids = sampled_pids(&sandbox.trace("a.sift"));
    assert!(pids.contains(&earlier.pid()) && pids.contains(&later.pid()));
}
