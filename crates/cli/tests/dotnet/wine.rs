//! The Windows executable and its agent, on the Windows runtime under Wine.
//!
//! That is .NET 10: Wine 8 cannot unwind the exceptions of .NET 8, even in a program that is not traced.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use tracesift_testkit::{project, succeed, tools};

use crate::support::{Desk, eventually};

const TARGET: &str = "x86_64-pc-windows-msvc";

fn with_toolchain(program: &str) -> Vec<String> {
    let variables = tools().join("windows/env.sh").display().to_string();
    // Wine needs its own mscoree to map assemblies.
    let script = r#". "$0"; WINEDLLOVERRIDES=${WINEDLLOVERRIDES/mscoree,/}; exec "$@""#;
    ["bash", "-ec", script, &variables, program].map(String::from).into()
}

static EXECUTABLE: LazyLock<String> = LazyLock::new(|| {
    let command = |program| {
        let mut command = Command::new("bash");
        command.args(&with_toolchain(program)[1..]).current_dir(project());
        command
    };
    succeed(command(env!("CARGO")).args([
        "build",
        "--package",
        "tracesift",
        "--target",
        TARGET,
        "--config",
        "scripts/windows.toml",
    ]));
    // Keeps Wine's services running between commands, and off their pipes.
    for (program, arguments) in [("wineserver", &["-p20"][..]), ("wine", &["cmd", "/c", "exit"])] {
        command(program).args(arguments).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    }
    Path::new(env!("CARGO_TARGET_TMPDIR"))
        .with_file_name(TARGET)
        .join("debug/tracesift.exe")
        .display()
        .to_string()
});

fn windows() -> Desk {
    let mut desk = Desk::new(10).with("LC_ALL", "C.UTF-8").with("DISPLAY", "");
    (desk.runner, desk.tracesift) = (with_toolchain("wine"), EXECUTABLE.clone());
    desk.dotnet = format!("Z:{}", tools().join("dotnet-windows/dotnet/dotnet.exe").display());
    desk
}

#[test]
fn counts_are_exact() {
    crate::calls::check_counts_on_many_threads(&windows());
}

#[test]
fn exceptions_leave_a_true_tree() {
    crate::exceptions::check_exceptions(&windows());
}

#[test]
fn values_are_those_that_were_passed() {
    crate::values::check_values(&windows());
    crate::signatures::check_signatures(&windows());
    crate::signatures::check_signatures(&windows().with("DOTNET_TieredCompilation", "0"));
}

#[test]
fn attaching_gives_what_launching_does() {
    let desk = windows().attaching();
    crate::attach::check_same_as_launch(&windows(), &desk, "--detailed");
    crate::exceptions::check_exceptions(&desk);
    crate::values::check_values(&desk);
}

#[test]
fn a_session_is_traced_asked_and_killed() {
    let desk = windows();
    let started = desk
        .launching("dotnet start --detailed", "Calls.Tick")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    assert!(started.unwrap().success());
    eventually("it ticks", || desk.stdout("dotnet watch --duration 0.3 --method Add").contains("Add(1, 2)"));
    crate::sessions::check_statics(&desk);
    desk.stdout("dotnet stop --kill");
    assert_eq!(desk.json("dotnet sessions --all")["sessions"][0]["status"], "terminated");
    let variables = desk.json("dotnet env");
    assert_eq!(variables["COR_PROFILER_PATH"], variables["CORECLR_PROFILER_PATH"].as_str().unwrap());
}
