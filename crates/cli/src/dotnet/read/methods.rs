//! `dotnet methods`.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use tracesift_dotnet::Method;
use tracesift_dotnet::analysis::{MethodTotals, NameFilter, Patterns, method_totals};

use super::input::Input;
use crate::terminal::{Column, Output, Table, print_json, units};

pub const EXAMPLES: &str = "\
Examples:
  tracesift dotnet methods calls.sift --top 20
  tracesift dotnet methods --module Shop --name '*Order*' --sort calls --json";

#[derive(clap::Args)]
pub struct Options {
    /// What to order by
    #[arg(long, value_name = "KEY", default_value = "self", ignore_case = true)]
    sort: Sort,
    /// Only the first methods in that order
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Also the methods that were compiled since the process started, but not called in this trace
    #[arg(long)]
    all: bool,
    /// Only if the method, its type or its module has this name; every one of these must fit
    #[arg(long, alias = "include", value_name = "PATTERN")]
    name: Vec<String>,
    /// Only methods of this module
    #[arg(long, visible_alias = "module", value_name = "PATTERN", value_delimiter = ',')]
    module_name: Vec<String>,
    /// Only methods of this type
    #[arg(long, visible_alias = "type", value_name = "PATTERN", value_delimiter = ',')]
    type_name: Vec<String>,
    /// Only methods with this name
    #[arg(long, visible_alias = "method", value_name = "PATTERN", value_delimiter = ',')]
    method_name: Vec<String>,
    /// Not if the method, its type or its module has this name
    #[arg(short = 'x', long, value_name = "PATTERN", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    #[value(name = "self")]
    Own,
    Total,
    Calls,
    Name,
}

#[derive(Serialize)]
pub struct Row<'a> {
    pub name: String,
    pub module: &'a str,
    module_path: &'a str,
    r#type: &'a str,
    method: &'a str,
    kind: &'static str,
    token: u32,
    pub signature: String,
}

impl<'a> Row<'a> {
    pub fn new(method: &'a Method) -> Self {
        Self {
            name: method.full_name(),
            module: method.module_name(),
            module_path: &method.module_path,
            r#type: &method.type_name,
            method: &method.name,
            kind: method.kind.name(),
            token: method.token,
            signature: method.signature(),
        }
    }
}

#[derive(Serialize)]
struct TotalsRow<'a> {
    #[serde(flatten)]
    row: Row<'a>,
    calls: u64,
    resumptions: u64,
    total_ns: u64,
    self_ns: u64,
}

impl Options {
    pub fn run(self) -> Result<()> {
        let opened = self.input.open()?;
        let mut methods = method_totals(&opened.calls, &opened.scope).map_err(|error| opened.blame(error))?;
        self.narrow(&mut methods);
        methods.sort_by_cached_key(|totals| {
            let weight = [totals.self_ns, totals.total_ns, totals.calls, 0][self.sort as usize];
            (Reverse(weight), totals.method.full_name())
        });
        methods.truncate(self.top.unwrap_or(usize::MAX));
        let rows = methods.iter().map(|&MethodTotals { method, calls, resumptions, total_ns, self_ns }| {
            TotalsRow { row: Row::new(method), calls, resumptions, total_ns, self_ns }
        });
        if self.json {
            return print_json(&HashMap::from([("methods", rows.collect::<Vec<_>>())]));
        }
        print_table(&rows.collect::<Vec<_>>())
    }

    fn narrow(&self, methods: &mut Vec<MethodTotals>) {
        let [module, type_name, method, excluded] =
            [&self.module_name, &self.type_name, &self.method_name, &self.exclude]
                .map(|texts| Patterns::new(texts));
        let own = NameFilter { module, type_name, method };
        let names: Vec<Patterns> = self.name.chunks(1).map(Patterns::new).collect();
        methods.retain(|totals| {
            let fits = |patterns: &Patterns| {
                patterns.hit_method(totals.method) || patterns.hit_module(totals.method)
            };
            (self.all || totals.calls > 0 || totals.resumptions > 0 || totals.total_ns > 0)
                && own.accepts(totals.method)
                && names.iter().all(fits)
                && !fits(&excluded)
        });
    }
}

fn print_table(rows: &[TotalsRow]) -> Result<()> {
    let mut uses = HashMap::<&str, u32>::new();
    rows.iter().for_each(|totals| *uses.entry(&totals.row.name).or_default() += 1);
    let numbers = ["Calls", "Total", "Self"].map(Column::number);
    let mut table = Table::new(numbers.into_iter().chain(["Method", "Module"].map(Column::text)));
    for TotalsRow { row, calls, total_ns, self_ns, .. } in rows {
        let parameters =
            row.signature.find('(').filter(|_| uses[&*row.name] > 1).map_or("", |at| &row.signature[at..]);
        let kind = if row.kind == "managed" { String::new() } else { format!(" [{}]", row.kind) };
        let name = format!("{}{parameters}{kind}", row.name);
        table.row([
            units::count(*calls),
            units::duration(*total_ns),
            units::duration(*self_ns),
            name,
            row.module.into(),
        ]);
    }
    let mut output = Output::stdout();
    table.write(&mut output)?;
    Ok(output.flush()?)
}
