//! `profiles`: lists, explains and exports recording profiles.

use std::io::{self, Write};

use serde::Serialize;
use tracesift_plan::linux::{Mapping, map_keyword};
use tracesift_plan::wprp::{self, ProfileEntry, Spec};
use tracesift_plan::{Buffers, Plan, Provider, known};

use crate::terminal::{Cell, Column, Output, Table, print_json, style, warn};

pub const EXAMPLES: &str = "\
Examples:
  tracesift profiles                            The built-in profiles
  tracesift profiles My.wprp                    The profiles in a file
  tracesift profiles 'My.wprp!Net' CPU.Light    What the two record together
  tracesift profiles FileIO --export > My.wprp  A file to edit";

#[derive(clap::Args)]
pub struct Options {
    /// A file to list, or profiles to explain: NAME or 'FILE.wprp!NAME', with .Light or .Verbose if you like
    #[arg(value_name = "PROFILE")]
    profiles: Vec<String>,
    /// Print the profiles as one .wprp file that needs no other
    #[arg(long, requires = "profiles", conflicts_with = "json")]
    export: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Options {
    pub fn run(self) -> anyhow::Result<()> {
        let specs: Vec<Spec> = self.profiles.iter().map(|text| Spec::parse(text)).collect();
        match &specs[..] {
            [] => return list(&Spec::parse(""), self.json),
            [spec] if spec.selector.is_empty() && !self.export => return list(spec, self.json),
            _ => {}
        }
        let (mut entries, mut plan) = (Vec::new(), Plan::default());
        for spec in &specs {
            let (entry, profile) = wprp::load(spec, false)?;
            entries.push(entry);
            plan.merge(profile);
        }
        plan.warnings.iter().for_each(warn);
        if self.json {
            let linux = plan.on_linux();
            let events = linux.kernel.iter().map(|provider| provider.source.to_string()).collect();
            return print_json(&Explained {
                profiles: &entries,
                plan: &plan,
                linux: OnLinux { events, skipped: linux.skipped },
            });
        }
        let mut output = Output::stdout();
        if self.export {
            output.write_all(wprp::export(&entries[0], &plan).as_bytes())?;
        } else {
            explain(&entries, &plan, &mut output)?;
        }
        Ok(output.flush()?)
    }
}

#[derive(Serialize)]
struct Explained<'a> {
    profiles: &'a [ProfileEntry],
    #[serde(flatten)]
    plan: &'a Plan,
    linux: OnLinux,
}

#[derive(Serialize)]
struct OnLinux {
    events: Vec<String>,
    skipped: Vec<String>,
}

fn list(spec: &Spec, json: bool) -> anyhow::Result<()> {
    let (entries, warnings) =
        spec.with_document(|document| Ok((document.profiles(), document.warnings.clone())))?;
    warnings.iter().for_each(warn);
    if json {
        return print_json(&serde_json::json!({ "profiles": entries }));
    }
    let mut table = Table::new(["Profile", "Levels", "Description"].map(Column::text));
    let mut listed = std::collections::HashSet::new();
    for entry in entries.iter().filter(|entry| listed.insert(&entry.name)) {
        let has = |level: &&str| {
            entries
                .iter()
                .any(|other| other.name == entry.name && other.detail_level.eq_ignore_ascii_case(level))
        };
        let levels: Vec<&str> = ["Verbose", "Light"].into_iter().filter(has).collect();
        table.row([
            Cell::styled(style::ACCENT, &entry.name),
            levels.join(", ").into(),
            entry.description.as_str().into(),
        ]);
    }
    let mut output = Output::stdout();
    table.write(&mut output)?;
    Ok(output.flush()?)
}

fn explain(entries: &[ProfileEntry], plan: &Plan, output: &mut Output) -> io::Result<()> {
    for entry in entries {
        output.paragraph(style::HEADING, &format!("{}  ", entry.id), &entry.description)?;
    }
    let collectors = plan.collectors.iter().map(|collector| {
        let buffers = match collector.buffers {
            Some(Buffers::Count(count)) => count.to_string(),
            Some(Buffers::Share { percent_of_memory, .. }) => format!("{percent_of_memory}% of memory"),
            None => String::new(),
        };
        let size = collector.buffer_size_kb.map(|size| format!("{size} KB")).unwrap_or_default();
        [collector.name.clone(), format!("{:?}", collector.kind).to_lowercase(), buffers, size]
    });
    section(output, ["Collector", "Kind", "Buffers", "Each"], collectors)?;
    let keywords = plan.system_keywords.iter().map(|keyword| [keyword.clone(), counterpart(keyword, plan)]);
    section(output, ["System keyword", "On Linux"], keywords)?;
    if !plan.stacks.is_empty() {
        writeln!(output)?;
        output.paragraph(style::HEADING, "Stacks  ", &plan.stacks.join(", "))?;
    }
    section(output, ["Provider", "Keywords", "Level", "Options"], plan.providers.iter().map(provider_row))?;

    let counters = &plan.counters;
    let sampled = counters.sampled.iter().map(|counter| {
        [
            counter.name.clone(),
            counter
                .interval
                .map_or("sampled".to_owned(), |interval| format!("sampled every {interval} events")),
        ]
    });
    let gathered = counters
        .gathered
        .iter()
        .map(|name| [name.clone(), format!("read at {}", counters.gathered_on.join(", "))]);
    section(output, ["Counter", "Use"], sampled.chain(gathered))
}

/// A table after a blank line, or nothing if it has no rows.
fn section<const N: usize>(
    output: &mut Output,
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut table = Table::new(titles.map(Column::text));
    if rows.map(|row| table.row(row)).count() == 0 {
        return Ok(());
    }
    writeln!(output)?;
    table.write(output)
}

pub(super) fn counterpart(keyword: &str, plan: &Plan) -> String {
    match map_keyword(keyword, &plan.stacks) {
        Mapping::BuiltIn(what) => what.to_owned(),
        Mapping::Skipped => "skipped: it has no counterpart".to_owned(),
        Mapping::Providers(providers) => {
            let names: Vec<String> = providers.iter().map(|provider| provider.source.to_string()).collect();
            let calls: Vec<&str> =
                names.iter().filter_map(|name| name.strip_prefix("syscalls/sys_enter_")).collect();
            if calls.is_empty() { names.join(", ") } else { format!("system calls: {}", calls.join(", ")) }
        }
    }
}

fn provider_row(provider: &Provider) -> [String; 4] {
    let name = provider
        .source
        .guid()
        .and_then(known::name_of)
        .map_or_else(|| provider.source.to_string(), str::to_owned);
    let mask = (provider.keywords != u64::MAX).then(|| format!("{:#x}", provider.keywords));
    let keywords: Vec<String> = mask.into_iter().chain(provider.keyword_names.iter().cloned()).collect();
    let options = [
        (provider.stack, "stacks"),
        (provider.filters != Default::default(), "filtered"),
        (provider.capture_on_start.is_some(), "state at start"),
        (provider.capture_on_save.is_some(), "state at save"),
        (provider.capture_only, "state only"),
        (provider.non_paged, "non-paged"),
    ];
    [
        name,
        if keywords.is_empty() { "all".to_owned() } else { keywords.join(", ") },
        if provider.level == u8::MAX { "all".to_owned() } else { provider.level.to_string() },
        options.into_iter().filter_map(|(on, word)| on.then_some(word)).collect::<Vec<_>>().join(", "),
    ]
}
