//! The output file.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use tracesift_testkit::succeed;

use crate::support::*;

#[test]
fn an_output_that_cannot_be_written_fails_before_the_program_starts() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("folder.sift")).unwrap();
    let too_long = format!("{}.sift", "x".repeat(300));
    for output in ["missing/a.sift", "/proc/a.sift", "folder.sift", "/dev/full", &too_long] {
        expect(
            &mut sandbox.tracesift(&format!("run -o {output} touch started")),
            125,
            output.split('/').next().unwrap(),
        );
        assert_eq!(sandbox.files(), ["folder.sift"]);
    }
}

#[test]
fn a_failed_start_leaves_an_existing_file_alone() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("a.sift"), "precious").unwrap();
    expect(&mut sandbox.tracesift("run -o a.sift no-such-program"), 127, "not found");
    expect(
        &mut sandbox.tracesift("profile -o a.sift -t 4194305"),
        1,
        "no running process has the id 4194305",
    );
    expect(&mut sandbox.tracesift("profile -o a.sift -t no-such-name"), 1, "no running process is named");
    expect(&mut sandbox.tracesift("run -o a.sift --enable Microsoft-Windows-RPC true"), 125, "only Windows");
    let target = sandbox.start_workload(FOREVER);
    let with_dump = format!("profile -o a.sift --enable Microsoft-Windows-RPC -m -t {}", target.pid());
    expect(&mut sandbox.tracesift(&with_dump), 1, "only Windows");
    assert_eq!(fs::read(sandbox.path("a.sift")).unwrap(), b"precious");
    assert_eq!(sandbox.files(), ["a.sift"]);
}

#[test]
fn a_replaced_file_is_private_and_a_link_to_it_stays() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("real.sift"), "old").unwrap();
    symlink("real.sift", sandbox.path("link.sift")).unwrap();
    succeed(&mut sandbox.tracesift("run -o link.sift true"));
    assert!(sandbox.path("link.sift").is_symlink() && sandbox.trace("real.sift").complete);
    assert_eq!(sandbox.files(), ["link.sift", "real.sift"]);
    assert_eq!(sandbox.path("real.sift").metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn max_size_stops_cleanly_below_the_limit() {
    let sandbox = Sandbox::new();
    let target = sandbox.start_workload(FOREVER);
    let command = format!("profile -t {} --rate 5000 --max-size 30kB -o a.sift", target.pid());
    expect(&mut sandbox.tracesift(&command), 0, "--max-size was reached");
    let (bytes, trace) = (sandbox.path("a.sift").metadata().unwrap().len(), sandbox.trace("a.sift"));
    assert!((8_000..=30_000).contains(&bytes), "{bytes}");
    assert!(trace.complete && samples_in(&trace, "sixty") > 0);
}
