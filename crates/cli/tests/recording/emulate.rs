//! The command line of `profile --emulate`.

use std::fs;

use serde_json::Value;
use tracesift_testkit::{shared, succeed};

use crate::support::*;

/// The name, pid and samples of the busiest process of `in.etl`, which is put in the sandbox.
fn busiest_process(sandbox: &Sandbox) -> Option<(String, u64, u64)> {
    fs::copy(shared("traces/etl/net.4.5.2.x64.etl")?, sandbox.path("in.etl")).unwrap();
    let processes = info(sandbox, "in.etl")["processes"].as_array().unwrap().clone();
    let busiest =
        processes.iter().filter(|it| it["pid"] != 0).max_by_key(|it| it["samples"].as_u64()).unwrap();
    Some((
        busiest["name"].as_str().unwrap().into(),
        busiest["pid"].as_u64().unwrap(),
        busiest["samples"].as_u64().unwrap(),
    ))
}

fn info(sandbox: &Sandbox, file: &str) -> Value {
    serde_json::from_str(&stdout(sandbox.tracesift("info --json").arg(file))).unwrap()
}

#[test]
fn every_kind_of_output_holds_the_same_samples() {
    let sandbox = Sandbox::new();
    let Some((name, pid, samples)) = busiest_process(&sandbox) else { return };
    let outputs = ["-o=a", "-o=b.etl --compress=off", "-o=c.sift", "-o=d.7z --compress=7z", "--outdir=."];
    for output in outputs {
        succeed(&mut sandbox.tracesift(&format!("profile --emulate=in.etl -t={pid} {output}")));
    }
    succeed(&mut sandbox.tracesift(&format!("profile --emulate=d.7z -t={name} -o=e.etl")));
    let named = format!("{}[{pid}]-", name.replace('.', "_"));
    let named =
        sandbox.files().into_iter().find(|file| file.starts_with(&named) && file.ends_with(".etl")).unwrap();

    for file in ["a.etl", "b.etl", "c.sift", "d.7z", "e.etl", &named] {
        assert_eq!(info(&sandbox, file)["samples"], samples, "{file}");
    }
    let bytes = |file| sandbox.path(file).metadata().unwrap().len();
    assert!(bytes("b.etl") > 2 * bytes("a.etl") && sandbox.files().len() == 7);

    succeed(&mut sandbox.tracesift(&format!("profile --emulate=in.etl -t={pid} --to=0.001 -o=a")));
    assert!(info(&sandbox, "a.etl")["samples"].as_u64() < Some(samples));
}

#[test]
fn a_failure_leaves_the_input_and_an_existing_output_alone() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("in.etl"), "no trace").unwrap();
    fs::write(sandbox.path("out.etl"), "precious").unwrap();
    let refusals = [
        ("--emulate=in.etl -t=4 -o=out.etl", 1, "in.etl"),
        ("--emulate=missing.etl -t=4 -o=out.etl", 2, "no file \"missing.etl\""),
        ("--emulate=in.etl -t=4 -o=./in.etl", 2, "would replace"),
        ("--emulate=in.etl -o=out.etl", 2, "say what to record"),
        ("--emulate=in.etl -o=out.etl -- true", 2, "cannot be used with"),
        ("--emulate=in.etl -t=4 -o=out.etl --rate=100", 2, "--rate"),
        ("--emulate=in.etl -t=4 -o=out.etl -m", 2, "--mdump"),
        ("--emulate=in.etl -t=4 -o=out.etl --scache", 2, "--scache"),
        ("--emulate=in.etl -t=4 -o=out.etl --from=2 --to=1", 2, "later than --from"),
        ("-t=4 -o=out.sift --from=2", 2, "--emulate"),
    ];
    for (arguments, status, reason) in refusals {
        expect(&mut sandbox.tracesift(&format!("profile {arguments}")), status, reason);
    }
    assert_eq!(sandbox.files(), ["in.etl", "out.etl"]);
    assert_eq!(fs::read(sandbox.path("out.etl")).unwrap(), b"precious");
}
