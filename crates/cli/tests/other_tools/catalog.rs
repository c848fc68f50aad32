use serde_json::{Value, json};

use crate::{Folder, list, printed, refusal};

const PROFILE: &str = r#"<WindowsPerformanceRecorder><Profiles>
<EventCollector Id="E" Name="Events"/>
<EventProvider Id="P" Name="*Shop" Level="4" Stack="true"><Keywords><Keyword Value="0x30"/></Keywords></EventProvider>
<Profile Id="Shop.Verbose.File" Name="Shop" DetailLevel="Verbose" LoggingMode="File" Base="Registry.Light.File">
<Collectors Operation="Add"><EventCollectorId Value="E"><EventProviders><EventProviderId Value="P"/></EventProviders></EventCollectorId></Collectors>
</Profile></Profiles></WindowsPerformanceRecorder>"#;

fn column(rows: &Value, key: &str) -> Vec<String> {
    list(rows).iter().map(|row| row[key].as_str().unwrap().to_owned()).collect()
}

#[test]
fn profiles_are_listed_explained_and_exported() {
    let folder = Folder::new().with("shop.wprp", PROFILE);
    let built_in = column(&folder.json("profiles")["profiles"], "id");
    for name in "GeneralProfile CPU DiskIO FileIO Registry Network VirtualAllocation Handle DotNET".split(' ')
    {
        assert!(
            ["Light", "Verbose"].iter().all(|level| built_in.contains(&format!("{name}.{level}.File"))),
            "{name}"
        );
    }
    assert_eq!(column(&folder.json("profiles shop.wprp")["profiles"], "name"), ["Shop"]);

    let plan = folder.json("profiles shop.wprp!Shop CPU.Light");
    let provider = &plan["providers"][0];
    assert_eq!(
        [&provider["name"], &provider["keywords"], &provider["level"], &provider["stack"]],
        [&json!("*Shop"), &json!("0x0000000000000030"), &json!(4), &json!(true)]
    );
    assert!(
        list(&plan["system_keywords"]).contains(&json!("CSwitch"))
            && plan["warnings"][0].to_string().contains("stand-ins")
    );
    assert!(
        folder
            .text("profiles shop.wprp!Shop")
            .lines()
            .any(|line| line.starts_with("Registry") && line.contains("skipped"))
    );

    let exported = folder.text("profiles FileIO --export");
    let folder = folder.with("mine.wprp", exported);
    assert_eq!(folder.json("profiles mine.wprp!FileIO")["stacks"], folder.json("profiles FileIO")["stacks"]);
}

#[test]
fn a_bad_profile_or_variable_stops_a_recording_before_it_starts() {
    let folder = Folder::new().with("shop.wprp", PROFILE.replace("Value=\"P\"", "Value=\"Q\""));
    for (variable, value, message) in [
        (
            "WPT_XPERF",
            "A + B:::Stack + C:0x00A4:400:Stack",
            "C:0x00A4:400:Stack\n                           ^^^",
        ),
        ("WPT_WPRP", "CPU;shop.wprp!Shop", "shop.wprp:5: no <EventProvider> has the Id `Q`"),
    ] {
        let error = refusal(folder.command("profile --all --duration 1 -o out.sift").env(variable, value));
        assert!(
            error.contains(variable) && error.contains(message) && !folder.path("out.sift").exists(),
            "{error}"
        );
    }
}

#[test]
fn providers_are_listed_by_pattern_and_described_by_name() {
    let folder = Folder::new();
    let listed = &folder.json("providers --windows *cswitch")["providers"];
    assert_eq!(
        (column(listed, "name").join(" "), column(listed, "kind").join(", ")),
        ("CSwitch CompactCSwitch CSwitch".into(), "system keyword, system keyword, stack".into())
    );
    let text = folder.text("providers {E13C0D23-CCBC-4E12-931B-D9CC2EEE27E4}");
    assert!(
        text.starts_with("Microsoft-Windows-DotNETRuntime ")
            && text.lines().any(|line| line.starts_with("0x8000 ") && line.contains("Exception")),
        "{text}"
    );
    assert!(folder.error("providers no-such-thing").contains("nothing matches"));
}

#[cfg(target_os = "linux")]
#[test]
fn linux_lists_its_probes_tracepoints_and_counters() {
    let probe = r#"int main(void) { __asm__ volatile("1: nop\n.pushsection .note.stapsdt,\"?\",\"note\"\n.balign 4\n.4byte 8, 3f-2f, 3\n.asciz \"stapsdt\"\n"
        "2: .8byte 1b, 0, 0\n.asciz \"shop\"\n.asciz \"order\"\n.asciz \"-4@$7\"\n3: .balign 4\n.popsection"); write(1, "!", 1); read(0, &(char){0}, 1); }"#;
    let folder = Folder::new().with("shop.c", format!("#include <unistd.h>\n{probe}"));
    printed(&mut folder.program("cc", "shop.c -o shop"));
    assert_eq!(column(&folder.json("providers ./shop")["providers"], "name"), ["usdt/./shop/shop/order"]);
    assert_eq!(
        folder.json("providers usdt/./shop/shop/order")["providers"][0]["fields"],
        json!([{"name": "arg1", "type": "s32"}])
    );
    let piped = std::process::Stdio::piped;
    let mut running =
        folder.program(folder.path("shop"), "-").stdin(piped()).stdout(piped()).spawn().unwrap();
    std::io::Read::read_exact(running.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let of_process = folder.text(&format!("providers -t {} order", running.id()));
    running.wait().unwrap();
    assert!(of_process.contains("/shop/shop/order"), "{of_process}");

    let counters = folder.json("counters");
    assert!(column(&counters["counters"], "name").contains(&"page-faults".to_owned()));
    assert_eq!(
        list(&counters["counters"]).iter().any(|counter| counter["hardware"] == true),
        counters["why_no_hardware"].is_null()
    );

    // SAFETY: the call has no preconditions.
    if unsafe { libc::geteuid() } != 0 {
        return tracesift_testkit::skip("tracepoints need root");
    }
    assert!(
        column(&folder.json("providers sched/*")["providers"], "name")
            .contains(&"sched/sched_switch".to_owned())
    );
    assert!(
        column(&folder.json("providers sched:sched_switch")["providers"][0]["fields"], "name")
            .contains(&"next_pid".to_owned())
    );
}

#[test]
fn a_reg_file_covers_both_kinds_of_core() {
    let events = |name: &str| {
        json!({"Events": [
            {"EventName": name, "EventCode": "0xc4", "UMask": "0x01", "SampleAfterValue": "400009", "CounterMask": "2", "Invert": "0", "BriefDescription": "a \"b\"\n[c]"},
            {"EventName": "FIXED", "EventCode": "0x00", "UMask": "0x01", "Counter": "Fixed counter 0"},
        ]})
    };
    let map = "Family-model,Version,Filename,EventType\r\nGenuineIntel-6-97,V1,/big.json,hybridcore\r\nGenuineIntel-6-97,V1,/small.json,hybridcore\r\nGenuineIntel-6-55,V1,/old.json,core\r\n";
    let folder = Folder::new()
        .with("mapfile.csv", map)
        .with("big.json", events("BR.BIG").to_string())
        .with("small.json", events("BR\\SMALL").to_string());
    printed(
        &mut folder
            .command("counters --reg-file . r01c2 --family 6 --model 0x97 --descriptions -o events.reg"),
    );
    let text = String::from_utf8(folder.read("events.reg")).unwrap().replace("\r\n", "\n");
    for part in [
        "ProfileSource\\big]\n\"Architecture\"=dword:00000002\n\"Family\"=dword:00000006\n\"Model\"=dword:00000097\n",
        "\\big\\BR.BIG]\n\"Event\"=dword:000000C4\n\"Unit\"=dword:00000001\n\"Interval\"=dword:00061A89\n\"CMask\"=dword:00000002\n@=\"a \\\"b\\\" [c]\"\n",
        "\\small\\BR_SMALL]\n",
        "\\r01c2]\n\"Event\"=dword:000000C2\n",
    ] {
        assert!(text.contains(part) && !text.contains("FIXED"), "{text}");
    }
    assert!(
        folder
            .error("counters --reg-file . --family 6 --model 1")
            .contains("lists no CPU of family 6 and model 1")
    );
}
