//! The calls that are recorded are those that were made.

use crate::support::{Desk, RUNTIMES, text};

pub fn check_counts_on_many_threads(desk: &Desk) {
    desk.trace("", "Calls.Threads 200000");
    let counts = desk.counts("");
    assert_eq!(counts["Calls.Work"], 9);
    assert_eq!(counts["Calls.Add"], 9 * 202_000);
    assert_eq!(counts["Calls.Countdown"], 9 * 20_000);
    assert_eq!(counts["Calls.Forward"], 9 * 2_000);
    assert_eq!(desk.frames("--method Add --parent-method Forward").len(), 9 * 2_000);
}

#[test]
fn counts_are_exact_on_many_threads_while_methods_are_recompiled() {
    for runtime in RUNTIMES {
        check_counts_on_many_threads(
            &Desk::new(runtime)
                .with("DOTNET_TC_BackgroundWorkerTimeoutMs", "0")
                .with("DOTNET_TC_CallCountingDelayMs", "0"),
        );
    }
}

#[test]
fn optimised_code_loses_no_call_to_inlining_or_tail_recursion() {
    for runtime in RUNTIMES {
        check_counts_on_many_threads(&Desk::new(runtime).with("DOTNET_TieredCompilation", "0"));
    }
}

#[test]
fn a_call_takes_under_four_bytes_and_threads_have_their_names() {
    let desk = Desk::new(10);
    desk.trace("", "Calls.Threads 100000");
    assert!(desk.path("calls.sift").metadata().unwrap().len() < 4 * desk.counts("").values().sum::<u64>());
    let shown = desk.stdout("dotnet show --method Work");
    assert!(shown.contains(" worker 7\n") && shown.contains(" named late\n"), "{shown}");
    assert_eq!(desk.stdout("dotnet show --include worker?3").lines().count(), 1);
}

#[test]
fn threads_that_come_and_go_are_kept_apart() {
    let desk = Desk::new(8);
    desk.trace("", "Calls.ShortThreads");
    assert_eq!(desk.counts("")["Calls.Add"], 1500);
    assert_eq!(desk.stdout("dotnet show --method Work").matches("Thread ").count(), 500);
}

#[test]
fn a_tail_call_that_the_user_allows_ends_its_caller() {
    for runtime in RUNTIMES {
        let desk = Desk::new(runtime).with("DOTNET_TieredCompilation", "0").with("DOTNET_TailCallOpt", "1");
        desk.trace("", "Calls.End return");
        assert_eq!(desk.frames("--method Forward")[0]["outcome"], "tail_call");
        assert_eq!(desk.frames("--method Add --parent-method Work").len(), 1010);
    }
}

#[test]
fn a_duration_agrees_with_the_programs_own_clock_in_every_view() {
    let desk = Desk::new(10);
    let around_ns: u64 = text(&desk.trace("", "Calls.Timed").stdout).trim().parse().unwrap();
    let nap = &desk.json("dotnet methods --method Nap")["methods"][0];
    let nap_ns = nap["total_ns"].as_u64().unwrap();
    assert!((199_000_000..=around_ns + around_ns / 1000).contains(&nap_ns), "{nap_ns} of {around_ns}");
    assert_eq!(nap["self_ns"], nap_ns);

    let recursive = &desk.json("dotnet methods --method Countdown")["methods"][0];
    assert_eq!(recursive["total_ns"], desk.frames("--method Countdown")[0]["duration_ns"]);
    assert_eq!(recursive["total_ns"], recursive["self_ns"]);

    let row = |weight: &str, name: &str| {
        let report = desk.json(&format!("report calls.sift --by function {weight}"));
        report["rows"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap()["self"].clone()
    };
    assert_eq!(row("", "Sample.Calls.Nap"), nap_ns);
    assert_eq!(row("--weight calls", "Sample.Calls.Countdown"), 4);
    let collapsed = desk.stdout("export calls.sift --format collapsed");
    assert!(
        collapsed.contains(&format!("Sample.Program.Main;Sample.Calls.Timed;Sample.Calls.Nap {nap_ns}\n"))
    );
}

#[test]
fn async_methods_and_iterators_have_their_own_names() {
    let desk = Desk::new(8);
    desk.trace("", "Calls.Async");
    let fetch = desk.json("dotnet methods --method FetchAsync")["methods"].clone();
    assert_eq!(fetch.as_array().unwrap().len(), 1);
    assert_eq!((&fetch[0]["name"], &fetch[0]["calls"]), (&"Sample.Calls.FetchAsync".into(), &1.into()));
    assert_eq!(fetch[0]["resumptions"], 3);
    assert_eq!(desk.frames("--method Add --parent-method FetchAsync").len(), 2);
    assert_eq!(desk.frames("--method Add --parent-method Numbers").len(), 1);
}

#[test]
fn child_processes_are_traced_unless_another_is_the_target() {
    let desk = Desk::new(10);
    desk.trace("", "Calls.Parent");
    let mains = desk.frames("--method Main");
    assert!(mains.len() == 2 && mains[0]["pid"] != mains[1]["pid"]);
    assert_eq!(desk.counts("")["Calls.Add"], 1020);
    assert_eq!(desk.counts(&format!("--pid {}", mains[1]["pid"]))["Calls.Add"], 1010);

    desk.trace("--target-process DOTNET10", "Calls.Timed");
    let output = desk.launching("dotnet trace --target-process other", "Calls.Timed").output().unwrap();
    assert!(text(&output.stderr).contains("no .NET process had \"other\""));
}

#[test]
fn module_lists_choose_what_is_traced() {
    let desk = Desk::new(8);
    let tree = |options| {
        desk.trace(options, "Calls.ThroughPlugin");
        desk.tree("--method Apply,Add")
    };
    assert_eq!(tree(""), "Main(ThroughPlugin(Apply(One(Add))))");
    assert_eq!(tree("--blacklist plugin"), "Main(ThroughPlugin(One(Add)))");
    assert_eq!(tree("--blacklist * --whitelist Plugin.dll"), "Apply");
    assert!(desk.error("dotnet trace --blacklist Plug* -- true").contains("'*part of its path*'"));
}

#[test]
fn a_method_pattern_narrows_what_is_traced() {
    let desk = Desk::new(10).with("DOTNET_TieredCompilation", "0");
    desk.trace("--method Calls.Add,forw*", "Calls.End return");
    assert_eq!(Vec::from_iter(desk.counts("")), [("Calls.Add".into(), 1010), ("Calls.Forward".into(), 10)]);
}

#[test]
fn a_dynamic_method_has_no_frame_but_its_callees_do() {
    let desk = Desk::new(10);
    desk.trace("", "Calls.Dynamic");
    assert_eq!(desk.tree("--called-from Dynamic"), "Dynamic(One(Add) Add)");
}

#[test]
fn precompiled_framework_code_is_traced_as_with_hooks_always_on() {
    for runtime in RUNTIMES {
        let [quick, slow] = ["", "1"].map(|slow| {
            let desk = Desk::new(runtime).with("TRACESIFT_DOTNET_SLOW_HOOKS", slow);
            desk.trace("--whitelist System.Linq,System.Console", "Calls.Async");
            desk.counts("")
        });
        assert!(quick["System.Linq.Enumerable.Sum"] > 0);
        assert_eq!(quick, slow);
    }
}

#[test]
fn an_assembly_can_be_unloaded_and_loaded_again() {
    for runtime in RUNTIMES {
        let desk = Desk::new(runtime);
        desk.trace("--detailed --value-depth 2", "Calls.Unload");
        let widths: Vec<_> =
            desk.frames("--method Area").iter().map(|it| it["args"][0]["value"]["Width"].clone()).collect();
        assert_eq!(widths, Vec::from_iter(0..10));
    }
}

#[test]
fn transitions_to_native_code_are_frames_when_asked_for() {
    for runtime in RUNTIMES {
        let desk = Desk::new(runtime);
        desk.trace("", "Calls.Native");
        assert_eq!(desk.tree("--called-from Native"), "Native(Compare Add)");
        desk.trace("--transitions", "Calls.Native");
        assert_eq!(desk.tree("--called-from Native"), "Native(qsort(Compare(Compare)) Add)");
        let kinds: Vec<_> = desk.frames("--unmanaged").iter().map(|frame| frame["kind"].clone()).collect();
        assert_eq!(kinds, ["M2U", "U2M"]);
        desk.trace("--include-unknown-transitions", "Calls.Native");
        assert!(desk.frames("--unmanaged").len() > 2);
        assert_eq!(desk.frames("--method Add --parent-method Native").len(), 1);
    }
}
