//! A large real program.

use std::process::{Command, Output};

use tracesift_testkit::{succeed, tools};

use crate::support::{Desk, Server, signal, text};

const SCRIPT: &str = "
    function Get-Square($n) { $n * $n }
    $sum = 1..20 | ForEach-Object { Get-Square $_ } | Where-Object { $_ % 2 } | Measure-Object -Sum
    try { Get-Item /no/such/file -ErrorAction Stop } catch { 'missing' }
    Join-Path (-join ('nee', 'dle')) $sum.Sum
    exit 3";

/// Has `before`, if given, launch it.
fn command(desk: &Desk, before: &str, script: &str) -> Command {
    let pwsh = tools().join("dotnet10/powershell/pwsh").display().to_string();
    let mut command = if before.is_empty() { desk.program(&pwsh) } else { desk.command(before) };
    command.args((!before.is_empty()).then_some(&pwsh)).args(["-NoProfile", "-Command", script]);
    command.env("POWERSHELL_TELEMETRY_OPTOUT", "1").env("POWERSHELL_UPDATECHECK", "Off");
    command.env("HOME", desk.folder.path());
    command
}

fn powershell(desk: &Desk, before: &str, script: &str) -> Output {
    command(desk, before, script).output().unwrap()
}

#[test]
fn with_its_whole_engine_rewritten_a_running_powershell_gives_the_same_output() {
    let desk = Desk::new(10);
    let script = include_str!("programs/Tour.ps1");
    let script = format!(
        "'ready'; while ([Console]::In.ReadLine()) {{ & {{ {script} }} | Out-String -Width 200; 'done' }}"
    );
    let mut server = Server::start(&mut command(&desk, "", &script));
    let plain = server.answer();
    assert!(plain.contains("needle/1330") && plain.lines().count() > 30, "{plain}");

    let options = "--whitelist System.Management.Automation --detailed --value-depth 2";
    let mut recorder = desk.record(&format!("dotnet trace -t {} {options}", server.child.id()));
    assert_eq!(server.answer(), plain);
    signal(recorder.id(), libc::SIGINT);
    let messages = std::io::read_to_string(recorder.stderr.take().unwrap()).unwrap();
    assert!(recorder.wait().unwrap().success() && !messages.contains("warning"), "{messages}");
    assert_eq!(server.answer(), plain);
    server.end();

    assert!(desk.counts("").len() > 4000);
    assert!(!desk.frames("--string-value needle --method MakePath").is_empty());
    assert!(desk.stdout("dotnet exceptions").contains("Cannot find path '/no/such/file'"));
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
        desk.tracesift
    );
    assert_eq!(text(&powershell(&desk, "", &script).stdout), "value\nvalue\n");
}
