//! The examples of etwprof's usage page. `D:` is a folder of the test.

use crate::machine::*;

const RPC: &str =
    "EnableTraceEx2 enable 6ad52b32-d609-4be9-ae07-ce8dae937e39 keywords=ffffffffffffffff level=255";
const DEBUG_PRIVILEGE: &str = "AdjustTokenPrivileges 20";
const WIN32K: &str = "EnableTraceEx2 enable 8c416c79-d49b-4f01-a467-e56d3aa8234c";

/// Returns the names of the files in `D:\temp`, with `PID` for the target's and without the time.
#[track_caller]
fn example(line: &str, calls: &[&str]) -> Vec<String> {
    let machine = Machine::new();
    std::fs::create_dir_all(machine.path("temp")).unwrap();
    std::fs::create_dir_all(machine.path("folder")).unwrap();
    let drive = machine.windows_path("");
    machine.write("folder/some parameters.txt", format!("-t=notepad.exe\r\n\"--outdir={drive}temp\"\r\n"));
    let (_target, pid) = machine.start_target("notepad.exe");
    let line = line.replace(r"D:\", &drive).replace("17816", &pid.to_string());
    // Doubled, the sign gets past cmd.
    let line = format!("tracesift profile {}", line.replace('%', "%%"));
    let mut recorder = machine.batch(&[&format!("set TMP={drive}temp"), &line]);
    machine.await_call(&mut recorder, "ProcessTrace");
    machine.quit();
    recorder.wait().successfully();
    machine.assert_calls(calls);
    machine.assert_as_found();
    let described = |name: String| {
        let path = format!("temp/{name}");
        match name.rsplit_once('.').unwrap().1 {
            "dmp" => assert!(std::fs::read(machine.path(&path)).unwrap().starts_with(b"MDMP")),
            _ => assert_eq!(machine.info(&path)["processes"][0]["name"], "notepad.exe"),
        }
        match name.split_once(&format!("[{pid}]-")) {
            Some((program, rest)) => format!("{program}[PID]{}", &rest[20..]),
            None => name,
        }
    };
    machine.files("temp").into_iter().map(described).collect()
}

/// One test, because a name means every such process, those of other tests included.
#[test]
fn the_examples_that_attach_work_unchanged() {
    let etl = ["notepad_exe[PID].etl"];
    assert_eq!(example(r"-t=notepad.exe -o=D:\temp\mytrace.etl", &[]), ["mytrace.etl"]);
    let switches =
        ["StartTraceW flags=0x1000817", "TraceSetInformation-3 3d6fa8d1/36 3d6fa8d1/50 ce1dbfb4/46"];
    assert_eq!(
        example("-t=17816 --outdir=%TMP% --cswitch --compress=7z", &switches),
        ["notepad_exe[PID].7z"]
    );
    let files = example(
        r"-v --nologo -t=notepad.exe --outdir=D:\temp -m --rate=100 --children",
        &["TraceSetInformation-5 0 100000"],
    );
    assert_eq!(files, ["notepad_exe[PID].dmp", "notepad_exe[PID].etl"]);
    assert_eq!(example(r#"@"D:\folder\some parameters.txt""#, &[]), etl);

    let enable = |providers: &str, calls: &[&str]| {
        assert_eq!(example(&format!("-t=notepad.exe --outdir=%TMP% --enable={providers}"), calls), etl);
    };
    enable("Microsoft-Windows-RPC", &[RPC]);
    let hashed = tracesift_plan::Guid::of_name("MyTraceloggerProvider");
    enable(
        "*MyTraceloggerProvider:0xff",
        &[&format!("EnableTraceEx2 enable {hashed} keywords=ff level=255")],
    );
    enable(
        "Microsoft-Windows-Win32k:~0x0200000010000000:4'stack'",
        &[&format!("{WIN32K} keywords=fdffffffefffffff level=4 stack")],
    );
    enable(
        "Microsoft-Windows-Win32k:~0x10000000:'stack'+Microsoft-Windows-RPC+37f342ed-e45c-4b26-b3fe-450af9817fcd:0xff",
        &[
            &format!("{WIN32K} keywords=ffffffffefffffff level=255 stack"),
            RPC,
            "EnableTraceEx2 enable 37f342ed-e45c-4b26-b3fe-450af9817fcd keywords=ff level=255",
        ],
    );
}

#[test]
fn the_example_that_launches_works_unchanged() {
    let machine = Machine::new();
    let outdir = format!("--outdir={}", machine.windows_path(""));
    machine.run(&["profile", &outdir, "--", r"C:\Windows\System32\cmd.exe", "/C", "exit"]).successfully();
    let file = machine
        .files("")
        .into_iter()
        .find(|name| name.starts_with("cmd_exe[") && name.ends_with(".etl"))
        .unwrap();
    assert_eq!(machine.info(&file)["complete"], true);
}

#[test]
fn the_stack_cache_gets_the_size_that_etwprof_asks_for() {
    let machine = Machine::new();
    machine.record(&["-o=out.etl", "--scache"]);
    machine.assert_calls(&["TraceSetInformation-24 1 41943040 40961"]);
}

#[test]
fn a_windows_parent_sees_the_statuses_of_etwprof() {
    let machine = Machine::new();
    let lines = ["--version", "profile --nonsense", "profile -t=absent.exe -o=out.etl"];
    let lines = lines.map(|line| format!("tracesift {line} >nul\r\n@echo %errorlevel%"));
    let ended = machine.batch(&lines.each_ref().map(String::as_str)).wait();
    assert_eq!(Vec::from_iter(ended.output.split_whitespace()), ["0", "260", "262"], "{ended:#?}");
}

#[test]
fn a_minidump_follows_its_flags_and_other_readers_open_it_and_the_archive() {
    let machine = Machine::new();
    machine.record(&["-o=out.7z", "--compress=7z", "-m", "--mflags=0x4"]);
    machine.assert_calls(&[DEBUG_PRIVILEGE]);
    let dump = machine.files("").into_iter().find(|name| name.ends_with(".dmp")).unwrap();
    let described = machine.tool("obj2yaml", &[&dump]);
    let flags = described.lines().find_map(|line| line.strip_prefix("Flags:"));
    assert_eq!(flags.map(str::trim), Some("0x4"));
    assert!(described.contains("ThreadList") && described.contains("target.exe"));
    machine.tool("7z", &["x", "out.7z"]);
    assert_eq!(machine.info("out.etl")["processes"][0]["name"], "target.exe");
}

#[test]
fn compress_off_gives_a_plain_etl() {
    let is_compressed = |option| {
        let machine = Machine::new();
        machine.record(&["-o=out.etl", option]);
        let reader = tracesift_etl::Reader::new(std::fs::File::open(machine.path("out.etl")).unwrap());
        reader.unwrap().header().mode & 0x0400_0000 != 0
    };
    assert_eq!(["--compress=off", "--compress=etw"].map(is_compressed), [false, true]);
}
