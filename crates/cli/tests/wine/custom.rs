//! Providers, recording profiles and CPU counters, as calls to Windows and as what the file then holds.

use std::fs::File;

use tracesift_etl::decode::hook;
use tracesift_etl::{Composer, Descriptor, Header, NO_ID, Origin, Payload, Writer};
use tracesift_plan::Guid;

use crate::machine::*;
use crate::replay::record_replay;

const SHOP: &str = "11111111-2222-3333-4444-555555555555";

#[test]
fn a_manifest_event_of_the_target_keeps_its_fields_on_another_machine() {
    for file in ["out.etl", "out.sift"] {
        let machine = Machine::new();
        let header = Header {
            processors: 1,
            pointer_size: 8,
            perf_frequency: 1000,
            clock_type: 1,
            ..Header::default()
        };
        let mut writer =
            Writer::new(File::create(machine.path("source.etl")).unwrap(), &header, false).unwrap();
        let mut composer = Composer::default();
        for (time, pid, items) in [(10, 70_000, 42), (20, 70_004, 99)] {
            let origin = Origin { time, cpu: 0, pid, tid: pid + 8, pointer_size: 8 };
            let process = Payload::default().u64(0).u32(pid).zeros(28).narrow("shop.exe").zeros(6);
            writer.push(
                &composer
                    .kernel(Origin { pid: NO_ID, tid: NO_ID, ..origin }, hook::PROCESS_START, 4, &process.0)
                    .unwrap(),
            );
            let order = Descriptor { provider: Guid::parse(SHOP).unwrap(), id: 7, ..Descriptor::default() };
            writer.push(&composer.event(origin, order, &[], &u32::to_le_bytes(items)).unwrap());
        }
        writer.finish().unwrap();

        record_replay(&machine, &machine.path("source.etl"), 70_000, &["-o", file, "--enable=contoso-shop"]);
        let events = machine.on_linux(&["events", file, "--json", "--provider=Contoso-Shop"]);
        let event: serde_json::Value = serde_json::from_str(&events).unwrap();
        assert_eq!((&event["name"], &event["fields"]["Items"]), (&"Order".into(), &42.into()));
    }
}

#[test]
fn a_profile_becomes_keywords_stacks_filters_and_captures() {
    let machine = Machine::new();
    machine.write(
        "shop.wprp",
        r#"<WindowsPerformanceRecorder Version="1.0"><Profiles>
          <SystemCollector Id="kernel" Name="NT Kernel Logger"><BufferSize Value="512"/><Buffers Value="40"/></SystemCollector>
          <EventCollector Id="user" Name="User"/>
          <SystemProvider Id="system">
            <Keywords><Keyword Value="Registry"/><Keyword Value="Handle"/></Keywords>
            <Stacks><Stack Value="HandleCreate"/></Stacks>
          </SystemProvider>
          <EventProvider Id="shop" Name="Contoso-Shop" Level="4" Stack="true">
            <Keywords><Keyword Value="0x10"/></Keywords>
            <CaptureStateOnSave><Keyword Value="0x20"/></CaptureStateOnSave>
            <EventFilters FilterIn="true"><EventId Value="7"/><EventId Value="9"/></EventFilters>
          </EventProvider>
          <EventProvider Id="absent" Name="Contoso-Absent"/>
          <Profile Id="Shop.Verbose.File" Name="Shop" Description="" DetailLevel="Verbose" LoggingMode="File"><Collectors>
            <SystemCollectorId Value="kernel"><SystemProviderId Value="system"/></SystemCollectorId>
            <EventCollectorId Value="user"><EventProviders>
              <EventProviderId Value="shop"/><EventProviderId Value="absent"/>
            </EventProviders></EventCollectorId>
          </Collectors></Profile>
        </Profiles></WindowsPerformanceRecorder>"#,
    );
    machine.record(&["-o=out.etl", "--profile=shop.wprp!Shop"]).assert(0, "Contoso-Absent");
    machine.assert_calls(&[
        "StartTraceW flags=0x1020007 kb=512 least=40",
        "TraceSetInformation-3 ce1dbfb4/46 89497f50/32",
        "TraceSetInformation-4 1020007 0 0 0 40 0 0 0",
        &format!("EnableTraceEx2 enable {SHOP} keywords=10 level=4 stack 80000200:0100020007000900"),
        "ProcessTrace",
        &format!("EnableTraceEx2 capture {SHOP} keywords=20"),
        "ControlTraceW stop",
    ]);
}

#[test]
fn sampled_counters_get_their_intervals_and_give_them_back() {
    let machine = Machine::new();
    machine.record(&["-o=out.sift", "--pmc=cache-misses=8192,BranchMispredictions"]);
    machine.assert_calls(&[
        "TraceSetInformation-5 10 8192",
        "TraceSetInformation-3 ce1dbfb4/46 ce1dbfb4/47",
        "TraceSetInformation-6 10 11",
        "TraceSetInformation-4 1000007 400 0",
        "ControlTraceW stop",
        "TraceSetInformation-5 10 65536",
    ]);
}

#[test]
fn gathered_counters_are_read_at_context_switches() {
    let machine = Machine::new();
    machine.record(&["-o=out.sift", "--cpi"]);
    machine.assert_calls(&[
        "StartTraceW flags=0x1000017",
        "TraceSetInformation-9 19 26",
        "TraceSetInformation-8 3d6fa8d1/36",
    ]);
}

#[test]
fn the_variables_of_mso_scripts_are_followed() {
    let machine = Machine::new();
    let mut command = machine.tracesift(&["profile", "-o=out.etl", "--", "target.exe"]);
    command
        .env("WPT_XPERF", format!("Microsoft-Windows-RPC:::Stack + {SHOP}:0x00A4:4"))
        .env("WPT_WPRP", "Registry");
    machine.quit();
    Running::new(&mut command).wait().successfully();
    machine.assert_calls(&[
        "StartTraceW flags=0x1020007",
        "EnableTraceEx2 enable 6ad52b32-d609-4be9-ae07-ce8dae937e39 keywords=ffffffffffffffff level=5 stack",
        &format!("EnableTraceEx2 enable {SHOP} keywords=a4 level=4"),
    ]);
}

#[test]
fn all_built_in_profiles_start_together() {
    let machine = Machine::new();
    let names = "GeneralProfile CPU DiskIO FileIO Registry Network VirtualAllocation Handle DotNET";
    let options =
        Vec::from_iter(names.split(' ').flat_map(|name| ["--profile", name]).chain(["-o=out.sift"]));
    machine.record(&options);
    assert_eq!(machine.info("out.sift")["complete"], true);
}

#[test]
fn providers_and_counters_are_listed_without_rights() {
    let machine = Machine::new();
    machine.write("etw/token", "limited");
    let listing = |arguments: &[&str]| machine.run(arguments).successfully().output;
    assert!(listing(&["providers", "contoso"]).contains(SHOP));
    assert!(listing(&["providers", "Contoso-Shop"]).contains("Orders"));
    assert!(listing(&["counters"]).contains("BranchMispredictions"));
}
