//! What Linux's `/proc` says of processes and threads. On other systems it finds none.
//!
//! ```
//! for pid in tracesift_procfs::processes() {
//!     tracesift_procfs::process(pid).inspect(|found| println!("{pid} {}", found.name));
//! }
//! ```

use std::fs;

/// The kernel cuts a task's name to this many bytes.
pub const NAME_BYTES: usize = 15;

/// A process or a thread.
#[derive(Debug, PartialEq)]
pub struct Task {
    pub name: String,
    pub parent_pid: u32,
    /// The letter that `ps` shows.
    pub state: u8,
    /// It has begun to exit, or is a zombie.
    pub is_exiting: bool,
    pub threads: u32,
    /// In clock ticks since the boot.
    pub start_tick: u64,
}

impl Task {
    /// A process whose first thread has left looks dead too, while its other threads run.
    pub fn is_dead(&self) -> bool {
        matches!(self.state, b'Z' | b'X')
    }

    fn read(folder: &str) -> Option<Self> {
        Self::parse(&String::from_utf8_lossy(&fs::read(format!("{folder}/stat")).ok()?))
    }

    fn parse(stat: &str) -> Option<Self> {
        const PF_EXITING: u32 = 4;
        // The name may hold brackets and spaces itself.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        Some(Self {
            name: name.into(),
            state: fields.first()?.bytes().next()?,
            parent_pid: fields.get(1)?.parse().ok()?,
            is_exiting: fields.get(6)?.parse::<u32>().ok()? & PF_EXITING != 0,
            threads: fields.get(17)?.parse().ok()?,
            start_tick: fields.get(19)?.parse().ok()?,
        })
    }
}

pub fn process(pid: u32) -> Option<Task> {
    Task::read(&format!("/proc/{pid}"))
}

pub fn thread(pid: u32, tid: u32) -> Option<Task> {
    Task::read(&format!("/proc/{pid}/task/{tid}"))
}

pub fn processes() -> Vec<u32> {
    try_processes().unwrap_or_default()
}

/// As [`processes`], with the reason if /proc cannot be listed.
pub fn try_processes() -> std::io::Result<Vec<u32>> {
    numbered_entries("/proc")
}

pub fn threads(pid: u32) -> Vec<u32> {
    numbered_entries(&format!("/proc/{pid}/task")).unwrap_or_default()
}

fn numbered_entries(folder: &str) -> std::io::Result<Vec<u32>> {
    let entries = fs::read_dir(folder)?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

/// A path without the mark that the kernel adds once its file is gone.
pub fn undeleted(path: &[u8]) -> &[u8] {
    path.strip_suffix(b" (deleted)").unwrap_or(path)
}

/// The last part of such a path.
pub fn file_name(path: &[u8]) -> &[u8] {
    undeleted(path).rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_look_like_the_fields_after_it() {
        let stat = "7 (a) R 1 (b) Z 6 7 7 0 -1 4194308 90 0 0 0 1 2 0 0 20 0 3 0 5512 8192 100";
        let name = "a) R 1 (b".to_owned();
        let expected =
            Task { name, parent_pid: 6, state: b'Z', is_exiting: true, threads: 3, start_tick: 5512 };
        assert_eq!(Task::parse(stat), Some(expected));
    }
}
