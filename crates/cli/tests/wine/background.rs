//! `start` and the commands that steer it.

use crate::machine::*;

/// A background recording that is cancelled if the test leaves it running.
struct Background {
    machine: Machine,
    /// Tests share one Windows user, and with that its list of recordings.
    name: String,
}

impl Background {
    fn new() -> Self {
        let machine = Machine::new();
        let name = format!("--name=test{}", &machine.path("").file_name().unwrap().to_str().unwrap()[4..]);
        Self { machine, name }
    }

    #[track_caller]
    fn run(&self, arguments: &[&str]) -> Ended {
        self.machine.run(&[&[arguments[0], &self.name], &arguments[1..]].concat())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.run(&["cancel"]);
        }
    }
}

#[test]
fn a_name_catches_a_later_process_and_a_snapshot_does_not_stop_the_recording() {
    let recording @ Background { machine, .. } = &Background::new();
    recording.run(&["start", "-t=latecomer", "--rate=500", "--enable=Contoso-Shop"]).successfully();
    recording.run(&["start", "-t=other.exe"]).assert(FAILED, "already");
    let _target = machine.start_target("latecomer.exe");
    machine.let_it_work();
    recording.run(&["snapshot", "-o=snapshot.etl"]).successfully();
    let status = recording.run(&["status", "--verbose"]).successfully().output;
    assert!(status.contains("latecomer") && status.contains("Contoso-Shop"), "{status}");
    machine.let_it_work();
    recording.run(&["stop", "-o=out.sift"]).successfully();
    machine.assert_as_found();

    let [early, late] = ["snapshot.etl", "out.sift"].map(|file| {
        assert!(machine.stacks(file).contains("spin"), "{file}");
        let info = machine.info(file);
        assert!(info["complete"] == true && info["processes"][0]["name"] == "latecomer.exe", "{info}");
        info["samples"].as_u64()
    });
    assert!(early < late);
}

#[test]
fn a_loop_on_the_whole_machine_saves_a_file_that_is_complete_in_itself() {
    let recording @ Background { machine, .. } = &Background::new();
    let _target = machine.start_target("target.exe");
    recording.run(&["start", "--all", "--loop=1MB"]).successfully();
    machine.let_it_work();
    recording.run(&["stop", "-o=out.sift"]).successfully();
    assert!(machine.on_linux(&["export", "out.sift", "--format=collapsed"]).contains("spin"));
}

#[test]
fn a_start_behind_the_prompt_is_cancelled_without_rights() {
    let recording @ Background { machine, .. } = &Background::new();
    machine.write("etw/token", "limited");
    recording.run(&["start", "-t=absent.exe", "--rate=500"]).successfully();
    machine.assert_calls(&["ShellExecuteExW runas", "StartTraceW"]);
    recording.run(&["cancel"]).successfully();
    machine.assert_as_found();
    recording.run(&["stop"]).assert(1, "no recording named");
}

#[test]
fn stop_after_a_crash_saves_what_there_was() {
    let recording @ Background { machine, .. } = &Background::new();
    let (_target, pid) = machine.start_target("target.exe");
    recording.run(&["start", &format!("-t={pid}")]).successfully();
    machine.let_it_work();
    recording.run(&["snapshot", "-o=flushed.etl"]).successfully();
    let session = machine.files("etw/sessions").remove(0);
    let kill = ["/f", "/pid", session.split('_').nth(1).unwrap()];
    Running::new(machine.wine("taskkill").args(kill)).wait().successfully();
    recording.run(&["stop", "-o=out.etl"]).assert(0, "the recorder had died");
    assert!(machine.stacks("out.etl").contains("spin"));
}
