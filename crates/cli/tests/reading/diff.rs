use serde_json::json;
use tracesift_query::sketch::Sketch;

use crate::{Folder, columns};

fn write(folder: &Folder, file: &str, interval_ns: u64, stacks: &[(&str, usize)]) {
    let mut sketch = Sketch::default();
    let thread = sketch.thread("app", 1, 1);
    stacks.iter().for_each(|&(stack, samples)| sketch.samples(thread, stack, samples));
    let mut trace = sketch.finish();
    trace.info.sample_interval_ns = interval_ns;
    folder.write(file, &trace);
}

fn runs() -> Folder {
    let folder = Folder::new();
    write(
        &folder,
        "before.sift",
        1_000_000,
        &[("main;parse", 3000), ("main;print", 1000), ("main;rare", 2), ("lib!?", 500)],
    );
    // The same program at twice the rate, rebuilt, and with the scatter of sampling.
    write(
        &folder,
        "again.sift",
        500_000,
        &[("lib!?", 1040), ("v2!main;v2!parse", 6150), ("v2!main;v2!print", 1930), ("v2!main;v2!rare", 16)],
    );
    write(&folder, "slower.sift", 1_000_000, &[("main;parse", 2500), ("main;print", 2000), ("lib!?", 500)]);
    folder
}

fn status(folder: &Folder, arguments: &str) -> Option<i32> {
    folder.command(arguments).output().unwrap().status.code()
}

#[test]
fn noise_passes_the_strictest_gate_across_rates_and_builds() {
    let folder = runs();
    assert_eq!(status(&folder, "diff before.sift again.sift --fail-above 0"), Some(0));
    assert!(folder.text("diff before.sift again.sift").0.contains("sampling noise can explain"));
}

#[test]
fn a_real_change_ranks_first_and_fails_the_gate() {
    let folder = runs();
    let functions = &folder.json("diff before.sift slower.sift --limit 3")["functions"];
    assert_eq!(columns(functions, &["name"]), json!([["print"], ["parse"], ["main"]]));
    assert_eq!(
        functions[0]["self"],
        json!({"before": 1_000_000_000, "after": 2_000_000_000, "significant": true})
    );
    let gate = |percent| status(&folder, &format!("diff before.sift slower.sift --fail-above {percent}"));
    assert_eq!([gate(20), gate(25)], [Some(3), Some(0)]);
    assert!(
        folder
            .error("diff before.sift slower.sift --from 99 --fail-above 5")
            .contains("no samples to compare")
    );
}
