//! The one question that every view asks.

use std::ops::Range;
use std::str::FromStr;

use tracesift_trace::{MetricId, ThreadId};

use crate::{FunctionId, ModuleId};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    pub selection: Selection,
    pub shape: Shape,
    /// Keeps only the stacks in which a function's or a module's name holds this text, in any letter case.
    pub search: String,
    pub tree: Tree,
}

impl From<Selection> for Query {
    fn from(selection: Selection) -> Self {
        Self { selection, ..Self::default() }
    }
}

/// Which records count, and for how much.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    pub time_ns: Range<u64>,
    /// `None` is every thread.
    pub threads: Option<Vec<ThreadId>>,
    pub weight: Weight,
}

impl Default for Selection {
    fn default() -> Self {
        Self { time_ns: 0..u64::MAX, threads: None, weight: Weight::Metric(MetricId::CPU) }
    }
}

impl Selection {
    /// The time range between two optional times in seconds.
    pub fn range(from_s: Option<f64>, to_s: Option<f64>) -> Range<u64> {
        from_s.map_or(0, crate::units::nanoseconds)..to_s.map_or(u64::MAX, crate::units::nanoseconds)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    /// The timer's samples, or a counter.
    Metric(MetricId),
    /// Nanoseconds off the CPU.
    Wait(WaitPart),
    /// One for each event of a kind, given by its index in [`Census::event_kinds`](crate::Census).
    Events(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitPart {
    Whole,
    Blocked,
    Runnable,
}

/// How each stack is rewritten before it enters a tree.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    /// Keeps only the stacks that hold one of these functions, from its outermost call on. The tree
    /// of callers keeps those stacks whole, and starts only at these functions.
    pub focus: Vec<FunctionId>,
    /// Frames that are left out. Their time goes to their callers.
    pub hidden_functions: Vec<FunctionId>,
    pub hidden_modules: Vec<ModuleId>,
    /// Takes a call of a function that is already on the stack as a return to that function.
    pub fold_recursion: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tree {
    /// Each stack once, from the root to the sample.
    #[default]
    FromRoot,
    /// Each stack once, from the sample to the root.
    FromSample,
    /// Each stack at every function, going to the root.
    Callers,
    /// Each stack at every function, going to the sample.
    Callees,
}

impl Tree {
    pub const NAMES: [&str; 4] = ["from-root", "from-sample", "callers", "callees"];

    pub(crate) fn goes_to_root(self) -> bool {
        matches!(self, Self::FromSample | Self::Callers)
    }
}

impl FromStr for Tree {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        serde::Deserialize::deserialize(serde::de::value::StrDeserializer::new(&name.to_lowercase()))
    }
}

/// Why a trace cannot answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has no {what} {name:?}; {advice}")]
    Unknown { what: &'static str, name: String, advice: String },
    #[error("{name:?} could be several {what}s; give one of: {choices}")]
    Ambiguous { what: &'static str, name: String, choices: String },
    #[error(
        "its stacks hold over {} distinct calls; record a shorter time, or read fewer files at once",
        crate::units::count(crate::engine::MOST_CALLS)
    )]
    TooLarge,
}

/// The first few of some names, for a message.
pub(crate) fn some_of(names: impl IntoIterator<Item = impl AsRef<str>>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(most).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}
