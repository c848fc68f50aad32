//! Many recordings: as one profile, and as a data set. `scripts/spark` runs these with Spark.

use std::process::Command;

use serde_json::{Value, json};
use tracesift_query::sketch::Sketch;
use tracesift_testkit::{project, succeed, tools};
use tracesift_trace::{ModuleId, ModuleIdentity};

use crate::exports::{list, summed};
use crate::{Folder, columns};

const SECOND_NS: i64 = 1_000_000_000;
const FLEET: &str = "a.sift b.sift c.sift";

/// Two hosts at nearly the same time, then a slower build on the next day. Each runs for a second.
fn fleet() -> Folder {
    let folder = Folder::new();
    for (file, host, start_ns, build, parsing) in [
        ("a.sift", "web/1", 0, 1, 200),
        ("b.sift", "web2", SECOND_NS / 2, 1, 300),
        ("c.sift", "web2", 86_400 * SECOND_NS, 2, 600),
    ] {
        let mut sketch = Sketch::default();
        let thread = sketch.thread("app", 7, 7);
        sketch.samples(thread, "main;parse;parse;libc.so.6!memcpy", parsing);
        sketch.samples(thread, "main;it's \"quoted\"", 1000 - parsing);
        let mut trace = sketch.finish();
        trace.modules.edit(ModuleId(2)).identity = ModuleIdentity::BuildId(vec![build]);
        (trace.info.host, trace.info.started_unix_ns) = (host.into(), 1_800_000_000 * SECOND_NS + start_ns);
        folder.write(file, &trace);
    }
    folder
}

impl Folder {
    fn sql(&self, queries: &[&str]) -> Value {
        let engine = std::env::var("TRACESIFT_SQL").unwrap_or("duckdb".into());
        let mut python = Command::new(tools().join("venv/bin/python"));
        python.arg(project().join("crates/cli/tests/reading/fleet.py")).arg(engine).args(queries);
        serde_json::from_slice(&succeed(python.current_dir(self.0.path())).stdout).unwrap()
    }
}

#[test]
fn the_documented_queries_equal_report_and_count_a_recording_once() {
    let folder = fleet();
    folder.text(&format!("export --format parquet {FLEET} -o fleet"));
    folder.text("export a.sift -o copy.sift");
    folder.text("export --format parquet copy.sift -o fleet");
    let manual = std::fs::read_to_string(project().join("docs/export.md")).unwrap();
    let mut queries: Vec<&str> =
        manual.split("```sql").skip(1).map(|rest| rest.split_once(";").unwrap().0).collect();
    queries.push("select host, cast(day as string), count(*) from samples group by 1, 2 order by 1, 2");
    let answers = folder.sql(&queries);

    let top = &folder.json(&format!("report {FLEET} --by function --limit 2"))["rows"];
    assert_eq!(answers[0], columns(top, &["name", "self"]));
    let share = |files: &str| {
        let total = |options| folder.json(&format!("report {files}{options}"))["total"].as_f64().unwrap();
        total(" --focus parse") / total("")
    };
    assert_eq!(answers[1], json!([["02", share("c.sift")], ["01", share("a.sift b.sift")]]));
    let partitions =
        json!([["web2", "2027-01-15", 1000], ["web2", "2027-01-16", 1000], ["web_1", "2027-01-15", 1000]]);
    assert_eq!(answers[2], partitions);
}

#[test]
fn the_tables_hold_the_weights_of_report() {
    let folder = Folder::new();
    folder.text("export --format parquet known.sift -o fleet");
    let answers = folder.sql(&[
        "select function, sum(weight) from samples where metric = 'samples' group by 1",
        "select function, sum(weight) from waits group by 1",
        "select fields, frames from events where time_unix_ns = 7000000",
        "select sum(weight) from samples where array_contains(frames, 'walk')",
    ]);
    let sums =
        |rows| summed(list(rows).iter().map(|row| (row[0].as_str().unwrap(), row[1].as_u64().unwrap())));
    assert_eq!(sums(&answers[0]), folder.reported("--from 0", "self"));
    assert_eq!(sums(&answers[1]), folder.reported("--weight wait", "self"));
    assert_eq!(answers[2], json!([[r#"{"filename":"/data/7.txt"}"#, ["load", "main"]]]));
    assert_eq!(answers[3][0][0], folder.reported("--from 0", "total")["walk"]);
}

#[test]
fn several_files_are_side_by_side_where_they_overlap_and_else_end_to_end() {
    let folder = fleet();
    let info = folder.json(&format!("info {FLEET}"));
    assert_eq!(
        columns(&json!([info]), &["samples", "duration_s", "host"]),
        json!([[3000, 2.5, "web/1, web2"]])
    );
    let over_time = folder.json(&format!("report {FLEET} --by time --to 2.5 --limit 5"));
    assert_eq!(columns(&over_time["rows"], &["total"]), json!([[500], [1000], [500], [500], [500]]));
    let (text, warning) = folder.text("export a.sift b.sift a.sift");
    assert_eq!(text, "main;it's \"quoted\" 1500\nmain;parse;parse;memcpy 500\n");
    assert!(warning.contains("a.sift is left out"), "{warning}");
    for weight in ["wait", "sys_enter_openat", "cycles"] {
        let collapsed = |files: &str| folder.text(&format!("export {files} --weight {weight}")).0;
        assert_eq!(collapsed("a.sift known.sift"), collapsed("known.sift"));
    }
}

#[test]
fn files_of_different_rates_are_added_by_time() {
    let folder = fleet();
    let mut sketch = Sketch::default();
    let thread = sketch.thread("app", 8, 8);
    sketch.samples(thread, "main;fast", 1000);
    let mut trace = sketch.finish();
    trace.info.sample_interval_ns = 100_000;
    folder.write("fast.sift", &trace);
    let rows = &folder.json("report a.sift fast.sift --by process")["rows"];
    assert_eq!(columns(rows, &["pid", "total"]), json!([[7, 1_000_000_000], [8, 100_000_000]]));
}
