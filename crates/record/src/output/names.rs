//! The names of result files.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};

/// etwprof's name for a file in `--outdir`, such as `app_exe[42]-2025-07-25(05-25-49)`. The time is UTC.
pub fn etwprof_stem(program: &str, pid: u32) -> String {
    format!("{}[{pid}]-{}", plain(program), jiff::Timestamp::now().strftime("%Y-%m-%d(%H-%M-%S)"))
}

/// A name that needs no quotes in a shell, such as `app-20250725-052549`. The time is UTC.
pub fn short_stem(program: &str) -> String {
    let program = plain(program.strip_suffix(".exe").unwrap_or(program));
    format!("{}-{}", program.trim_start_matches('-'), jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"))
}

/// A process chooses its own name, so only harmless characters of it reach a path.
fn plain(name: &str) -> String {
    const LONGEST: usize = 48;
    let harmless =
        |letter: char| if letter.is_alphanumeric() || "+-".contains(letter) { letter } else { '_' };
    name.chars().take(LONGEST).map(harmless).collect()
}

/// Tries `stem.extension`, then `stem-2.extension` and so on.
pub(super) fn first_free<T>(
    stem: &OsStr,
    extension: &str,
    create: impl Fn(OsString) -> io::Result<T>,
) -> io::Result<T> {
    let mut attempt = 1;
    loop {
        let mut name = stem.to_owned();
        name.push(if attempt == 1 { format!(".{extension}") } else { format!("-{attempt}.{extension}") });
        match create(name) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => attempt += 1,
            created => return created,
        }
    }
}

/// A name with room for a suffix within the file system's limit.
pub(super) fn short_name(name: Option<&OsStr>) -> OsString {
    name.filter(|name| name.len() <= 200).unwrap_or("tracesift".as_ref()).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_name_cannot_leave_the_folder() {
        assert!(etwprof_stem("../a.exe", 42).starts_with("___a_exe[42]-"));
    }
}
