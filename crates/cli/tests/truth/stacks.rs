//! Stacks are whole and true.

use crate::support::{Bench, Profile, assert_near};

/// The percent of the samples in `bottom` whose stack is exactly `depth` times `descend` under a caller.
fn exact_percent(profile: &Profile, depth: usize, caller: &str) -> f64 {
    let path = [&[caller], &vec!["descend"; depth][..], &["bottom"]].concat();
    let is_exact = |names: &[&str]| {
        let from = names.iter().position(|name| *name == caller);
        names[0] != "[truncated]" && from.is_some_and(|from| names[from..].starts_with(&path))
    };
    100.0 * profile.count(is_exact) as f64 / profile.through(&["bottom"]) as f64
}

#[test]
fn time_is_split_as_the_program_splits_it() {
    Bench::for_each_user(|bench| {
        bench.build("split");
        // The standard error of a share is under 0.5 points with this many samples.
        let profile = bench.record("--rate 9001", "./split 1300");
        let paths = [["main", "left", "sixty"], ["main", "right", "thirty"], ["main", "right", "ten"]];
        for (path, expected) in paths.iter().zip([60.0, 30.0, 10.0]) {
            assert_near(profile.percent(profile.through(path)), expected, 2.0);
        }
        profile.assert_whole(99.5);
    });
}

#[test]
fn a_stack_of_48_kb_is_whole() {
    Bench::for_each_user(|bench| {
        bench.build("deep");
        assert!(exact_percent(&bench.record("", "./deep 300 300"), 300, "main") >= 99.0);
    });
}

#[test]
fn stacks_of_480_kb_are_whole_and_exact_with_bpf() {
    let Some(bench) = Bench::as_root() else { return };
    bench.build("two_callers");
    let profile = bench.record("", "./two_callers 3000 400");
    let [three, one] = ["three", "one"].map(|caller| exact_percent(&profile, 3000, caller));
    assert!(three + one >= 99.0, "{three} + {one}");
    assert_near(three, 75.0, 4.0);
}

#[test]
fn without_bpf_such_a_stack_is_marked_and_nothing_is_guessed() {
    let bench = Bench::without_rights();
    bench.build("two_callers");
    let profile = bench.record("", "./two_callers 3000 40");
    let stacks: Vec<_> =
        profile.stacks().into_iter().filter(|(names, _)| names.contains(&"bottom")).collect();
    assert!(!stacks.is_empty());
    for (names, _) in stacks {
        let mut distinct = names;
        distinct.dedup();
        assert_eq!(distinct[..3], ["[truncated]", "descend", "bottom"]);
    }
}

#[test]
fn frame_pointers_lead_on_past_the_copy() {
    let bench = Bench::without_rights();
    // Few frames, since the kernel follows only 127, but large ones.
    let flags = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -DPAD=2000 -O1";
    bench.build_as("deep", "deep", flags);
    let profile = bench.record("", "./deep 100 100");
    let path = [&["main"], &["descend"; 100][..], &["bottom"]].concat();
    assert!(profile.through(&path) * 100 >= profile.through(&["bottom"]) * 99, "{:?}", profile.stacks());
}

#[test]
fn code_without_tables_is_followed_by_frame_pointer_or_marked() {
    Bench::for_each_user(|bench| {
        let no_tables = "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables";
        bench.build_as("with", "split", &format!("{no_tables} -O0 -fno-omit-frame-pointer"));
        bench.record("", "./with 30").assert_called_by(&["main", "left"], "sixty");
        bench.build_as("without", "split", no_tables);
        bench.record("", "./without 100").assert_called_by(&["[truncated]", "left"], "sixty");
    });
}

#[test]
fn every_way_of_linking_gives_the_same_stacks() {
    let bench = Bench::new();
    for linker in ["bfd", "lld"] {
        for placement in ["-pie -fPIE", "-no-pie", "-static", "-Wl,--build-id=none"] {
            bench.build_as("split", "split", &format!("-fuse-ld={linker} {placement}"));
            let profile = bench.record("", "./split 80");
            profile.assert_called_by(&["main", "left"], "sixty");
            profile.assert_whole(98.0);
        }
    }
}

#[test]
fn stacks_pass_through_signals_arrays_the_vdso_and_callbacks() {
    Bench::for_each_user(|bench| {
        bench.build("odd_frames");
        let profile = bench.record("", "./odd_frames");
        profile.assert_whole(99.5);
        profile.assert_called_by(&["main", "with_array"], "under_array");
        profile.assert_called_by(&["main"], "ask_time");
        for (caller, function) in [("signalled", "handler"), ("main", "compare")] {
            let under = profile.count(|names| names.contains(&caller) && names.contains(&function));
            assert!(under >= 10 && under == profile.through(&[function]), "{:?}", profile.stacks());
        }
        assert!(profile.0.threads.rows().iter().any(|thread| thread.name == "café \u{fffd}"));
    });
}

#[test]
fn root_gets_named_kernel_frames_below_the_user_ones() {
    let Some(bench) = Bench::as_root() else { return };
    bench.build("calls");
    let profile = bench.record("", "./calls 1500000");
    let in_kernel =
        |names: &[&str]| names.iter().any(|name| name.ends_with("sys_lseek") || name.contains("syscall"));
    let under_seek = profile.count(|names| in_kernel(names) && names.contains(&"seek"));
    assert!(under_seek >= 5, "{:?}", profile.stacks());
}

#[test]
fn a_user_is_told_if_the_kernel_is_not_sampled() {
    let bench = Bench::without_rights();
    bench.build("calls");
    let profile = bench.record("", "./calls 1500000");
    assert_ne!(
        profile.0.modules.rows().iter().any(|module| module.kernel),
        profile.has_notice("User frames only")
    );
}
