//! Recording processes that already run.

use std::fs;
use std::process::Stdio;

use tracesift_testkit::succeed;

use crate::support::*;

#[test]
fn a_name_means_every_process_with_it_and_no_other() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let targets = [sandbox.start_workload(FOREVER), sandbox.start_workload(FOREVER)];
    let _bystander = other.start_workload(FOREVER);
    succeed(
        &mut sandbox
            .tracesift(&format!("profile -t={} --duration 0.7 -o a.sift", sandbox.name.to_uppercase())),
    );
    let trace = sandbox.trace("a.sift");
    let mut pids = targets.each_ref().map(Running::pid);
    pids.sort_unstable();
    assert_eq!(sampled_pids(&trace), pids);
    assert_eq!(trace.processes.len(), 2);
    assert!(trace.info.duration_ns >= 700_000_000);
}

#[test]
fn a_name_longer_than_the_kernel_keeps_matches_only_as_a_whole() {
    let sandbox = Sandbox::new();
    let name = format!("{}-with-a-very-long-name", sandbox.name);
    fs::write(sandbox.path(&name), "#!/bin/sh\nread line\n").unwrap();
    let mut script =
        sandbox.shell(&format!("cp {name} draft; chmod +x draft; mv draft {name}; exec ./{name}"));
    let target = Running::start(script.stdin(Stdio::piped()));
    let is_running = || fs::read(format!("/proc/{}/comm", target.pid())).unwrap().starts_with(b"7w");
    eventually("the script", is_running);
    expect(
        &mut sandbox.tracesift(&format!("profile -t {name} --duration 0.01 -o a.sift")),
        0,
        &target.pid().to_string(),
    );
    expect(&mut sandbox.tracesift(&format!("profile -t {name}2 -o a.sift")), 1, "no running process");
}

#[test]
fn the_recording_ends_with_its_last_target() {
    let sandbox = Sandbox::new();
    let [first, last] = [0; 2].map(|_| sandbox.start_workload(FOREVER));
    let mut recorder = sandbox.start_profile(&format!("-t {} -t {} -o a.sift", first.pid(), last.pid()));
    drop(first);
    sandbox.await_samples("a.sift");
    assert!(recorder.is_alive());
    // Left unreaped: a zombie has ended too.
    signal(last.pid(), libc::SIGKILL);
    assert_eq!(recorder.code(), Some(0));
    assert!(sandbox.trace("a.sift").complete);
}

#[test]
fn descendants_that_already_run_are_recorded_and_awaited() {
    let sandbox = Sandbox::new();
    let script = format!("($WORKLOAD {FOREVER} & echo $! >draft; mv draft pid; wait) & read line");
    let mut parent = Running::start(sandbox.shell(&script).stdin(Stdio::piped()).stderr(Stdio::null()));
    eventually("the grandchild", || sandbox.path("pid").exists());
    let grandchild: u32 = fs::read_to_string(sandbox.path("pid")).unwrap().trim().parse().unwrap();
    let mut recorder =
        sandbox.start_profile(&format!("-t {} --children --waitchildren -o a.sift", parent.pid()));
    parent.0.stdin = None;
    parent.code();
    sandbox.await_samples("a.sift");
    assert!(recorder.is_alive());
    signal(grandchild, libc::SIGKILL);
    assert_eq!(recorder.code(), Some(0));
    assert!(sampled_pids(&sandbox.trace("a.sift")).contains(&grandchild));
}
