//! From the process's raw arguments to a parsed command line.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Result, ensure};

use tracesift_record::response_file;

use super::status;

/// The commands that take `@file`.
const RECORDING_COMMANDS: [&str; 4] = ["run", "demo", "profile", "start"];

/// Parses the command line, or prints help or a usage error and exits.
pub fn parse<T: clap::Parser>() -> T {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    #[cfg(windows)]
    let arguments = super::desktop::prepare(arguments);
    let usage_status =
        |arguments: &[OsString]| status::of_bad_usage(arguments.get(1).map(OsString::as_os_str));
    let status = usage_status(&arguments);
    let arguments = expand_response_files::<T>(arguments)
        .unwrap_or_else(|error| std::process::exit(status::fail(&error, status)));
    T::try_parse_from(&arguments).unwrap_or_else(|error| {
        let _ = error.print();
        std::process::exit(if error.use_stderr() { usage_status(&arguments) } else { 0 })
    })
}

/// Replaces each `@file` that is an argument of tracesift's own: no option's value, nor a launched program's.
fn expand_response_files<T: clap::Parser>(arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    if !arguments.iter().any(|argument| response_path(argument).is_some()) {
        return Ok(arguments);
    }
    let mut commands = T::command();
    commands.build();
    let mut command = None;
    // Each argument, and the response file that it came from.
    let mut pending: VecDeque<(OsString, Option<OsString>)> =
        arguments.into_iter().map(|word| (word, None)).collect();
    let mut done = Vec::from_iter(pending.pop_front());
    while let Some((word, origin)) = pending.pop_front() {
        if let Some(path) = response_path(&word) {
            ensure!(
                origin.is_none(),
                "{:?} names {word:?}, but response files cannot nest",
                origin.unwrap_or_default()
            );
            for inner in response_file::read(path)?.into_iter().rev() {
                pending.push_front((inner, Some(path.into())));
            }
            continue;
        }
        let text = word.to_string_lossy().into_owned();
        done.push((word, origin));
        match command {
            None if RECORDING_COMMANDS.contains(&text.as_str()) => command = commands.find_subcommand(&text),
            Some(command) if awaits_value(command, &text) => done.extend(pending.pop_front()),
            Some(_) if text.starts_with('-') && text != "--" => {}
            // `--loop` may have a value.
            Some(_) if done[done.len() - 2].0 == "--loop" && text != "--" => {}
            _ => break,
        }
    }
    Ok(done.into_iter().chain(pending).map(|(word, _)| word).collect())
}

fn response_path(argument: &OsStr) -> Option<&Path> {
    let path = argument.as_encoded_bytes().strip_prefix(b"@")?;
    // SAFETY: the string is cut right after an ASCII character.
    Some(Path::new(unsafe { OsStr::from_encoded_bytes_unchecked(path) }))
}

/// Whether the argument after this one must be its value.
fn awaits_value(command: &clap::Command, text: &str) -> bool {
    command.get_arguments().any(|option| {
        let is_named = option.get_long().is_some_and(|long| text.strip_prefix("--") == Some(long))
            || option.get_short().is_some_and(|short| text == format!("-{short}"));
        is_named
            && option.get_action().takes_values()
            && option.get_num_args().is_none_or(|count| count.min_values() > 0)
    })
}
