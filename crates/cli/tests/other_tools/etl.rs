use serde_json::{Value, json};
use tracesift_etl::{Descriptor, item};
use tracesift_plan::Guid;
use tracesift_testkit::shared;

use crate::script::{KERNEL, LISTED, START, Script, payload};
use crate::{Folder, list};

/// `shop.exe` starts `worker.exe`, beside `secret.exe`. Each has a sample and two events in each second.
fn machine() -> Folder {
    let mut script = Script::new();
    script.at(1).program(LISTED, 10, 1, "shop.exe").program(LISTED, 30, 1, "secret.exe");
    script.at(2).program(START, 20, 10, "worker.exe").by(10, 11).method(143, 0x9000, "Main");
    let traits = payload().u16(9).narrow("My+Log").0;
    let schema = payload().u16(17).bytes(&[0]).narrow("Order").narrow("amount").bytes(&[8]).0;
    for second in 0..4 {
        for pid in [10, 20, 30] {
            let time = second * 1_000_000 + 500_000 + u64::from(pid) * 10;
            script.at(time).walked_sample(pid + 1, &[0x1010 + second, 0x9010]);
            for (level, keywords) in [(4, 1), (5, 2)] {
                let descriptor = Descriptor {
                    provider: Guid::of_name("My+Log"),
                    level,
                    keywords,
                    ..Descriptor::default()
                };
                let items = [(item::SCHEMA, &schema[..]), (item::TRAITS, &traits[..])];
                script.at(time + keywords).by(pid, pid + 1).event(
                    descriptor,
                    &items,
                    payload().u32(pid + keywords as u32),
                );
                script.stack(time + keywords, pid + 1, &[0x9020]);
            }
        }
    }
    Folder::new().with("in.etl", script.finish())
}

fn sampled(folder: &Folder, file: &str) -> Value {
    let info = folder.json(&format!("info {file}"));
    list(&info["processes"])
        .iter()
        .filter(|process| process["samples"] != 0)
        .map(|process| json!([process["name"], process["samples"]]))
        .collect()
}

fn events(folder: &Folder, arguments: &str) -> Vec<Value> {
    folder
        .text(&format!("events --json {arguments}"))
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn real_traces_give_their_expected_counts() {
    Folder::new().assert_expected_counts("etl");
}

#[test]
fn events_have_their_fields_and_stacks() {
    let found = events(&machine(), "in.etl --provider my+log --name Order --process shop --from 1 --to 2");
    let shown: Vec<_> = found.iter().map(|event| json!([event["tid"], event["fields"]])).collect();
    assert_eq!(shown, [json!([11, {"amount": 11}]), json!([11, {"amount": 12}])]);
    assert!(found[0]["stack"].to_string().contains("App.Main"), "{}", found[0]);
}

#[test]
fn choosing_kinds_of_events_changes_none_of_them() {
    let (folder, Some(_)) = (Folder::new(), shared("traces")) else { return };
    let listed =
        |choice: &str| events(&folder, &format!("shared/traces/etl/net.4.5.2.x64.etl {choice} --to 4"));
    let all = listed("--name *");
    for (option, key, value) in [
        ("--name", "name", "Image/Load"),
        ("--name", "name", "GC/AllocationTick"),
        ("--provider", "provider", "KernelTraceControl"),
    ] {
        let expected = Vec::from_iter(all.iter().filter(|event| event[key] == value).cloned());
        assert!(!expected.is_empty() && listed(&format!("{option} {value}")) == expected, "{value}");
    }
}

#[test]
fn targets_are_chosen_by_pid_or_name_with_their_children_and_times() {
    let folder = machine();
    for (options, expected) in [
        ("-t=10", json!([["shop.exe", 4]])),
        ("-t SHOP --children", json!([["shop.exe", 4], ["worker.exe", 4]])),
        ("-t worker.exe -t 30 --from 1 --to 3", json!([["secret.exe", 2], ["worker.exe", 2]])),
    ] {
        folder.text(&format!("profile --emulate=in.etl {options} -o out.etl"));
        assert_eq!(sampled(&folder, "out.etl"), expected, "{options}");
    }
    assert!(folder.error("profile --emulate=in.etl -t 99 -o none.etl").contains("no process with pid 99"));
    assert!(!folder.path("none.etl").exists());
}

#[test]
fn every_kind_of_output_holds_the_targets_profile() {
    let folder = machine();
    let expected = folder.stacks("in.etl --pid 10");
    assert_eq!((expected.len(), &*expected[0]), (4, "App.Main;shop.exe+0x10 1"));
    for (options, file) in [
        ("--compress=off", "plain.etl"),
        ("--compress=etw", "packed.etl"),
        ("--compress=7z", "a.7z"),
        ("-v", "a.sift"),
    ] {
        folder.text(&format!("profile --emulate=in.etl -t 10 {options} -o {file}"));
        assert_eq!(folder.stacks(file), expected, "{file}");
    }
    assert!(folder.read("packed.etl").len() < 2000 && folder.read("plain.etl").len() == 2 << 16);
    let letters: Vec<u8> = folder.read("plain.etl").into_iter().filter(|&byte| byte != 0).collect();
    assert_eq!(
        ["shop.exe", "secret", "worker"].map(|name| String::from_utf8_lossy(&letters).contains(name)),
        [true, false, false]
    );

    std::fs::create_dir(folder.path("out")).unwrap();
    folder.text("profile --emulate=a.7z -t 10 --outdir out");
    let written = folder.path("out").read_dir().unwrap().next().unwrap().unwrap().path();
    assert!(
        written.extension() == Some("etl".as_ref())
            && std::fs::read(written).unwrap() == folder.read("packed.etl")
    );
}

#[test]
fn providers_are_kept_only_as_enabled() {
    let (folder, guid) = (machine(), Guid::of_name("My+Log"));
    for (enable, amounts) in [
        ("*Other".to_owned(), json!([])),
        ("\"*My+Log\"".to_owned(), json!([11, 12])),
        ("*Other+\"my+log\":~1".to_owned(), json!([12])),
        (format!("{{{guid}}}::4'stack'"), json!([11])),
    ] {
        folder.text(&format!("profile --emulate=in.etl -t 10 --to 1 --enable={enable} -o out.etl"));
        let kept: Value = events(&folder, "out.etl --name Order")
            .iter()
            .map(|event| event["fields"]["amount"].clone())
            .collect();
        assert_eq!(kept, amounts, "{enable}");
    }
}

#[test]
fn filtering_a_real_trace_keeps_its_samples_and_waits() {
    let (folder, Some(_)) = (Folder::new(), shared("traces")) else { return };
    for (name, pid, reading) in [
        ("net.4.5.2.x64", 3676, "--weight samples"),
        ("slow-ppt", 5100, "--weight samples --from 2.5 --to 7"),
        ("slow-ppt", 5100, "--weight wait --from 2.5 --to 7"),
    ] {
        let (input, range) = (
            format!("shared/traces/etl/{name}.etl"),
            reading.find(" --from").map_or("", |at| &reading[at..]),
        );
        folder.text(&format!("profile --emulate {input} -t {pid} --cswitch{range} -o once.etl"));
        folder.text(&format!("profile --emulate once.etl -t {pid} --cswitch{range} -o twice.etl"));
        let expected = folder.stacks(&format!("{input} --pid {pid} {reading}"));
        assert!(
            !expected.is_empty() && folder.stacks(&format!("once.etl {reading}")) == expected,
            "{name} {reading}"
        );
        assert!(folder.read("twice.etl") == folder.read("once.etl"), "{name} {reading}");
    }
}

#[test]
fn idle_samples_count_alike_with_and_without_a_time_range() {
    let mut script = Script::new();
    script.at(1).program(LISTED, 10, 1, "a.exe").image(LISTED, 0, KERNEL, "nt.exe");
    for tenth in 1..=40 {
        script
            .at(tenth * 100_000)
            .on(0)
            .walked_sample(0, &[KERNEL + tenth % 2])
            .on(1)
            .walked_sample(11, &[0x1010]);
    }
    let folder = Folder::new().with("in.etl", script.finish());
    for command in ["info", "info --json", "report", "report --by process", "report --by time", "export"] {
        let text = |range| folder.text(&format!("{command} in.etl{range}"));
        assert_eq!(text(""), text(" --from 0"), "{command}");
    }
    assert_eq!(folder.json("info in.etl")["samples"], 80);
    assert_eq!(folder.json("info in.etl --from 2.05")["samples"], 40);
}

#[test]
fn a_cut_file_gives_what_is_readable_and_says_what_is_not() {
    let folder = machine();
    let cut = folder.read("in.etl")[..(1 << 16) + 4000].to_vec();
    let info = folder.with("cut.etl", cut).json("info cut.etl");
    assert!(info["complete"] == false && (1..12).contains(&info["samples"].as_u64().unwrap()), "{info}");
    assert!(info["warnings"].to_string().contains("bytes were skipped"), "{info}");
}

#[test]
fn a_file_that_is_no_trace_gets_one_line() {
    let folder = Folder::new().with("text.etl", "hello").with("empty.etl", "");
    for command in ["info text.etl", "report empty.etl", "profile --emulate text.etl -t 1 -o out.etl"] {
        let message = folder.error(command);
        assert!(message.lines().count() == 1 && message.contains(".etl: it is"), "{message}");
    }
}
