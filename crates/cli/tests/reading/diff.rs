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

#[test]
fn a_slower_machine_passes_but_hides_no_regression() {
    let folder = runs();
    let gate = |stacks: [(&str, usize); 3], options: &str| {
        write(&folder, "after.sift", 1_000_000, &stacks);
        status(&folder, &format!("diff before.sift after.sift --fail-above 5{options}"))
    };
    let busy = [("main;parse", 4150), ("main;print", 1440), ("lib!?", 690)];
    assert_eq!([gate(busy, " --max-drift 0"), gate(busy, "")], [Some(3), Some(0)]);
    assert!(folder.text("diff before.sift after.sift").0.contains("--max-drift 0"));
    let mut other_command =
        tracesift_trace::sift::read(std::fs::File::open(folder.0.path().join("after.sift")).unwrap())
            .unwrap();
    other_command.info.command = "app --more".into();
    folder.write("after.sift", &other_command);
    assert_eq!(status(&folder, "diff before.sift after.sift --fail-above 5"), Some(3));
    for regressed in [
        [("main;parse", 4150), ("main;print", 2200), ("lib!?", 690)],
        [("main;parse", 3700), ("main;print", 1000), ("lib!?", 500)],
        [("main;parse", 6000), ("main;print", 2000), ("lib!?", 1000)],
    ] {
        assert_eq!(gate(regressed, ""), Some(3), "{regressed:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn two_real_runs_pass_and_a_changed_build_fails() {
    use std::process::Command;

    use tracesift_testkit::{project, succeed};

    let folder = Folder::new();
    let source = std::fs::read_to_string(project().join("workloads/split.c")).unwrap();
    for (program, source) in
        [("same", source.clone()), ("slower", source.replace("SPIN(100000)", "SPIN(900000)"))]
    {
        std::fs::write(folder.0.path().join("split.c"), source).unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["-O2", "split.c", "-o", program, "-I"]).arg(project().join("workloads"));
        succeed(compiler.current_dir(folder.0.path()));
    }
    for (file, program) in [("a", "same"), ("b", "same"), ("c", "slower")] {
        folder.text(&format!("profile -o {file}.sift -- ./{program} 500"));
    }
    assert_eq!(status(&folder, "diff a.sift b.sift --fail-above 5"), Some(0));
    assert_eq!(status(&folder, "diff a.sift c.sift --fail-above 5"), Some(3));
    assert_eq!(folder.json("diff a.sift c.sift")["functions"][0]["name"], "ten");
}
