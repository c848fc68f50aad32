//! `dotnet env`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context, Result};

use super::agent_options::AgentOptions;
use crate::dotnet::places::global_channel;
use crate::terminal::print_json;

pub const EXAMPLES: &str = "\
A process with these variables runs with recording off until `dotnet trace --global` or `dotnet watch --global`.

Examples:
  eval \"$(tracesift dotnet env --detailed)\"
  tracesift dotnet env --format powershell | Invoke-Expression
  tracesift dotnet env --format plain > app.env";

#[derive(clap::Args)]
pub struct Options {
    /// How to write the variables
    #[arg(long, value_name = "FORMAT", ignore_case = true, default_value = if cfg!(windows) { "powershell" } else { "sh" })]
    format: Format,
    /// Print them as one JSON object
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    agent: AgentOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Sh,
    Powershell,
    Cmd,
    /// NAME=VALUE, without quotes
    Plain,
}

impl Options {
    pub fn run(self) -> Result<()> {
        let channel = global_channel()?;
        channel.tidy();
        let mut variables = BTreeMap::new();
        for (name, value) in self.agent.environment(&channel, true)? {
            let text =
                value.to_str().with_context(|| format!("{value:?} is not Unicode; set TRACESIFT_HOME"))?;
            variables.insert(name, text.to_owned());
        }
        if self.json {
            return print_json(&variables);
        }
        let mut output = std::io::stdout().lock();
        for (name, value) in variables {
            match self.format {
                Format::Sh => writeln!(output, "export {name}='{}'", value.replace('\'', r"'\''")),
                Format::Powershell => writeln!(output, "$env:{name} = '{}'", double_quotes(&value)),
                Format::Cmd => writeln!(output, "set \"{name}={}\"", value.replace('%', "%%")),
                Format::Plain => writeln!(output, "{name}={value}"),
            }?;
        }
        Ok(())
    }
}

/// PowerShell also takes typographic quotes for quotes.
fn double_quotes(text: &str) -> String {
    text.chars().flat_map(|it| std::iter::repeat_n(it, 1 + usize::from("'‘’‚‛".contains(it)))).collect()
}
