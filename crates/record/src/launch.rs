//! Starting a program so that a recorder sees its first instruction.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub use crate::os::launch::{Child, Held};

/// A program to start. It gets this process's streams, folder, limits and environment.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Variables to set for it, beside the inherited ones.
    pub environment: Vec<(OsString, OsString)>,
    /// Run it as this user, which only root can.
    #[cfg(target_os = "linux")]
    pub user: Option<crate::account::Account>,
}

impl Launch {
    pub fn new(command: Vec<OsString>) -> Self {
        Self { command, ..Self::default() }
    }

    pub fn program(&self) -> &Path {
        self.command.first().map_or(Path::new(""), Path::new)
    }

    /// Creates the process, stopped before it runs anything of the program.
    ///
    /// Call this before catching signals or changing limits, which the program would inherit.
    pub fn hold(&self) -> Result<Held, LaunchError> {
        Held::new(self).map_err(|cause| LaunchError { program: self.program().to_owned(), cause })
    }
}

/// A program did not start.
#[derive(Debug, thiserror::Error)]
#[error("cannot run {program:?}: {}", self.reason())]
pub struct LaunchError {
    pub program: PathBuf,
    pub cause: io::Error,
}

impl LaunchError {
    pub fn is_not_found(&self) -> bool {
        self.cause.kind() == ErrorKind::NotFound
    }

    /// The status that a shell ends with for this failure.
    pub fn shell_status(&self) -> i32 {
        if self.is_not_found() { 127 } else { 126 }
    }

    fn reason(&self) -> String {
        let is_bare_name = self.program.components().count() == 1;
        match self.cause.kind() {
            ErrorKind::NotFound if is_bare_name && self.program.is_file() => {
                format!("not found on PATH; for the file in this folder, write ./{}", self.program.display())
            }
            ErrorKind::NotFound if is_bare_name => "not found on PATH; check the name, or give a path".into(),
            ErrorKind::NotFound if self.program.is_file() => {
                "the interpreter or loader that it names is not found".into()
            }
            ErrorKind::NotFound => "not found; check the path".into(),
            ErrorKind::PermissionDenied => "permission denied; it must be an executable file".into(),
            _ => self.cause.to_string(),
        }
    }
}
