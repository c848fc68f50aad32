//! The session's life, and the machine's settings after every way out.

use crate::machine::*;

#[test]
fn the_rate_is_set_before_the_session_starts_and_put_back_after_it_stops() {
    let machine = Machine::new();
    machine.record(&["-o=out.sift", "--rate=4000"]);
    machine.assert_calls(&[
        "AdjustTokenPrivileges 11",
        "TraceSetInformation-5 0 2500",
        "StartTraceW flags=0x1000007",
        "TraceSetInformation-3 ce1dbfb4/46",
        "ProcessTrace",
        "ControlTraceW stop",
        "TraceSetInformation-5 0 10000",
        "CloseTrace",
    ]);
    machine.assert_as_found();
    assert_eq!(machine.info("out.sift")["complete"], true);
}

#[test]
fn the_buffers_grow_with_the_rate_and_with_switches() {
    let pool_kb = |option| {
        let machine = Machine::new();
        machine.write("etw/fail-StartTraceW", "5").run(&[
            "profile",
            "-o=out.etl",
            option,
            "--",
            "target.exe",
        ]);
        let calls = machine.calls();
        let number = |label| calls.split_once(label)?.1.split_whitespace().next()?.parse::<u32>().ok();
        number(" kb=").unwrap() * number(" least=").unwrap()
    };
    let [usual, fast, with_switches] = ["--rate=1000", "--rate=8000", "--cswitch"].map(pool_kb);
    assert!(usual >= 8 << 10 && fast > usual && with_switches > usual, "{usual} {fast} {with_switches}");
}

#[test]
fn a_duration_and_a_size_limit_finish_the_file() {
    for (file, limit, reason) in
        [("out.sift", "--duration=1", "--duration"), ("out.etl", "--max-size=12kB", "--max-size")]
    {
        let machine = Machine::new();
        let (recorder, _target) = machine.start_recording(&["-o", file, limit]);
        recorder.wait().assert(0, &format!("{reason} was reached"));
        assert_eq!(machine.info(file)["complete"], true);
        assert!(machine.path(file).metadata().unwrap().len() <= 12_000);
    }
}

#[test]
fn closing_the_console_finishes_the_file() {
    for file in ["out.sift", "out.etl"] {
        let machine = Machine::new();
        let (recorder, _target) = machine.start_recording(&["-o", file, "--rate=500"]);
        machine.let_it_work();
        machine.write("etw/close-console", "1");
        recorder.wait().successfully();
        machine.assert_as_found();
        assert_eq!(machine.info(file)["complete"], true);
        assert!(machine.stacks(file).contains("spin"));
    }
}

#[test]
fn a_rate_that_windows_lowers_is_reported() {
    let machine = Machine::new();
    machine.record(&["-o=out.sift", "--rate=20000"]).assert(0, "8190 Hz");
    machine.assert_as_found();
}

#[test]
fn ctrl_c_finishes_the_file() {
    for file in ["out.sift", "out.etl"] {
        let machine = Machine::new();
        let (recorder, _target) = machine.start_recording(&["-o", file, "--rate=500"]);
        recorder.signal("INT");
        recorder.wait().successfully();
        machine.assert_as_found();
        let info = machine.info(file);
        assert!(info["complete"] == true && info["samples"].as_u64() > Some(0), "{info}");
    }
}

#[test]
fn a_stop_from_outside_finishes_the_file() {
    let machine = Machine::new();
    let (recorder, _target) = machine.start_recording(&["-o=out.etl", "--rate=500"]);
    std::fs::remove_file(machine.path("etw/sessions").join(&machine.files("etw/sessions")[0])).unwrap();
    recorder.wait().assert(0, "another program stopped");
    machine.assert_as_found();
    assert_eq!(machine.info("out.etl")["complete"], true);
}

#[test]
fn the_next_run_clears_up_after_a_killed_one_and_touches_no_other_session() {
    let machine = Machine::new();
    let foreign = ["NT Kernel Logger", "tracesift", "tracesift_1_2"];
    foreign.iter().for_each(|name| _ = machine.write(&format!("etw/sessions/{name}"), ""));
    let (recorder, _target) = machine.start_recording(&["-o=killed.sift", "--rate=500"]);
    recorder.signal("KILL");
    recorder.wait();
    assert_eq!((machine.read("etw/interval-0").as_str(), machine.files("etw/sessions").len()), ("20000", 4));

    machine.run(&["profile", "-o=next.sift", "--", "cmd", "/c", "exit"]).successfully();
    assert_eq!(machine.files("etw/sessions"), foreign);
    assert_eq!(machine.read("etw/interval-0"), "10000");
}

#[test]
fn two_recordings_share_the_rate_and_the_last_puts_it_back() {
    let machine = Machine::new();
    let (first, _target) = machine.start_recording(&["-o=first.sift", "--rate=500"]);
    machine.write("etw/calls", "");
    let mut second =
        machine.spawn(&["profile", &format!("-t={}", machine.target_pid()), "-o=second.sift", "--rate=2000"]);
    machine.await_call(&mut second, "ProcessTrace");
    first.signal("INT");
    first.wait().successfully();
    assert_eq!((machine.read("etw/interval-0").as_str(), machine.files("etw/sessions").len()), ("20000", 1));
    second.signal("INT");
    second.wait().assert(0, "500 Hz: another tracesift");
    machine.assert_as_found();
}

#[test]
fn losses_are_counted_in_both_kinds_of_file() {
    for file in ["out.sift", "out.etl"] {
        let machine = Machine::new();
        machine.write("etw/lost", "1234 0").record(&["-o", file]).assert(0, "1,234");
        assert_eq!(machine.info(file)["lost_events"], 1234);
    }
}

#[test]
fn lost_buffers_are_shown() {
    let machine = Machine::new();
    machine.write("etw/lost", "0 3").record(&["-o=out.sift"]).assert(0, "buffer");
    assert!(machine.on_linux(&["info", "out.sift", "--json"]).contains("3 whole buffers"));
}
