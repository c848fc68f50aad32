//! Why a .NET process could not be asked, and what to do about it.

use std::io;
use std::path::PathBuf;

pub(super) const UNKNOWN_COMMAND: u32 = 0x8013_1385;

#[derive(Debug, thiserror::Error)]
#[error("process {pid} {problem}; {}", problem.remedy())]
pub struct Error {
    pub pid: u32,
    pub problem: Problem,
}

/// Each reads as the rest of a sentence about the process.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("is not running")]
    Ended,
    #[error("belongs to another user")]
    OtherUser,
    #[error("has no .NET runtime")]
    NotDotnet,
    #[error("was started with {0}=0, which turns .NET diagnostics off")]
    TurnedOff(&'static str),
    #[error("has no .NET diagnostics channel at {0:?}")]
    Missing(PathBuf),
    #[error("does not listen on {0:?}, a stale socket of an earlier process")]
    Stale(PathBuf),
    #[error("is not the one that answers at {0:?}")]
    Impostor(PathBuf),
    #[error("does not answer on its .NET diagnostics channel")]
    Silent,
    #[error("closed its .NET diagnostics channel without an answer")]
    HungUp,
    /// With the runtime's HRESULT.
    #[error("refused the .NET diagnostics command with error {0:#010X}")]
    Refused(u32),
    #[error("cannot be reached on its .NET diagnostics channel: {0}")]
    Io(io::Error),
}

impl Problem {
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Ended | Self::HungUp => "check that the program is still running",
            Self::OtherUser if cfg!(windows) => "run tracesift as that user, or as an administrator",
            Self::OtherUser => "run tracesift as that user, or with sudo",
            Self::NotDotnet => "check the pid or the name",
            Self::TurnedOff(_) => "start it without that variable",
            Self::Missing(_) if cfg!(windows) => {
                "check that it runs on .NET 8 or later, not .NET Framework, with DOTNET_EnableDiagnostics unset"
            }
            Self::Missing(_) => "start it again, with diagnostics on and a TMPDIR that it can write to",
            Self::Stale(_) | Self::Impostor(_) => "remove that, and start the program again",
            Self::Silent => "resume it if it is stopped or under a debugger",
            Self::Refused(UNKNOWN_COMMAND) => "run it on .NET 8 or later",
            Self::Refused(0x8013_136A) => "it has a profiler already, so start it again without one",
            Self::Refused(0x8013_135B | 0x8013_1371) => "its runtime is still starting, so try again",
            Self::Refused(0x8007_007E) => "it cannot load the library, so check that it may read and run it",
            Self::Refused(_) | Self::Io(_) => "try again, or start the program anew",
        }
    }
}
