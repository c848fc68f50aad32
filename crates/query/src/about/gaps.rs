//! What was lost, cut or left unnamed, and what to do about it.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;
use serde::Serialize;
use tracesift_trace::{FrameId, Id, MetricKind, Module, ModuleId, ModuleKind, StackId, Trace};

use crate::query::some_of;
use crate::units::{count, counted, percent};
use crate::{Engine, FunctionId, Selection, Weight};

#[derive(Clone, Debug, Serialize)]
pub struct Gap {
    pub problem: String,
    /// Empty if there is none.
    pub remedy: String,
    /// False if it touches too little of the weight to change a conclusion.
    pub is_serious: bool,
}

/// A gap that touches one part in this many is serious.
const SERIOUS_PART: u64 = 100;

impl Engine {
    /// The number of samples whose stack lacks its outer frames.
    pub fn truncated_samples(&self, selection: &Selection) -> u64 {
        let (trace, chosen) = (self.trace(), self.thread_mask(selection));
        let is_cut = trace.stacks.truncated();
        let cut = trace.samples.iter().filter(|sample| {
            is_cut[sample.stack.index()]
                && chosen[sample.thread.index()]
                && selection.time_ns.contains(&sample.time_ns)
                && matches!(trace.metrics[sample.metric].kind, MetricKind::Timer | MetricKind::Sampled)
        });
        cut.count() as u64
    }

    /// What the recording as a whole lacks.
    pub fn recording_gaps(&self) -> Vec<Gap> {
        let trace = self.trace();
        let mut gaps = Vec::new();
        let mut serious = |problem: String, remedy: &str| {
            gaps.push(Gap { problem, remedy: remedy.into(), is_serious: true })
        };
        if !trace.complete {
            serious("The file is incomplete: it was cut short, damaged, or never finished.".into(), "");
        }
        if trace.lost_events() > 0 {
            let remedy = "Record at a lower --rate, or with fewer events.";
            serious(format!("The recording lost {}.", counted(trace.lost_events(), "event")), remedy);
        }
        for notice in &trace.info.notices {
            serious(notice.text.clone(), &notice.remedy);
        }
        gaps
    }

    /// What the recording lacks, then what the selected stacks do.
    pub fn gaps(&self, selection: &Selection) -> Vec<Gap> {
        let (trace, mut gaps) = (self.trace(), self.recording_gaps());
        let noun = match selection.weight {
            Weight::Metric(metric) if trace.metrics[metric].kind == MetricKind::Gathered => return gaps,
            Weight::Metric(metric) => &trace.metrics[metric].name,
            Weight::Wait(_) => "waiting time",
            Weight::Events(_) => "events",
        };
        gaps.extend(StackSums::of(trace, &self.slots().stacks, &self.by_slot(selection)).gaps(trace, noun));
        gaps
    }

    /// Why a function has no lines, and how to get them.
    pub fn missing_lines_hint(&self, function: FunctionId) -> &'static str {
        let name = self.functions().module_name_of(function);
        let module = self.trace().modules.rows().iter().find(|module| module.name() == name);
        module.map_or("This is a marker, not a function.", lines_remedy)
    }
}

/// Own weight, by what is known about the sampled frame.
#[derive(Clone, Copy, Default)]
struct ModuleSums {
    unnamed: u64,
    unnamed_frames: u64,
    without_lines: u64,
    has_lines: bool,
}

struct StackSums {
    total: u64,
    truncated: u64,
    without_stack: u64,
    frames: u64,
    modules: Vec<ModuleSums>,
}

impl StackSums {
    fn of(trace: &Trace, stacks: &[StackId], weights: &[u64]) -> Self {
        let (nodes, is_cut) = (trace.stacks.nodes(), trace.stacks.truncated());
        let (mut total, mut truncated, mut without_stack) = (0u64, 0u64, 0);
        let mut is_used = vec![false; nodes.len()];
        let mut by_frame: Vec<Option<u64>> = vec![None; trace.frames.len()];
        for (&stack, &weight) in stacks.iter().zip(weights).filter(|(_, weight)| **weight > 0) {
            is_used[stack.index()] = true;
            total = total.saturating_add(weight);
            truncated = truncated.saturating_add(if is_cut[stack.index()] { weight } else { 0 });
            let own = match stack {
                StackId::EMPTY => &mut without_stack,
                _ => by_frame[nodes[stack.index()].frame.index()].get_or_insert(0),
            };
            *own = own.saturating_add(weight);
        }
        for stack in (1..nodes.len()).rev() {
            if is_used[stack] {
                is_used[nodes[stack].parent.index()] = true;
                by_frame[nodes[stack].frame.index()].get_or_insert(0);
            }
        }
        by_frame[FrameId::TRUNCATED.index()] = None;
        let mut modules = vec![ModuleSums::default(); trace.modules.len()];
        for ((id, frame), own) in trace.frames.iter().zip(&by_frame) {
            let sums = &mut modules[frame.module.index()];
            match (trace.symbols.of(id).last(), *own) {
                (Some(location), _) if location.line > 0 => sums.has_lines = true,
                (Some(_), Some(own)) => sums.without_lines = sums.without_lines.saturating_add(own),
                (None, Some(own)) => {
                    sums.unnamed = sums.unnamed.saturating_add(own);
                    sums.unnamed_frames += 1;
                }
                (_, None) => {}
            }
        }
        Self { total, truncated, without_stack, frames: by_frame.iter().flatten().count() as u64, modules }
    }

    fn gaps(&self, trace: &Trace, noun: &str) -> Vec<Gap> {
        let mut gaps = Vec::new();
        let is_serious = |weight: u64| weight > 0 && weight >= self.total.div_ceil(SERIOUS_PART);
        let share = |weight| format!("{} of the {noun}", percent(weight, self.total));
        let mut add = |weight, problem, remedy: &str| {
            gaps.push(Gap { problem, remedy: remedy.into(), is_serious: is_serious(weight) })
        };
        if self.truncated > 0 {
            let problem = format!(
                "Stacks lack their outer frames in {}, and hang under [truncated].",
                share(self.truncated)
            );
            add(self.truncated, problem, truncation_remedy(trace));
        }
        if self.without_stack > 0 {
            add(self.without_stack, format!("No stack was recorded for {}.", share(self.without_stack)), "");
        }

        let mut modules: Vec<(&Module, &ModuleSums)> =
            trace.modules.rows().iter().zip(&self.modules).collect();
        modules.sort_by_key(|(_, sums)| Reverse((sums.unnamed, sums.unnamed_frames)));
        let unnamed_in: Vec<_> = modules.iter().filter(|(_, sums)| sums.unnamed_frames > 0).collect();
        if let Some((worst, _)) = unnamed_in.first() {
            let weight = unnamed_in.iter().fold(0u64, |sum, (_, sums)| sum.saturating_add(sums.unnamed));
            let frames = unnamed_in.iter().map(|(_, sums)| sums.unnamed_frames).sum();
            let problem = format!(
                "Names are missing for {} of {}, with {}, in {}.",
                count(frames),
                counted(self.frames, "frame"),
                share(weight),
                names_of(unnamed_in.iter().map(|(module, _)| *module))
            );
            add(weight, problem, names_remedy(worst));
        }

        modules.retain(|(module, sums)| {
            let is_built =
                matches!(module.kind, ModuleKind::Elf | ModuleKind::Pe) && !module.path.starts_with('[');
            is_built && !module.kernel && !sums.has_lines && is_serious(sums.without_lines)
        });
        modules.sort_by_key(|(module, sums)| (lines_remedy(module), Reverse(sums.without_lines)));
        for alike in modules.chunk_by(|a, b| lines_remedy(a.0) == lines_remedy(b.0)) {
            let (worst, sums) = alike[0];
            let problem = format!(
                "There are no source lines for {}.",
                names_of(alike.iter().map(|(module, _)| *module))
            );
            add(if is_installed(worst) { 0 } else { sums.without_lines }, problem, lines_remedy(worst));
        }
        gaps
    }
}

fn names_of<'a>(modules: impl Iterator<Item = &'a Module>) -> String {
    let mut seen = FxHashSet::default();
    some_of(modules.map(Module::name).filter(|&name| seen.insert(name)), 3)
}

/// Whether a module came with the system, so that its user does not build it.
fn is_installed(module: &Module) -> bool {
    ["/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib", "/bin/", "/sbin/"]
        .iter()
        .any(|folder| module.path.starts_with(folder))
}

fn truncation_remedy(trace: &Trace) -> &'static str {
    if trace.modules.iter().any(|(id, module)| id != ModuleId::UNKNOWN && module.kind == ModuleKind::Elf) {
        "For very deep stacks and code without unwind tables, build with -fno-omit-frame-pointer."
    } else {
        "The system that recorded them gave no more; look at them in the from-sample tree."
    }
}

fn names_remedy(module: &Module) -> &'static str {
    match module.kind {
        ModuleKind::Pe => "Pass the folder of their .pdb files with --symbols.",
        ModuleKind::LinuxKernel => "Record as root to get the kernel's names.",
        ModuleKind::Elf if is_installed(module) => {
            "Install their debug packages, then run `tracesift symbolize` on the file."
        }
        ModuleKind::Elf => {
            "Build with -g and do not strip, or pass the folder of their debug files with --symbols."
        }
        ModuleKind::Jit | ModuleKind::Unknown => "",
    }
}

fn lines_remedy(module: &Module) -> &'static str {
    match module.kind {
        ModuleKind::LinuxKernel => "The kernel gives only the names of its functions.",
        ModuleKind::Jit => "Code made at run time has no line data in the trace.",
        ModuleKind::Unknown => "No module was known at this address.",
        ModuleKind::Pe => {
            "Compile with /Zi, link with /DEBUG, and pass the folder of the .pdb with --symbols."
        }
        ModuleKind::Elf if is_installed(module) => {
            "Install the debug package, then run `tracesift symbolize` on the file."
        }
        ModuleKind::Elf => "Compile with -g; for Cargo, set debug = \"line-tables-only\" in the profile.",
    }
}
