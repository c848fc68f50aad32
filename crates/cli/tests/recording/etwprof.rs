//! etwprof's command line, on Linux.

use std::fs;

use tracesift_testkit::succeed;

use crate::support::*;

#[test]
fn senseless_command_lines_are_refused_with_the_reason() {
    let sandbox = Sandbox::new();
    let refusals = [
        ("-o=a.sift", "say what to record"),
        ("-t=1", "say where to write"),
        ("-t=1 -o=a.sift --outdir=.", "cannot be used with"),
        ("-t=1 -o=a.sift -- true", "not both"),
        ("-t= -o=a.sift", "give a process id"),
        ("-t=/bin/sh -o=a.sift", "without its folder"),
        ("-t=0 -o=a.sift", "no process can have this id"),
        ("-t=1 -o=", "a value is required"),
        ("-t=1 -o=a.txt", "must end in .sift or .etl"),
        ("-t=1 -o=a.etl", "only Windows records"),
        ("-t=1 -o=a.7z", "add --compress=7z"),
        ("-t=1 -o=a.sift --compress=7z", "must end in .7z"),
        ("-t=1 -o=a.sift --compress=zip", "possible values"),
        ("-t=1 --outdir=missing", "no folder \"missing\""),
        ("-t=1 -o=a.sift --rate=100x", "--rate"),
        ("-t=1 -o=a.sift --rate=20001", "--rate"),
        ("-t=1 -o=a.sift --mflags=2", "--mdump"),
        ("-t=1 -o=a.sift -m --mflags=zz", "hexadecimal"),
        ("-m -o=a.sift -- true", "needs a running process"),
        ("-t=1 -o=a.sift --waitchildren", "needs --children"),
        ("-t=1 -o=a.sift --enable=*A:1:256", "256"),
        ("-t=1 -o=a.sift -", "unexpected argument"),
        ("-t=1 -o=a.sift word", "unexpected argument"),
        ("@missing.txt", "missing.txt"),
    ];
    for (arguments, reason) in refusals {
        expect(&mut sandbox.tracesift(&format!("profile --noaction {arguments}")), 2, reason);
    }
    expect(&mut sandbox.tracesift(""), 2, "Usage");
    succeed(&mut sandbox.tracesift("profile --noaction -t=1 -o=a.sift"));
    assert!(sandbox.files().is_empty());
}

#[test]
fn a_windows_provider_fails_clearly() {
    let sandbox = Sandbox::new();
    for provider in ["Microsoft-Windows-RPC", "{6ad52b32-d609-4be9-ae07-ce8dae937e39}:0x4"] {
        let arguments = format!("profile -o=a.sift --enable={provider} -- true");
        expect(&mut sandbox.tracesift(&arguments), 1, "which only Windows has");
    }
    assert!(sandbox.files().is_empty());
}

#[test]
fn the_last_value_wins_and_variables_and_extensions_are_filled_in() {
    let sandbox = Sandbox::new();
    let arguments = "profile -v -d --nologo --scache --compress=etw --rate=100 --rate=500 -o=first -o=%STEM%-100% -- true";
    succeed(sandbox.tracesift(arguments).env("STEM", "second"));
    assert_eq!(sandbox.trace("second-100%.sift").info.sample_interval_ns, 2_000_000);
    assert_eq!(sandbox.files().len(), 1);
}

#[test]
fn a_response_file_gives_the_same_result_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let text = "# Options\r\n  --rate=250\t-o \"né a.sift\"\r\n\r\n-- echo \"two  words\"\r\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    let plain = [text.replace('\r', ""), text.into(), format!("\u{feff}{text}")].map(String::into_bytes);
    for content in plain.into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
        fs::write(sandbox.path("my options"), content).unwrap();
        assert_eq!(stdout(sandbox.tracesift("profile").args(["@my options", "@more"])), "two  words @more\n");
        assert_eq!(sandbox.trace("né a.sift").info.sample_interval_ns, 4_000_000);
        fs::remove_file(sandbox.path("né a.sift")).unwrap();
    }
}

#[test]
fn a_bad_response_file_is_named_with_the_cause() {
    let sandbox = Sandbox::new();
    let cases: [(&[u8], _); 5] = [
        (b"", "holds no arguments"),
        (b"-v @other", "cannot nest"),
        (b"-o caf\xe9.sift", "save it as UTF-8"),
        (b"-\0v\0", "save it as UTF-8"),
        (&[b' '; 2 << 20], "larger than 1 MiB"),
    ];
    for (content, cause) in cases {
        fs::write(sandbox.path("options"), content).unwrap();
        let output = expect(&mut sandbox.tracesift("profile @options"), 2, cause);
        assert!(String::from_utf8_lossy(&output.stderr).contains("\"options\""));
    }
}

#[test]
fn outdir_names_an_archive_that_7zip_opens() {
    let sandbox = Sandbox::new();
    let target = sandbox.start_workload(FOREVER);
    let arguments = format!("profile -t={} --outdir=%TMP% --compress=7z --duration=0.5", target.pid());
    succeed(sandbox.tracesift(&arguments).env("TMP", sandbox.path("")));
    let [archive] = &sandbox.files()[..] else { panic!("{:?}", sandbox.files()) };
    let time =
        archive.strip_prefix(&format!("{}[{}]-", sandbox.name.replace('.', "_"), target.pid())).unwrap();
    assert_eq!(time.replace(|letter: char| letter.is_ascii_digit(), "0"), "0000-00-00(00-00-00).0z");
    succeed(sandbox.command("7z").args(["x", archive]));
    assert!(samples_in(&sandbox.trace(archive.replace(".7z", ".sift")), "sixty") > 0);
}

#[test]
fn each_target_gets_a_minidump_that_llvm_reads() {
    let sandbox = Sandbox::new();
    let targets = [sandbox.start_workload(FOREVER), sandbox.start_workload(FOREVER)];
    if !is_root() {
        return tracesift_testkit::skip("dumping a process that is no descendant may need root");
    }
    let dump_sizes = |flags: &str| {
        succeed(
            &mut sandbox
                .tracesift(&format!("profile -t={} -m {flags} -o=a.sift --duration=0.5", sandbox.name)),
        );
        assert_eq!(sampled_pids(&sandbox.trace("a.sift")).len(), 2, "the targets run on");
        targets.each_ref().map(|target| {
            let is_dump =
                |file: &String| file.contains(&format!("[{}]", target.pid())) && file.ends_with(".dmp");
            let dump = sandbox.path(sandbox.files().into_iter().find(is_dump).unwrap());
            let listing = stdout(sandbox.command("obj2yaml").arg(&dump));
            let threads: Vec<_> =
                listing.lines().filter_map(|line| line.split_once("- Thread Id:")).collect();
            assert_eq!(
                Vec::from_iter(threads.iter().map(|(_, id)| id.trim())),
                [format!("0x{:X}", target.pid())]
            );
            assert!(
                listing.lines().any(|line| line.contains("Module Name:") && line.contains(&sandbox.name))
            );
            let bytes = dump.metadata().unwrap().len();
            fs::remove_file(dump).unwrap();
            bytes
        })
    };
    assert!(dump_sizes("--mflags=0x2")[0] > dump_sizes("")[0] + 100_000);
    let changes = libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED;
    // SAFETY: the pointer is to a live integer.
    let changed = unsafe { libc::waitpid(targets[0].pid().cast_signed(), &mut 0, changes) };
    assert_eq!(changed, 0, "a shell must not see its job stop");
}
