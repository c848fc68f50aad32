//! Finds the calls that a filter accepts, and the callers that a tree needs above them.

use std::ops::Range;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::unique::FirstCalls;
use super::{Filter, Matcher};
use crate::{Call, Calls, Step, ThreadCalls};

/// The part of a trace to look at.
#[derive(Clone, Debug)]
pub struct Scope {
    /// Indices into [`Calls::threads`].
    pub threads: Vec<usize>,
    pub range_ns: Range<u64>,
}

impl Scope {
    pub fn all(calls: &Calls) -> Self {
        Self { threads: (0..calls.threads.len()).collect(), range_ns: 0..u64::MAX }
    }
}

pub struct Selection {
    pub scope: Scope,
    pub filter: Filter,
    /// If not empty, only the calls with these numbers match.
    pub sequences: Vec<u64>,
    /// Looks only at the call with this number and those that it made.
    pub under: Option<u64>,
    /// Only one call of each method matches.
    pub unique: bool,
    /// Also gives the callers of each match.
    pub as_tree: bool,
    /// How many levels to look at.
    pub levels: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Match,
    /// Given only as the caller of a match.
    Context,
}

pub struct Selected<'a> {
    pub thread: &'a ThreadCalls,
    pub call: &'a Call<'a>,
    /// The depth in the tree, which may start below the thread's root.
    pub level: u32,
    pub role: Role,
}

impl Selection {
    /// Gives `show` the calls, thread by thread and in the order in which they began. Returns whether
    /// `levels` hid any.
    pub fn run(&self, calls: &Calls, mut show: impl FnMut(Selected) -> Result<()>) -> Result<bool> {
        if self.unique {
            let mut first = FirstCalls::default();
            let cut = self.matches(calls, |thread, call, callers| {
                first.offer(thread, calls.threads[thread].process, call, callers);
                Ok(())
            })?;
            return first.show(calls, self.as_tree, show).map(|()| cut);
        }
        // The thread and number of the latest call shown. Callers that began before it were shown with it.
        let mut latest = (usize::MAX, 0);
        self.matches(calls, |index, call, callers| {
            let thread = &calls.threads[index];
            let shown = callers.partition_point(|caller| latest.0 == index && caller.sequence <= latest.1);
            for (call, level) in
                callers.iter().zip(0..).skip(if self.as_tree { shown } else { callers.len() })
            {
                show(Selected { thread, call, level, role: Role::Context })?;
            }
            latest = (index, call.sequence);
            show(Selected { thread, call, level: callers.len() as u32, role: Role::Match })
        })
    }

    /// Gives `found` each match, with its thread and its callers from the top of the tree.
    fn matches(
        &self,
        calls: &Calls,
        mut found: impl FnMut(usize, &Call, &[Call]) -> Result<()>,
    ) -> Result<bool> {
        let mut matchers = FxHashMap::default();
        let mut cut = false;
        for &index in &self.scope.threads {
            let thread = &calls.threads[index];
            let matcher = matchers.entry(thread.process).or_insert_with(|| Matcher::new(&self.filter));
            let (mut origin, mut top, mut outcome) = (None, None, Ok(()));
            let mut visit = |call: &Call, callers: &[Call]| {
                let top = *top.get_or_insert(call.depth);
                if call.depth - top >= self.levels {
                    cut = true;
                    return Step::Over;
                }
                if matcher.accepts(
                    &thread.names,
                    call,
                    callers.last().map(|caller| caller.method),
                    &mut origin,
                ) && (self.sequences.is_empty() || self.sequences.contains(&call.sequence))
                    && let Err(error) =
                        found(index, call, callers.get(origin.unwrap_or(top) as usize..).unwrap_or(&[]))
                {
                    outcome = Err(error);
                    return Step::Stop;
                }
                Step::Into
            };
            match self.under {
                Some(sequence) => thread.walk_call(sequence, &mut visit)?,
                None => thread.walk(self.scope.range_ns.clone(), &mut visit)?,
            }
            outcome?;
        }
        Ok(cut)
    }
}
