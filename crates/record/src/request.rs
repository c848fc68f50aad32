//! What a user asks to have recorded.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use tracesift_plan::Plan;
use tracesift_trace::SourceFile;

use crate::launch::Launch;

/// Whom to record, what of them, and for how long.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub launch: Option<Launch>,
    pub targets: Vec<Target>,
    /// Record the targets' descendants too, also those that already run.
    pub children: bool,
    pub until: Until,
    pub duration: Option<Duration>,
    pub max_bytes: Option<u64>,
    /// Keep only the newest data, in this much memory.
    pub loop_bytes: Option<u64>,
    pub plan: Plan,
    pub minidumps: Option<Minidumps>,
    /// Source text to embed. Each path is the end of the paths that it stands for.
    pub sources: Vec<SourceFile>,
}

/// What ends a recording, beside its limits and a signal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Until {
    #[default]
    TargetsEnd,
    DescendantsEnd,
    /// Nothing does, and a name also catches processes that start later.
    Stopped,
}

/// A dump of each target as it is at the start.
#[derive(Clone, Debug)]
pub struct Minidumps {
    pub folder: PathBuf,
    /// Windows' `MINIDUMP_TYPE`.
    pub flags: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Pid(u32),
    /// Every process with this name.
    Name(String),
    WholeMachine,
}

impl Request {
    pub fn is_whole_machine(&self) -> bool {
        self.targets.contains(&Target::WholeMachine)
    }

    /// The launched command, or else the targets as the user named them.
    pub fn subject(&self) -> String {
        match &self.launch {
            Some(launch) => {
                let line = crate::words::join(launch.command.iter().map(|word| word.as_encoded_bytes()));
                String::from_utf8_lossy(&line).into_owned()
            }
            None => self.targets.iter().map(Target::to_string).collect::<Vec<_>>().join(", "),
        }
    }
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "" => Err("give a process id, a program's file name, or '*'"),
            "*" => Ok(Self::WholeMachine),
            digits if digits.bytes().all(|byte| byte.is_ascii_digit()) => digits
                .parse()
                .ok()
                .filter(|&pid| pid != 0)
                .map(Self::Pid)
                .ok_or("no process can have this id"),
            // The kernel's threads have slashes in their names, so it takes a real file to tell a path.
            path if path.contains(std::path::is_separator) && Path::new(path).is_file() => {
                Err("give the program's file name, without its folder")
            }
            name => Ok(Self::Name(name.to_owned())),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pid(pid) => write!(formatter, "process {pid}"),
            Self::Name(name) => formatter.write_str(name),
            Self::WholeMachine => formatter.write_str("the whole machine"),
        }
    }
}
