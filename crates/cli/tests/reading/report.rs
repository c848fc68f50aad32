use serde_json::json;
use tracesift_query::sketch::Sketch;
use unicode_width::UnicodeWidthStr;

use crate::{Folder, columns};

const SUMS: &[&str] = &["name", "total", "self"];

#[test]
fn the_tree_nests_inlined_calls_and_cut_stacks() {
    let report = Folder::new().json("report known.sift");
    assert_eq!(report["total"], 1000);
    let roots = json!([
        ["main", "app", 500],
        ["start", "app", 300],
        ["main", "helper", 160],
        ["[truncated]", "", 40]
    ]);
    assert_eq!(columns(&report["roots"], &["name", "module", "total"]), roots);
    let scan = json!([{"name": "scan", "module": "app", "total": 400, "self": 400, "inlined": true, "children": []}]);
    assert_eq!(report["roots"][0]["children"][0]["children"], scan);
    assert!(report["roots"][2]["children"][1]["name"].as_str().unwrap().starts_with("libz.so+0x"));
}

#[test]
fn focus_on_a_recursive_function_lists_its_callers_once() {
    let report = Folder::new().json("report known.sift --tree callers --focus walk");
    assert_eq!(columns(&report["roots"], SUMS), json!([["walk", 300, 100]]));
    assert_eq!(columns(&report["roots"][0]["children"], SUMS), json!([["start", 300, 0], ["walk", 200, 0]]));
}

#[test]
fn filters_narrow_by_process_thread_and_time() {
    let folder = Folder::new();
    for (filters, total) in [
        ("--pid 20", 200),
        ("--pid 10,20", 1000),
        ("--process helper", 200),
        ("--tid 11", 300),
        ("--pid 20 --tid 11", 0),
        ("--from 0.25 --to 0.6s", 350),
        ("--from 7", 0),
        ("--process SERVER --from 0.45 --search LIBC", 200),
    ] {
        assert_eq!(folder.json(&format!("report known.sift {filters}"))["total"], total, "{filters}");
    }
}

#[test]
fn tables_group_by_module_process_and_thread() {
    let folder = Folder::new();
    let rows = |by: &str| columns(&folder.json(&format!("report known.sift --by {by}"))["rows"], SUMS);
    let modules = json!([
        ["app", 800, 600],
        ["kernel", 200, 200],
        ["helper", 200, 170],
        ["libz.so", 30, 30],
        ["libc.so.6", 200, 0]
    ]);
    assert_eq!(rows("module"), modules);
    assert_eq!(rows("process"), json!([["server", 800, 800], ["Helper.exe", 200, 200]]));
    assert_eq!(rows("thread")[1], json!(["worker", 300, 300]));
    assert_eq!(
        rows("function --hide-module kernel --hide scan --limit 2"),
        json!([["parse", 500, 500], ["write", 200, 200]])
    );
}

#[test]
fn lines_stand_beside_their_source() {
    let folder = Folder::new();
    let lines = folder.json("report known.sift --lines parse");
    assert_eq!(
        columns(&lines["lines"], &["file", "line", "total", "self"]),
        json!([["server.c", 2, 400, 0], ["server.c", 3, 100, 100]])
    );
    let (text, _) = folder.text("report known.sift --lines parse");
    assert!(text.lines().any(|line| line.contains("40.0%") && line.contains("scan(text)")), "{text}");

    assert!(folder.text("report known.sift --lines scan").1.contains("--source-map"));
    std::fs::write(folder.0.path().join("scan.c"), "\u{feff}\r\n\r\n\r\n\r\n\r\n\r\nhot();\r\n").unwrap();
    assert!(folder.text("report known.sift --lines scan --source-map /build/=.").0.ends_with("7  hot();\n"));
}

#[test]
fn what_is_missing_is_said_with_its_remedy() {
    let folder = Folder::new();
    let (_, warnings) = folder.text("report known.sift");
    for expected in ["lost 7 events", "outer frames in 4.0%", "libz.so", "no source lines for helper", "-g"] {
        assert!(warnings.contains(expected), "{expected}: {warnings}");
    }
    assert!(folder.text("report known.sift --lines crunch").1.contains("Compile with -g"));
}

#[test]
fn text_fits_the_width_and_has_colour_only_on_request() {
    let folder = Folder::new();
    let output = |command: &mut std::process::Command| {
        String::from_utf8(tracesift_testkit::succeed(command).stdout).unwrap()
    };
    let narrow = output(folder.command("report known.sift --tree callees").env("COLUMNS", "56"));
    assert!(narrow.lines().all(|line| line.width() <= 56) && !narrow.contains('\x1b'), "{narrow}");
    assert!(folder.text("report known.sift").0.contains(r"two\nlines\u{1b}[2J"));
    let mut forced = folder.command("report known.sift");
    assert!(output(forced.env("CLICOLOR_FORCE", "1")).contains("\x1b[1m"));
    assert!(!output(forced.env("NO_COLOR", "1")).contains('\x1b'));
}

#[test]
fn a_wrong_name_gets_the_file_and_the_way_to_the_right_one() {
    let folder = Folder::new();
    for (arguments, expected) in [
        ("report known.sift --pid 99", "known.sift: it has no process with the pid \"99\""),
        ("report known.sift --weight misses", "its weights are samples, wait"),
        ("report known.sift --lines absent", "--by function"),
        ("report known.sift --from 2 --to 1", "later than"),
        ("report known.sift --from -1", "seconds from the start"),
        ("report absent.sift", "absent.sift"),
        ("report server.c", "server.c"),
    ] {
        assert!(folder.error(arguments).contains(expected), "{}", folder.error(arguments));
    }
}

#[test]
fn a_runtime_without_names_gets_its_switch() {
    let folder = Folder::new();
    for (stack, expected) in [
        ("node!main;//anon!?", "--perf-basic-prof"),
        ("libjvm.so!JavaMain;//anon!?", "DumpPerfMapAtExit"),
        ("main;//anon!?", "a perf map or a jitdump file"),
        ("python3.12!_PyEval_EvalFrameDefault", "-X perf"),
    ] {
        let mut sketch = Sketch::default();
        let thread = sketch.thread("app", 1, 1);
        sketch.samples(thread, stack, 10);
        folder.write("runtime.sift", &sketch.finish());
        let (_, warnings) = folder.text("report runtime.sift");
        assert!(warnings.contains(expected), "{warnings}");
    }
}

#[test]
fn deep_recursion_is_one_row_and_too_many_calls_are_refused() {
    let folder = Folder::new();
    let write = |frame: &str, depth| {
        let mut sketch = Sketch::default();
        let (thread, frame, main) = (sketch.thread("app", 1, 1), sketch.frame(frame), sketch.stack("main"));
        let stack = sketch.builder.trace.stacks.extend(main, std::iter::repeat_n(frame, depth));
        sketch.builder.trace.samples.push(tracesift_trace::Sample::cpu(0, thread, 0, stack));
        folder.write("deep.sift", &sketch.finish());
    };
    write("dive", 30_000);
    let (text, _) = folder.text("report deep.sift --tree from-root");
    assert!(text.contains("dive ×30,000") && text.lines().count() < 10, "{text}");
    write(&["inlined"; 10_000].join("|"), 30_000);
    assert!(folder.error("report deep.sift").contains("over 200,000,000 distinct calls"));
}
