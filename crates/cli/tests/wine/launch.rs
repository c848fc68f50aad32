//! Recordings of real processes, which the stand-in reports and samples.

use crate::machine::*;

#[test]
fn run_names_the_hot_function_from_its_pdb_and_passes_the_status_on() {
    let machine = Machine::new();
    let recorder = machine.spawn(&["run", "-o=out.sift", "--no-view", "target.exe"]);
    machine.let_it_work();
    machine.quit();
    recorder.wait().assert(3, "spin");
    assert!(machine.on_linux(&["report", "out.sift", "--lines", "spin", "--json"]).contains("target.c"));
}

#[test]
fn an_etl_carries_the_identity_that_finds_the_pdb_on_another_machine() {
    let machine = Machine::new();
    let recorder = machine.spawn(&["profile", "-o=out.etl", "--", "target.exe"]);
    machine.let_it_work();
    machine.quit();
    recorder.wait().successfully();
    std::fs::remove_file(machine.path("target.exe")).unwrap();
    assert!(machine.stacks("out.etl").contains("spin"));
}

#[test]
fn a_program_gets_its_command_line_unchanged_and_runs_only_once_all_is_set() {
    let machine = Machine::new();
    let line = r#"target  "two  words"  a\"b /x:"c d" @file "" last\"#;
    machine.write("etw/enable-ms", "500").quit();
    machine.batch(&[&format!("tracesift profile -o=out.etl -- {line}")]).wait().successfully();
    assert_eq!(machine.read("command-line"), line);
    machine.assert_calls(&["StartTraceW", "TraceSetInformation-3", "EnableTraceEx2", "the target runs"]);
}

#[test]
fn a_batch_file_gets_its_arguments_and_its_children_are_waited_for() {
    let machine = Machine::new();
    machine.write("go.bat", "@echo %*>arguments\r\n@start /b target.exe\r\n@set /p line=\r\n");
    let arguments =
        ["profile", "-o=out.sift", "--children", "--waitchildren", "--", "go.bat", "two words", "@x"];
    let (input, keyboard) = std::io::pipe().unwrap();
    let recorder = Running::new(machine.tracesift(&arguments).stdin(input));
    // The stand-in sees a child only while its parent runs.
    machine.let_it_work();
    drop(keyboard);
    until("the batch file ends", || machine.calls().contains("ended cmd.exe").then_some(()));
    machine.let_it_work();
    machine.quit();
    recorder.wait().successfully();
    machine.assert_calls(&["ended cmd.exe", "ended target.exe", "ControlTraceW stop"]);
    assert_eq!(machine.read("arguments").trim(), "\"two words\" @x");
    assert!(machine.stacks("out.sift").contains("spin"));
}

#[test]
fn a_program_that_is_not_found_gives_127() {
    let machine = Machine::new();
    machine.run(&["run", "--no-view", "absent.exe"]).assert(127, "absent.exe");
    machine.assert_as_found();
}

#[test]
fn demo_and_doctor_record_and_clear_up() {
    let machine = Machine::new();
    machine.run(&["demo", "--no-view", "-o=demo.sift"]).successfully();
    assert!(machine.info("demo.sift")["samples"].as_u64() > Some(0));
    let doctor = machine.run(&["doctor"]);
    assert!(doctor.output.contains("Windows 10"), "{doctor:#?}");
    machine.assert_as_found();
}
