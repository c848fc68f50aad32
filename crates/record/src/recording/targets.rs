//! Finding the processes that a request names, and noticing when they come and go.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use tracesift_trace::Builder;

use crate::os::source::Source;
use crate::process::{self, Process, Watch};
use crate::wait::{self, Waitable};
use crate::{Request, Target, Until};

/// How often a name is looked for among the young processes.
const SEARCH_INTERVAL: Duration = Duration::from_millis(100);

/// A process takes its name at exec, which mostly follows its start at once. So after this many searches
/// it is old, and only one search in as many looks at it.
const SEARCHES_WHILE_YOUNG: u64 = 10;

/// A child may start another before it is attached to, which the next look at the processes finds.
const DESCENDANT_PASSES: usize = 3;

/// Windows' limit.
const WAITABLES_AT_ONCE: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TargetProcess {
    pub pid: u32,
    pub name: String,
}

impl From<&Process> for TargetProcess {
    fn from(process: &Process) -> Self {
        Self { pid: process.pid, name: process.name.clone() }
    }
}

impl TargetProcess {
    /// What a file is named after. The pid is zero if there is no such process yet.
    pub(super) fn lead(request: &Request, launched: Option<u32>, found: &[Process]) -> Self {
        let name = match (&request.launch, found.first(), request.targets.first()) {
            (Some(launch), ..) => {
                launch.program().file_name().unwrap_or_default().to_string_lossy().into_owned()
            }
            (_, Some(process), _) => return process.into(),
            (.., Some(Target::Name(name))) => name.clone(),
            _ => "machine".into(),
        };
        Self { pid: launched.unwrap_or(0), name }
    }
}

/// The running processes that the request names.
pub(super) fn find(request: &Request) -> Result<Vec<Process>> {
    let mut found: Vec<Process> = Vec::new();
    for target in &request.targets {
        let matches = match target {
            Target::WholeMachine => continue,
            Target::Pid(pid) => {
                vec![process::find(*pid).with_context(|| format!("no running process has the id {pid}"))?]
            }
            Target::Name(name) => {
                let mut all = others(|_| true)?;
                all.retain(|process| process.is_named(name));
                if all.is_empty() && request.until != Until::Stopped {
                    bail!("no running process is named {name:?}; `tracesift start -t NAME` waits for one");
                }
                all
            }
        };
        found.extend(matches);
    }
    let mut seen = HashSet::new();
    found.retain(|process| seen.insert(process.pid));
    Ok(found)
}

fn others(mut wanted: impl FnMut(u32) -> bool) -> Result<Vec<Process>> {
    let own = std::process::id();
    process::list(|pid| pid != own && wanted(pid)).context("cannot list the processes")
}

/// The targets that were running before they were recorded.
pub(super) struct Followed {
    pub lead: TargetProcess,
    roots: Vec<(Process, Watch)>,
    /// The pid and start time of each process that was attached to, or that refused it.
    tried: HashSet<(u32, u64)>,
    search: Option<Search>,
}

struct Search {
    due: Instant,
    count: u64,
    /// The count at which each pid was first seen.
    first_seen: HashMap<u32, u64>,
}

impl Followed {
    /// Fails if a pid, or every process, cannot be recorded. One of several that share a name is a warning.
    pub fn attach(
        request: &Request,
        lead: TargetProcess,
        found: &[Process],
        source: &mut Source,
        builder: &mut Builder,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut followed = Self { lead, roots: Vec::new(), tried: HashSet::new(), search: None };
        if request.is_whole_machine() {
            return Ok(followed);
        }
        let has_name = request.targets.iter().any(|target| matches!(target, Target::Name(_)));
        if has_name && request.until == Until::Stopped {
            followed.search = Some(Search { due: Instant::now(), count: 0, first_seen: HashMap::new() });
        }
        let mut refusals = followed.add(found, request.children, source, builder);
        let is_fatal = |(pid, _): &(u32, _)| {
            request.targets.contains(&Target::Pid(*pid))
                || followed.roots.is_empty() && followed.search.is_none()
        };
        if let Some(fatal) = refusals.iter().position(is_fatal) {
            return Err(refusals.swap_remove(fatal).1);
        }
        warnings.extend(refusals.iter().map(|(_, error)| format!("{error:#}")));
        Ok(followed)
    }

    pub fn running(&self) -> impl Iterator<Item = &Process> {
        self.roots.iter().map(|(process, _)| process)
    }

    pub fn waitables(&self) -> impl Iterator<Item = Waitable<'_>> {
        self.roots.iter().filter_map(|(_, watch)| watch.waitable())
    }

    pub fn next_search(&self) -> Option<Instant> {
        self.search.as_ref().map(|search| search.due)
    }

    /// Forgets the targets that have ended, and attaches to new ones.
    pub fn update(&mut self, request: &Request, source: &mut Source, builder: &mut Builder) {
        if self.may_have_ended() {
            self.roots.retain(|(_, watch)| !watch.has_ended());
        }
        let Some(search) = self.search.as_mut().filter(|search| search.due <= Instant::now()) else { return };
        let mut found = search.candidates();
        let is_named = |process: &Process| {
            request
                .targets
                .iter()
                .any(|target| matches!(target, Target::Name(name) if process.is_named(name)))
        };
        found.retain(|process| !self.tried.contains(&(process.pid, process.started)) && is_named(process));
        self.add(&found, request.children, source, builder);
    }

    /// Asks about many targets in one call.
    fn may_have_ended(&self) -> bool {
        let waitables: Vec<_> = self.waitables().collect();
        waitables.len() < self.roots.len()
            || waitables.chunks(WAITABLES_AT_ONCE).any(|some| wait::any(some, Duration::ZERO))
    }

    /// Returns the refusals by pid. The trace gets a notice of them.
    fn add(
        &mut self,
        found: &[Process],
        children: bool,
        source: &mut Source,
        builder: &mut Builder,
    ) -> Vec<(u32, anyhow::Error)> {
        let mut refusals = Vec::new();
        let mut attach = |process: &Process| {
            if !self.tried.insert((process.pid, process.started)) {
                return false;
            }
            let Err(error) = source.attach(process.pid, builder) else { return true };
            let context = format!("cannot record {:?}", process.name);
            if process::find(process.pid).is_some() {
                builder.trace.info.notice(
                    format!("A process named {:?} could not be recorded:", process.name),
                    format!("{error:#}"),
                );
            }
            refusals.push((process.pid, error.context(context)));
            false
        };
        let attached: Vec<Process> = found.iter().filter(|process| attach(process)).cloned().collect();
        let passes = if children && !attached.is_empty() { DESCENDANT_PASSES } else { 0 };
        for _ in 0..passes {
            let all = others(|_| true).unwrap_or_default();
            let descendants = process::descendants(&attached, &all).into_iter();
            if descendants.filter(|process| attach(process)).count() == 0 {
                break;
            }
        }
        self.roots.extend(attached.into_iter().map(|process| (process.clone(), Watch::new(&process))));
        refusals
    }
}

impl Search {
    fn candidates(&mut self) -> Vec<Process> {
        self.due = Instant::now() + SEARCH_INTERVAL;
        self.count += 1;
        let (count, earlier) = (self.count, std::mem::take(&mut self.first_seen));
        let candidates = others(|pid| {
            let first_seen = earlier.get(&pid).copied().unwrap_or(count);
            self.first_seen.insert(pid, first_seen);
            count - first_seen < SEARCHES_WHILE_YOUNG || count.is_multiple_of(SEARCHES_WHILE_YOUNG)
        });
        candidates.unwrap_or_default()
    }
}
