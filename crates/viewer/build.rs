//! Lists the files of the page, so that the crate embeds each one as it is.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=page");
    let folder = |variable| PathBuf::from(env::var_os(variable).expect("Cargo sets it"));
    let mut entries = Vec::new();
    list(&folder("CARGO_MANIFEST_DIR").join("page"), "", &mut entries)?;
    entries.sort();
    fs::write(folder("OUT_DIR").join("page.rs"), format!("&[{}]", entries.concat()))
}

fn list(folder: &Path, prefix: &str, entries: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            list(&entry.path(), &format!("{name}/"), entries)?;
        } else if [".html", ".js", ".css", ".svg"].iter().any(|extension| name.ends_with(extension)) {
            entries.push(format!(
                "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/page/\", {name:?}))),\n"
            ));
        }
    }
    Ok(())
}
