//! `providers`: lists what can be recorded, and describes one entry.

use std::io::Write;
use std::path::PathBuf;

use anyhow::bail;
use serde::Serialize;
use tracesift_plan::{Guid, Plan, Source, known, system};
use wildmatch::WildMatch;

use super::{machine, print_table, profiles};
use crate::terminal::{Output, print_json, style};

pub const EXAMPLES: &str = "\
Examples:
  tracesift providers 'sched/*'                        The scheduler's tracepoints
  tracesift providers syscalls/sys_enter_openat        The fields of one
  tracesift providers --binary python3                 The USDT probes of a program
  tracesift providers Microsoft-Windows-DotNETRuntime  The keywords of a provider";

#[derive(clap::Args)]
pub struct Options {
    /// A name or GUID to describe, or a part of the names to list; * stands for any text
    pattern: Option<String>,
    /// List the USDT probes of this program or library
    #[arg(long, value_name = "FILE")]
    binary: Vec<PathBuf>,
    /// List the USDT probes of this process and its libraries
    #[arg(short, long, value_name = "PID")]
    target: Vec<u32>,
    /// List what Windows offers, as far as that is known on any system
    #[arg(long, conflicts_with_all = ["binary", "target"])]
    windows: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Something that `--enable` or a profile can name.
#[derive(Default, Serialize)]
pub struct Entry {
    pub name: String,
    pub kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guid: Option<Guid>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub note: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keywords: Vec<Keyword>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
}

#[derive(Serialize)]
pub struct Keyword {
    pub name: String,
    pub mask: String,
    pub description: String,
}

#[derive(Serialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
}

impl Entry {
    pub fn new(kind: &'static str, name: impl Into<String>) -> Self {
        Self { name: name.into(), kind, ..Self::default() }
    }

    pub fn provider(name: &str, guid: Guid) -> Self {
        Self { guid: Some(guid), ..Self::new("provider", name) }
    }
}

impl Options {
    pub fn run(mut self) -> anyhow::Result<()> {
        let is_binary =
            |pattern: &mut String| pattern.contains(['/', '\\']) && PathBuf::from(&pattern).is_file();
        self.binary.extend(self.pattern.take_if(is_binary).map(PathBuf::from));
        let typed = self.pattern.as_deref().unwrap_or_default().trim();
        if let Ok([provider]) = tracesift_plan::parse_enable(typed).as_deref()
            && let Source::Usdt { binary, .. } = &provider.source
        {
            self.binary.push(binary.into());
        }
        let mut entries = match (&self.binary[..], &self.target[..]) {
            ([], []) if self.windows => windows_entries(),
            ([], []) => machine::providers(),
            (binaries, pids) => machine::probes(binaries, pids)?,
        };

        // Perf writes a colon where `--enable` has a slash.
        let (name, guid) = (typed.replace(':', "/"), Guid::parse(typed));
        let is_named =
            |entry: &Entry| entry.name.eq_ignore_ascii_case(&name) || guid.is_some() && entry.guid == guid;
        if entries.iter().any(is_named) {
            entries.retain(is_named);
            entries.iter_mut().try_for_each(add_details)?;
            return if self.json { print_entries(&entries) } else { entries.iter().try_for_each(describe) };
        }
        let pattern = WildMatch::new_case_insensitive(&if name.contains(['*', '?']) {
            name
        } else {
            format!("*{name}*")
        });
        entries.retain(|entry| pattern.matches(&entry.name));
        match (&entries[..], self.json) {
            (_, true) => print_entries(&entries),
            ([], _) if typed.is_empty() => bail!(
                "there are no USDT probes there; record a function with `--enable uprobe/BINARY/SYMBOL`"
            ),
            ([], _) => bail!(
                "nothing matches {typed:?}; `tracesift providers` lists all there is. An EventSource or TraceLogging \
                 provider is never listed, and is enabled as `*Name`"
            ),
            _ => print_table(["Name", "Kind", ""], entries.into_iter().map(row)),
        }
    }
}

/// The kernel's keywords and stack names, and the providers whose GUIDs are built in.
pub fn windows_entries() -> Vec<Entry> {
    let keywords = system::KEYWORDS.iter().map(|&(name, mask)| Entry {
        note: format!("{mask:#010x}; on Linux, {}", profiles::counterpart(name, &Plan::default())),
        ..Entry::new("system keyword", name)
    });
    let stacks = system::STACKS
        .iter()
        .map(|&(name, hook)| Entry { note: format!("{hook:#06x}"), ..Entry::new("stack", name) });
    keywords
        .chain(stacks)
        .chain(known::PROVIDERS.iter().map(|&(name, guid)| Entry::provider(name, guid)))
        .collect()
}

fn add_details(entry: &mut Entry) -> anyhow::Result<()> {
    machine::add_details(entry)?;
    if entry.keywords.is_empty() && entry.guid == Some(known::DOTNET_RUNTIME) {
        let keyword = |&(name, mask, description): &(&str, u64, &str)| Keyword {
            name: name.to_owned(),
            mask: format!("{mask:#x}"),
            description: description.to_owned(),
        };
        entry.keywords = known::DOTNET_KEYWORDS.iter().map(keyword).collect();
    }
    Ok(())
}

fn print_entries(entries: &[Entry]) -> anyhow::Result<()> {
    print_json(&serde_json::json!({ "providers": entries }))
}

fn row(entry: Entry) -> [String; 3] {
    let more: Vec<String> = entry
        .guid
        .iter()
        .map(Guid::to_string)
        .chain(Some(entry.note).filter(|note| !note.is_empty()))
        .collect();
    [entry.name, entry.kind.to_owned(), more.join("  ")]
}

fn describe(entry: &Entry) -> anyhow::Result<()> {
    let mut output = Output::stdout();
    let guid = entry.guid.map(|guid| guid.to_string()).unwrap_or_default();
    let facts: Vec<&str> =
        [entry.kind, &guid, &entry.note].into_iter().filter(|fact| !fact.is_empty()).collect();
    output.paragraph(style::HEADING, &format!("{}  ", entry.name), &facts.join(", "))?;
    if !entry.fields.is_empty() || !entry.keywords.is_empty() {
        writeln!(output)?;
    }
    output.flush()?;
    if !entry.fields.is_empty() {
        print_table(
            ["Field", "Type"],
            entry.fields.iter().map(|field| [field.name.clone(), field.kind.clone()]),
        )?;
    }
    if !entry.keywords.is_empty() {
        let row =
            |keyword: &Keyword| [keyword.mask.clone(), keyword.name.clone(), keyword.description.clone()];
        print_table(["Mask", "Keyword", "Events"], entry.keywords.iter().map(row))?;
    }
    Ok(())
}
