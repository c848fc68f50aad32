//! A launched program behaves as it does without tracesift.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use tracesift_testkit::succeed;

use crate::support::*;

#[test]
fn run_saves_a_new_named_trace_and_prints_the_hottest_functions() {
    let sandbox = Sandbox::new();
    let output = expect(sandbox.tracesift("run").arg(sandbox.workload()).arg("150"), 0, "sixty");
    let [file] = &sandbox.files()[..] else { panic!("{:?}", sandbox.files()) };
    assert!(file.ends_with(".sift") && String::from_utf8_lossy(&output.stderr).contains(file.as_str()));
    assert!(
        String::from_utf8(output.stdout).unwrap().trim().parse::<f64>().is_ok(),
        "only the program's output"
    );
    let trace = sandbox.trace(file);
    assert!(trace.complete && samples_in(&trace, "sixty") > 10);
}

#[test]
fn run_ends_with_the_programs_status_and_profile_with_zero() {
    let sandbox = Sandbox::new();
    for (script, status) in [("exit 3", 3), ("ulimit -c 0; kill -ABRT $$", 134)] {
        expect(sandbox.tracesift("run -o run.sift sh -c").arg(script), status, "run.sift");
        expect(sandbox.tracesift("profile -o profile.sift -- sh -c").arg(script), 0, "profile.sift");
        assert!(sandbox.trace("run.sift").complete && sandbox.trace("profile.sift").complete);
    }
}

#[test]
fn a_program_that_cannot_start_gives_a_shells_status_and_no_file() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("text"), "not a program").unwrap();
    expect(&mut sandbox.tracesift("run no-such-program"), 127, "not found on PATH");
    expect(&mut sandbox.tracesift("run text"), 127, "write ./text");
    expect(&mut sandbox.tracesift("run ./text"), 126, "permission denied");
    expect(&mut sandbox.tracesift("run --rate=fast true"), 125, "--rate");
    expect(&mut sandbox.tracesift("profile -o a.sift -- no-such-program"), 2, "no-such-program");
    assert_eq!(sandbox.files(), ["text"]);
}

#[test]
fn ten_megabytes_pass_through_the_standard_streams() {
    let sandbox = Sandbox::new();
    let data: Vec<u8> =
        (0..10_000_000_u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    fs::write(sandbox.path("in"), &data).unwrap();
    let output = succeed(&mut sandbox.shell(r#"cat in | "$TRACESIFT" run -o a.sift tee /dev/stderr"#));
    assert!(output.stdout == data && output.stderr.starts_with(&data));
}

#[test]
fn the_program_gets_its_callers_signals_limits_descriptors_and_environment() {
    let sandbox = Sandbox::new();
    let probes = [
        "grep -E '^(Sig(Blk|Ign)|Umask)' /proc/self/status",
        "cat /proc/self/limits",
        "ls /proc/self/fd",
        "env -u _",
    ];
    let unusual =
        "ulimit -Sn 200; exec 7</dev/null <&-; env --block-signal=TERM,CHLD --ignore-signal=INT,PIPE,CHLD";
    for caller in ["env", unusual] {
        for probe in probes {
            let plain = stdout(&mut sandbox.shell(&format!("{caller} {probe}")));
            let recorded =
                stdout(&mut sandbox.shell(&format!(r#"{caller} "$TRACESIFT" run -o a.sift {probe}"#)));
            assert_eq!(recorded, plain, "{caller} {probe}");
        }
    }
}

#[test]
fn the_programs_arguments_are_its_own() {
    let sandbox = Sandbox::new();
    for command in ["run -o a.sift", "run -o a.sift --", "profile -o a.sift --"] {
        let printed = stdout(&mut sandbox.tracesift(&format!("{command} echo @file --help -o -- %PATH%")));
        assert_eq!(printed, "@file --help -o -- %PATH%\n");
    }
}

#[test]
fn paths_and_arguments_need_not_be_utf8() {
    let sandbox = Sandbox::new();
    let (program, output) =
        (sandbox.path(OsStr::from_bytes(b"caf\xe9 \xff")), OsStr::from_bytes(b"\xfe\xe9.sift"));
    sandbox.copy_workload(&program);
    succeed(sandbox.tracesift("run -o").arg(output).arg(&program).arg(OsStr::from_bytes(b"100\xff")));
    assert!(samples_in(&sandbox.trace(output), "sixty") > 5);
    assert!(stdout(sandbox.tracesift("run").arg(&program).arg("1")).ends_with('\n'));
    assert!(sandbox.files().iter().any(|file| file.starts_with("caf") && file.ends_with(".sift")));
}

#[test]
fn children_are_recorded_and_awaited_only_when_asked_for() {
    let sandbox = Sandbox::new();
    let record = |options: &str, script: &str| {
        succeed(sandbox.tracesift(&format!("profile -o a.sift {options} -- sh -c")).arg(script));
        samples_in(&sandbox.trace("a.sift"), "sixty")
    };
    assert_eq!(record("", "$WORKLOAD 100; true"), 0);
    assert!(record("--children", "$WORKLOAD 100; true") > 5);
    let orphan = "(while kill -0 $$; do sleep 0.05; done; sleep 1; $WORKLOAD 100; true) >/dev/null 2>&1 &";
    assert_eq!(record("--children", orphan), 0);
    assert!(record("--children --waitchildren", orphan) > 5);
}

#[test]
fn after_its_duration_run_finishes_the_file_and_waits_for_the_program() {
    let sandbox = Sandbox::new();
    let script = "until [ -e go ]; do sleep 0.05; done; exit 7";
    let mut run = Running::start(
        sandbox
            .tracesift("run --duration 0.2 -o a.sift sh -c")
            .arg(script)
            .stderr(std::process::Stdio::null()),
    );
    let is_finished =
        || Some(tracesift_trace::sift::read(fs::File::open(sandbox.path("a.sift")).ok()?).ok()?.complete);
    eventually("a finished file", || is_finished() == Some(true));
    assert!(run.is_alive());
    fs::write(sandbox.path("go"), "").unwrap();
    assert_eq!(run.code(), Some(7));
}
