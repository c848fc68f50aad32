//! Processes and threads. A row is one lifetime, so a reused pid or tid has several.

use serde::{Deserialize, Serialize};

use super::table::id;

id!(ProcessId(u32));
id!(ThreadId(u32));

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: Option<u32>,
    /// The parent's row, if it is in the trace.
    pub parent: Option<ProcessId>,
    /// The name of the last program that it ran.
    pub name: String,
    pub command_line: String,
    /// Zero for a process older than the trace.
    pub start_ns: u64,
    pub end_ns: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub tid: u32,
    pub process: ProcessId,
    pub name: String,
    /// Zero for a thread older than the trace.
    pub start_ns: u64,
    pub end_ns: Option<u64>,
}
