//! Profiles under the names of WPR's own, and stand-ins for the definitions that files borrow from it.

use std::fmt::Write;
use std::sync::LazyLock;

use super::Document;
use crate::system;

struct BuiltIn {
    name: &'static str,
    description: &'static str,
    keywords: &'static str,
    /// Ids of event providers.
    providers: &'static str,
    /// What Verbose adds. `*` ends a prefix of stack names.
    verbose_keywords: &'static str,
    verbose_stacks: &'static str,
}

const NOTHING: BuiltIn = BuiltIn {
    name: "",
    description: "",
    keywords: "",
    providers: "",
    verbose_keywords: "",
    verbose_stacks: "",
};

const PROFILES: &[BuiltIn] = &[
    BuiltIn {
        name: "GeneralProfile",
        description: "CPU samples, waits, disk I/O and hard faults",
        keywords: "SampledProfile CSwitch DiskIO HardFaults",
        verbose_keywords: "ReadyThread DiskIOInit",
        verbose_stacks: "SampledProfile CSwitch ReadyThread Disk*",
        ..NOTHING
    },
    BuiltIn {
        name: "CPU",
        description: "CPU samples and waits",
        keywords: "SampledProfile CSwitch",
        verbose_keywords: "ReadyThread",
        verbose_stacks: "SampledProfile CSwitch ReadyThread",
        ..NOTHING
    },
    BuiltIn {
        name: "DiskIO",
        description: "Disk reads and writes",
        keywords: "DiskIO HardFaults",
        verbose_keywords: "DiskIOInit",
        verbose_stacks: "Disk* HardFault",
        ..NOTHING
    },
    BuiltIn {
        name: "FileIO",
        description: "File operations",
        keywords: "FileIO FileIOInit Filename",
        verbose_stacks: "FileCreate FileRead FileWrite FileFlush FileDelete FileRename FileDirEnum FileSetInformation FileQueryInformation",
        ..NOTHING
    },
    BuiltIn {
        name: "Registry",
        description: "Registry operations",
        keywords: "Registry",
        verbose_keywords: "RegistryHive",
        verbose_stacks: "Reg*",
        ..NOTHING
    },
    BuiltIn {
        name: "Network",
        description: "TCP and UDP traffic, and name look-ups",
        keywords: "NetworkTrace",
        providers: "Winsock-AFD Winsock-NameResolution DNS-Client",
        ..NOTHING
    },
    BuiltIn {
        name: "VirtualAllocation",
        description: "Reserving and committing memory",
        keywords: "VirtualAllocation",
        verbose_keywords: "VAMap",
        verbose_stacks: "Virtual* MapFile",
        ..NOTHING
    },
    BuiltIn {
        name: "Handle",
        description: "Opening and closing handles or descriptors",
        keywords: "Handle",
        verbose_stacks: "Handle*",
        ..NOTHING
    },
    BuiltIn {
        name: "DotNET",
        description: ".NET garbage collection, JIT, loading and exceptions",
        providers: "DotNetActivity",
        ..NOTHING
    },
    BuiltIn {
        name: "Pool",
        description: "Kernel memory allocations",
        keywords: "Pool",
        verbose_stacks: "Pool*",
        ..NOTHING
    },
    BuiltIn {
        name: "Power",
        description: "CPU frequency and idle states",
        keywords: "Power IdleStates",
        ..NOTHING
    },
    BuiltIn {
        name: "Minifilter",
        description: "File operations and the filter drivers that they pass",
        keywords: "FileIO FileIOInit FilterIO FilterIOInit FilterIOFastIO FilterIOFailure",
        verbose_stacks: "MiniFilter*",
        ..NOTHING
    },
    BuiltIn {
        name: "ReferenceSet",
        description: "The pages that are touched",
        keywords: "ReferenceSet Memory FootPrint VAMap",
        verbose_stacks: "PageAccess* PageRangeAccess",
        ..NOTHING
    },
    BuiltIn {
        name: "GPU",
        description: "Graphics work and presented frames",
        providers: "DxgKrnl DXGI Dwm-Core",
        ..NOTHING
    },
];

const DEFINITIONS: &str = r#"
<SystemProvider Id="SystemProvider_Base"><Keywords><Keyword Value="ProcessThread"/><Keyword Value="Loader"/></Keywords></SystemProvider>
<SystemProvider Id="SystemProvider_General" Base="SystemProvider_GeneralProfile_Verbose"/>
<SystemProvider Id="SystemProvider_General_Light" Base="SystemProvider_GeneralProfile_Light"/>
<EventProvider Id="EventProvider_DotNetProvider" Name="DotNetProvider" Level="5" NonPagedMemory="true">
  <Keywords><Keyword Value="0x20098"/></Keywords>
  <CaptureStateOnSave><Keyword Value="0x20118"/></CaptureStateOnSave>
</EventProvider>
<EventProvider Id="DotNetActivity.Light" Base="EventProvider_DotNetProvider" Level="4">
  <Keywords><Keyword Value="0x8019"/></Keywords>
</EventProvider>
<EventProvider Id="DotNetActivity.Verbose" Base="EventProvider_DotNetProvider" Stack="true">
  <Keywords Operation="Add"><Keyword Value="0x1C001"/></Keywords>
</EventProvider>"#;

pub(super) fn document() -> &'static Document {
    static DOCUMENT: LazyLock<Document> = LazyLock::new(|| {
        let mut xml = format!("<WindowsPerformanceRecorder><Profiles>{DEFINITIONS}");
        write_definitions(&mut xml).expect("a String takes any text");
        Document::parse("the built-in profiles", &(xml + "</Profiles></WindowsPerformanceRecorder>"))
            .expect("valid definitions")
    });
    &DOCUMENT
}

fn values<'a>(element: &str, names: impl Iterator<Item = &'a str>) -> String {
    names.map(|name| format!(r#"<{element} Value="{name}"/>"#)).collect()
}

fn write_definitions(xml: &mut String) -> std::fmt::Result {
    for (kind, name) in [("System", "WPR System Collector"), ("Event", "WPR Event Collector")] {
        for mode in ["File", "Memory"] {
            let buffers = r#"<BufferSize Value="1024"/><Buffers Value="64"/>"#;
            write!(
                xml,
                r#"<{kind}Collector Id="{kind}Collector_WPR{kind}CollectorIn{mode}" Name="{name}">{buffers}</{kind}Collector>"#
            )?;
        }
    }
    for (name, _) in crate::known::PROVIDERS {
        let Some(id) = name.strip_prefix("Microsoft-Windows-") else { continue };
        write!(xml, r#"<EventProvider Id="EventProvider_{name}" Name="{name}"/>"#)?;
        write!(
            xml,
            r#"<EventProvider Id="{id}.Light" Name="{name}" Level="4"/><EventProvider Id="{id}.Verbose" Name="{name}" Level="5" Stack="true"/>"#
        )?;
    }
    PROFILES.iter().try_for_each(|profile| {
        ["Verbose", "Light"].into_iter().try_for_each(|level| profile.write(level, xml))
    })
}

impl BuiltIn {
    fn write(&self, level: &str, xml: &mut String) -> std::fmt::Result {
        let Self { name, description, .. } = self;
        let (more_keywords, stacks) =
            if level == "Verbose" { (self.verbose_keywords, self.verbose_stacks) } else { ("", "") };
        let keywords =
            values("Keyword", self.keywords.split_whitespace().chain(more_keywords.split_whitespace()));
        let wanted = |stack: &&str| {
            stacks
                .split_whitespace()
                .any(|word| word.strip_suffix('*').map_or(word == *stack, |prefix| stack.starts_with(prefix)))
        };
        let stacks = values("Stack", system::STACKS.iter().map(|row| row.0).filter(wanted));
        let system = format!("SystemProvider_{name}_{level}");
        write!(xml, r#"<SystemProvider Id="{system}" Base="SystemProvider_Base">"#)?;
        write!(
            xml,
            r#"<Keywords Operation="Add">{keywords}</Keywords><Stacks>{stacks}</Stacks></SystemProvider>"#
        )?;
        let providers: Vec<String> =
            self.providers.split_whitespace().map(|id| format!("{id}.{level}")).collect();
        let providers = values("EventProviderId", providers.iter().map(String::as_str));
        for mode in ["File", "Memory"] {
            write!(
                xml,
                r#"<Profile Id="{name}.{level}.{mode}" Name="{name}" DetailLevel="{level}" LoggingMode="{mode}" Description="{description}">"#
            )?;
            write!(
                xml,
                r#"<Collectors><SystemCollectorId Value="SystemCollector_WPRSystemCollectorIn{mode}">"#
            )?;
            write!(xml, r#"<SystemProviderId Value="{system}"/></SystemCollectorId>"#)?;
            if !providers.is_empty() {
                write!(xml, r#"<EventCollectorId Value="EventCollector_WPREventCollectorIn{mode}">"#)?;
                write!(xml, "<EventProviders>{providers}</EventProviders></EventCollectorId>")?;
            }
            xml.push_str("</Collectors></Profile>");
        }
        Ok(())
    }
}
