//! What is known about a recording as a whole.

use serde::{Deserialize, Serialize};

/// Texts are empty, and numbers zero, where the source does not say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Info {
    /// Where the events came from, such as `perf_event` or `ETW`.
    pub source: String,
    /// The launched command, or the targets as the user named them.
    pub command: String,
    pub host: String,
    pub os: String,
    pub architecture: String,
    pub cpus: u32,
    pub started_unix_ns: i64,
    /// Records before this time were dropped, as a circular recording does.
    pub kept_from_ns: u64,
    /// The time at which the recording ends.
    pub duration_ns: u64,
    /// The CPU time that one timer sample stands for.
    pub sample_interval_ns: u64,
    /// For a file of another tool, the number of all its records.
    pub source_records: Option<u64>,
    pub notices: Vec<Notice>,
}

/// Something that the trace lacks, or a fallback that was taken. Every view shows these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notice {
    pub text: String,
    /// What the user can do about it; empty if nothing.
    pub remedy: String,
}

impl Info {
    /// Adds a notice, unless one with this text is there.
    pub fn notice(&mut self, text: impl Into<String>, remedy: impl Into<String>) {
        let text = text.into();
        if self.notices.iter().all(|notice| notice.text != text) {
            self.notices.push(Notice { text, remedy: remedy.into() });
        }
    }
}
