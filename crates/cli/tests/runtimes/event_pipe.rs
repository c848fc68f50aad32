use tracesift_trace::Value;

use crate::clr::{RUNTIMES, eventually, signal};
use crate::dotnet::assert_calls_are_true;
use crate::support::*;

#[track_caller]
fn assert_orders_are_whole(profile: &Profile) {
    let values =
        profile.events("Placed").into_iter().map(|event| Vec::from_iter(profile.0.events.values(event)));
    let expected = (0..100).map(|count| vec![Value::Text("tea".into()), Value::Signed(count)]);
    assert_eq!(Vec::from_iter(values), Vec::from_iter(expected));
}

/// Has a target log orders until its stream has them, as nothing else tells that a session has begun.
fn await_session(bench: &Bench, worker: &mut Worker) {
    eventually("an event is in the file", || {
        worker.ask("events");
        let file = std::fs::File::open(bench.path("out.sift")).unwrap();
        tracesift_trace::sift::read(file).is_ok_and(|trace| !trace.events.rows.is_empty())
    });
}

#[test]
fn events_have_named_fields_and_lie_among_the_samples() {
    for runtime in RUNTIMES {
        let options = "--enable Microsoft-Windows-DotNETRuntime:0x8001:4:'stack'+*Shop-Orders";
        let profile = Bench::new().run_work(options, runtime, &["calls", "events", "library"]);
        assert_orders_are_whole(&profile);
        let thrown = profile.events("Exception/Start")[0];
        assert_eq!(field(&profile.0, thrown, "ExceptionMessage"), Value::Text("no milk".into()));
        assert!(
            profile.names(thrown.stack).windows(2).any(|pair| pair == ["Shop.Work.Run", "Shop.Work.Events"])
        );
        let (before, after) = (profile.timeline("Shop.Work.Calls"), profile.timeline("Shop.Work.Library"));
        assert!((before.last().unwrap().0..after[0].0).contains(&thrown.time_ns));
        assert_eq!(profile.0.threads[thrown.thread].tid, profile.0.processes.rows()[0].pid);
        const INDUCED: Value = Value::Unsigned(1);
        assert!(profile.events("GC/Start").iter().any(|event| field(&profile.0, event, "Reason") == INDUCED));
        assert!(profile.events("Method/LoadVerbose").is_empty(), "only what was asked for is kept");
    }
}

#[test]
fn the_dotnet_profile_records_compilation_and_a_silent_provider_is_named() {
    let profile = Bench::new().run_work("--profile DotNET --enable *Shop-Ordres", 10, &["events"]);
    let compiled = profile.events("Method/LoadVerbose");
    assert!(
        compiled.iter().any(|event| field(&profile.0, event, "MethodName") == Value::Text("Events".into()))
    );
    assert!(!profile.events("GC/Start").is_empty() && profile.has_notice("No events came from Shop-Ordres."));
}

#[test]
fn a_cut_stream_keeps_what_came() {
    let bench = Bench::new();
    let mut worker = bench.serve("", 8);
    let pid = worker.child.id();
    let mut recorder = bench
        .recorder(&format!("-t {pid} --enable *Shop-Orders"))
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    eventually("the file is there", || bench.path("out.sift").exists());
    await_session(&bench, &mut worker);
    signal(pid, libc::SIGKILL);
    assert!(recorder.wait().unwrap().success());
    let profile = bench.profile();
    assert!(
        !profile.events("Placed").is_empty() && profile.has_notice("events of its last tenth of a second")
    );
}

#[test]
fn a_process_in_a_container_is_reached_and_its_threads_get_our_ids() {
    let Some(bench) = Bench::as_root() else { return };
    std::fs::write(bench.path("inside"), r#"mount -t tmpfs none /tmp; unset TMPDIR; exec "$@""#).unwrap();
    let mut worker = bench.serve("unshare --mount-proc --pid --fork sh inside", 10);
    let outer = worker.child.id();
    let pid = std::fs::read_to_string(format!("/proc/{outer}/task/{outer}/children"))
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    let profile = bench.attached("--enable *Shop-Orders", pid, || {
        await_session(&bench, &mut worker);
        worker.ask("calls");
    });
    assert_calls_are_true(&profile);
    assert_eq!(profile.0.threads[profile.events("Placed")[0].thread].tid, pid);
}
