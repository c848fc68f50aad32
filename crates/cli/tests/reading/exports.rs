//! Each export gives every function the weight that `report` does. The browser's tests read the others.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};
use tracesift_testkit::{succeed, tools};

use crate::{Folder, columns};

const QUERIES: [&str; 3] =
    ["--from 0", "--weight wait --to 0.75", "--pid 10 --hide scan --fold-recursion --search a"];

type Weights = BTreeMap<String, u64>;

pub fn summed<'a>(pairs: impl Iterator<Item = (&'a str, u64)>) -> Weights {
    let mut sums = Weights::new();
    pairs
        .filter(|&(_, weight)| weight > 0)
        .for_each(|(name, weight)| *sums.entry(name.into()).or_default() += weight);
    sums
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

impl Folder {
    pub fn reported(&self, query: &str, key: &str) -> Weights {
        let report = self.json(&format!("report known.sift --by function {query}"));
        summed(
            list(&report["rows"])
                .iter()
                .map(|row| (row["name"].as_str().unwrap(), row[key].as_u64().unwrap())),
        )
    }
}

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

#[test]
fn chrome_slices_last_as_long_as_their_samples_and_waits() {
    let folder = Folder::new();
    let trace =
        serde_json::from_str::<Value>(&folder.text("export known.sift --format chrome --fold-recursion").0)
            .unwrap();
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

#[test]
fn a_failed_write_leaves_the_old_files_and_no_others() {
    let folder = Folder::new();
    folder.text("export known.sift --format parquet -o fleet");
    std::fs::write(folder.0.path().join("old"), "old").unwrap();
    let files = || {
        let mut sums = Command::new("find");
        succeed(sums.args([".", "-type", "f", "-exec", "md5sum", "{}", "+"]).current_dir(folder.0.path()))
            .stdout
    };
    let before = files();
    let formats = ["collapsed", "pprof", "firefox", "speedscope", "chrome", "svg", "html", "sift"];
    let outputs = formats.iter().flat_map(|format| ["old", "new"].map(|file| format!("{format} -o {file}")));
    for output in outputs.chain(["parquet --pid 20 -o fleet".into()]) {
        // With the signal ignored, a write past this limit fails as one to a full disk does.
        let script =
            format!("trap '' XFSZ; exec prlimit --fsize=100 \"$0\" export known.sift --format {output}");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_tracesift")]).current_dir(folder.0.path());
        let failed = shell.output().unwrap();
        let message = String::from_utf8_lossy(&failed.stderr);
        assert!(
            failed.status.code() == Some(1) && message.contains("limit on file size"),
            "{output}: {message}"
        );
        assert_eq!(files(), before, "{output}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupted_export_leaves_no_file() {
    use std::os::unix::process::ExitStatusExt;
    let folder = Folder::new();
    std::fs::write(folder.0.path().join("old.txt"), "old").unwrap();
    let count = || folder.0.path().read_dir().unwrap().count();
    let before = count();
    for (output, signal) in [("new.txt", libc::SIGINT), ("old.txt", libc::SIGTERM)] {
        // It waits for a trace that never comes.
        let mut export = Command::new(env!("CARGO_BIN_EXE_tracesift"));
        export.args(["export", "/dev/stdin", "--format", "collapsed", "-o", output]);
        let mut export =
            export.current_dir(folder.0.path()).stdin(std::process::Stdio::piped()).spawn().unwrap();
        let _input = export.stdin.take();
        tracesift_testkit::eventually("its file", || count() > before);
        // SAFETY: takes no pointers.
        unsafe { libc::kill(export.id() as i32, signal) };
        assert_eq!((export.wait().unwrap().signal(), count()), (Some(signal), before));
    }
    assert_eq!(std::fs::read(folder.0.path().join("old.txt")).unwrap(), b"old");
}
