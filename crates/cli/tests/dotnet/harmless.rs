//! The target behaves as it does untraced, and nothing that it did is lost.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use crate::support::{Desk, RUNTIMES, SAMPLE, Server, eventually, signal, text};

#[test]
fn however_the_target_ends_its_output_and_status_stay_and_no_call_is_lost() {
    for runtime in RUNTIMES {
        let desk = Desk::new(runtime);
        for ending in ["return", "exit", "kill", "interrupt", "terminate", "fail", "throw"] {
            let plain = desk.program(&desk.dotnet).args([&SAMPLE, "Calls.End", ending]).output().unwrap();
            let traced =
                desk.launching("dotnet trace --detailed", &format!("Calls.End {ending}")).output().unwrap();
            assert_eq!(
                traced.status.code(),
                plain.status.code().or(plain.status.signal().map(|it| 128 + it))
            );
            assert_eq!(traced.stdout, plain.stdout);
            assert!(text(&traced.stderr).starts_with(&text(&plain.stderr)), "{}", text(&traced.stderr));
            assert_eq!(desk.counts("")["Calls.Add"], 1010, "{ending}");
            assert_eq!(desk.frames("--method End")[0]["outcome"] == "returned", ending == "return");
        }
        assert_eq!(desk.json("dotnet exceptions")["exceptions"][0]["status"], "Incomplete");
    }
}

#[test]
fn if_tracesift_dies_the_target_goes_on_and_the_file_opens() {
    let desk = Desk::new(10);
    let mut server = Server::start(&mut desk.launching("dotnet trace -o calls.sift", "Calls.Serve"));
    server.work(1000);
    let added = || {
        text(&desk.command("dotnet frames calls.sift --method Add").output().unwrap().stdout).lines().count()
    };
    eventually("the calls are in the file", || added() == 1010);
    server.child.kill().unwrap();
    server.work(5_000_000);
    server.end();
    let output = desk.command("dotnet show calls.sift --method Serve").output().unwrap();
    assert!(
        text(&output.stderr).contains("incomplete") && text(&output.stdout).contains("Serve [unfinished]")
    );
}

#[test]
fn a_collector_that_falls_behind_slows_the_target_and_drops_nothing() {
    let desk = Desk::new(8);
    let mut server = Server::start(&mut desk.launching("dotnet trace -o calls.sift", "Calls.Serve"));
    signal(server.child.id(), libc::SIGSTOP);
    server.request(3_000_000);
    let shared_bytes = || {
        let sizes = desk.program("du").args(["-sb", "home/dotnet-runs"]).output().unwrap();
        text(&sizes.stdout).split_whitespace().next().unwrap().parse::<u64>().unwrap()
    };
    eventually("the shared memory is full", || shared_bytes() > 16 << 20);
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert!(shared_bytes() < 20 << 20);
    signal(server.child.id(), libc::SIGCONT);
    server.expect("done");
    server.end();
    assert!(server.child.wait().unwrap().success());
    assert_eq!(desk.counts("")["Calls.Add"], 3_030_000);
    assert!(shared_bytes() < 1 << 20);
}

#[test]
fn a_target_that_cannot_be_traced_gets_a_clear_message_and_leaves_no_file() {
    let desk = Desk::new(8);
    std::fs::write(desk.path("calls.sift"), "earlier").unwrap();
    assert!(desk.error("dotnet trace -o calls.sift -- true").contains("not a .NET program"));
    assert_eq!(std::fs::read(desk.path("calls.sift")).unwrap(), b"earlier");
    assert!(desk.error("dotnet start -- true").contains("not a .NET program"));
    assert_eq!(desk.command("dotnet trace -- no-such-program").output().unwrap().status.code(), Some(127));

    // The compiler's output for any processor has 32-bit headers, and is not refused until it is marked.
    let mut image = std::fs::read(&*SAMPLE).unwrap();
    let header = image.windows(8).position(|bytes| bytes == [0x48, 0, 0, 0, 2, 0, 5, 0]).unwrap();
    std::fs::write(desk.path("any.exe"), &image).unwrap();
    image[header + 16] |= 2;
    std::fs::write(desk.path("x86.exe"), &image).unwrap();
    assert!(desk.error("dotnet trace -- ./x86.exe").contains("32-bit program"));
    assert!(!desk.error("dotnet trace -- ./any.exe").contains("32-bit program"));
    assert_eq!(desk.folder.path().read_dir().unwrap().count(), 4);

    let other = Desk::new(8).with("CORECLR_ENABLE_PROFILING", "1").with("CORECLR_PROFILER", "{1234}");
    assert!(other.error("dotnet trace -- true").contains("another .NET profiler, {1234}"));
    let off = Desk::new(8).with("DOTNET_EnableDiagnostics", "0");
    assert!(off.error("dotnet trace -- true").contains("DOTNET_EnableDiagnostics=0"));
}

#[test]
fn the_agent_and_the_trace_are_private_and_the_agent_is_repaired() {
    let desk = Desk::new(8);
    desk.trace("", "Calls.Async");
    let mode = |name| desk.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("home"), mode("calls.sift")), (0o700, 0o600));
    let agent = desk.json("dotnet env")["CORECLR_PROFILER_PATH"].as_str().unwrap().to_owned();
    assert!(agent.starts_with(desk.path("home").to_str().unwrap()));
    std::fs::write(agent, "cut").unwrap();
    desk.trace("", "Calls.Async");
}
