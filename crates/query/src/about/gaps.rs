//! What was lost, cut or left unnamed, and what to do about it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use serde::Serialize;
use tracesift_trace::{FrameId, Id, MetricKind, Module, ModuleKind, StackId, Trace};

use super::remedies::{is_installed, lines_remedy, names_remedy, truncation_remedy};
use super::runtimes;
use crate::names::named_location;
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
        });
        cut.map(|sample| trace.metrics[sample.metric].kind.samples(sample.weight.into())).sum()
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
    is_on_a_stack: bool,
}

struct StackSums {
    total: u64,
    truncated: u64,
    without_stack: u64,
    /// The own weight of the interpreter, unless its Python functions have names.
    unnamed_python: u64,
    has_named_jit: bool,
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
        let python =
            trace.strings.iter().find(|(_, text)| *text == runtimes::PYTHON_INTERPRETER).map(|(id, _)| id);
        let (mut in_python, mut has_named_jit) = (0, false);
        for ((id, frame), own) in trace.frames.iter().zip(&by_frame) {
            let sums = &mut modules[frame.module.index()];
            sums.is_on_a_stack |= own.is_some();
            has_named_jit |= own.is_some()
                && trace.modules[frame.module].kind == ModuleKind::Jit
                && !trace.symbols.of(id).is_empty();
            if let (Some(own), Some(location), Some(python)) = (own, trace.symbols.of(id).first(), python)
                && trace.symbols.functions[location.function].name == python
                && trace.modules[frame.module].kind == ModuleKind::Elf
            {
                in_python = own.saturating_add(in_python);
            }
            match (named_location(trace, id), *own) {
                (Some(location), _) if location.line > 0 => sums.has_lines = true,
                (Some(_), Some(own)) => sums.without_lines = sums.without_lines.saturating_add(own),
                (None, Some(own)) => {
                    sums.unnamed = sums.unnamed.saturating_add(own);
                    sums.unnamed_frames += 1;
                }
                (_, None) => {}
            }
        }
        let (frames, unnamed_python) =
            (by_frame.iter().flatten().count() as u64, if has_named_jit { 0 } else { in_python });
        Self { total, truncated, without_stack, unnamed_python, has_named_jit, frames, modules }
    }

    fn gaps(&self, trace: &Trace, noun: &str) -> Vec<Gap> {
        let mut gaps = Vec::new();
        let is_serious = |weight: u64| weight > 0 && weight >= self.total.div_ceil(SERIOUS_PART);
        let share = |weight| match percent(weight, self.total) {
            shown if shown == "0.0%" => format!("under 0.1% of the {noun}"),
            shown => format!("{shown} of the {noun}"),
        };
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
        let used = modules.iter().filter(|(_, sums)| sums.is_on_a_stack);
        let switches: BTreeSet<&str> = used.filter_map(|(module, _)| runtimes::switch_of(module)).collect();
        let switches = if self.has_named_jit {
            // The runtime names its code, so these are stubs that it leaves out.
            String::new()
        } else if switches.is_empty() {
            runtimes::ANY_RUNTIME.into()
        } else {
            Vec::from_iter(switches).join(" ")
        };
        let (made, loaded): (Vec<_>, Vec<_>) = (modules.iter().filter(|(_, sums)| sums.unnamed_frames > 0))
            .partition(|(module, _)| runtimes::is_made_at_run_time(module));
        for unnamed_in in [loaded, made] {
            let Some(&&(worst, _)): Option<&&(&Module, &ModuleSums)> = unnamed_in.first() else { continue };
            let weight = unnamed_in.iter().fold(0u64, |sum, (_, sums)| sum.saturating_add(sums.unnamed));
            let frames = unnamed_in.iter().map(|(_, sums)| sums.unnamed_frames).sum();
            let problem = format!(
                "Names are missing for {} of {}, with {}, in {}.",
                count(frames),
                counted(self.frames, "frame"),
                share(weight),
                names_of(unnamed_in.iter().map(|(module, _)| *module))
            );
            add(
                weight,
                problem,
                if runtimes::is_made_at_run_time(worst) { &switches } else { names_remedy(worst) },
            );
        }
        if self.unnamed_python > 0 {
            let problem = "The stacks show Python's interpreter, but not the functions that it ran.".into();
            add(self.unnamed_python, problem, runtimes::PYTHON_SWITCH);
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
