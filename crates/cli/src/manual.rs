//! Shell completions and the man page, both made from the definitions of the commands.

use std::io::{self, Write};

use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::Status;
use crate::terminal::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a shell's completion script
    #[command(after_help = "\
Examples:
  tracesift completions bash > ~/.local/share/bash-completion/completions/tracesift
  tracesift completions fish > ~/.config/fish/completions/tracesift.fish
  tracesift completions powershell | Out-String | Invoke-Expression")]
    Completions { shell: clap_complete::Shell },
    /// Print the man page, which covers every command
    #[command(after_help = "\
Examples:
  tracesift man | man -l -
  tracesift man > ~/.local/share/man/man1/tracesift.1")]
    Man,
}

impl Command {
    pub fn run(self, mut root: clap::Command) -> anyhow::Result<Status> {
        // The generator of completions panics when a write fails.
        let mut text = Vec::new();
        match self {
            Self::Completions { shell } => clap_complete::generate(shell, &mut root, "tracesift", &mut text),
            Self::Man => write_page(root, &mut text)?,
        }
        let mut output = Output::stdout();
        output.write_all(&text)?;
        output.flush()?;
        Ok(0)
    }
}

/// Every command below `parent` that users see, each before its own subcommands.
fn below(parent: &clap::Command) -> Vec<&clap::Command> {
    let shown =
        parent.get_subcommands().filter(|command| !command.is_hide_set() && command.get_name() != "help");
    shown.flat_map(|command| [command].into_iter().chain(below(command))).collect()
}

fn write_page(mut root: clap::Command, page: &mut Vec<u8>) -> io::Result<()> {
    root.build();
    let whole = Man::new(root.clone());
    whole.render_title(page)?;
    whole.render_name_section(page)?;
    whole.render_synopsis_section(page)?;
    write_examples(&root, page)?;
    for command in below(&root) {
        let title = command.get_bin_name().unwrap_or_default().to_uppercase();
        Roff::new().control("SH", [title.as_str()]).to_writer(page)?;
        let (man, mut sections) = (Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        write_examples(command, &mut sections)?;
        page.extend(String::from_utf8_lossy(&sections).replace("\n.SH ", "\n.SS ").bytes());
    }
    Ok(())
}

/// Unfilled, so that each example keeps its own line.
fn write_examples(command: &clap::Command, page: &mut Vec<u8>) -> io::Result<()> {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let mut roff = Roff::new();
    roff.control("PP", []).control("nf", []);
    for line in text.lines() {
        roff.text([roman(line)]);
    }
    roff.control("fi", []).to_writer(page)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use tracesift_record::words;

    use super::*;

    /// The arguments of the line's call of tracesift, up to any pipe, redirection or remark.
    fn call_in(line: &str) -> Option<Vec<String>> {
        let without_remark = line.strip_prefix("  ")?.split("  ").next()?;
        let words = words::split(without_remark.replace('\'', "\"").as_bytes());
        let words = words.iter().map(|word| String::from_utf8_lossy(&word.bytes).into_owned());
        let is_argument = |word: &String| !["|", ">", "#", "&&"].contains(&word.as_str());
        let call = Vec::from_iter(words.skip_while(|word| word != "tracesift").take_while(is_argument));
        (!call.is_empty()).then_some(call)
    }

    /// Options are added late, and the doc comment of a struct of them would replace the command's own.
    #[test]
    fn each_command_keeps_its_summary() {
        fn check(parent: &mut clap::Command) {
            for command in parent.get_subcommands_mut().filter(|command| !command.is_hide_set()) {
                let mut built = command.clone();
                built.build();
                assert!(command.get_about().is_some(), "{command} has no summary");
                assert_eq!(command.get_about(), built.get_about());
                check(command);
            }
        }
        check(&mut crate::Command::command());
    }

    #[test]
    fn the_help_of_each_command_has_examples_that_parse() {
        let mut root = crate::Command::command();
        root.build();
        let mut faults = Vec::new();
        for command in [&root].into_iter().chain(below(&root)) {
            let name = command.get_bin_name().unwrap_or("tracesift");
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let calls = Vec::from_iter(help.lines().filter_map(call_in));
            if !calls.iter().any(|call| call.join(" ").starts_with(name)) {
                faults.push(format!("`{name} --help` has no example"));
            }
            for call in calls.iter().filter(|call| !call.iter().any(|word| word.starts_with('@'))) {
                let error = root.clone().try_get_matches_from(call).err().filter(clap::Error::use_stderr);
                faults.extend(error.map(|error| format!("`{}`: {error}", call.join(" "))));
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}
