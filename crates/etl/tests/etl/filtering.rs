use proptest::collection::vec;
use proptest::prelude::*;
use tracesift_etl::decode::hook;
use tracesift_etl::{Descriptor, Emulation, Request, item};
use tracesift_plan::{Guid, Plan, parse_enable};

use crate::script::{END, KERNEL, LISTED, LISTED_AT_END, START, Script, payload};
use crate::support::{filter, mentions, profile, reader, stack_text, trace};

fn of_pid(pid: u32) -> Request {
    Request { pids: vec![pid], plan: Plan { cswitch: true, ..Plan::default() }, ..Request::default() }
}

fn sample_times(file: &[u8]) -> Vec<u64> {
    trace(file).samples.iter().map(|sample| sample.time_ns / 1000).collect()
}

#[test]
fn reused_ids_belong_to_their_own_lifetimes() {
    let mut script = Script::new();
    script.at(1).sample(11, 0x1010).at(2).program(LISTED, 10, 1, "target.exe");
    script
        .at(3)
        .thread(END, 10, 11)
        .at(4)
        .thread(START, 10, 11)
        .at(5_000_000)
        .thread(START, 10, 12)
        .sample(11, 0x1010);
    script.at(5_000_001).sample(12, 0x1010).thread(END, 10, 12).process(END, 10, 1, "target.exe");
    script.at(5_000_002).stack(5_000_001, 12, &[0x1010, 0x1021]);
    script.at(5_000_003).program(START, 10, 1, "stranger.exe").at(5_000_004).walked_sample(11, &[0x1010]);
    let output = filter(&script.finish(), &of_pid(10), false);
    assert_eq!(sample_times(&output), [1, 5_000_000, 5_000_001]);
    let kept = trace(&output);
    assert_eq!(stack_text(&kept, kept.samples[2].stack), "target.exe+20;target.exe+10");
    assert!(!mentions(&output, "stranger"));
}

#[test]
fn children_are_followed_but_not_those_of_an_earlier_owner_of_the_pid() {
    for listed in [LISTED, LISTED_AT_END] {
        let mut script = Script::new();
        let list = |script: &mut Script| {
            script
                .program(listed, 5, 10, "orphan.exe")
                .program(listed, 10, 1, "Target.exe")
                .program(listed, 20, 10, "old.exe");
        };
        if listed == LISTED {
            list(script.at(1));
        }
        script.at(2).program(START, 30, 20, "young.exe").program(START, 40, 5, "other.exe");
        [6, 11, 21, 31, 41].into_iter().for_each(|tid| _ = script.at(tid.into()).sample(tid, 0x1010));
        if listed == LISTED_AT_END {
            list(script.at(99));
        }
        let file = script.finish();
        let request = |children| Request { names: vec!["target".to_owned()], children, ..Request::default() };
        assert_eq!(sample_times(&filter(&file, &request(true), true)), [11, 21, 31]);
        assert_eq!(sample_times(&filter(&file, &request(false), true)), [11]);
    }
}

#[test]
fn a_time_range_keeps_what_its_events_need() {
    let mut script = Script::new();
    script
        .at(1)
        .program(LISTED, 10, 1, "a.exe")
        .image(LISTED, 0, KERNEL, "nt.exe")
        .by(10, 11)
        .method(143, 0x9000, "Main");
    script.at(99).walked_sample(11, &[0x1666]).at(100).walked_sample(11, &[KERNEL]).at(200).switch(
        11,
        0,
        &[],
    );
    script.at(300).switch(0, 11, &[]).at(301).user_key(300, 11, 7).at(400).walked_sample(11, &[0x1666]);
    script.at(500).switch(11, 0, &[]).at(900).define(7, &[0x9010]);
    let request = Request { from_ns: Some(100_000), to_ns: Some(200_000), ..of_pid(10) };
    let output = filter(&script.finish(), &request, false);
    let expected = [("cpu App.Main;nt.exe+0".to_owned(), 1), ("wait App.Main".to_owned(), 100_000)];
    assert_eq!(profile(&trace(&output), 10), expected.into());
    assert!(filter(&output, &request, false) == output);
}

#[test]
fn a_wait_that_began_before_the_time_range_is_kept() {
    let batch =
        |first_time: u64, delta: u32| payload().u64(first_time).u32(11).zeros(60 + 16).u32(delta << 15 | 2);
    let idle = |first_time: u64, delta: u16| payload().u64(first_time).zeros(64 + 16).u16(delta << 2);
    for batched in [false, true] {
        let mut script = Script::new();
        script.at(1).program(LISTED, 10, 1, "a.exe");
        for (left, back) in [(10, 20), (30, 300), (400, 410), (420, 430), (440, 450)] {
            if batched {
                script.at(left).kernel(hook::SWITCH_BATCH, 2, batch(left - 1, 1));
                script.at(back).kernel(hook::SWITCH_BATCH, 2, idle(back - 1, 1));
            } else {
                script.at(left).switch(11, 0, &[]).at(back).switch(0, 11, &[]);
            }
        }
        let request = Request { from_ns: Some(100_000), to_ns: Some(200_000), ..of_pid(10) };
        let waits = trace(&filter(&script.finish(), &request, false)).waits;
        assert_eq!((waits[0].start_ns, waits[0].end_ns()), (30_000, 300_000));
        assert!(waits.len() <= 2);
    }
}

#[test]
fn nothing_of_another_process_is_left() {
    const SECRET_FRAME: u64 = u64::from_le_bytes(*b"secret\0\0");
    let mut script = Script::new();
    script.at(1).program(LISTED, 10, 1, "a.exe").program(LISTED, 20, 1, "secret.exe");
    script
        .at(2)
        .file_name(32, 0x70, "secret.txt")
        .file_name(32, 0x80, "own.txt")
        .read(21, 1, 0x70, 9)
        .read(11, 2, 0x80, 9);
    script.at(3).file_name(35, 0x80, "own.txt").file_name(32, 0x80, "secret-again.txt").file_name(
        36,
        0x80,
        "secret-again.txt",
    );
    script
        .at(4)
        .sample(11, 0x1010)
        .user_key(4, 11, 7)
        .define(7, &[0x1010])
        .user_key(4, 21, 7)
        .define(7, &[SECRET_FRAME]);
    script.at(5).switch(11, 21, &[]).stack(5, 21, &[SECRET_FRAME]).at(6).by(20, 21).ready(11).stack(
        6,
        21,
        &[SECRET_FRAME],
    );
    script.at(7).by(10, 11).program(START, 30, 10, "secret-child.exe").kernel(
        0x0548,
        2,
        payload().u32(20).u32(21).wide("secret"),
    );
    // Services, handles and registry keys are listed in the context of whoever stops the trace.
    [0x0B0F, 0x1126, 0x0919, 0x7F01]
        .into_iter()
        .for_each(|hook| _ = script.kernel(hook, 2, payload().zeros(32).wide("secret")));
    script.by(20, 21).method(143, 0x9000, "Secret");
    let file = script.finish();
    let output = filter(&file, &of_pid(10), false);
    assert!(mentions(&output, "own.txt") && !mentions(&output, "secret"));
}

#[test]
fn providers_pass_by_name_keyword_and_level() {
    let traits = payload().u16(10).narrow("My-Name").0;
    let mut script = Script::new();
    for (id, pid, level, keywords) in
        [(1, 10, 4, 0x1), (2, 10, 5, 0x1), (3, 10, 4, 0x2), (4, 10, 4, 0), (5, 20, 4, 0x1)]
    {
        let descriptor = Descriptor { provider: Guid::from_u128(7), id, level, keywords, version: 0 };
        script.at(id.into()).by(pid, pid + 1).event(descriptor, &[(item::TRAITS, &traits)], payload());
        script.event(
            Descriptor { provider: Guid::of_name("Hashed"), id: 10 + id, ..descriptor },
            &[],
            payload(),
        );
    }
    let file = script.finish();
    let request = |text| Request {
        plan: Plan { providers: parse_enable(text).unwrap(), ..Plan::default() },
        ..of_pid(10)
    };
    let ids = |text| {
        let kept = trace(&filter(&file, &request(text), true));
        kept.events
            .rows
            .iter()
            .filter_map(|event| kept.event_types[event.kind].name.parse().ok())
            .collect::<Vec<u16>>()
    };
    assert_eq!(ids("my-name:1:4"), [1, 4]);
    assert_eq!(ids("*hashed:~1+00000000-0000-0000-0000-000000000007:2"), [3, 13, 4, 14]);
    assert_eq!(ids("Hashed::4"), [11, 13, 14]);

    let refusal = |request: Request| Emulation::new(reader(&file), &request).err().unwrap().to_string();
    assert!(refusal(request("Unheard-Of")).contains("names no provider `Unheard-Of`"));
    assert!(refusal(request("sched/sched_switch")).contains("source of Linux"));
    assert!(refusal(of_pid(99)).contains("no process with pid 99"));
}

proptest! {
    #![proptest_config(tracesift_testkit::seeded(150))]

    #[test]
    fn any_mix_of_events_keeps_the_targets_profile(steps in vec((0..11u8, 0..4u32, 0..3u64, 0..2u16), 0..80), with_waits: bool) {
        let mut script = Script::new();
        script.at(1).program(LISTED, 10, 1, "a.exe").program(LISTED, 20, 1, "b.exe").image(LISTED, 0, KERNEL, "nt.exe");
        let mut owners = std::collections::HashMap::from([(11, 10), (21, 20)]);
        for ((action, thread, number, cpu), time) in steps.into_iter().zip(2..) {
            let (tid, user, kernel) = ([11, 12, 21, 22][thread as usize], 0x1010 + number, KERNEL + number);
            let key = 0x70 + 16 * u64::from(cpu);
            script.at(time).on(cpu);
            match action {
                0 => script.walked_sample(tid, &[user, 0x1100]),
                1 => script.walked_sample(tid, &[kernel]),
                2 => script.stack(time - 1, tid, &[user]),
                3 => script.sample(tid, user).user_key(time, tid, number),
                4 => script.define(number, &[user, 0x1200 + time]),
                5 => script.switch([11, 12, 21][number as usize], tid, &[]).stack(time, tid, &[kernel]),
                6 => {
                    let pid = [10, 20, 10][number as usize];
                    owners.insert(tid, pid).map(|old| script.thread(END, old, tid));
                    script.thread(START, pid, tid)
                }
                7 => script.read(tid, number + 1, key, 100),
                8 => script.io_end(number + 1, time),
                9 if number == 0 => script.file_name(35, key, "deleted").file_name(32, key, &format!("file{time}")),
                9 => script.file_name(34 + number as u16, key, &format!("file{time}")),
                _ => script.by(20, 21).ready(tid),
            };
        }
        script.at(99).kernel(0x0008, 2, payload());
        let (file, mut request) = (script.finish(), of_pid(10));
        request.plan.cswitch = with_waits;
        let output = filter(&file, &request, true);
        let mut expected = profile(&trace(&file), 10);
        expected.retain(|text, _| with_waits || !text.starts_with("wait"));
        prop_assert_eq!(profile(&trace(&output), 10), expected);
        prop_assert!(filter(&output, &request, true) == output);
    }
}
