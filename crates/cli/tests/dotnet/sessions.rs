//! Programs that run on while they are traced from time to time.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::{Desk, RUNTIMES, SAMPLE, Server, eventually, interrupt};

pub fn start(desk: &Desk, options: &str) -> Server {
    let mut server = Server::start(&mut desk.launching(&format!("dotnet start {options}"), "Calls.Serve"));
    assert!(server.child.wait().unwrap().success());
    server
}

fn statuses(desk: &Desk, options: &str) -> Value {
    let listed = desk.json(&format!("dotnet sessions {options}"));
    listed["sessions"].as_array().unwrap().iter().map(|it| json!([it["name"], it["status"]])).collect()
}

#[test]
fn a_session_is_traced_as_often_as_wanted_and_only_then() {
    for runtime in RUNTIMES {
        let desk = Desk::new(runtime);
        let mut server = start(&desk, "");
        for count in [50, 300_000] {
            server.work(7);
            let recorder = desk.record("dotnet trace");
            server.work(count);
            interrupt(recorder);
            assert_eq!(desk.counts("")["Calls.Add"], count + count / 100);
            assert_eq!(desk.tree("--method Work"), "Handle(Work)");
        }
        desk.stdout("dotnet trace --duration 0.1 -o idle.sift");
        assert!(desk.counts("").is_empty() && desk.counts("--all").contains_key("Calls.Serve"));

        let mut recorder = desk.record("dotnet trace -o last.sift");
        assert!(desk.error("dotnet trace").contains("another `tracesift dotnet trace`"));
        server.work(3);
        server.end();
        assert!(recorder.wait().unwrap().success());
        assert_eq!(statuses(&desk, "--all"), json!([["1", "exited"]]));
        assert_eq!(desk.counts("--session 1")["Calls.Add"], 3);
    }
}

#[test]
fn stop_lets_the_program_go_on_unless_told_to_kill() {
    let desk = Desk::new(10);
    let (mut first, mut second) = (start(&desk, "--session first"), start(&desk, "--session second"));
    assert!(desk.error("dotnet stop").contains("several sessions are active (first, second)"));
    assert!(desk.error("dotnet trace -s first --detailed").contains("fixed when a process starts"));
    assert!(desk.error("dotnet static -s first Statics.count").contains("--detailed"));
    assert_eq!(statuses(&desk, "--name sec*"), json!([["second", "active"]]));

    let mut recorder = desk.record("dotnet trace -s first");
    first.work(5);
    desk.stdout("dotnet stop -s first");
    assert!(recorder.wait().unwrap().success());
    assert_eq!(desk.counts("")["Calls.Add"], 5);
    first.work(1_000_000);

    desk.stdout("dotnet stop --kill");
    second.expect("");
    assert_eq!(statuses(&desk, ""), json!([]));
    assert_eq!(
        statuses(&desk, "--status stopped,terminated"),
        json!([["first", "stopped"], ["second", "terminated"]])
    );
    assert!(desk.error("dotnet trace").contains("no session is active"));
}

#[test]
fn a_session_can_be_traced_again_after_its_collector_was_killed() {
    let desk = Desk::new(8);
    let mut server = start(&desk, "");
    let mut killed = desk.record("dotnet trace");
    killed.kill().unwrap();
    killed.wait().unwrap();
    server.work(2_000_000);
    let recorder = desk.record("dotnet trace");
    server.work(1_000_000);
    interrupt(recorder);
    assert_eq!(desk.counts("")["Calls.Add"], 1_010_000);
}

#[test]
fn watch_prints_matching_calls_while_they_happen_and_keeps_them_all() {
    let desk = Desk::new(10);
    let mut server = start(&desk, "--detailed");
    let mut watcher = desk.record("dotnet watch --string-value 1? --exclude-namespace");
    let mut lines = BufReader::new(watcher.stdout.take().unwrap()).lines();
    for count in [12, 13] {
        server.work(5);
        server.work(count);
        assert!(lines.next().unwrap().unwrap().ends_with(&format!(" Calls.Handle(\"{count}\")")));
    }
    interrupt(watcher);
    assert!(lines.next().is_none());
    assert_eq!(desk.counts("")["Calls.Add"], 35);
}

#[test]
fn the_global_session_traces_processes_that_were_started_with_its_variables() {
    let desk = Desk::new(8);
    assert!(desk.error("dotnet trace --global --duration 0.05").contains("tracesift dotnet env"));
    let script = format!("{}exec \"$0\" \"$1\" Calls.Serve", desk.stdout("dotnet env --detailed"));
    let serve = || Server::start(desk.program("sh").args(["-c", &script, &desk.dotnet, &SAMPLE]));
    let mut early = serve();
    assert_eq!(desk.json("dotnet sessions --global")["sessions"][0]["pid"], early.child.id());
    assert_eq!(desk.json("dotnet static --global Statics.count")["value"], 42);

    let mut recorder = desk.record("dotnet trace --global");
    let mut late = serve();
    early.work(1);
    early.end();
    late.work(10);
    desk.stdout("dotnet stop --global --kill");
    late.expect("");
    assert!(recorder.wait().unwrap().success());
    assert_eq!(desk.counts("--global")["Calls.Add"], 11);
    eventually("the session is empty", || statuses(&desk, "--global") == json!([]));
}

pub fn check_statics(desk: &Desk) {
    let read = |field: &str| desk.json(&format!("dotnet static {field}"))["value"].clone();
    assert_eq!(read("statics.COUNT"), 42);
    assert_eq!(read("Sample.Statics.Title"), "shop");
    assert_eq!(
        read("Statics.head"),
        json!({"$type": "Sample.Node", "Name": "first", "Next": null, "Rank": 0})
    );
    assert_eq!(read("Statics.head --value-depth 1")["$missing"], "depth");
    assert_eq!(read("Statics.pair"), json!({"$type": "Sample.Mixed", "Whole": 5, "Real": 1.5}));
}

#[test]
fn static_fields_of_a_live_session_are_read_or_the_reason_is_given() {
    for runtime in RUNTIMES {
        let desk = Desk::new(runtime);
        let mut server = start(&desk, "--detailed");
        check_statics(&desk);
        let main_thread = &desk.json("dotnet sessions")["sessions"][0]["pid"];
        assert_eq!(desk.stdout(&format!("dotnet static Statics.perThread --tid {main_thread}")), "11\n");
        assert_eq!(
            desk.json(&format!("dotnet static Statics.pairPerThread --tid {main_thread}"))["value"]["Whole"],
            5
        );
        // The compiler names such data by its SHA-256.
        let in_image =
            "<PrivateImplementationDetails>.9F64A747E1B97F131FABB6B447296C9B6F0201E79FB3C5356E6C77E89B6A806A";
        assert_eq!(desk.json(&format!("dotnet static {in_image}"))["value"], 0x04030201);
        for (field, reason) in [
            ("Nowhere.count", "no type Nowhere"),
            ("Box.Content", "is generic"),
            ("Node.Next", "ambiguous"),
            ("Statics.missing", "no field missing"),
            ("Late.Plain", "not static"),
            ("Late.Text", "not been initialised"),
            ("Statics.Limit", "a constant"),
            ("Statics.perThread", "--tid"),
            ("Statics.perThread --tid 1", "no managed thread 1"),
            ("count", "Type.field"),
        ] {
            let message = desk.error(&format!("dotnet static {field}"));
            assert!(message.contains(reason), "{field}: {message}");
        }
        server.work(1);
    }
}
