//! Tracing a process that was started with no preparation.

use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::support::{Desk, RUNTIMES, SAMPLE, Server, eventually, interrupt, signal, text};

fn serve(desk: &Desk) -> Server {
    Server::start(desk.program(&desk.dotnet).args([&SAMPLE, "Calls.Serve"]))
}

pub fn check_same_as_launch(launched: &Desk, attached: &Desk, options: &str) {
    let plain = launched.program_for("Shapes.All").output().unwrap();
    assert!(text(&plain.stdout).contains("cs:line "), "{plain:?}");
    launched.trace(options, "Shapes.All");
    assert_eq!(text(&attached.trace(options, "Shapes.All").stdout), text(&plain.stdout));
    assert_eq!(attached.counts(""), launched.counts(""));
    assert_eq!(attached.tree("--type Shapes"), launched.tree("--type Shapes"));
}

#[test]
fn awkward_code_gives_the_same_output_and_the_same_calls_as_from_launch() {
    for runtime in RUNTIMES {
        for (options, tiers) in
            [("", "1"), ("", "0"), ("--detailed --value-depth 3", "1"), ("--detailed", "0")]
        {
            let desk = || Desk::new(runtime).with("DOTNET_TieredCompilation", tiers);
            check_same_as_launch(&desk(), &desk().attaching(), options);
        }
    }
}

#[test]
fn counts_exceptions_and_values_are_as_from_launch() {
    for runtime in RUNTIMES {
        let desk = Desk::new(runtime).attaching();
        crate::calls::check_counts_on_many_threads(&desk);
        crate::exceptions::check_exceptions(&desk);
        crate::values::check_values(&desk);
        crate::values::check_values_under_collection(&desk);
        crate::signatures::check_signatures(&desk);

        desk.trace("--detailed", "Shapes.All");
        let redirected = desk.frames("--method Redirects")[0]["args"].clone();
        let after = [&redirected[0]["value_after"], &redirected[1]["value_after"]];
        assert_eq!(after, [&json!({"$missing": "unreadable"}), &json!(23)]);
    }
}

#[test]
fn inlined_calls_are_caught_and_each_attach_has_its_own_options() {
    for runtime in RUNTIMES {
        let desk = Desk::new(runtime).with("DOTNET_TieredCompilation", "0");
        let mut server = serve(&desk);
        let pid = server.child.id();
        let mut trace = |options: &str| {
            server.work(700);
            let recorder = desk.record(&format!("dotnet trace -t {pid} {options}"));
            server.work(300);
            interrupt(recorder);
            desk.counts("")
        };
        assert_eq!(Vec::from_iter(trace("--method Calls.Add")), [("Calls.Add".into(), 303)]);
        assert_eq!(trace("--whitelist Sample --detailed")["Calls.Countdown"], 30);
        assert_eq!(desk.frames("--method Handle")[0]["args"][0]["value"], "300");
        assert_eq!(trace("--method Hand*,Work").len(), 2);
        assert_eq!(desk.frames("--method Handle")[0]["args"], json!([]));
        assert!(
            trace("--whitelist System.Console")
                .keys()
                .all(|name| name.starts_with("System.") || name.starts_with("Interop"))
        );
        assert!(
            desk.error(&format!("dotnet trace -t {pid} --whitelist Nope --duration 0.01"))
                .contains("--whitelist")
        );
        server.end();
    }
}

/// A probe reads the switch, so a method that has one records as soon as that is on.
#[test]
fn the_methods_get_their_own_code_back_even_if_tracesift_is_killed() {
    let desk = Desk::new(10);
    let mut server = serve(&desk);
    let line = format!("dotnet trace -t {}", server.child.id());
    for ending in [libc::SIGINT, libc::SIGKILL] {
        let mut recorder = desk.record(&line);
        assert!(desk.error(&line).contains("another `tracesift dotnet trace`"));
        server.work(100);
        signal(recorder.id(), ending);
        recorder.wait().unwrap();
        let folder = desk.path("home/dotnet-attached").read_dir().unwrap().next().unwrap().unwrap().path();
        let channel = tracesift_dotnet::collect::Channel::at(folder);
        eventually("no call is recorded", || {
            let collector =
                tracesift_dotnet::collect::Collector::start(&channel, Default::default(), Vec::new());
            let mut collector = collector.unwrap();
            server.work(100);
            let stayed_on = collector.is_recording();
            collector.stop(None).unwrap().calls == 0 && stayed_on
        });
    }
    let mut recorder = desk.record(&line);
    server.work(5);
    server.end();
    assert!(recorder.wait().unwrap().success());
    assert_eq!(desk.counts("")["Calls.Add"], 5);
}

#[test]
fn the_answer_to_a_tracesift_that_gave_up_does_not_mislead_the_next() {
    let desk = Desk::new(10);
    let mut server = serve(&desk);
    let line = format!("dotnet trace -t {}", server.child.id());
    interrupt(desk.record(&line));
    let folder = desk.path("home/dotnet-attached").read_dir().unwrap().next().unwrap().unwrap().path();
    let has_question =
        || folder.read_dir().unwrap().any(|it| it.unwrap().path().extension() == Some("question".as_ref()));
    signal(server.child.id(), libc::SIGSTOP);
    let mut impatient = desk.command(&format!("{line} --ignore-default-blacklist")).spawn().unwrap();
    eventually("it has asked", has_question);
    impatient.kill().unwrap();
    impatient.wait().unwrap();
    signal(server.child.id(), libc::SIGCONT);
    eventually("the agent is at work", || !has_question());

    let recorder = desk.record(&format!("{line} --method Calls.Work"));
    server.work(5);
    interrupt(recorder);
    assert_eq!(Vec::from_iter(desk.counts("")), [("Calls.Work".into(), 1)]);
}

#[test]
fn watch_finds_a_process_by_its_name() {
    let desk = Desk::new(8);
    let name = format!("app{}", std::process::id());
    std::os::unix::fs::symlink(&desk.dotnet, desk.path(&name)).unwrap();
    let mut server = Server::start(desk.program(&format!("./{name}")).args([&SAMPLE, "Calls.Serve"]));
    let mut watcher = desk.record(&format!("dotnet watch -t {name} --detailed --method Handle"));
    server.work(12);
    let line = BufReader::new(watcher.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(line.ends_with(" Sample.Calls.Handle(\"12\")"), "{line}");
    interrupt(watcher);
    assert_eq!(desk.counts("").len(), 1);
}

#[test]
fn modules_that_load_later_are_traced_and_those_that_cannot_be_are_listed() {
    let desk = Desk::new(10).attaching();
    let output = desk.trace("--whitelist System.Linq,Emitted", "Shapes.Emit");
    assert!(desk.counts("")["System.Linq.Enumerable.Sum"] > 0);
    assert!(
        text(&output.stderr).contains("left alone") && text(&output.stderr).contains("Emitted"),
        "{output:?}"
    );
    assert!(desk.stdout("info calls.sift --json").contains("Not traced, as the runtime cannot replace"));
}

#[test]
fn the_whole_framework_can_be_rewritten() {
    for runtime in RUNTIMES {
        let desk = Desk::new(runtime).attaching();
        let output = desk.trace("--ignore-default-blacklist --detailed --value-depth 2", "Shapes.All");
        assert_eq!(text(&output.stdout), text(&desk.program_for("Shapes.All").output().unwrap().stdout));
        assert!(text(&output.stderr).contains("runtime's own machinery"));
        assert!(desk.counts("--module System.Private.CoreLib").len() > 500);
    }
}

#[test]
fn a_process_that_cannot_be_attached_to_gets_its_own_message() {
    let desk = Desk::new(8);
    let refusal = |server: &Server| desk.error(&format!("dotnet trace -t {}", server.child.id()));
    assert!(
        refusal(&serve(&Desk::new(8).with("DOTNET_EnableDiagnostics", "0")))
            .contains("DOTNET_EnableDiagnostics=0")
    );
    assert!(
        refusal(&Server::start(desk.program("sh").args(["-c", "echo ready; read _"])))
            .contains("no .NET runtime")
    );
    assert!(desk.error("dotnet trace -t no-such-program").contains("no running process"));

    let script = format!("{}exec \"$0\" \"$1\" Calls.Serve", desk.stdout("dotnet env"));
    let prepared = Server::start(desk.program("sh").args(["-c", &script, &desk.dotnet, &SAMPLE]));
    assert!(refusal(&prepared).contains("--global"));

    let sockets = tempfile::tempdir().unwrap();
    let server = serve(&Desk::new(8).with("TMPDIR", sockets.path().to_str().unwrap()));
    let mut paths = sockets.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let socket = paths.find(|path| path.to_str().unwrap().ends_with("-socket")).unwrap();
    std::fs::remove_file(&socket).unwrap();
    drop(UnixListener::bind(socket).unwrap());
    assert!(refusal(&server).contains("stale socket"));
    assert_eq!(desk.folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn root_does_not_share_memory_with_another_users_process() {
    // SAFETY: takes no arguments.
    if unsafe { libc::geteuid() } != 0 {
        return tracesift_testkit::skip("starting another user's process needs root");
    }
    let desk = Desk::new(8);
    let other =
        Server::start(desk.program("sh").args(["-c", "echo ready; read _"]).current_dir("/").uid(65534));
    assert!(desk.error(&format!("dotnet trace -t {}", other.child.id())).contains("belongs to another user"));
}
