//! Signals to the recorder.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use tracesift_testkit::succeed;

use crate::support::*;

#[test]
fn a_signal_finishes_the_file_and_an_attached_target_lives_on() {
    let sandbox = Sandbox::new();
    let mut target = sandbox.start_workload(FOREVER);
    for number in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let file = format!("{number}.sift");
        let mut recorder = sandbox.start_profile(&format!("-t {} -o {file}", target.pid()));
        sandbox.await_samples(&file);
        // As when a terminal hangs up, there is nowhere left to print.
        recorder.0.stderr = None;
        signal(recorder.pid(), number);
        assert_eq!(recorder.code(), Some(0));
        let trace = sandbox.trace(&file);
        assert!(trace.complete && samples_in(&trace, "sixty") > 0 && target.is_alive());
    }
}

#[test]
fn a_signal_to_run_reaches_its_program() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.tracesift("run -o a.sift");
    let mut run =
        Running::start(command.arg(sandbox.workload()).arg(FOREVER).stderr(Stdio::null()).process_group(0));
    sandbox.await_samples("a.sift");
    signal(run.pid(), libc::SIGTERM);
    assert_eq!(run.code(), Some(128 + libc::SIGTERM));
    assert!(sandbox.trace("a.sift").complete);
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let sandbox = Sandbox::new();
    let script = "kill -HUP $PPID; $WORKLOAD 100; true";
    succeed(sandbox.command("nohup").args([TRACESIFT, "run", "-o", "a.sift", "sh", "-c", script]));
    assert!(samples_in(&sandbox.trace("a.sift"), "sixty") > 5);
}

#[test]
fn a_killed_recorder_leaves_a_file_that_opens_with_names() {
    let sandbox = Sandbox::new();
    let mut target = sandbox.start_workload(FOREVER);
    let mut recorder = sandbox.start_profile(&format!("-t {} -o a.sift", target.pid()));
    sandbox.await_samples("a.sift");
    signal(recorder.pid(), libc::SIGKILL);
    assert_eq!(recorder.code(), None);
    assert!(!sandbox.trace("a.sift").complete && target.is_alive());
    assert!(stdout(&mut sandbox.tracesift("report a.sift")).contains("sixty"));
}

/// `scripts/bench kills` does this a hundred times, and measures what is lost.
#[test]
fn a_recorder_killed_at_any_moment_loses_no_earlier_file_and_leaves_one_that_opens() {
    let sandbox = Sandbox::new();
    let mut target = sandbox.start_workload(FOREVER);
    for delay_ms in [0, 3, 7, 15, 40, 110, 250] {
        fs::write(sandbox.path("a.sift"), "earlier").unwrap();
        let arguments = format!("profile -t {} --duration 0.2 -o a.sift", target.pid());
        let recorder = Running::start(sandbox.tracesift(&arguments).stderr(Stdio::null()));
        std::thread::sleep(Duration::from_millis(delay_ms));
        drop(recorder);
        let is_earlier = |name| fs::read(sandbox.path(name)).is_ok_and(|content| content == b"earlier");
        if !is_earlier("a.sift") && sandbox.path("a.sift").exists() {
            assert!(sandbox.trace("a.sift").complete || is_earlier("a.sift.old"), "after {delay_ms} ms");
            succeed(&mut sandbox.tracesift("report a.sift"));
        } else {
            assert!(is_earlier("a.sift") || is_earlier("a.sift.old"), "after {delay_ms} ms");
        }
        let _ = fs::remove_file(sandbox.path("a.sift.old"));
    }
    assert!(target.is_alive());
}

#[test]
fn at_a_terminal_ctrl_c_ends_the_program_and_then_the_viewer() {
    let sandbox = Sandbox::new();
    let line = format!(r#"exec "$TRACESIFT" run -o a.sift "$WORKLOAD" {FOREVER}"#);
    let mut terminal = sandbox.command("script");
    terminal.args(["-qefc", &line, "screen"]).env("SHELL", "/bin/sh").env("BROWSER", "true");
    let mut terminal = Running::start(terminal.stdin(Stdio::piped()).stdout(Stdio::null()));
    let mut keys = terminal.0.stdin.take().unwrap();
    let mut press_ctrl_c = || std::io::Write::write_all(&mut keys, b"\x03").unwrap();
    let screen = || String::from_utf8_lossy(&fs::read(sandbox.path("screen")).unwrap()).into_owned();
    sandbox.await_samples("a.sift");
    press_ctrl_c();
    eventually("the viewer", || screen().contains("Serving"));
    assert!(screen().contains("sixty") && sandbox.trace("a.sift").complete);
    press_ctrl_c();
    assert_eq!(terminal.code(), Some(128 + libc::SIGINT));
}
