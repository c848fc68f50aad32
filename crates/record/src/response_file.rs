//! `@file`: arguments kept in a file.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::words;

const LARGEST_BYTES: u64 = 1 << 20;

/// The words of the file: Windows' quoting on each line, and a line that starts with `#` is a comment.
pub fn read(path: &Path) -> Result<Vec<OsString>> {
    let text = read_text(path).with_context(|| format!("cannot use the response file {path:?}"))?;
    let lines = text.split(['\r', '\n']).filter(|line| !line.trim_start().starts_with('#'));
    let words = lines.flat_map(|line| words::split(line.as_bytes()));
    let words: Vec<OsString> =
        words.map(|word| String::from_utf8_lossy(&word.bytes).as_ref().into()).collect();
    ensure!(!words.is_empty(), "the response file {path:?} holds no arguments");
    Ok(words)
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST_BYTES, "it is larger than 1 MiB");
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        bail!("it is not UTF-8, nor UTF-16 with a byte order mark; save it as UTF-8");
    }
    Ok(text.into_owned())
}
