use std::os::unix::net::UnixListener;

use tracesift_runtimes::channel::{Channel, Problem};

use crate::support::*;

fn problem(pid: u32) -> Problem {
    Channel::open(pid).unwrap_err().problem
}

#[test]
fn each_way_of_having_no_channel_is_told_apart() {
    assert!(matches!(problem(std::process::id()), Problem::NotDotnet));
    assert!(matches!(problem(u32::MAX), Problem::Ended));
    let bench = Bench::new();
    let closed = bench.serve("DOTNET_EnableDiagnostics_IPC=0", 10);
    assert!(matches!(problem(closed.child.id()), Problem::TurnedOff("DOTNET_EnableDiagnostics_IPC")));

    let worker = bench.serve("", 10);
    let pid = worker.child.id();
    assert!(Channel::open(pid).is_ok());
    let mut paths = bench.path("").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let socket = paths.find(|path| path.to_string_lossy().ends_with("-socket")).unwrap();
    std::fs::remove_file(&socket).unwrap();
    assert!(matches!(problem(pid), Problem::Missing(path) if path == socket));
    let listener = UnixListener::bind(&socket).unwrap();
    assert!(matches!(problem(pid), Problem::Impostor(_)));
    drop(listener);
    // A child that another test is just starting may still hold the listener.
    crate::clr::eventually("the socket is stale", || matches!(problem(pid), Problem::Stale(_)));
    assert!(bench.attached("", pid, || ()).has_notice("a stale socket of an earlier process"));
}
