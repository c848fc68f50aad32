//! A large real program.

use tracesift_testkit::{succeed, tools};

use crate::support::{Desk, text};

const SCRIPT: &str = "
    function Get-Square($n) { $n * $n }
    $sum = 1..20 | ForEach-Object { Get-Square $_ } | Where-Object { $_ % 2 } | Measure-Object -Sum
    try { Get-Item /no/such/file -ErrorAction Stop } catch { 'missing' }
    Join-Path (-join ('nee', 'dle')) $sum.Sum
    exit 3";

fn powershell(desk: &Desk, before: &str, script: &str) -> std::process::Output {
    let pwsh = tools().join("dotnet10/powershell/pwsh").display().to_string();
    let mut command = if before.is_empty() { desk.program(&pwsh) } else { desk.command(before) };
    command.args((!before.is_empty()).then_some(&pwsh)).args(["-NoProfile", "-Command", script]);
    command
        .env("POWERSHELL_TELEMETRY_OPTOUT", "1")
        .env("POWERSHELL_UPDATECHECK", "Off")
        .env("HOME", desk.folder.path());
    command.output().unwrap()
}

#[test]
fn with_everything_hooked_a_cmdlet_is_found_by_its_argument() {
    let desk = Desk::new(10);
    let traced =
        powershell(&desk, "dotnet trace --ignore-default-blacklist --detailed -o calls.sift --", SCRIPT);
    assert_eq!((traced.status.code(), text(&traced.stdout).as_str()), (Some(3), "missing\nneedle/1330\n"));
    assert!(desk.counts("").values().sum::<u64>() > 1_000_000);
    let found = desk.frames("--string-value needle --type JoinPathCommand");
    assert_eq!(found[0]["name"], "Microsoft.PowerShell.Commands.JoinPathCommand.set_Path");
    assert!(
        desk.stdout("dotnet exceptions --type ActionPreference*")
            .contains("Cannot find path '/no/such/file'")
    );
}

#[test]
fn the_framework_that_powershell_carries_is_left_out_and_its_json_is_usable_there() {
    let desk = Desk::new(10);
    assert!(powershell(&desk, "dotnet trace -o calls.sift --", "1").status.success());
    assert!(!desk.counts("--module System.Management.Automation").is_empty());
    assert!(desk.counts("--module System.Linq,System.Collections*,System.Private.CoreLib").is_empty());

    succeed(&mut desk.launching("dotnet trace --detailed -o calls.sift", "Values.All"));
    let script = format!(
        "& '{}' dotnet frames calls.sift --method Echo --json | ConvertFrom-Json | ForEach-Object {{ $_.args[0].name }}",
        desk.tracesift[0]
    );
    assert_eq!(text(&powershell(&desk, "", &script).stdout), "value\nvalue\n");
}
