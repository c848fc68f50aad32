use tracesift_testkit::succeed;
use tracesift_trace::Value;

use crate::clr::{RUNTIMES, dotnet};
use crate::support::*;

const LOOP: &str = "Shop.Work+Box`1.Loop";

#[track_caller]
pub fn assert_calls_are_true(profile: &Profile) {
    profile.assert_whole(99.0);
    profile.assert_called_by(
        &["Shop.Work.Main", "Shop.Work.Run", "Shop.Work.Calls", LOOP, "Shop.Work.Middle"],
        "Shop.Work.Leaf",
    );
    profile.assert_called_by(&[LOOP], "Shop.Work.Middle");
    profile.assert_hot_line(LOOP, "Work0.cs", hot_line(WORK_CS));
}

#[test]
fn a_launched_program_has_whole_mixed_stacks_with_lines() {
    for runtime in RUNTIMES {
        let bench = Bench::new();
        let profile = bench.run_work("", runtime, &["calls", "library"]);
        assert_calls_are_true(&profile);
        let native_then_managed = |names: &[&str]| {
            names.windows(2).any(|pair| pair[0].starts_with("libcoreclr.so") && pair[1] == "Shop.Work.Main")
        };
        assert_eq!(profile.count(native_then_managed), profile.through(&["Shop.Work.Main"]));
        assert!(!profile.has_notice(".NET"), "{:?}", profile.0.info.notices);

        // This one starts as precompiled code, and is then compiled anew.
        let report = succeed(&mut bench.tracesift("report out.sift --by function --json")).stdout;
        let report: serde_json::Value = serde_json::from_slice(&report).unwrap();
        let rows = report["rows"].as_array().unwrap().iter();
        assert_eq!(
            rows.filter(|row| row["name"] == "System.Text.RegularExpressions.Regex.RunSingleMatch").count(),
            1
        );
    }
}

#[test]
fn memory_that_is_both_writable_and_executable_makes_no_difference() {
    let command = ["env", "DOTNET_EnableWriteXorExecute=0", &dotnet(10), &WORK, "calls"];
    assert_calls_are_true(&Bench::new().run("", &command).0);
}

#[test]
fn a_program_in_a_single_file_has_its_assemblies_as_modules() {
    let bench = Bench::new();
    let mut publish = bench.for_dotnet(bench.command(tool("dotnet10/powershell/pwsh")));
    publish.args(["-NoProfile", "-File", &program("bundle.ps1")]);
    succeed(publish.arg(tracesift_testkit::tools().join("dotnet8/lib/dotnet")).arg(&*WORK));
    let profile = bench.run("", &["single/Work", "calls", "library"]).0;
    profile.assert_whole(99.0);
    profile.assert_called_by(&["Shop.Work.Calls", LOOP, "Shop.Work.Middle"], "Shop.Work.Leaf");
    assert!(profile.named_percent(|module| module == "System.Text.RegularExpressions.dll") >= 99.0);
}

#[test]
fn an_attach_names_what_was_compiled_before_and_leaves_no_file() {
    for runtime in RUNTIMES {
        let bench = Bench::new();
        let mut worker = bench.serve("", runtime);
        let pid = worker.child.id();
        for _ in 0..2 {
            assert_calls_are_true(&bench.attached("", pid, || worker.ask("calls")));
        }
        drop(worker);
        let files = ["/tmp".into(), bench.path("")].into_iter().flat_map(|folder| folder.read_dir().unwrap());
        let names = files.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned());
        let left: Vec<_> =
            names.filter(|name| name.split(['-', '.']).any(|part| part == pid.to_string())).collect();
        assert_eq!(left, [""; 0]);
    }
}

#[test]
fn methods_that_take_turns_at_one_address_keep_their_own_samples() {
    let profile = Bench::new().run_work("--enable *Shop-Orders", 10, &["dynamic"]);
    assert!(!profile.0.replacements.is_empty(), "no address was used twice");
    let (announced, mut seen) = (profile.events("Placed"), profile.timeline("dynamicClass."));
    for &(time_ns, name) in &seen {
        let current = announced.iter().rfind(|event| event.time_ns <= time_ns).unwrap();
        let Value::Text(current) = field(&profile.0, current, "item") else { panic!("the item is no text") };
        assert!(name.ends_with(&*current) || !name.contains("Made"), "{name} in the time of {current}");
    }
    seen.retain(|(_, name)| name.contains("Made"));
    seen.dedup_by_key(|(_, name)| *name);
    assert_eq!(seen.len(), 6);
}

#[test]
fn the_managed_frames_of_powershell_are_named_even_if_it_is_killed() {
    for ending in ["exit", "kill"] {
        let command =
            [&*tool("dotnet10/powershell/pwsh"), "-NoProfile", "-File", &program("work.ps1"), ending];
        let (profile, printed) = Bench::new().run("", &command);
        assert_eq!(printed, "1597\n10\n");
        let named = profile.named_percent(|module| {
            module.ends_with(".dll") || module.starts_with('[') && module != "[kernel]"
        });
        assert!(named >= 99.0, "{named:.2}% named");
        profile.assert_whole(98.0);
        assert_eq!(profile.has_notice("event stream of pwsh was cut"), ending == "kill");
    }
}

#[test]
fn a_child_that_starts_after_the_recording_runs_as_ever() {
    let bench = Bench::new();
    succeed(bench.command("mkfifo").args(["go", "done"]));
    let script = r#"env >with; (read x <go; "$0" "$1" late >done) >/dev/null 2>&1 & "$0" "$1" calls"#;
    assert_calls_are_true(&bench.run("", &["sh", "-c", script, &dotnet(10), &WORK]).0);
    std::fs::write(bench.path("go"), "\n").unwrap();
    assert_eq!(std::fs::read_to_string(bench.path("done")).unwrap(), "late\n");
    let without = succeed(bench.for_dotnet(bench.command("sh")).args(["-c", "env"])).stdout;
    assert_eq!(std::fs::read(bench.path("with")).unwrap(), without);
}

#[test]
fn with_diagnostics_off_the_trace_says_so_and_precompiled_code_is_named() {
    let profile =
        Bench::new().run("", &["env", "DOTNET_EnableDiagnostics=0", &dotnet(10), &WORK, "library"]).0;
    assert!(profile.has_notice("was started with DOTNET_EnableDiagnostics=0"));
    assert_eq!(profile.named_percent(|module| module == "[jit]"), 0.0);
    assert!(profile.named_percent(|module| module.ends_with(".dll")) >= 99.0);
}
