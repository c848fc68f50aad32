//! Perf maps and jitdumps, from a program that makes its code at a known address.

use tracesift_testkit::succeed;

use crate::support::*;

fn bench_with_runtime(bench: Bench) -> Bench {
    succeed(bench.command("cc").args(["-O2", "-Wall", "-Wextra", "-Werror", "-o", "jit", &program("jit.c")]));
    bench
}

/// `prepare` finds the path of the perf map in `$map`, and a true one in the file `true`.
fn record_after(bench: &Bench, prepare: &str) -> Profile {
    let script =
        format!("echo '10000000 200 listed' >true; map=/tmp/perf-$$.map; rm -f $map; {prepare}; exec ./jit");
    let profile = bench.record_script("", &script);
    std::fs::remove_file(format!("/tmp/perf-{}.map", profile.0.processes.rows()[0].pid)).unwrap();
    profile
}

#[test]
fn code_that_moves_or_is_replaced_is_named_by_time() {
    let profile = bench_with_runtime(Bench::new()).record("", "./jit dump");
    let [first, moved] = [["at_first", "first"], ["once_moved", "first"]].map(|path| profile.through(&path));
    assert!(
        first >= 10 && moved >= 10 && first + moved == profile.through(&["first"]),
        "{:?}",
        profile.stacks()
    );
    profile.assert_called_by(&["main", "once_replaced"], "second");
}

#[test]
fn a_perf_map_that_is_not_the_runtimes_own_file_is_left_unread() {
    let bench = bench_with_runtime(Bench::new());
    assert!(record_after(&bench, "cp true $map").through(&["main", "at_first", "listed"]) >= 10);
    assert_eq!(record_after(&bench, "cp true $map; touch -d yesterday $map").through(&["listed"]), 0);
    let cases = [
        ("ln -s $PWD/true $map", "it is not a regular file"),
        ("mkfifo $map", "it is not a regular file"),
        ("truncate -s 1T $map; cat true >>$map", "it has a line of over 1 MB"),
        ("cp true $map; chown 12345 $map", "it belongs to another user"),
    ];
    for (prepare, reason) in &cases[..if crate::native::is_root() { 4 } else { 3 }] {
        let profile = record_after(&bench, prepare);
        assert!(
            profile.through(&["listed"]) == 0 && profile.has_notice(reason),
            "{prepare}: {:?}",
            profile.0.info.notices
        );
    }
}

#[test]
fn root_reads_no_perf_map_that_the_targets_user_could_not() {
    let Some(bench) = Bench::as_root().map(bench_with_runtime) else { return };
    let as_other = "exec setpriv --reuid 12345 ./jit";
    let profile = record_after(&bench, &format!("cp true $map; chmod 600 $map; {as_other}"));
    assert!(profile.through(&["listed"]) == 0 && profile.has_notice("it belongs to another user"));
    let profile =
        record_after(&bench, &format!("cp true $map; chmod 600 $map; chown 12345 $map; {as_other}"));
    assert!(profile.through(&["listed"]) >= 10);
}
