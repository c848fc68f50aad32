//! Keeps the running kernel's table between runs: `/proc/kallsyms` costs more than a short recording does.
//! The file holds no address, only offsets, and is private to its user.

use std::io::Write;
use std::path::PathBuf;

use crate::{cache, mapped};

const MAGIC: &[u8] = b"tracesift kernel symbols 1\n";

fn path() -> Option<PathBuf> {
    Some(cache::folder()?.join("kernel-symbols"))
}

pub fn with_table<T>(boot_id: &str, read: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
    read(mapped::open(&path()?)?.strip_prefix(MAGIC)?.strip_prefix(boot_id.as_bytes())?)
}

pub fn store(boot_id: &str, table: &[u8]) -> Option<()> {
    let path = path()?;
    let mut file = cache::new_file_for(&path).ok()?;
    [MAGIC, boot_id.as_bytes(), table].iter().try_for_each(|part| file.write_all(part)).ok()?;
    file.persist(path).ok().map(drop)
}
