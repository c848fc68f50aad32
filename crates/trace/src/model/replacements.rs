//! Code that took the place of other code, where that became known only after its samples were stored.

use rustc_hash::FxHashMap;

use super::{FrameId, Id, StackId, Stacks};

/// From this time on, a stack that holds `frame` means `by`, which is not itself replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replacement {
    pub frame: FrameId,
    pub since_ns: u64,
    pub by: FrameId,
}

/// What a stack means from one time up to another, both included.
#[derive(Clone, Copy)]
struct Meaning {
    stack: StackId,
    from_ns: u64,
    to_ns: u64,
}

/// Gives the stack that a record meant at its time.
pub(super) struct Replacer {
    /// In time order.
    by_frame: FxHashMap<FrameId, Vec<Replacement>>,
    /// The last answer for each stack.
    meanings: Vec<Meaning>,
    path: Vec<StackId>,
}

impl Replacer {
    /// `None` if nothing was replaced.
    pub fn of(replacements: &[Replacement], stacks: &Stacks) -> Option<Self> {
        replacements.first()?;
        let mut by_frame = FxHashMap::<_, Vec<_>>::default();
        replacements.iter().for_each(|&one| by_frame.entry(one.frame).or_default().push(one));
        by_frame.values_mut().for_each(|all| all.sort_by_key(|one| one.since_ns));
        let mut meanings =
            vec![Meaning { stack: StackId::EMPTY, from_ns: 1, to_ns: 0 }; stacks.nodes().len()];
        meanings[0] = Meaning { stack: StackId::EMPTY, from_ns: 0, to_ns: u64::MAX };
        Some(Self { by_frame, meanings, path: Vec::new() })
    }

    pub fn at(&mut self, time_ns: u64, mut stack: StackId, stacks: &mut Stacks) -> StackId {
        let mut meaning = self.meanings[stack.index()];
        while !(meaning.from_ns..=meaning.to_ns).contains(&time_ns) {
            self.path.push(stack);
            stack = stacks[stack].parent;
            meaning = self.meanings[stack.index()];
        }
        for stack in self.path.drain(..).rev() {
            let node = stacks[stack];
            let all = self.by_frame.get(&node.frame).map_or(&[][..], Vec::as_slice);
            let (past, future) = all.split_at(all.partition_point(|one| one.since_ns <= time_ns));
            let (frame, from_ns) = past.last().map_or((node.frame, 0), |one| (one.by, one.since_ns));
            let is_same = (meaning.stack, frame) == (node.parent, node.frame);
            meaning = Meaning {
                stack: if is_same { stack } else { stacks.child(meaning.stack, frame) },
                from_ns: meaning.from_ns.max(from_ns),
                to_ns: meaning.to_ns.min(future.first().map_or(u64::MAX, |one| one.since_ns - 1)),
            };
            self.meanings[stack.index()] = meaning;
        }
        meaning.stack
    }
}

#[cfg(test)]
mod tests {
    use crate::*;

    #[test]
    fn a_stored_sample_gets_the_code_of_its_time() {
        let mut builder = Builder::default();
        let thread = builder.thread(0, 1, 1);
        let trace = &mut builder.trace;
        let [first, second, third, leaf] =
            [1, 2, 3, 4].map(|address| trace.frames.intern(Frame { module: ModuleId::UNKNOWN, address }));
        let stack = trace.stacks.extend(StackId::EMPTY, [first, leaf]);
        trace.samples.extend([25, 9, 10, 20, 19].map(|time_ns| Sample::cpu(time_ns, thread, 0, stack)));
        trace.replacements.push(Replacement { frame: first, since_ns: 20, by: third });
        trace.replacements.push(Replacement { frame: first, since_ns: 10, by: second });

        let trace = sift::read(&sift::write(Vec::new(), trace).unwrap()[..]).unwrap();
        let found: Vec<Vec<_>> =
            trace.samples.iter().map(|one| trace.stacks.frames(one.stack).collect()).collect();
        assert_eq!(found, [first, second, second, third, third].map(|caller| [leaf, caller]));
    }
}
