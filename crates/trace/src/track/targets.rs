//! Which processes a recording keeps.

use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug)]
struct Member {
    /// Asked for, rather than a descendant.
    chosen: bool,
    alive: bool,
}

/// The process filter. It follows lifetimes: a pid stays a target after its process ends, for the
/// events that come late, but not once another process takes that pid.
#[derive(Clone, Debug, Default)]
pub struct Targets {
    everything: bool,
    children: bool,
    names: Vec<String>,
    /// Pids that were asked for and whose process has not been announced yet.
    awaited: FxHashSet<u32>,
    members: FxHashMap<u32, Member>,
}

impl Targets {
    /// No target yet. With `children`, the descendants of a target become targets.
    pub fn new(children: bool) -> Self {
        Self { children, ..Self::default() }
    }

    /// The whole machine.
    pub fn everything() -> Self {
        Self { everything: true, children: true, ..Self::default() }
    }

    /// Asks for the first process that is announced with this pid.
    pub fn add_pid(&mut self, pid: u32) {
        self.awaited.insert(pid);
    }

    /// Asks for every process that is announced with this name, in any letter case.
    pub fn add_name(&mut self, name: &str) {
        self.names.push(name.to_lowercase());
    }

    pub fn is_everything(&self) -> bool {
        self.everything
    }

    pub fn follows_children(&self) -> bool {
        self.children
    }

    /// Announces a process, once for each lifetime and parents first. Returns whether it is a target.
    pub fn process_started(&mut self, pid: u32, parent_pid: Option<u32>, name: &str) -> bool {
        let named = || !self.names.is_empty() && self.names.contains(&name.to_lowercase());
        let chosen = self.everything | self.awaited.remove(&pid) || named();
        self.members.remove(&pid);
        let parent = parent_pid.and_then(|pid| self.members.get(&pid));
        let target = chosen || self.children && parent.is_some_and(|parent| parent.alive);
        if target {
            self.members.insert(pid, Member { chosen, alive: true });
        }
        target
    }

    pub fn process_ended(&mut self, pid: u32) {
        if let Some(member) = self.members.get_mut(&pid) {
            member.alive = false;
        }
    }

    #[inline]
    pub fn contains(&self, pid: u32) -> bool {
        self.everything || self.members.contains_key(&pid) || self.awaited.contains(&pid)
    }

    /// Whether a process that was asked for is running, or still to be announced.
    pub fn any_chosen_alive(&self) -> bool {
        !self.awaited.is_empty() || self.members.values().any(|member| member.alive && member.chosen)
    }

    /// The targets that are running, descendants included.
    pub fn alive(&self) -> impl Iterator<Item = u32> {
        let members = self.members.iter().filter(|(_, member)| member.alive).map(|(pid, _)| pid);
        members.chain(&self.awaited).copied()
    }
}
