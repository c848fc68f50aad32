//! Starting from the Windows desktop: by a double-click, or behind the UAC prompt.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::Command;

use anyhow::Result;
use tracesift_record::signals::Signals;
use tracesift_record::{elevation, process};

use super::say;
use super::status::{FAILED, fail};
use crate::Status;

/// Returns the arguments to parse. After a double-click it does the whole job, and exits.
pub fn prepare(arguments: Vec<OsString>) -> Vec<OsString> {
    if arguments.len() == 1 && io::stdin().is_terminal() && elevation::has_own_console() {
        let status = record_chosen_process().unwrap_or_else(|error| fail(&error, FAILED));
        // The window closes with the process.
        let _ = ask("Press Enter to close this window.");
        std::process::exit(status);
    }
    elevation::take_over(arguments).unwrap_or_else(|error| std::process::exit(fail(&error, FAILED)))
}

fn record_chosen_process() -> Result<Status> {
    let running = process::list(|pid| pid != std::process::id())?;
    let names: BTreeMap<String, &str> =
        running.iter().map(|it| (it.name.to_lowercase(), it.name.as_str())).collect();
    let names: Vec<&str> = names.into_values().collect();
    say("tracesift records where a program spends its time. These programs are running:\n ");
    for (index, name) in names.iter().enumerate() {
        say(format_args!("{:5}  {name}", index + 1));
    }
    let name = loop {
        let answer = ask("\nWhich one should be recorded? Type its number or name, then Enter:")?;
        let numbered =
            answer.parse::<usize>().ok().and_then(|number| names.get(number.checked_sub(1)?).copied());
        match numbered.or_else(|| Some(running.iter().find(|it| it.is_named(&answer))?.name.as_str())) {
            Some(name) => break name,
            None if answer.is_empty() => return Ok(0),
            None => say(format_args!("{answer:?} is not in the list.")),
        }
    };
    let folder = std::env::current_dir()?;
    say(format_args!("The recording will be saved in {}.", folder.display()));
    // Ctrl+C is for the recorder, which shares this console.
    let _signals = Signals::catch();
    let mut recorder = Command::new(std::env::current_exe()?);
    recorder.args(["profile", "--children", "--outdir=."]).arg(format!("--target={name}"));
    Ok(recorder.status()?.code().unwrap_or(FAILED))
}

fn ask(question: &str) -> io::Result<String> {
    write!(io::stderr(), "{question} ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().to_owned())
}
