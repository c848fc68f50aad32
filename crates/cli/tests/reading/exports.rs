//! Each export gives every function the weight that `report` does. The browser's tests read the others.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};
use tracesift_testkit::{succeed, tools};

use crate::{Folder, columns};

const QUERIES: [&str; 3] =
    ["--from 0", "--weight wait --to 0.75", "--pid 10 --hide scan --fold-recursion --search a"];

type Weights = BTreeMap<String, u64>;

fn summed<'a>(pairs: impl Iterator<Item = (&'a str, u64)>) -> Weights {
    let mut sums = Weights::new();
    pairs
        .filter(|&(_, weight)| weight > 0)
        .for_each(|(name, weight)| *sums.entry(name.into()).or_default() += weight);
    sums
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

impl Folder {
    fn reported(&self, query: &str, key: &str) -> Weights {
        let report = self.json(&format!("report known.sift --by function {query}"));
        summed(
            list(&report["rows"])
                .iter()
                .map(|row| (row["name"].as_str().unwrap(), row[key].as_u64().unwrap())),
        )
    }

    fn exported_json(&self, format: &str, query: &str) -> Value {
        serde_json::from_str(&self.text(&format!("export known.sift --format {format} {query}")).0).unwrap()
    }

    fn duckdb(&self, sql: &str) -> Value {
        let script = "import duckdb, json, sys; print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))";
        let output = succeed(
            Command::new(tools().join("venv/bin/python"))
                .args(["-c", script, sql])
                .current_dir(self.0.path()),
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

#[cfg(target_os = "linux")]
#[test]
fn pprof_reads_the_same_weights() {
    let folder = Folder::new();
    for query in QUERIES {
        folder.text(&format!("export known.sift -o out.pb.gz {query}"));
        let options =
            ["-top", "-sample_index=0", "-nodefraction=0", "-unit=ns", "-symbolize=none", "out.pb.gz"];
        let output = succeed(Command::new(tools().join("pprof")).args(options).current_dir(folder.0.path()));
        let text = String::from_utf8(output.stdout).unwrap();
        let rows =
            text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).filter(|row| row.len() > 5);
        let own = summed(rows.filter_map(|row| Some((row[5], row[0].trim_end_matches("ns").parse().ok()?))));
        let expected = folder.reported(query, "self");
        assert_eq!(
            own,
            summed(expected.iter().map(|(name, own)| (name.split_whitespace().next().unwrap(), *own))),
            "{text}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn duckdb_reads_the_same_weights_and_counts_a_recording_once() {
    let folder = Folder::new();
    folder.text("export known.sift -o copy.sift");
    folder.text("export --format parquet known.sift copy.sift -o fleet");
    let sums = |sql: &str| {
        summed(
            list(&folder.duckdb(sql)).iter().map(|row| (row[0].as_str().unwrap(), row[1].as_u64().unwrap())),
        )
    };
    let samples = "'fleet/samples/*/*/*.parquet' where metric = 'samples' and host = 'unknown'";
    assert_eq!(
        sums(&format!("select function, sum(weight) from {samples} group by 1")),
        folder.reported("--from 0", "self")
    );
    let totals = format!(
        "select name, sum(weight) from (select unnest(list_distinct(frames)) as name, weight from {samples}) group by 1"
    );
    assert_eq!(sums(&totals), folder.reported("--from 0", "total"));
    assert_eq!(
        sums("select function, sum(weight) from 'fleet/waits/*/*/*.parquet' group by 1"),
        folder.reported("--weight wait", "self")
    );
    let event =
        folder.duckdb("select fields, frames from 'fleet/events/*/*/*.parquet' where time_unix_ns = 7000000");
    assert_eq!(event, json!([[r#"{"filename":"/data/7.txt"}"#, ["load", "main"]]]));
}

#[test]
fn the_firefox_tables_hold_the_same_weights() {
    let folder = Folder::new();
    for query in QUERIES {
        let profile = folder.exported_json("firefox", query);
        let grain = if query.contains("wait") { 1000 } else { 1 };
        let samples = list(&profile["threads"]).iter().flat_map(|thread| {
            let columns = list(&thread["samples"]["stack"]).iter().zip(list(&thread["samples"]["weight"]));
            columns.map(move |(stack, weight)| {
                let steps = [
                    &thread["stackTable"]["frame"],
                    &thread["frameTable"]["func"],
                    &thread["funcTable"]["name"],
                    &thread["stringArray"],
                ];
                let name =
                    steps.iter().fold(stack, |index, column| &column[index.as_u64().unwrap() as usize]);
                (name.as_str().unwrap(), weight.as_u64().unwrap() * grain)
            })
        });
        assert_eq!(summed(samples), folder.reported(query, "self"));
    }
}

#[test]
fn chrome_slices_last_as_long_as_their_samples_and_waits() {
    let folder = Folder::new();
    let trace = folder.exported_json("chrome", "--fold-recursion");
    let lengths =
        |category: &str, grain: f64| {
            let slices = list(&trace["traceEvents"]).iter().filter(|event| event["cat"] == category);
            summed(slices.map(|slice| {
                (slice["name"].as_str().unwrap(), (slice["dur"].as_f64().unwrap() * grain) as u64)
            }))
        };
    assert_eq!(lengths("cpu", 1e-3), folder.reported("--fold-recursion", "total"));
    assert_eq!(lengths("wait", 1e3), folder.reported("--weight wait", "total"));
}

#[test]
fn a_filtered_copy_has_the_same_profile_and_nothing_of_the_rest() {
    let folder = Folder::new();
    folder.text("export known.sift --pid 10 --from 0.1 --to 0.7 -o part.sift");
    for weight in ["samples", "wait", "sys_enter_openat", "cycles"] {
        let collapsed = |file: &str| folder.text(&format!("export {file} --weight {weight}")).0;
        assert_eq!(collapsed("part.sift"), collapsed("known.sift --pid 10 --from 0.1 --to 0.7"));
    }
    let part =
        tracesift_trace::sift::read(std::fs::File::open(folder.0.path().join("part.sift")).unwrap()).unwrap();
    let everything = format!("{part:?}").to_lowercase();
    assert!(everything.contains("parse") && !everything.contains("helper") && !everything.contains("crunch"));
    for format in ["pprof", "firefox", "speedscope", "chrome", "svg", "html"] {
        let output = succeed(&mut folder.command(&format!("export known.sift --format {format} --pid 10")));
        assert!(!String::from_utf8_lossy(&output.stdout).contains("crunch"), "{format}");
    }
}

#[test]
fn an_export_never_replaces_its_trace_or_guesses_a_format() {
    let folder = Folder::new();
    assert!(folder.error("export known.sift -o ./known.sift --pid 10").contains("the trace itself"));
    assert!(folder.error("export known.sift -o out.json").contains("--format"));
    folder.error("export absent.sift -o known.sift");
    assert_eq!(columns(&json!([folder.json("info known.sift")]), &["samples"]), json!([[1000]]));
}
