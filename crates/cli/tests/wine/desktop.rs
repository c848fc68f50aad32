//! What a customer meets: the UAC prompt, and a double-click.

use std::fs::File;

use crate::machine::*;

const RECORD: [&str; 4] = ["profile", "-o=out.etl", "--", "target.exe"];

fn without_rights() -> Machine {
    let machine = Machine::new();
    machine.write("etw/token", "limited");
    machine
}

#[test]
fn the_run_behind_the_prompt_has_our_folder_variables_and_streams_and_we_can_read_its_file() {
    let machine = without_rights();
    machine.quit();
    let mut command = machine.tracesift(&["run", "--no-view", "-o=%CHOSEN%.sift", "target.exe", "two words"]);
    Running::new(command.env("CHOSEN", "out")).wait().assert(3, "Saved out.sift");
    assert_eq!(machine.read("command-line"), r#"target.exe "two words""#);
    // The administrator's id ends in 500, and ours in 1000.
    let access =
        "access D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;S-1-5-21-0-0-0-500)(A;OICI;FA;;;S-1-5-21-0-0-0-1000)";
    machine.assert_calls(&["ShellExecuteExW runas", access, "StartTraceW"]);
    assert_eq!(machine.info("out.sift")["complete"], true);
}

#[test]
fn a_refused_prompt_says_what_to_do() {
    let machine = without_rights();
    machine.write("etw/fail-ShellExecuteExW", "1223").run(&RECORD).assert(FAILED, "choose Yes at the prompt");
    assert!(!machine.path("out.etl").exists());
}

#[test]
fn a_remote_shell_gets_advice_and_no_prompt() {
    let machine = without_rights();
    let ended = Running::new(machine.tracesift(&RECORD).env("SSH_CONNECTION", "remote")).wait();
    ended.assert(FAILED, "Run as administrator");
    assert_eq!(machine.calls(), "");
}

#[test]
fn a_double_click_asks_for_a_process_and_saves_in_the_working_folder() {
    let machine = without_rights();
    let (_target, pid) = machine.start_target("clicked.exe");
    machine.write("etw/own-console", "1").write("typed", "nonsense\r\nClicked\r\n\r\n");
    let mut recorder = Running::new(machine.tracesift(&[]).stdin(File::open(machine.path("typed")).unwrap()));
    machine.await_call(&mut recorder, "ProcessTrace");
    machine.let_it_work();
    machine.quit();
    let ended = recorder.wait();
    for message in ["clicked.exe\n", "\"nonsense\" is not in the list", "Press Enter to close"] {
        ended.assert(0, message);
    }
    let file = machine.files("").into_iter().find(|name| name.starts_with(&format!("clicked_exe[{pid}]")));
    assert!(machine.stacks(&file.unwrap()).contains("spin"));
}
