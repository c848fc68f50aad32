//! Real traces, delivered as live events, give what `--emulate` makes of the file.

use std::fs::File;
use std::path::Path;

use tracesift_etl::decode::{SYSTEM_INFO, hook};
use tracesift_etl::{Descriptor, Reader};

use crate::machine::*;

/// Records a live process while the stand-in delivers `trace`, in which that process has `recorded_pid`.
/// Returns the live pid.
#[track_caller]
pub fn record_replay(machine: &Machine, trace: &Path, recorded_pid: u32, options: &[&str]) -> u32 {
    record_rounds(machine, trace, recorded_pid, 1, options)
}

#[track_caller]
fn record_rounds(machine: &Machine, trace: &Path, recorded_pid: u32, rounds: u32, options: &[&str]) -> u32 {
    let (_target, pid) = machine.start_target("target.exe");
    std::os::unix::fs::symlink(trace, machine.path("etw/replay.etl")).unwrap();
    machine.write("etw/replay", format!("{recorded_pid} {pid} {rounds}"));
    let mut recorder = machine.spawn(&[&["profile", &format!("-t={pid}")], options].concat());
    machine.await_call(&mut recorder, "replayed");
    machine.quit();
    recorder.wait().successfully();
    pid
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    time: u64,
    cpu: u16,
    kind: String,
    tid: u32,
    pid: u32,
    items: Vec<(u16, Vec<u8>)>,
    payload: Vec<u8>,
}

/// All but what describes the recording machine, with the two `pids` made the same.
fn events(path: &Path, pids: [u32; 2]) -> Vec<Event> {
    let mut events = Vec::new();
    let same = |word: u32| if word == pids[1] { pids[0] } else { word };
    let visit = |record: &tracesift_etl::Record| {
        let (descriptor @ Descriptor { provider, .. }, (pid, tid)) = (record.descriptor(), record.context());
        let mut payload = record.payload().rest.to_vec();
        payload
            .as_chunks_mut()
            .0
            .iter_mut()
            .for_each(|word| *word = same(u32::from_le_bytes(*word)).to_le_bytes());
        if !matches!(record.hook(), Some(hook::HEADER | hook::SAMPLING_START)) && provider != SYSTEM_INFO {
            let kind = format!("{:x?} {descriptor:?} {}", record.hook(), record.pointer_size());
            let items = record.items().map(|(kind, data)| (kind, data.to_vec())).collect();
            events.push(Event {
                time: record.time,
                cpu: record.cpu,
                kind,
                tid,
                pid: same(pid),
                items,
                payload,
            });
        }
    };
    Reader::new(File::open(path).unwrap()).unwrap().for_each(visit).unwrap();
    events.sort();
    events
}

#[track_caller]
fn check(name: &str, recorded_pid: u32, options: &[&str], least_events: usize) {
    let Some(trace) = tracesift_testkit::shared(&format!("traces/etl/{name}")) else { return };
    let (input, target) = (trace.to_str().unwrap(), recorded_pid.to_string());
    let machine = Machine::new();
    machine.on_linux(&[&["profile", "--emulate", input, "-t", &target, "-o=emulated.etl"], options].concat());
    let pids =
        [recorded_pid, record_replay(&machine, &trace, recorded_pid, &[&["-o=live.etl"], options].concat())];
    let (live, emulated) =
        (events(&machine.path("live.etl"), pids), events(&machine.path("emulated.etl"), pids));
    let only_in = |one: &[Event], other: &[Event]| {
        let extra = one.iter().filter(|event| other.binary_search(event).is_err());
        Vec::from_iter(extra.take(5).map(|event| format!("{event:x?}")))
    };
    assert!(
        live == emulated,
        "only live: {:#?}\nonly emulated: {:#?}",
        only_in(&live, &emulated),
        only_in(&emulated, &live)
    );
    assert!(live.len() > least_events);

    let machine = Machine::new();
    record_replay(&machine, &trace, recorded_pid, &[&["-o=live.sift"], options].concat());
    let collapsed = |file: &[&str]| machine.on_linux(&[&["export", "--format=collapsed"], file].concat());
    assert!(collapsed(&["live.sift"]) == collapsed(&[input, "--pid", &target]), "the profiles differ");
}

#[test]
fn a_trace_with_context_switches() {
    check("slow-ppt.etl", 5100, &["--cswitch"], 20_000);
}

#[test]
fn a_trace_with_cached_stacks_and_dotnet_events() {
    check("net.4.5.2.x64.etl", 3676, &["--enable=Microsoft-Windows-DotNETRuntime"], 10_000);
}

#[test]
fn dotnet_methods_get_their_names_with_no_option() {
    let Some(trace) = tracesift_testkit::shared("traces/etl/net.4.5.2.x64.etl") else { return };
    let machine = Machine::new();
    let pid = record_replay(&machine, &trace, 3676, &["-o=out.sift"]);
    let only_the_target = format!("80000004:{:08x}", pid.swap_bytes());
    machine.assert_calls(&[
        "EnableTraceEx2 enable e13c0d23-ccbc-4e12-931b-d9cc2eee27e4 keywords=18 level=5 without waiting",
        &format!(
            "EnableTraceEx2 enable a669021c-c450-4609-a035-5af59af4df18 keywords=58 level=5 {only_the_target}"
        ),
    ]);
    assert!(machine.stacks("out.sift").contains("Program.Main"), "{}", machine.stacks("out.sift"));
}

#[test]
fn dropped_events_cost_no_allocation_and_no_write() {
    let Some(trace) = tracesift_testkit::shared("traces/etl/slow-ppt.etl") else { return };
    let machine = Machine::new();
    record_rounds(&machine, &trace, 0x7FFF_FFF0, 2, &["-o=out.etl", "--cswitch"]);
    let calls = machine.calls();
    assert!(!calls.contains("does not import"));
    assert!(calls.contains("the last round made 0 "), "{calls}");
    // The first round announces every process and thread, which shows that the stand-in counts.
    assert!(calls.contains("earlier rounds made") && !calls.contains("earlier rounds made 0 "), "{calls}");
}
