//! The .reg file that tells Windows of model-specific CPU events, from Intel's perfmon JSON.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;

const ROOT: &str = r"HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet\Control\WMI\ProfileSource";
const INTEL: u32 = 2;
const DEFAULT_INTERVAL: u64 = 65_536;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu {
    pub family: u32,
    pub model: u32,
}

impl Cpu {
    /// This machine's CPU, if it is Intel's.
    pub fn current() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::__cpuid;
            let (vendor, signature) = (__cpuid(0), __cpuid(1).eax);
            let bits = |shift: u32, mask: u32| signature >> shift & mask;
            let is_intel =
                [vendor.ebx, vendor.edx, vendor.ecx].map(u32::to_le_bytes).as_flattened() == b"GenuineIntel";
            is_intel
                .then(|| Self { family: bits(8, 15) + bits(20, 255), model: bits(16, 15) << 4 | bits(4, 15) })
        }
        #[cfg(not(target_arch = "x86_64"))]
        None
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {problem}", path.display())]
pub struct RegistryError {
    path: PathBuf,
    problem: String,
}

fn failure(path: &Path, problem: impl ToString) -> RegistryError {
    RegistryError { path: path.to_owned(), problem: problem.to_string() }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub name: String,
    description: String,
    /// The registry's values. Past the first three, zero means that one is left out.
    settings: [u64; 7],
}

const SETTINGS: [(&str, &str); 7] = [
    ("Event", "EventCode"),
    ("Unit", "UMask"),
    ("Interval", "SampleAfterValue"),
    ("CMask", "CounterMask"),
    ("CMaskInvert", "Invert"),
    ("AnyThread", "AnyThread"),
    ("EdgeDetect", "EdgeDetect"),
];

/// The events of one kind of core.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub events: Vec<Event>,
    /// Events that need a fixed counter or a second register, which Windows cannot set up.
    pub skipped: Vec<String>,
}

/// Reads a perfmon event file, a checkout of perfmon with its `mapfile.csv`, or a raw code such as `r01c4`.
pub fn read_groups(source: &Path, cpu: Cpu) -> Result<Vec<Group>, RegistryError> {
    let name = source.to_string_lossy();
    if let Some(code) = crate::counters::raw_code(&name).filter(|_| !source.exists()) {
        let bits = |shift: u32, mask: u64| code >> shift & mask;
        let settings = [
            bits(0, 255),
            bits(8, 255),
            DEFAULT_INTERVAL,
            bits(24, 255),
            bits(23, 1),
            bits(21, 1),
            bits(18, 1),
        ];
        let event = Event { name: name.into_owned(), description: String::new(), settings };
        return Ok(vec![Group { name: "tracesift".to_owned(), events: vec![event], skipped: Vec::new() }]);
    }
    let files = if source.is_dir() { files_for(source, cpu)? } else { vec![source.to_owned()] };
    files.iter().map(|file| read_events(file)).collect()
}

fn read_text(path: &Path) -> Result<String, RegistryError> {
    crate::read_text(path).map_err(|cause| failure(path, cause))
}

/// A hybrid CPU has one file for each kind of core.
fn files_for(checkout: &Path, cpu: Cpu) -> Result<Vec<PathBuf>, RegistryError> {
    let map = checkout.join("mapfile.csv");
    let mut files = Vec::new();
    for line in read_text(&map)?.lines() {
        let [id, _, file, kind @ ("core" | "hybridcore"), ..] =
            line.split(',').map(str::trim).collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let parts: Vec<&str> = id.split('-').collect();
        let ["GenuineIntel", family, model, ..] = parts[..] else { continue };
        // Intel writes the family in decimal and the model in hexadecimal.
        if family.parse() == Ok(cpu.family)
            && u32::from_str_radix(model, 16) == Ok(cpu.model)
            && (kind == "hybridcore" || files.is_empty())
        {
            files.push(checkout.join(file.trim_start_matches('/')));
        }
    }
    files.dedup();
    if files.is_empty() {
        return Err(failure(
            &map,
            format!(
                "it lists no CPU of family {} and model {}; name the JSON file instead",
                cpu.family, cpu.model
            ),
        ));
    }
    Ok(files)
}

fn read_events(path: &Path) -> Result<Group, RegistryError> {
    let json: Value = serde_json::from_str(&read_text(path)?)
        .map_err(|cause| failure(path, format!("it is not JSON: {cause}")))?;
    let listed = json.get("Events").unwrap_or(&json).as_array().filter(|events| !events.is_empty());
    let listed = listed
        .ok_or_else(|| failure(path, "it lists no events; give a *_core.json file of Intel's perfmon"))?;
    let mut group = Group {
        name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        ..Group::default()
    };
    for (entry, number) in listed.iter().zip(1..) {
        let text = |key: &str| match &entry[key] {
            Value::Number(number) => number.to_string(),
            other => other.as_str().unwrap_or_default().trim().to_owned(),
        };
        let name = text("EventName");
        if name.is_empty() || text("EventCode").is_empty() {
            return Err(failure(path, format!("event {number} has no EventName or no EventCode")));
        }
        let is_set =
            |key| text(key).split(',').any(|part| crate::number(part).is_some_and(|number| number != 0));
        let has_choice = ["EventCode", "UMask"].into_iter().any(|key| text(key).contains(','));
        if text("Counter").to_lowercase().contains("fixed")
            || is_set("MSRIndex")
            || is_set("UMaskExt")
            || has_choice
        {
            group.skipped.push(name);
            continue;
        }
        let mut settings = [0, 0, DEFAULT_INTERVAL, 0, 0, 0, 0];
        for (setting, (_, key)) in
            settings.iter_mut().zip(SETTINGS).filter(|(_, (_, key))| !text(key).is_empty())
        {
            let number = crate::number(&text(key)).filter(|&number| u32::try_from(number).is_ok());
            *setting = number.ok_or_else(|| {
                failure(path, format!("the {key} of {} is not a number", name.escape_debug()))
            })?;
        }
        group.events.push(Event { name, description: text("BriefDescription"), settings });
    }
    Ok(group)
}

/// The file's text, in ASCII with Windows' line ends.
pub fn reg_file(groups: &[Group], cpu: Cpu, descriptions: bool) -> String {
    // A name must not be able to reach another key, nor a description another line.
    let key = |name: &str| {
        name.replace(|character: char| !character.is_ascii_alphanumeric() && !"._-".contains(character), "_")
    };
    let quoted = |text: &str| {
        text.replace(|character| !matches!(character, ' '..='~'), " ")
            .replace('\\', r"\\")
            .replace('"', "\\\"")
    };
    let mut text = format!("Windows Registry Editor Version 5.00\n\n[{ROOT}]\n");
    let mut section = |path: String, values: Vec<(&str, u64)>, description: &str| {
        _ = writeln!(text, "\n[{ROOT}\\{path}]");
        values.into_iter().for_each(|(name, value)| _ = writeln!(text, "\"{name}\"=dword:{value:08X}"));
        if descriptions && !description.is_empty() {
            _ = writeln!(text, "@=\"{}\"", quoted(description));
        }
    };
    for group in groups {
        section(
            key(&group.name),
            vec![("Architecture", INTEL.into()), ("Family", cpu.family.into()), ("Model", cpu.model.into())],
            "",
        );
        for event in &group.events {
            let values = SETTINGS
                .iter()
                .zip(event.settings)
                .enumerate()
                .filter(|&(index, (_, value))| index < 3 || value != 0);
            let values = values.map(|(_, (names, value))| (names.0, value)).collect();
            section(format!("{}\\{}", key(&group.name), key(&event.name)), values, &event.description);
        }
    }
    text.replace('\n', "\r\n")
}
