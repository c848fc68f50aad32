//! Probes on the functions of a binary.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::Error;

/// The registers that hold a function's first integer arguments.
const ARGUMENTS: [&str; 6] = if cfg!(target_arch = "aarch64") {
    ["x0", "x1", "x2", "x3", "x4", "x5"]
} else {
    ["di", "si", "dx", "cx", "r8", "r9"]
};

/// Finds a binary by its path, as a command, or as one of the system's libraries.
pub fn open(binary: &Path) -> Result<(PathBuf, File), Error> {
    let mut folders = vec![PathBuf::new()];
    if binary.components().count() == 1 {
        folders.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        let own = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        folders
            .extend([&own, "/usr/lib64", "/usr/lib", "/lib64", "/lib", "/usr/local/lib"].map(PathBuf::from));
    }
    let path = folders.iter().map(|folder| folder.join(binary)).find(|path| path.is_file());
    let path =
        path.ok_or_else(|| Error::unavailable(binary.display(), "there is no such binary; give its path"))?;
    let file = File::open(&path).map_err(Error::system(format!("opening {}", path.display())))?;
    Ok((path, file))
}

pub fn short_name(binary: &Path) -> String {
    binary.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The start of each function with this name, as `uprobe_events` takes it.
pub fn function_places(binary: &Path, name: &str) -> io::Result<Vec<String>> {
    let arguments: String =
        ARGUMENTS.iter().zip(1..).map(|(register, at)| format!(" arg{at}=%{register}:s64")).collect();
    let offsets = tracesift_symbols::function_offsets(binary, name)?;
    Ok(offsets.iter().map(|offset| format!("{offset:#x}{arguments}")).collect())
}
