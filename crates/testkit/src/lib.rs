//! What the tests of tracesift share.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use proptest::test_runner::{Config, RngSeed};

/// The root of the checkout.
pub fn project() -> PathBuf {
    let crate_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    crate_folder.ancestors().nth(2).expect("the crate lies two folders below the root").to_owned()
}

/// Where `scripts/test` installs the tools that tests need.
pub fn tools() -> PathBuf {
    std::env::var_os("TRACESIFT_TOOLS").map_or_else(
        || std::env::home_dir().expect("a home folder").join(".cache/tracesift-dev"),
        PathBuf::from,
    )
}

/// A path in the folder of outside test files. Without that folder the test is reported as skipped.
pub fn shared(relative: &str) -> Option<PathBuf> {
    let folder = project().with_file_name("shared");
    if !folder.is_dir() {
        skip("../shared is absent");
        return None;
    }
    Some(folder.join(relative))
}

/// Says that the running test is skipped.
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    // The test runner swallows `eprintln!`, but not a direct write.
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {reason}", thread.name().unwrap_or("a test"));
}

/// Runs a command that must succeed.
#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?} did not start: {error}"));
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} ended with {}:\n{stderr}", output.status);
    output
}

/// Settings that make a property test try the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Waits up to a minute for a condition.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
