//! The runtime is the judge of what is read from ReadyToRun files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;

use tracesift_runtimes::channel::{Channel, SessionProvider, SessionSettings};
use tracesift_runtimes::code::Label;
use tracesift_runtimes::nettrace;
use tracesift_symbols::{ImageId, Symbolizer};
use tracesift_trace::{Frame, Module, ModuleId, ModuleKind, Trace, Value};

use crate::clr::RUNTIMES;
use crate::support::*;

fn rundown(pid: u32) -> Vec<u8> {
    let providers = vec![SessionProvider { name: "None".into(), keywords: 0, level: 1 }];
    let channel = Channel::open(pid).unwrap();
    let settings = SessionSettings { providers, buffer_megabytes: 64, rundown: true, stacks: false };
    let ((session, mut stream), mut bytes) = (channel.start_session(&settings).unwrap(), Vec::new());
    std::thread::scope(|scope| {
        scope.spawn(|| channel.stop_session(session).unwrap());
        stream.read_to_end(&mut bytes).unwrap();
    });
    bytes
}

fn add_assembly(trace: &mut Trace, path: &str) -> ModuleId {
    let identity = ImageId::read(&File::open(path).unwrap()).unwrap().into();
    trace.modules.push(Module { identity, ..Module::new(ModuleKind::Pe, path.as_bytes()) })
}

#[test]
fn every_method_has_the_name_that_the_runtime_gives_it() {
    for runtime in RUNTIMES {
        let bench = Bench::new();
        let mut worker = bench.serve("", runtime);
        ["library", "dynamic", "events"].into_iter().for_each(|command| worker.ask(command));
        let (stream, mut trace) = (rundown(worker.child.id()), Trace::default());

        // An image starts where the first bytes of its file are first mapped privately.
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", worker.child.id())).unwrap();
        let (mut bases, mut images) = (BTreeMap::new(), Vec::new());
        for fields in maps.lines().map(|line| Vec::from_iter(line.split_whitespace())) {
            let [range, rights @ ("r--p" | "r-xp"), _, _, _, path] = fields[..] else { continue };
            let [start, end] = <[_; 2]>::from(range.split_once('-').unwrap())
                .map(|hex| u64::from_str_radix(hex, 16).unwrap());
            let base = *bases.entry(path).or_insert(start);
            if rights == "r-xp" && path.ends_with(".dll") {
                images.push((start..end, base, add_assembly(&mut trace, path)));
            }
        }
        let (listed, mut expected) = (nettrace::read(&stream[..], true).unwrap(), Vec::new());
        for event in listed
            .events
            .rows
            .iter()
            .filter(|event| listed.event_types[event.kind].name == "Method/DCStopVerbose")
        {
            let fields = ["MethodStartAddress", "MethodSize", "MethodNamespace", "MethodName"]
                .map(|name| field(&listed, event, name));
            let [
                Value::Hex(start),
                Value::Unsigned(size) | Value::Hex(size),
                Value::Text(owner),
                Value::Text(name),
            ] = fields
            else {
                panic!("{fields:?}")
            };
            let Some(&(_, base, module)) = images.iter().find(|image| image.0.contains(&start)) else {
                continue;
            };
            for address in [start - base, start + size - 1 - base] {
                expected.push((
                    trace.frames.intern(Frame { module, address }),
                    Label::of_method(&owner, &name, None).name,
                ));
            }
        }
        Symbolizer::default().name_frames(&mut trace);
        let name = |frame| {
            trace
                .symbols
                .of(frame)
                .first()
                .map(|at| &trace.strings[trace.symbols.functions[at.function].name])
        };
        let wrong: Vec<_> = expected
            .iter()
            .map(|(frame, right)| (name(*frame), right))
            .filter(|(found, right)| *found != Some(right))
            .collect();
        assert!(
            expected.len() > 1000 && wrong.is_empty(),
            "{} of {}: {:?}",
            wrong.len(),
            expected.len(),
            &wrong[..wrong.len().min(20)]
        );

        let (mut decoder, mut count) = (nettrace::Decoder::since(0), 0);
        stream.chunks(997).for_each(|piece| decoder.push(piece, |_| count += 1).unwrap());
        assert!(decoder.has_ended() && Some(count) == listed.info.source_records);
    }
}

/// PowerShell comes with this assembly, which is precompiled and embeds its PDB.
const ASSEMBLY: &str = "dotnet10/powershell/Humanizer.dll";

#[test]
fn a_line_is_the_one_in_the_runtimes_own_stack_trace() {
    let calls = "{ $r::ToRoman(0) }, { $r::FromRoman('?') }, { [Humanizer.Bytes.ByteSize]::Parse('?') }";
    let script = format!(
        "Add-Type -Path '{}'; $r = [Humanizer.RomanNumeralExtensions]
         {calls} | ForEach-Object {{ try {{ & $_ }} catch {{ $_.Exception.InnerException.StackTrace.Split(\"`n\")[0] }} }}",
        tool(ASSEMBLY)
    );
    let options = "--enable Microsoft-Windows-DotNETRuntime:0x8000:4:'stack'";
    let (profile, printed) =
        Bench::new().run(options, &[&tool("dotnet10/powershell/pwsh"), "-NoProfile", "-Command", &script]);
    let thrower = |stack| profile.places(stack).find(|place| place.0.starts_with("Humanizer."));
    let mut found =
        Vec::from_iter(profile.events("Exception/Start").iter().filter_map(|event| thrower(event.stack)));
    found.dedup();
    let found = Vec::from_iter(found.into_iter().map(|(_, file, line)| format!("{file}:line {line}")));
    assert_eq!(found, Vec::from_iter(printed.lines().map(|line| line.split_once(" in ").unwrap().1)));
    assert_eq!(found.len(), 3);
}

#[test]
fn a_damaged_assembly_gives_no_panic() {
    let (bench, original) = (Bench::new(), std::fs::read(tool(ASSEMBLY)).unwrap());
    let (path, mut named) = (bench.path("Damaged.dll").display().to_string(), 0);
    for round in 0..60 {
        let mut damaged = original.clone();
        // The headers stay, so that the file keeps its identity.
        damaged
            .iter_mut()
            .skip(1024 + round)
            .step_by(101 + round * round)
            .for_each(|byte| *byte = !byte.rotate_left(round as u32));
        std::fs::write(&path, &damaged).unwrap();
        let mut trace = Trace::default();
        let module = add_assembly(&mut trace, &path);
        (0..damaged.len() as u64)
            .step_by(1999)
            .for_each(|address| _ = trace.frames.intern(Frame { module, address }));
        named += Symbolizer::default().name_frames(&mut trace)[0].named;
    }
    assert!(named > 0, "no damaged file was read at all");
}
