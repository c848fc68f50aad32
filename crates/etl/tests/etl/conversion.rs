use proptest::collection::vec;
use proptest::prelude::*;
use tracesift_etl::decode::{LOST_EVENT, SYSTEM_INFO, hook};
use tracesift_etl::{Header, Request};
use tracesift_plan::{Guid, Plan};
use tracesift_trace::{ModuleIdentity, Trace, Waker};

use crate::script::{END, KERNEL, LISTED, LISTED_AT_END, START, Script, header, payload};
use crate::support::{assert_converts_as_one_by_one, assert_same_totals, filter, stack_text, trace};

fn stacks(trace: &Trace) -> Vec<String> {
    trace.samples.iter().map(|sample| stack_text(trace, sample.stack)).collect()
}

/// The file as it is, and filtered to process 10.
fn both_ways(script: Script) -> [Trace; 2] {
    let file = script.finish();
    let request =
        Request { pids: vec![10], plan: Plan { cswitch: true, ..Plan::default() }, ..Request::default() };
    [trace(&file), trace(&filter(&file, &request, true))]
}

#[test]
fn one_late_user_half_completes_every_kernel_half_before_it() {
    for (pointer_size, kernel) in [(8, KERNEL), (4, 0x8000_0000)] {
        let mut script = Script::with(&Header { pointer_size, ..header() });
        script.at(1).program(LISTED, 10, 1, "a.exe").image(LISTED, 0, kernel, "nt.exe");
        script.at(10).walked_sample(11, &[kernel + 0x10, kernel + 0x21]);
        script.at(20).walked_sample(11, &[kernel + 0x30]);
        script.at(25).on(1).stack(22, 11, &[0x1040, 0x1051]);
        script.at(30).sample(11, 0x1060);
        for trace in both_ways(script) {
            assert_eq!(
                stacks(&trace),
                [
                    "a.exe+50;a.exe+40;nt.exe+20;nt.exe+10",
                    "a.exe+50;a.exe+40;nt.exe+30",
                    "[truncated];a.exe+60"
                ]
            );
        }
    }
}

#[test]
fn a_user_half_goes_to_the_sample_whose_time_it_names() {
    let mut script = Script::new();
    script.at(1).program(LISTED, 10, 1, "a.exe").image(LISTED, 0, KERNEL, "nt.exe");
    script.at(10).walked_sample(11, &[KERNEL + 1]).at(20).walked_sample(11, &[KERNEL + 1]);
    script.at(25).stack(10, 11, &[0x1010]).stack(20, 11, &[0x1020]);
    // Another processor's clock is behind.
    script.at(29).on(1).stack(30, 11, &[0x1030]).at(30).on(0).walked_sample(11, &[KERNEL + 1]);
    script.at(40).walked_sample(11, &[0x1040]);
    let expected = ["a.exe+10;nt.exe+1", "a.exe+20;nt.exe+1", "a.exe+30;nt.exe+1", "a.exe+40"];
    assert_eq!(stacks(&trace(&script.finish())), expected);
}

#[test]
fn a_stack_that_does_not_reach_the_thread_start_is_marked() {
    let mut script = Script::new();
    script.at(1).program(LISTED, 10, 1, "a.exe").image(LISTED, 10, 0x8000, "NTDLL.dll");
    script
        .at(10)
        .walked_sample(11, &[0x1010, 0x8001])
        .at(20)
        .walked_sample(11, &[0x1010])
        .at(30)
        .walked_sample(11, &[KERNEL]);
    let expected = ["NTDLL.dll+0;a.exe+10", "[truncated];a.exe+10", "[truncated];[unknown]+fffff80000000000"];
    assert_eq!(stacks(&trace(&script.finish())), expected);
}

#[test]
fn a_key_means_its_next_definition() {
    let mut script = Script::new();
    script.at(1).program(LISTED, 10, 1, "a.exe");
    script.at(10).sample(11, 0x1010).user_key(10, 11, 7).at(15).define(7, &[0x1010, 0x1101]);
    script.at(20).sample(11, 0x1020).user_key(20, 11, 7).at(25).define(7, &[0x1020, 0x1201]);
    script.at(30).sample(11, 0x1030).user_key(30, 11, 7);
    for trace in both_ways(script) {
        assert_eq!(stacks(&trace), ["a.exe+100;a.exe+10", "a.exe+200;a.exe+20", "[truncated];a.exe+30"]);
    }
}

#[test]
fn an_address_means_what_was_there_at_the_time() {
    let mut script = Script::new();
    script.at(1).classic(SYSTEM_INFO, 35, payload().wide(r"\Device\HarddiskVolume1\").wide(r"C:\"));
    script.at(5).walked_sample(11, &[0x5010, 0x9001]).at(6).image(END, 10, 0x5000, "one.dll");
    script.at(7).walked_sample(11, &[0x5010, 0x9001]).at(8).image(START, 10, 0x5000, "two.dll");
    script.at(9).by(10, 11).method(143, 0xA000, "First").at(10).walked_sample(11, &[0x5010, 0xA001]);
    script.at(11).by(10, 11).method(143, 0xA000, "Second").at(12).walked_sample(11, &[0x5010, 0xA001]);
    script.at(20).program(LISTED_AT_END, 10, 1, "a.exe").by(10, 11).method(144, 0x9000, "Main");
    for trace in both_ways(script) {
        assert_eq!(
            stacks(&trace),
            [
                "App.Main;one.dll+10",
                "App.Main;[unknown]+5010",
                "App.First;two.dll+10",
                "App.Second;two.dll+10"
            ]
        );
        let module = trace.modules.rows().iter().find(|module| module.path == r"C:\two.dll").unwrap();
        let (pdb_guid, pdb_path) = (Guid::of_name("two.dll").0, "two.dll.pdb".to_owned());
        assert_eq!(
            module.identity,
            ModuleIdentity::Pe {
                link_time: 77,
                image_size: 0x1000,
                checksum: 0,
                pdb_guid,
                pdb_age: 3,
                pdb_path
            }
        );
    }
}

#[test]
fn a_sample_and_a_switch_in_one_tick_keep_their_own_stacks() {
    let mut script = Script::new();
    script.at(1).program(LISTED, 10, 1, "a.exe").at(5).switch(11, 0, &[]);
    script.at(9).switch(0, 11, &[]).stack(9, 11, &[0x1010]).walked_sample(11, &[0x1020]);
    for trace in both_ways(script) {
        assert_eq!(stacks(&trace), ["a.exe+20"]);
        assert_eq!(stack_text(&trace, trace.waits[0].stack), "a.exe+10");
    }
}

#[test]
fn a_method_has_its_own_type_when_the_last_one_starts_alike() {
    let names = ["App.One", "App.Two", "App.Inner.Three", "App.Four", "Five", "Six", "Ap.Seven"];
    let mut script = Script::new();
    script.at(1).program(LISTED, 10, 1, "a.exe");
    for (start, name) in (0x9000..).step_by(0x100).zip(names) {
        script.at(start).walked_sample(11, &[start]).by(10, 11);
        script.method_of(name.rsplit_once('.').unwrap_or(("", name)), 144, start);
    }
    assert_eq!(stacks(&trace(&script.finish())), names);
}

#[test]
fn idle_samples_are_summed_unless_their_driver_changes() {
    for has_stacks in [false, true] {
        let spared = |driver_changes| {
            let mut script = Script::new();
            script.at(1).image(LISTED, 0, KERNEL, "old.sys");
            for time in 10..110 {
                script.at(time).on(0).sample(0, KERNEL + 1);
                if has_stacks {
                    script.stack(time, 0, &[KERNEL + 1, KERNEL + 9]);
                }
                if driver_changes && time == 60 {
                    script.on(1).image(START, 0, KERNEL, "new.sys");
                }
            }
            assert_same_totals(&script.finish())
        };
        assert_eq!([spared(false), spared(true)], [98, 0]);
    }
}

/// The start, the blocked and the runnable microseconds of each wait of thread 11.
fn waits(trace: &Trace) -> Vec<[u64; 3]> {
    let own = trace.waits.iter().filter(|wait| trace.threads[wait.thread].tid == 11);
    own.map(|wait| [wait.start_ns, wait.blocked_ns, wait.runnable_ns].map(|ns| ns / 1000)).collect()
}

#[test]
fn a_wait_has_its_parts_its_stack_and_its_waker() {
    let mut script = Script::new();
    script.at(1).program(LISTED, 10, 1, "a.exe").program(LISTED, 20, 1, "b.exe");
    script.at(100).switch(11, 21, &[]).at(400).by(20, 21).ready(11).at(400).stack(400, 21, &[0x1999]);
    script.at(450).switch(21, 11, &[]).stack(450, 11, &[0x1010]).at(500).thread(END, 10, 11).at(501).switch(
        11,
        0,
        &[],
    );
    let [whole, filtered] = both_ways(script);
    for trace in [&whole, &filtered] {
        assert_eq!(
            (waits(trace), stack_text(trace, trace.waits[0].stack)),
            (vec![[100, 300, 50]], "a.exe+10".to_owned())
        );
    }
    assert!(matches!(whole.waits[0].waker, Waker::Thread(waker) if whole.threads[waker].tid == 21));
    assert_eq!(filtered.waits[0].waker, Waker::Foreign { tid: 21 });
    assert!(filtered.processes.rows().iter().all(|process| process.pid != 20));
}

#[test]
fn batched_switches_give_the_same_waits() {
    let batch = |first_time: u64, tid: u32| payload().u64(first_time).u32(tid).zeros(60 + 16);
    let (waiting, ready) = (6, 42 + 1);
    let mut script = Script::new();
    script.at(1).program(LISTED, 10, 1, "a.exe");
    script.at(150).kernel(hook::SWITCH_BATCH, 2, batch(50, 11).u32(50 << 15 | waiting << 9 | 2));
    script.at(300).stack(300, 11, &[0x1010]);
    script.at(350).kernel(hook::SWITCH_BATCH, 2, batch(100, 21).u16(100 << 2).u32(100 << 15 | 2));
    script.at(900).kernel(
        hook::SWITCH_BATCH,
        2,
        batch(300, 11).u32(200 << 2 | 3).u32(ready << 4).u32(70 << 2 | 1).u32(30 << 15 | 2),
    );
    for trace in both_ways(script) {
        assert_eq!(waits(&trace), [[100, 200, 0], [500, 0, 70], [600, 300, 0]]);
        assert_eq!(stack_text(&trace, trace.waits[0].stack), "a.exe+10");
    }
}

#[test]
fn counters_become_weights() {
    let mut script = Script::new();
    script.at(1).program(LISTED, 10, 1, "a.exe").kernel(
        hook::COUNTER_NAMES,
        2,
        payload().u32(1).wide("TotalCycles"),
    );
    script.at(5).switch(0, 11, &[1000]);
    script.at(6).kernel(hook::COUNTER_SAMPLE, 2, payload().u64(0x1010).u32(11).u32(10)).stack(
        6,
        11,
        &[0x1010],
    );
    script.at(7).kernel(hook::SAMPLING_START, 3, payload().u32(10).u32(4096).u32(4096).wide("CacheMisses"));
    script
        .at(8)
        .switch(11, 21, &[1700])
        .at(9)
        .switch(21, 31, &[2000])
        .at(10)
        .switch(31, 11, &[9000])
        .at(11)
        .switch(11, 0, &[9050]);
    for trace in both_ways(script) {
        let weights: Vec<_> =
            trace.samples.iter().map(|sample| (&*trace.metrics[sample.metric].name, sample.weight)).collect();
        assert_eq!(weights, [("CacheMisses", 4096), ("TotalCycles", 700), ("TotalCycles", 50)]);
    }
}

#[test]
fn file_operations_get_their_names_bytes_and_times() {
    let mut script = Script::new();
    script.at(1).program(LISTED, 10, 1, "a.exe");
    script.at(10).read(11, 500, 0x70, 4096).at(13).io_end(500, 100).at(14).file_name(
        35,
        0x70,
        r"\??\C:\old.txt",
    );
    script.at(20).file_name(32, 0x70, "new.txt").at(21).read(11, 500, 0x70, 8).at(22).io_end(500, 8);
    script
        .at(30)
        .kernel(0x0440, 3, payload().u64(501).u64(0x91).u32(11).zeros(12).wide("opened.txt"))
        .io_end(501, 1);
    script.at(31).read(11, 501, 0x90, 16).at(32).io_end(501, 16);
    script.at(60).kernel(0x010B, 3, payload().zeros(8).u32(512).zeros(12).u64(0xA0).u64(502).u64(20).u32(11));
    script.at(90).file_name(36, 0xA0, "listed.txt");
    for trace in both_ways(script) {
        let shown = trace.file_io.iter().map(|io| {
            format!("{:?} {} {} {}", io.operation, trace.strings[io.path], io.bytes, io.duration_ns)
        });
        let expected = [
            r"Read C:\old.txt 100 3000",
            "Read new.txt 8 1000",
            "Open opened.txt 0 0",
            "Read opened.txt 16 1000",
            "DiskWrite listed.txt 512 20000",
        ];
        assert_eq!(shown.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn losses_survive_filtering() {
    let mut script = Script::with(&Header { events_lost: 17, buffers_lost: 2, ..header() });
    script.at(1).program(LISTED, 10, 1, "a.exe").at(2).switch(11, 0, &[]).at(3).classic(
        LOST_EVENT,
        32,
        payload(),
    );
    script.at(9).switch(0, 11, &[]);
    for trace in both_ways(script) {
        assert_eq!((trace.lost_events(), trace.waits.len()), (17, 0));
        assert!(trace.info.notices[0].text.starts_with("2 whole buffers"));
    }
}

#[test]
fn every_clock_gives_nanoseconds() {
    for (clock_type, ticks_in_two_seconds) in [(1, 2 * 2_143_632), (2, 20_000_000), (3, 6_000_000_000)] {
        let mut script = Script::with(&Header {
            clock_type,
            perf_frequency: 2_143_632,
            cpu_mhz: 3000,
            first_tick: 99,
            ..header()
        });
        script.at(99 + ticks_in_two_seconds).sample(0, KERNEL);
        assert_eq!(trace(&script.finish()).samples[0].time_ns, 2_000_000_000);
    }
}

proptest! {
    #![proptest_config(tracesift_testkit::seeded(60))]

    #[test]
    fn repeated_stacks_stay_with_their_own_samples(steps in vec((0..8, 0..2u16, 11..14u32, 0..3u64, 0..3u64), 0..3000)) {
        let mut script = Script::new();
        script.at(1).program(LISTED, 10, 1, "a.exe").image(LISTED, 0, KERNEL, "nt.exe");
        for (time, (step, cpu, tid, leaf, caller)) in (10..).step_by(3).zip(steps) {
            let (user, kernel) = ([0x1010 + leaf, 0x1100 + caller], [KERNEL + leaf, KERNEL + 0x100 + caller]);
            script.at(time).on(cpu);
            match step {
                0 => script.sample(tid, user[0]),
                1 => script.sample(tid, user[0]).stack(time - 3, tid, &user),
                2 => script.sample(tid, user[0]).stack(time, 11, &user),
                3 => script.thread(START, 10, tid),
                4 => script.image([START, END][leaf as usize % 2], 10, 0x1000, &format!("{caller}.dll")),
                5 => script.walked_sample(tid, &kernel),
                _ => script.walked_sample(tid, &user),
            };
        }
        assert_converts_as_one_by_one(&script.finish());
    }

    #[test]
    fn summed_idle_samples_give_the_same_totals(
        steps in vec((0..8, 0..2u16, 0..300u64, 0..2u64), 0..3000),
        leaves in 1..300u64,
        new_driver_at in 0..20_000u64,
        stray_at in 0..20_000u64,
    ) {
        let mut script = Script::new();
        script.at(1).program(LISTED, 10, 1, "a.exe").image(LISTED, 0, KERNEL, "nt.exe");
        for (time, (step, cpu, leaf, caller)) in (10..).step_by(3).zip(steps) {
            let frames = [KERNEL + leaf % leaves, KERNEL + 0x800 + caller];
            script.at(time).on(cpu);
            match step {
                _ if time.abs_diff(new_driver_at) <= 1 => script.image(START, 0, KERNEL, "new.sys"),
                _ if time.abs_diff(stray_at) <= 1 => script.stack(time, 0, &[0x1010]),
                0 | 1 => script.sample(0, frames[0]),
                2 => script.sample(0, frames[0]).stack(time, 0, &frames[1..]),
                3 => script.sample(0, frames[0]).switch(0, 11, &[]).stack(time, 0, &frames),
                4 => script.walked_sample(11, &frames),
                _ => script.walked_sample(0, &frames),
            };
        }
        assert_same_totals(&script.finish());
    }
}
