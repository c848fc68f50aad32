//! Where threads wait, and for whom.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use tracesift_testkit::succeed;
use tracesift_trace::{ThreadId, Wait, Waker};

use crate::support::{Bench, Profile, assert_near};

fn waits_in<'a>(profile: &'a Profile, function: &'a str) -> impl Iterator<Item = &'a Wait> {
    profile.0.waits.iter().filter(move |wait| profile.names(wait.stack).contains(&function))
}

/// Records `waits`, and gives the seconds that it measured itself in `nap` and in `await_reply`.
fn record(bench: &Bench, options: &str) -> (Profile, Vec<f64>) {
    bench.build("waits");
    let output = succeed(&mut bench.recorder(&format!("--cswitch {options} -- ./waits 100")));
    let seconds = String::from_utf8(output.stdout)
        .unwrap()
        .split_whitespace()
        .skip(1)
        .map(|it| it.parse().unwrap())
        .collect();
    (bench.profile(), seconds)
}

#[test]
fn waits_have_their_true_times_stacks_and_wakers() {
    let Some(bench) = Bench::as_root() else { return };
    let (profile, measured) = record(&bench, "");
    for (function, seconds) in ["nap", "await_reply"].into_iter().zip(measured) {
        let waited: u64 = waits_in(&profile, function).map(Wait::duration_ns).sum();
        assert_near(waited as f64 / 1e9, seconds, seconds * 0.05);
    }
    if !profile.has_notice("Wake-ups were not recorded") {
        let woken_by =
            |function, waker| waits_in(&profile, function).filter(|wait| wait.waker == waker).count();
        assert!(woken_by("nap", Waker::Interrupt) >= 95);
        assert!(woken_by("await_reply", Waker::Thread(ThreadId(1))) >= 95);
    }
}

#[test]
fn running_and_waiting_add_up_to_a_thread_s_life() {
    let Some(bench) = Bench::as_root() else { return };
    let (profile, _) = record(&bench, "--gather task-clock");
    let trace = &profile.0;
    for (id, thread) in trace.threads.iter() {
        let waited: u64 = trace.waits.iter().filter(|wait| wait.thread == id).map(Wait::duration_ns).sum();
        let gathered = trace
            .samples
            .iter()
            .filter(|it| it.thread == id && trace.metrics[it.metric].name == "task-clock");
        let ran: u64 = gathered.map(|sample| u64::from(sample.weight)).sum();
        let life = (thread.end_ns.unwrap() - thread.start_ns) as f64;
        assert_near((ran + waited) as f64, life, life * 0.01);
    }
}

#[test]
fn without_rights_waits_have_times_and_the_rest_is_said_to_be_missing() {
    let (profile, measured) = record(&Bench::without_rights(), "");
    let main_thread = profile.0.waits.iter().filter(|wait| wait.thread == ThreadId(0));
    let seconds: f64 = measured.iter().sum();
    assert_near(main_thread.map(Wait::duration_ns).sum::<u64>() as f64 / 1e9, seconds, seconds * 0.05);
    assert_ne!(waits_in(&profile, "nap").next().is_some(), profile.has_notice("no stacks"));
}

#[test]
fn a_thread_that_is_blocked_throughout_an_attach_has_its_wait() {
    let Some(bench) = Bench::as_root() else { return };
    let mut shell = bench.command("sh");
    let mut shell =
        shell.args(["-c", "echo; read line"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(shell.stdout.take().unwrap()).lines().next();
    succeed(&mut bench.recorder(&format!("--cswitch --duration 0.2 -t {}", shell.id())));
    shell.wait().unwrap();
    let profile = bench.profile();
    let longest = profile.0.waits.iter().max_by_key(|wait| wait.blocked_ns).unwrap();
    let names = profile.names(longest.stack);
    assert!(longest.blocked_ns > 100_000_000 && names.iter().any(|name| name.ends_with("read")), "{names:?}");
}
