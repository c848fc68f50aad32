//! A disk that fills up.

use std::fs;
use std::process::Command;

use tracesift_testkit::{skip, succeed};

use crate::support::*;

/// Records until a write fails, and then lets the program end.
const OVERFLOW: &str = r#""$TRACESIFT" run --rate 10000 -o disk/a.sift sh -c '
    until [ -e said ] && grep -q early said; do $WORKLOAD 100 >/dev/null; done; echo done' 2>said"#;

/// Runs a script with a disk of this size in the folder `disk`, and keeps what that holds at the end.
/// `fill` takes all its free space.
fn with_small_disk(sandbox: &Sandbox, size: &str, script: &str) -> Option<Command> {
    if !is_root() {
        skip("mounting a small disk needs root");
        return None;
    }
    let mut command = sandbox.command("unshare");
    command.args(["--mount", "bash", "-c"]).arg(format!(
        "mkdir disk; mount -t tmpfs -o size={size},mode=700 none disk || exit 99
         fill() {{ cat /dev/zero >disk/filler 2>/dev/null; }}
         trap 'cp -r disk kept' EXIT
         {script}"
    ));
    Some(command)
}

fn read(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.path(name)).unwrap()
}

fn assert_is_cut_but_named(sandbox: &Sandbox, name: &str) {
    assert!(!sandbox.trace(name).complete);
    assert!(stdout(sandbox.tracesift("report").arg(name)).contains("sixty"));
}

#[test]
fn a_limit_on_file_size_leaves_a_file_that_opens() {
    let sandbox = Sandbox::new();
    let output = expect(&mut sandbox.shell(&format!("mkdir disk; ulimit -f 32; {OVERFLOW}")), 125, "");
    assert_eq!(output.stdout, b"done\n", "the program runs to its end");
    assert!(read(&sandbox, "said").contains("File too large"));
    assert_is_cut_but_named(&sandbox, "disk/a.sift");
}

#[test]
fn the_file_that_was_to_be_replaced_stays_and_the_recording_lies_beside_it() {
    let sandbox = Sandbox::new();
    let script = format!("echo precious >disk/a.sift; {OVERFLOW}");
    let Some(mut command) = with_small_disk(&sandbox, "40k", &script) else { return };
    expect(&mut command, 125, "");
    let said = read(&sandbox, "said");
    assert!(said.contains("free some space") && said.contains("disk/a-incomplete.sift"), "{said}");
    assert_eq!(read(&sandbox, "kept/a.sift"), "precious\n");
    assert_is_cut_but_named(&sandbox, "kept/a-incomplete.sift");
}

#[test]
fn a_disk_that_is_full_already_fails_before_the_program_starts() {
    let sandbox = Sandbox::new();
    let script = r#"echo precious >disk/a.sift; fill; "$TRACESIFT" profile -o disk/a.sift -- touch started"#;
    let Some(mut command) = with_small_disk(&sandbox, "16k", script) else { return };
    expect(&mut command, 1, "free some space");
    assert_eq!(read(&sandbox, "kept/a.sift"), "precious\n");
    assert_eq!(sandbox.files(), ["disk", "kept"]);
    assert_eq!(fs::read_dir(sandbox.path("kept")).unwrap().count(), 2);
}

#[test]
fn a_stop_that_finds_no_room_can_be_repeated_elsewhere() {
    let sandbox = Sandbox::new();
    let script = r#"echo precious >disk/a.sift; fill; "$TRACESIFT" stop -o disk/a.sift"#;
    let Some(mut command) = with_small_disk(&sandbox, "16k", script) else { return };
    let target = sandbox.start_workload(FOREVER);
    succeed(&mut sandbox.tracesift(&format!("start -t {}", target.pid())));
    crate::background::await_samples(&sandbox, 20);
    expect(&mut command, 1, "free some space");
    assert_eq!(read(&sandbox, "kept/a.sift"), "precious\n");
    succeed(&mut sandbox.tracesift("stop -o b.sift"));
    let trace = sandbox.trace("b.sift");
    assert!(trace.complete && samples_in(&trace, "sixty") > 0);
}

#[test]
fn a_background_recording_whose_own_disk_fills_is_saved_up_to_there() {
    for options in ["", "--loop"] {
        let sandbox = Sandbox::new();
        let script = format!(
            r#"export TRACESIFT_HOME=$PWD/disk/home
            "$TRACESIFT" start {options} --rate 5000 -- "$WORKLOAD" {FOREVER} >/dev/null 2>&1 || exit
            until "$TRACESIFT" status --json | grep -qE '"samples": ?[0-9]{{3}}'; do sleep 0.05; done
            fill
            while "$TRACESIFT" status --json | grep -qE '"state": ?"recording"'; do sleep 0.05; done
            "$TRACESIFT" stop -o a.sift"#
        );
        let Some(mut command) = with_small_disk(&sandbox, "1m", &script) else { return };
        expect(&mut command, 0, "free some space");
        assert!(samples_in(&sandbox.trace("a.sift"), "sixty") > 0);
    }
}

#[test]
fn symbolize_leaves_its_file_as_it_was() {
    let sandbox = Sandbox::new();
    let script = r#"cp a.sift disk; fill; "$TRACESIFT" symbolize disk/a.sift --symbols "$WORKLOAD""#;
    let Some(mut command) = with_small_disk(&sandbox, "256k", script) else { return };
    succeed(&mut sandbox.shell(r#"strip -o bare "$WORKLOAD" && "$TRACESIFT" run -o a.sift ./bare 50"#));
    expect(&mut command, 1, "unchanged");
    assert_eq!(fs::read(sandbox.path("kept/a.sift")).unwrap(), fs::read(sandbox.path("a.sift")).unwrap());
    assert_eq!(fs::read_dir(sandbox.path("kept")).unwrap().count(), 2);
}
