//! The processes that run on this machine.

use std::collections::{HashMap, HashSet};

pub use crate::os::process::{Watch, find, kill, list};

/// A running process.
#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub name: String,
    /// When it started, on a clock of the system's. With the pid, this is its identity.
    pub started: u64,
}

impl Process {
    /// Whether a user who gives this name means this process. Letter case does not count.
    pub fn is_named(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.name.to_lowercase() == name
            || crate::os::process::other_names(self).iter().any(|other| other.to_lowercase() == name)
    }
}

/// The children of `roots`, their children and so on, parents first.
pub fn descendants<'a>(roots: &[Process], all: &'a [Process]) -> Vec<&'a Process> {
    let mut children: HashMap<u32, Vec<&Process>> = HashMap::new();
    for process in all {
        children.entry(process.parent).or_default().push(process);
    }
    let mut seen: HashSet<u32> = roots.iter().map(|root| root.pid).collect();
    let mut parents: Vec<&Process> = roots.iter().collect();
    let mut found = Vec::new();
    while let Some(parent) = parents.pop() {
        for &child in children.get(&parent.pid).into_iter().flatten() {
            // Windows keeps the pid of a dead parent, which a younger stranger may have by now.
            if child.started >= parent.started && seen.insert(child.pid) {
                found.push(child);
                parents.push(child);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_orphan_is_no_child_of_the_next_owner_of_its_parents_pid() {
        let process = |pid, parent, started| Process { pid, parent, name: String::new(), started };
        let all = [process(1, 0, 50), process(2, 1, 60), process(3, 2, 70), process(4, 1, 10)];
        let found: Vec<u32> = descendants(&all[..1], &all).iter().map(|process| process.pid).collect();
        assert_eq!(found, [2, 3]);
    }

    #[test]
    fn this_process_is_found_by_its_file_name_in_any_case() {
        let executable = std::env::current_exe().unwrap();
        let name = executable.file_name().unwrap().to_str().unwrap();
        let process = find(std::process::id()).unwrap();
        assert!(process.is_named(&name.to_uppercase()));
        assert!(!process.is_named(&format!("{name}x")));
    }
}
