//! Finds the source text that a trace's line data names.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use tracesift_trace::Trace;

const LARGEST_FILE: u64 = 32 << 20;

/// `FROM=TO`: what was built under the folder `FROM` is here under `TO`.
#[derive(Clone, Debug)]
pub struct SourceMap {
    from: String,
    to: PathBuf,
}

impl FromStr for SourceMap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (from, to) = text.split_once('=').ok_or("write it as FROM=TO, such as /build/app=~/src/app")?;
        let in_home = || Some(std::env::home_dir()?.join(to.strip_prefix("~/")?));
        let to = in_home().unwrap_or_else(|| to.into());
        if !to.is_dir() {
            return Err(format!("{} is not a folder", to.display()));
        }
        Ok(Self { from: from.replace('\\', "/").trim_end_matches('/').to_owned(), to })
    }
}

impl SourceMap {
    fn apply(&self, path: &str) -> Option<PathBuf> {
        let path = path.replace('\\', "/");
        let (head, rest) = path.split_at_checked(self.from.len())?;
        let has_drive = head.get(1..2) == Some(":");
        let is_from = head == self.from || has_drive && head.eq_ignore_ascii_case(&self.from);
        Some(self.to.join(rest.strip_prefix('/').filter(|_| is_from)?))
    }
}

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct SourceText {
    /// Empty if the file could not be read.
    pub lines: Vec<String>,
    /// Why there are no lines, or why they may be the wrong ones.
    pub problem: String,
}

#[derive(Clone, Debug)]
pub struct Sources {
    maps: Vec<SourceMap>,
    /// `None` allows every folder.
    allowed: Option<Vec<PathBuf>>,
}

impl Sources {
    pub fn anywhere(maps: Vec<SourceMap>) -> Self {
        Self { maps, allowed: None }
    }

    /// Reads only under `folders` and the folders that `maps` lead to.
    pub fn confined(maps: Vec<SourceMap>, folders: &[PathBuf]) -> Self {
        let allowed = folders.iter().chain(maps.iter().map(|map| &map.to));
        Self { allowed: Some(allowed.filter_map(|folder| folder.canonicalize().ok()).collect()), maps }
    }

    pub fn read(&self, trace: &Trace, path: &str) -> SourceText {
        let lines = |text: &str| text.trim_start_matches('\u{feff}').lines().map(str::to_owned).collect();
        if let Some(carried) = trace.sources.iter().find(|source| source.path == path) {
            return SourceText { lines: lines(&carried.text), problem: String::new() };
        }
        match self.open(path) {
            Ok((bytes, modified)) => {
                let started = Duration::from_nanos(trace.info.started_unix_ns.try_into().unwrap_or(0));
                let ended = SystemTime::UNIX_EPOCH + started + Duration::from_nanos(trace.info.duration_ns);
                let is_newer = !started.is_zero() && modified.is_some_and(|modified| modified > ended);
                let problem = if is_newer {
                    "This file is newer than the recording, so its lines may have moved."
                } else {
                    ""
                };
                SourceText { lines: lines(&String::from_utf8_lossy(&bytes)), problem: problem.into() }
            }
            Err(problem) => SourceText { lines: Vec::new(), problem },
        }
    }

    fn open(&self, path: &str) -> Result<(Vec<u8>, Option<SystemTime>), String> {
        let mapped = self.maps.iter().filter_map(|map| map.apply(path));
        // Even looking for a file on a share would contact a host that the trace chose.
        let is_remote =
            cfg!(windows) && ["//", "/??/"].iter().any(|start| path.replace('\\', "/").starts_with(start));
        let local = mapped.chain((!is_remote).then(|| path.into())).find_map(|path| path.canonicalize().ok());
        let local = local.ok_or(
            "The source is not on this machine at that path. Say where it is with --source-map FROM=TO.",
        )?;
        if !self.allows(&local) {
            return Err(
                "The source lies outside the working folder. Allow its folder with --source DIR.".into()
            );
        }
        let failed = |error: std::io::Error| format!("The source cannot be read: {error}.");
        let metadata = fs::metadata(&local).map_err(failed)?;
        // Files of /proc claim to be empty, and reading some of them never ends.
        if !metadata.is_file() || !(1..=LARGEST_FILE).contains(&metadata.len()) {
            return Err(format!(
                "The source is empty, over {} MiB, or no ordinary file.",
                LARGEST_FILE >> 20
            ));
        }
        Ok((fs::read(&local).map_err(failed)?, metadata.modified().ok()))
    }

    fn allows(&self, path: &Path) -> bool {
        self.allowed.as_ref().is_none_or(|folders| folders.iter().any(|folder| path.starts_with(folder)))
    }
}
