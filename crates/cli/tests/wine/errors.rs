//! Each documented failure gives its cause and remedy, and leaves nothing behind.

use crate::machine::*;

#[track_caller]
fn check(state: &str, value: &str, options: &[&str], expected: &str) {
    let machine = Machine::new();
    machine.write(&format!("etw/{state}"), value).write("out.etl", "an earlier recording");
    let arguments = [&["profile", "-o=out.etl", "--rate=500"], options, &["--", "target.exe"]].concat();
    machine.run(&arguments).assert(FAILED, expected);
    machine.assert_as_found();
    assert_eq!(machine.read("out.etl"), "an earlier recording");
    assert!(!machine.path("pid").exists(), "the target ran");
}

#[test]
fn a_session_that_cannot_start() {
    for (code, expected) in [
        ("5", "run as administrator"),
        ("183", "its name exists"),
        ("1450", "logman stop"),
        ("24", "rejected the settings"),
        ("87", "rejected the settings"),
        ("161", "LogFiles"),
        ("112", "free some space"),
        ("31", "(Windows error 31)"),
    ] {
        check("fail-StartTraceW", code, &[], expected);
    }
}

#[test]
fn settings_that_are_refused() {
    check("fail-TraceSetInformation-3", "50", &[], "cannot turn on stacks: this system does not support it");
    check("fail-TraceSetInformation-3", "24", &[], "cannot turn on stacks: Windows rejected the settings");
    check("fail-TraceSetInformation-5", "87", &[], "cannot set the sampling interval");
    check("fail-TraceSetInformation-6", "170", &["--pmc=*"], "stop the other profiler");
    check("fail-TraceSetInformation-9", "87", &["--cpi"], "ask for fewer");
    check("fail-OpenTraceW", "5", &[], "cannot receive the session's events: access is denied");
}

#[test]
fn providers_and_counters_that_cannot_be_had() {
    let rpc = ["--enable=Microsoft-Windows-RPC"];
    check("fail-EnableTraceEx2", "1450", &rpc, "cannot enable Microsoft-Windows-RPC: it already serves");
    check("fail-EnableTraceEx2", "5", &rpc, "closed to this account");
    check("unused", "", &["--enable=No-Such-Provider"], "written *No-Such-Provider");
    check("unused", "", &["--enable=syscalls/sys_enter_read"], "only on Linux");
    check("unused", "", &["--pmc=CacheMisses=10"], "every 4096 to");
    check("timer-only", "1", &["--cpi"], "no counter named TotalCycles");
}

#[test]
fn a_missing_privilege() {
    check("token", "unprivileged", &[], "secpol.msc");
}

#[test]
fn a_failure_while_receiving_ends_the_recording_with_its_cause() {
    for (code, status, expected) in [
        ("998", FAILED, "faulted while reading an event"),
        ("4201", 0, "another program stopped"),
        ("1223", 0, "another program stopped"),
    ] {
        let machine = Machine::new();
        let (_target, pid) = machine.start_target("target.exe");
        machine.write("etw/fail-ProcessTrace", code);
        machine.run(&["profile", &format!("-t={pid}"), "-o=out.sift", "--rate=500"]).assert(status, expected);
        machine.assert_as_found();
    }
}

#[test]
fn what_is_no_failure_still_gives_a_file() {
    for (state, code, option, message) in [
        ("fail-ControlTraceW", "234", "-v", ""),
        ("fail-ControlTraceW", "2402", "-v", ""),
        ("fail-ControlTraceW", "4201", "-v", ""),
        ("fail-TraceSetInformation-24", "87", "--scache", "stack cache"),
        ("fail-EnableTraceEx2", "1460", "--enable=Contoso-Shop", "did not answer in time"),
    ] {
        let machine = Machine::new();
        machine.write(&format!("etw/{state}"), code).record(&["-o=out.sift", option]).assert(0, message);
        assert_eq!(machine.info("out.sift")["complete"], true);
    }
}

#[test]
fn a_session_that_will_not_stop_still_gives_a_file() {
    let machine = Machine::new();
    machine
        .write("etw/fail-ControlTraceW", "5")
        .record(&["-o=out.sift", "--rate=500"])
        .assert(0, "cannot stop");
    assert_eq!(machine.read("etw/interval-0"), "10000");
    assert_eq!(machine.info("out.sift")["complete"], true);
}

#[test]
fn windows_8_is_too_old() {
    let machine = Machine::new();
    let key = r"HKCU\Software\Wine\AppDefaults\tracesift-on-8.exe";
    Running::new(machine.wine("reg").args(["add", key, "/v", "Version", "/d", "win81", "/f"]))
        .wait()
        .successfully();
    let old = machine.path("tracesift-on-8.exe");
    std::os::unix::fs::symlink(machine.executable(), &old).unwrap();
    let arguments = ["profile", "-o=out.etl", "--", "target.exe"];
    let ended = Running::new(machine.wine(old).args(arguments)).wait();
    assert!(ended.status != 0 && ended.messages.contains("Windows 10 or later"), "{ended:#?}");
}
