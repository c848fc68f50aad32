//! What any installed executable owes a shell: completions, a man page, quiet pipes and no unwanted colour.
#![cfg(unix)]

use std::process::Command;

use tracesift_testkit::succeed;

/// What a bash script prints, with tracesift on its PATH and an empty working folder.
#[track_caller]
fn shell(script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut bash = Command::new("bash");
    bash.args([
        "-eo",
        "pipefail",
        "-c",
        &format!("PATH=${{0%/*}}:$PATH; {script}"),
        env!("CARGO_BIN_EXE_tracesift"),
    ]);
    bash.env_remove("NO_COLOR")
        .env_remove("CLICOLOR_FORCE")
        .env("TERM", "xterm")
        .env("XDG_STATE_HOME", folder.path());
    String::from_utf8(succeed(bash.current_dir(&folder)).stdout).unwrap()
}

#[test]
fn bash_completes_commands_and_options() {
    let complete = r#". <(tracesift completions bash)
        try() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _tracesift "$1" "${*: -1}" "${*: -2:1}"; echo "${COMPREPLY[*]}"; }
        try tracesift symb; try tracesift profile --csw"#;
    assert_eq!(shell(complete), "symbolize\n--cswitch\n");
}

#[test]
fn fish_completes_and_zsh_parses_its_script() {
    let fish = r#"tracesift completions fish >script; HOME=$PWD fish -Nc 'source script; complete -C "tracesift profile --csw"'"#;
    assert!(shell(fish).starts_with("--cswitch"));
    shell("tracesift completions zsh >script; zsh -n script; grep -q cswitch script");
    assert!(shell("tracesift completions powershell").contains("Register-ArgumentCompleter"));
}

#[test]
fn the_man_page_renders_without_warnings_and_covers_nested_commands() {
    let page = shell(
        "tracesift man | preconv -e utf8 | groff -man -Tutf8 -P-cbou -wall -Wbreak 2>warnings; cat warnings >&2; test ! -s warnings",
    );
    for part in ["TRACESIFT RUN", "TRACESIFT DOTNET TRACE", "--cswitch", "tracesift run python3 slow.py\n"] {
        assert!(page.contains(part), "no {part} in:\n{page}");
    }
}

const RECORD: &str =
    "tracesift profile -o a.sift --rate 10000 --cswitch -- tracesift demo-workload 0.1 2>log";

const COMMANDS: &str = "--help man 'completions bash' profiles 'profiles CPU --export' status 'info a.sift' \
    'report a.sift' 'report a.sift --json' 'report a.sift --tree callers' 'events a.sift' 'diff a.sift a.sift' \
    'symbolize a.sift' 'export a.sift --format collapsed' 'export a.sift --format pprof' \
    'export a.sift --format firefox' 'export a.sift --format speedscope' 'export a.sift --format chrome' \
    'export a.sift --format svg' 'export a.sift --format html' 'export a.sift --format sift'";

#[test]
fn a_closed_pipe_ends_output_quietly() {
    // Descriptor 4 is a pipe whose only reader has gone.
    let script = format!(
        r#"{RECORD}; mkfifo pipe; exec 3<>pipe 4>pipe 3<&-
        for command in {COMMANDS}; do
            tracesift $command >&4 2>log || echo "$command: status $?"
            ! grep -iE 'pipe|panic' log || echo "from $command"
        done
        tracesift info absent 2>&4 || echo "status $?""#
    );
    assert_eq!(shell(&script), "status 1\n");
}

#[test]
fn colour_needs_a_terminal_and_no_color_turns_it_off() {
    let script = format!(
        r#"{RECORD}
        colours() {{ "$@" </dev/null 2>&1 | grep -acP '\e\[[0-9;]*[1-9][0-9;]*m' || true; }}
        for command in --help 'info a.sift' 'report a.sift' 'diff a.sift a.sift' profiles 'run --no-view true'; do
            [[ $(colours script -qec "tracesift $command" /dev/null) != 0 || $command = run* ]] || echo "$command has none"
            [[ $(NO_COLOR=1 colours script -qec "tracesift $command" /dev/null) = 0 ]] || echo "$command ignores NO_COLOR"
            [[ $(colours tracesift $command) = 0 ]] || echo "$command colours a pipe"
        done"#
    );
    assert_eq!(shell(&script), "");
}
