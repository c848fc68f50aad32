use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use tracesift_plan::wprp::{self, Spec};
use tracesift_plan::{Buffers, Options, Plan};

fn load(text: &str) -> Result<Plan, String> {
    wprp::load(&Spec::parse(text), false).map(|(_, plan)| plan).map_err(|error| error.to_string())
}

fn file(definitions: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?>\n<WindowsPerformanceRecorder>\n<Profiles>\n{definitions}\n</Profiles>\n</WindowsPerformanceRecorder>\n"
    )
}

/// Resolves `selector` in a file with these bytes. Messages call the file `F`.
fn resolve(bytes: impl AsRef<[u8]>, selector: &str) -> Result<Plan, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a b!.wprp").display().to_string();
    std::fs::write(&path, bytes).unwrap();
    let mut plan = load(&format!("{path}{selector}")).map_err(|message| message.replace(&path, "F"))?;
    plan.warnings.iter_mut().for_each(|warning| *warning = warning.replace(&path, "F"));
    Ok(plan)
}

fn assert_survives_export(spec: &str) {
    let (entry, plan) = wprp::load(&Spec::parse(spec), false).unwrap();
    let again = resolve(wprp::export(&entry, &plan), "").unwrap();
    assert_eq!(again.warnings, [""; 0], "{spec}");
    let comparable = |mut plan: Plan| {
        plan.collectors.iter_mut().for_each(|collector| collector.id.clear());
        plan.collectors.sort_by_key(|collector| collector.name.clone());
        plan.providers.sort_by_key(|provider| (provider.collector.clone(), provider.source.to_string()));
        Plan { warnings: Vec::new(), ..plan }
    };
    assert_eq!(comparable(again), comparable(plan), "{spec}");
}

#[test]
fn the_profiles_of_mso_scripts_resolve_as_expected() {
    let Some(folder) = tracesift_testkit::shared("wprp") else { return };
    let expected: Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let mut count = 0;
    for (name, profiles) in expected["files"].as_object().unwrap() {
        for (id, expected) in profiles.as_object().unwrap() {
            let spec = format!("{}!{id}", folder.join(name).display());
            let plan = json!(load(&spec).unwrap());
            assert_eq!(
                (&plan["system_keywords"], &plan["stacks"]),
                (&expected["system_keywords"], &expected["system_stacks"]),
                "{spec}"
            );
            assert_eq!(plan["heap_process_ids"], expected["heap_process_ids"], "{spec}");
            let no_counters = json!({"sampled": [], "gathered": [], "gathered_on": [], "strict": false});
            assert_eq!(
                &plan["counters"],
                Some(&expected["hardware_counters"]).filter(|value| !value.is_null()).unwrap_or(&no_counters)
            );

            let providers = |list: &Value| -> BTreeMap<String, Value> {
                let comparable = |mut provider: Value| {
                    provider
                        .as_object_mut()
                        .unwrap()
                        .retain(|key, _| !["ids", "filters_dropped", "guid", "strict"].contains(&&**key));
                    (format!("{} {}", provider["collector"], provider["name"]), provider)
                };
                list.as_array().unwrap().iter().cloned().map(comparable).collect()
            };
            assert_eq!(providers(&plan["providers"]), providers(&expected["event_providers"]), "{spec}");
            let largest = |list: &Value| {
                let mut by_name = BTreeMap::new();
                for collector in list.as_array().unwrap() {
                    let sizes = ["/buffers", "/buffer_size_kb", "/stack_caching/cache_size"]
                        .map(|key| collector.pointer(key).and_then(Value::as_u64));
                    let known = by_name
                        .entry(format!("{} {}", collector["kind"], collector["name"]))
                        .or_insert(sizes);
                    *known = std::array::from_fn(|index| known[index].max(sizes[index]));
                }
                by_name
            };
            assert_eq!(largest(&plan["collectors"]), largest(&expected["collectors"]), "{spec}");
            assert_survives_export(&spec);
            count += 1;
        }
    }
    assert_eq!(count, 82);
}

#[test]
fn every_built_in_profile_resolves_and_exports() {
    let entries = Spec::parse("").with_document(|document| Ok(document.profiles())).unwrap();
    assert!(entries.len() >= 9 * 4);
    for entry in entries {
        assert_eq!(load(&entry.id).unwrap().warnings, [""; 0]);
        assert_survives_export(&entry.id);
    }
    assert!(
        load("cpu").unwrap().has_keyword("ReadyThread")
            && !load("CPU.light").unwrap().has_keyword("ReadyThread")
    );
    assert!(load("Nothing").unwrap_err().contains("GeneralProfile, CPU"));
}

const LAYERED: &str = r#"<SystemCollector Id="S" Name="Kernel"><Buffers Value="8"/></SystemCollector>
<EventCollector Id="E" Name="Events"><Buffers Value="0.5" PercentageOfTotalMemory="true"/></EventCollector>
<SystemProvider Id="K" Base="SystemProvider_Base"><Keywords Operation="Add"><Keyword Value="cswitch"/></Keywords></SystemProvider>
<EventProvider Id="A" Name="*Caf&#233;" Stack="true"><Keywords><Keyword Value="0x3"/><Keyword Value="16"/></Keywords></EventProvider>
<EventProvider Id="B" Name="sched/sched_wakeup"/>
<Profile Id="My.App.Verbose.File" Name="My.App" DetailLevel="Verbose" LoggingMode="File"><Collectors>
  <SystemCollectorId Value="S"><SystemProviderId Value="K"/></SystemCollectorId>
  <EventCollectorId Value="E"><EventProviders><EventProviderId Value="A"/><EventProviderId Value="B"/></EventProviders></EventCollectorId>
</Collectors></Profile>
<Profile Id="My.App.Light.File" Name="My.App" DetailLevel="Light" LoggingMode="File" Base="My.App.Verbose.File"><Collectors Operation="Add">
  <SystemCollectorId Value="S"><Buffers Value="2"/>
    <SystemProviderId Value="K"><Keywords Operation="Remove"><Keyword Value="CSwitch"/></Keywords></SystemProviderId>
  </SystemCollectorId>
  <EventCollectorId Value="E">
    <EventProviders Operation="Remove"><EventProviderId Value="B"/></EventProviders>
    <EventProviders Operation="Add"><EventProviderId Value="A"><Keywords Operation="Remove"><Keyword Value="1"/></Keywords></EventProviderId></EventProviders>
  </EventCollectorId>
</Collectors></Profile>"#;

#[test]
fn a_derived_profile_edits_what_it_inherits() {
    let verbose = resolve(file(LAYERED), "!My.App").unwrap();
    assert_eq!(verbose.system_keywords, ["CSwitch", "Loader", "ProcessThread"]);
    assert_eq!((verbose.providers[0].keywords, verbose.providers[1].source.is_linux()), (0x13, true));
    assert!(verbose.warnings[0].ends_with("stand-ins are used for SystemProvider_Base"));
    for selector in ["!my.app.light", ".Light", "!My.App.Light.File"] {
        let light = resolve(file(LAYERED), selector).unwrap();
        assert_eq!(light.system_keywords, ["Loader", "ProcessThread"]);
        assert_eq!(light.collectors[0].buffers, Some(Buffers::Count(2)));
        assert_eq!(
            light.providers.iter().map(|one| (one.source.to_string(), one.keywords)).collect::<Vec<_>>(),
            [("*Café".to_owned(), 0x12)]
        );
    }
}

#[test]
fn the_way_that_a_file_was_saved_does_not_matter() {
    let text = file(LAYERED);
    let utf16 = |unit_bytes: fn(u16) -> [u8; 2]| {
        format!("\u{FEFF}{text}").encode_utf16().flat_map(unit_bytes).collect()
    };
    let variants: [Vec<u8>; 5] = [
        format!("\u{FEFF}{}", text.replace('\n', "\r\n")).into(),
        format!("\n\n  {}", text.replace("Value=\"", "value = \" ")).into(),
        [text.as_bytes(), b"<!-- \xA9 in a Windows code page -->"].concat(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in variants {
        assert_eq!(resolve(bytes, "!My.App"), resolve(&text, "!My.App"));
    }
}

#[test]
fn faults_are_reported_with_file_and_line() {
    for (from, to, message) in [
        ("Base=\"SystemProvider_Base\"", "Base=\"K\"", "F:6: the bases form a cycle, K -> K;"),
        (
            "<EventProviderId Value=\"B\"/></EventProviders></E",
            "<EventProviderId Value=\"C\"/></EventProviders></E",
            "F:11: no <EventProvider> has the Id `C`",
        ),
        (
            "Value=\"0x3\"",
            "Value=\"0x3g\"",
            "F:7: Value=\"0x3g\" in <Keyword> must be a decimal or 0x number",
        ),
        ("Stack=\"true\"", "Stack=\"yes\"", "F:7: Stack=\"yes\" in <EventProvider> must be true or false"),
        ("</SystemProvider>", "", "F:22: this is not well-formed XML"),
        ("My.App", "Other", "F has no profile `My.App`; it has Other"),
    ] {
        let error = resolve(file(&LAYERED.replace(from, to)), "!My.App").unwrap_err();
        assert!(error.starts_with(message), "{error}");
    }
    assert!(resolve("<a>".repeat(200_000), "").unwrap_err().contains("nest more than 64 deep"));
    let unknown = resolve(file(&LAYERED.replace("cswitch\"/>", "Nap\"/><Snooze/>")), "").unwrap().warnings;
    assert!(
        unknown[0].starts_with("F:6: <Snooze> is not supported")
            && unknown[1].starts_with("F:6: the <Keyword> `Nap` is unknown")
    );
}

#[test]
fn options_and_variables_merge_into_one_plan() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("App.100.wprp"), file(LAYERED)).unwrap();
    let in_folder = |name: &str| Path::new(folder.path()).join(name).display().to_string();
    let options = Options {
        profiles: vec!["Handle.Light".to_owned()],
        wpt_wprp: Some(format!("{}!My.App; {};DotNET", in_folder("App.wprp"), in_folder("gone.wprp"))),
        wpt_xperf: Some("*café:0x100 + Other:::Stack".to_owned()),
        ..Options::default()
    };
    let plan = Plan::resolve(&options).unwrap();
    assert!(plan.has_keyword("Handle") && plan.records_switches());
    assert!(
        plan.warnings.iter().any(|warning| warning.ends_with("gone.wprp does not exist, and is skipped"))
    );
    let providers = plan.session_providers();
    assert_eq!((providers[0].keywords, providers[0].stack), (0x113, true));
    let names: Vec<_> = providers[1..].iter().map(|provider| provider.source.to_string()).collect();
    assert_eq!(
        names,
        [
            "sched/sched_wakeup",
            "Microsoft-Windows-DotNETRuntimeRundown",
            "Microsoft-Windows-DotNETRuntime",
            "Other"
        ]
    );
}
