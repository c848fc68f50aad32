//! `tracesift view`: its server, and its page in a real browser.

#[path = "../reading/fixture.rs"]
mod fixture;
mod server;

#[cfg(target_os = "linux")]
#[test]
fn the_page_works_in_chromium() {
    run_in_node("viewer.test.js");
}

#[cfg(target_os = "linux")]
#[test]
fn other_viewers_read_the_exports() {
    run_in_node("exports.test.js");
}

#[cfg(target_os = "linux")]
fn run_in_node(tests: &str) {
    let folder = tempfile::tempdir().unwrap();
    fixture::write(folder.path());
    let output = std::process::Command::new("node")
        .arg(tracesift_testkit::project().join("crates/viewer/browser").join(tests))
        .env("TRACESIFT", env!("CARGO_BIN_EXE_tracesift"))
        .env("TRACESIFT_HOME", folder.path().join("home"))
        .env("PWSH", tracesift_testkit::tools().join("dotnet10/powershell/pwsh"))
        .envs([
            ("POWERSHELL_TELEMETRY_OPTOUT", "1"),
            ("POWERSHELL_UPDATECHECK", "Off"),
            ("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1"),
        ])
        .current_dir(folder.path())
        .output()
        .expect("node, which scripts/setup/viewer.sh installs");
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "{stdout}{stderr}");
}
