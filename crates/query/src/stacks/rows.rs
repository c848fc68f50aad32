//! Parts of a tree as flat rows, parents before their children. Nothing here recurses, as a stack may
//! be thousands of frames deep.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::answer::Branch;
use super::{Answer, FunctionId, Functions};
use crate::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Row {
    pub depth: u32,
    pub function: FunctionId,
    /// The weight of the stacks that pass through this row, each counted once.
    pub total: u64,
    /// The part in which this row's function was running, which a caller never is.
    #[serde(rename = "self")]
    pub own: u64,
    /// Whether every call that the row stands for was inlined.
    pub inlined: bool,
    /// Whether the row has children, listed or not.
    pub branches: bool,
    /// How many lighter siblings after this row were left out.
    #[serde(skip_serializing_if = "is_zero")]
    pub more: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Row {
    pub(super) fn new(function: FunctionId, total: u64, own: u64, inlined: bool, branches: bool) -> Self {
        Self { depth: 0, function, total, own, inlined, branches, more: 0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Rows with a smaller share of the total are left out.
    pub least_share: f64,
    pub levels: u32,
    /// Once there are this many rows no more are opened. The heaviest are opened first.
    pub rows: usize,
}

impl Limits {
    pub const NONE: Self = Self { least_share: 0.0, levels: u32::MAX, rows: usize::MAX };
}

/// The rows that a user has opened: a set of paths that holds the prefixes of each.
#[derive(Clone, Debug, Default)]
pub struct Open(FxHashMap<(usize, FunctionId), usize>);

impl Open {
    /// The entry above the top rows.
    pub const TOP: usize = 0;

    /// Opens the row of `function` below an open one, and returns its entry.
    pub fn add(&mut self, above: usize, function: FunctionId) -> usize {
        let next = self.0.len() + 1;
        *self.0.entry((above, function)).or_insert(next)
    }
}

/// A hot path ends where it has less than this part of the weight that it began with.
const HOT_PART: u64 = 10;

impl Answer<'_> {
    /// The rows along `path`, as far as it exists, then those below its end. Shares are of that end.
    pub fn rows(&self, path: &[FunctionId], limits: Limits) -> Vec<Row> {
        let above = self.follow(path);
        let mut rows: Vec<Row> =
            (0..).zip(&above).map(|(depth, branch)| Row { depth, ..branch.row }).collect();
        let total = above.last().map_or(self.total(), |branch| branch.row.total);
        let least = (total as f64 * limits.least_share).ceil() as u64;

        let mut found: Vec<(Row, Range<usize>)> = Vec::new();
        let mut unopened: Vec<Option<Branch>> = Vec::new();
        let mut heaviest = BinaryHeap::new();
        let mut top = 0..0;
        let mut next =
            Some((None, above.last().map_or_else(|| self.roots(), |branch| self.children(branch))));
        while let Some((parent, mut branches)) = next {
            let depth = parent.map_or(above.len() as u32, |parent: usize| found[parent].0.depth + 1);
            let kept = branches.partition_point(|branch| branch.row.total >= least);
            cut(&mut branches, kept);
            *parent.map_or(&mut top, |parent| &mut found[parent].1) = unopened.len()..unopened.len() + kept;
            for branch in branches {
                let opens = branch.row.branches && depth + 1 < limits.levels;
                if opens {
                    heaviest.push((branch.row.total, Reverse(found.len())));
                }
                found.push((Row { depth, ..branch.row }, 0..0));
                unopened.push(opens.then_some(branch));
            }
            next = heaviest
                .pop()
                .filter(|_| found.len() < limits.rows)
                .and_then(|(_, Reverse(index))| Some((Some(index), self.children(&unopened[index].take()?))));
        }

        let mut pending: Vec<usize> = top.rev().collect();
        while let Some(index) = pending.pop() {
            rows.push(found[index].0);
            pending.extend(found[index].1.clone().rev());
        }
        rows
    }

    /// The top rows and the children of open rows. Of each row's children, those past the first
    /// `most_siblings` are left out, unless they are on `path`. All rows above the end of `path` are open.
    pub fn outline(&self, mut open: Open, path: &[FunctionId], most_siblings: usize) -> Vec<Row> {
        let parents = &path[..path.len().saturating_sub(1)];
        parents.iter().fold(Open::TOP, |above, &function| open.add(above, function));
        let listed = |mut branches: Vec<Branch>, depth: usize| {
            let on_path = branches.iter().position(|branch| Some(&branch.row.function) == path.get(depth));
            let mut kept = most_siblings.min(branches.len());
            if let Some(index) = on_path.filter(|&index| index >= kept) {
                branches.swap(index, kept);
                kept += 1;
            }
            cut(&mut branches, kept);
            branches.into_iter()
        };
        let mut rows = Vec::new();
        let mut pending = vec![(Open::TOP, listed(self.roots(), 0))];
        while let Some((above, siblings)) = pending.last_mut() {
            let Some(branch) = siblings.next() else {
                pending.pop();
                continue;
            };
            let entry = open.0.get(&(*above, branch.row.function));
            rows.push(Row { depth: pending.len() as u32 - 1, ..branch.row });
            if let Some(&entry) = entry {
                pending.push((entry, listed(self.children(&branch), pending.len())));
            }
        }
        rows
    }

    /// For each row of another trace's tree, the total of the path here that has the same names. A module
    /// must match too, unless this trace has none of its name, as a build may rename it.
    pub fn totals_like(&self, rows: &[Row], theirs: &Functions) -> Vec<u64> {
        type Level<'a> = FxHashMap<&'a str, Vec<Branch>>;
        let by_name = |branches: Vec<Branch>| {
            let mut level = Level::default();
            for branch in branches {
                level.entry(self.functions.name(branch.row.function)).or_default().push(branch);
            }
            level
        };
        let modules: FxHashSet<&str> =
            self.functions.module_ids().map(|id| self.functions.module_name(id)).collect();
        let is_like = |branch: &Branch, row: &Row| {
            let module = theirs.module_name_of(row.function);
            self.functions.module_name_of(branch.row.function) == module || !modules.contains(module)
        };
        let mut levels = vec![by_name(self.roots())];
        let total = |(index, row): (usize, &Row)| {
            levels.truncate(row.depth as usize + 1);
            let named = levels[row.depth as usize].get(theirs.name(row.function)).into_iter().flatten();
            let like = named.filter(|branch| is_like(branch, row));
            let total = like.clone().map(|branch| branch.row.total).sum();
            if rows.get(index + 1).is_some_and(|next| next.depth > row.depth) {
                levels.push(by_name(like.flat_map(|branch| self.children(branch)).collect()));
            }
            total
        };
        rows.iter().enumerate().map(total).collect()
    }

    pub fn has_path(&self, path: &[FunctionId]) -> bool {
        !path.is_empty() && self.follow(path).len() == path.len()
    }

    /// `path`, continued by its heaviest child and on while that outweighs the time spent in its parent.
    pub fn hot_path(&self, path: &[FunctionId]) -> Vec<FunctionId> {
        let mut above = self.follow(path);
        let mut path = path[..above.len()].to_vec();
        let mut next =
            above.pop().map_or_else(|| self.roots(), |branch| self.children(&branch)).into_iter().next();
        let least = next.as_ref().map_or(0, |branch| branch.row.total / HOT_PART);
        while let Some(branch) = next {
            path.push(branch.row.function);
            let own = if self.tree.goes_to_root() { 0 } else { branch.row.own };
            next = self.children(&branch).into_iter().next().filter(|child| child.row.total > own.max(least));
        }
        path
    }

    /// The path to a heavy row of a function that `wanted` accepts. Empty if there is none.
    pub fn path_to(&self, wanted: impl Fn(FunctionId) -> bool) -> Vec<FunctionId> {
        if self.tree != Tree::FromRoot {
            let top = self.roots().into_iter().map(|branch| branch.row.function).find(|&id| wanted(id));
            if top.is_some() || self.tree != Tree::FromSample {
                return Vec::from_iter(top);
            }
        }
        let functions = self.functions.ids().filter(|&function| wanted(function));
        let candidates = functions
            .flat_map(|function| self.graph.nodes_of(function, self.functions))
            .copied()
            .filter(|&node| self.total_of(node) > 0);
        let Some(node) = candidates.min_by_key(|&node| (Reverse(self.total_of(node)), node)) else {
            return Vec::new();
        };
        let mut path: Vec<FunctionId>;
        if self.tree == Tree::FromRoot {
            path = self.graph.to_root(node).map(|node| self.graph.function(node)).collect();
            path.reverse();
        } else {
            let sampled =
                (node..self.graph.end(node)).max_by_key(|&below| self.own_of(below)).unwrap_or(node);
            let nodes = self.graph.to_root(sampled).take_while(|&below| below >= node);
            path = nodes.map(|node| self.graph.function(node)).collect();
        }
        path
    }
}

fn cut(branches: &mut Vec<Branch>, kept: usize) {
    let more = branches.len() - kept;
    branches.truncate(kept);
    if let Some(last) = branches.last_mut() {
        last.row.more = more;
    }
}
