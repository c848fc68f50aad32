//! Finds a frame's return address by reading its x86-64 code onward to a return.
//!
//! A frame pointer would skip the caller of a function that keeps none, or is still setting it up. .NET
//! compiles small methods so, and CPython its trampolines. But the way to a function's return undoes all
//! that it did to the stack, and every way does the same, so any one of them gives the rule.

use rustc_hash::FxHashSet;

use crate::Architecture;
use crate::rule::{Rule, Source, Step};
use crate::x86_64::{Effect, MAX_LENGTH, decode};

/// Past this, the frame pointer has to do.
const MAX_INSTRUCTIONS: usize = 10_000;
const PAGE_BYTES: u64 = 4096;
const WINDOW_BYTES: usize = 1024;

/// What `rbp` holds. Places are distances from where `rsp` was at the start.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Frame {
    Unchanged,
    PointsTo(i64),
    LoadedFrom(i64),
}

/// The state on one way through the code.
#[derive(Clone, Copy)]
struct Way {
    address: u64,
    stack: Option<i64>,
    frame: Frame,
    /// Where this way has stored the unchanged `rbp`.
    stored_frame: Option<i64>,
    /// The highest that the stack was at a call.
    called_at: Option<i64>,
}

impl Way {
    /// The rule, if the function leaves here. A call that never returns may have led into other code, which
    /// shows in a return with nothing taken off the stack.
    fn leave(&self) -> Option<Rule> {
        let top = self.stack.filter(|&top| self.called_at.is_none_or(|call| top > call))?;
        match self.frame {
            // What a stub pushes before it jumps on is not on the stack yet.
            Frame::Unchanged => Some(rule(top.max(0), None)),
            Frame::LoadedFrom(place) => (0..top).contains(&place).then(|| rule(top, Some(place))),
            Frame::PointsTo(_) => None,
        }
    }

    fn load_frame(&mut self, place: Option<i64>) -> Option<()> {
        self.frame =
            if self.stored_frame == Some(place?) { Frame::Unchanged } else { Frame::LoadedFrom(place?) };
        Some(())
    }

    fn store_frame(&mut self, place: Option<i64>) {
        self.stored_frame = self.stored_frame.or(place.filter(|_| self.frame == Frame::Unchanged));
    }
}

/// The places are those of the return address and of the caller's `rbp`.
fn rule(return_place: i64, frame_place: Option<i64>) -> Rule {
    let (architecture, top) = (Architecture::X86_64, return_place + 8);
    let return_address = architecture.return_address();
    let frame = frame_place.map(|place| (architecture.frame_pointer(), Source::AtCfaPlus(place - top)));
    let saved = frame.into_iter().chain([(return_address, Source::AtCfaPlus(-8))]).collect();
    let cfa = Source::RegisterPlus(architecture.stack_pointer(), top);
    Rule::Inferred(Step { cfa, saved, return_address, signal: false })
}

struct Reader<F> {
    read: F,
    start: u64,
    length: usize,
    window: [u8; WINDOW_BYTES],
}

impl<F: FnMut(u64, &mut [u8]) -> bool> Reader<F> {
    /// Decodes the instruction at `address`, and moves that past it.
    fn next(&mut self, address: &mut u64) -> Option<Effect> {
        if address.wrapping_sub(self.start).saturating_add(MAX_LENGTH as u64) > self.length as u64 {
            let in_page = WINDOW_BYTES.min((PAGE_BYTES - *address % PAGE_BYTES) as usize);
            let readable = [WINDOW_BYTES, in_page]
                .into_iter()
                .find(|&length| (self.read)(*address, &mut self.window[..length]));
            (self.start, self.length) = (*address, readable.unwrap_or(0));
        }
        let mut input = &self.window[(*address - self.start) as usize..self.length];
        let (before, effect) = (input.len(), decode(&mut input)?);
        *address = address.wrapping_add((before - input.len()) as u64);
        Some(effect)
    }
}

struct Search<F> {
    reader: Reader<F>,
    budget: usize,
    ways: Vec<Way>,
    visited: FxHashSet<u64>,
    /// For a function that never returns, or leaves only by jumps that could also be its own.
    fallback: Option<Rule>,
}

/// The rule for a frame that goes on at `address`. `read` fills a buffer with code, and says if it could.
pub(crate) fn infer(address: u64, has_called: bool, read: impl FnMut(u64, &mut [u8]) -> bool) -> Rule {
    let called_at = has_called.then_some(0);
    let mut search = Search {
        reader: Reader { read, start: 0, length: 0, window: [0; WINDOW_BYTES] },
        budget: MAX_INSTRUCTIONS,
        ways: vec![Way { address, stack: Some(0), frame: Frame::Unchanged, stored_frame: None, called_at }],
        visited: FxHashSet::default(),
        fallback: None,
    };
    while let Some(way) = search.ways.pop() {
        if let Some(rule) = search.follow(way) {
            return rule;
        }
    }
    search.fallback.unwrap_or(Rule::Unknown)
}

impl<F: FnMut(u64, &mut [u8]) -> bool> Search<F> {
    fn fork(&mut self, way: Way, distance: i64) {
        let address = way.address.wrapping_add_signed(distance);
        if self.visited.insert(address) {
            self.ways.push(Way { address, ..way });
        }
    }

    /// Goes straight on, and leaves the branches for later.
    fn follow(&mut self, mut way: Way) -> Option<Rule> {
        loop {
            self.budget = self.budget.checked_sub(1)?;
            let above = |distance: i64| way.stack.map(|top| top + distance);
            match self.reader.next(&mut way.address)? {
                Effect::None => {}
                Effect::MoveStack(distance) => way.stack = above(distance),
                Effect::LoseStack => way.stack = None,
                Effect::StoreFrame(distance) => way.store_frame(above(distance)),
                Effect::LoadFrame(distance) => way.load_frame(above(distance))?,
                // The call before it never returns, and this is the next function.
                Effect::PushFrame if way.called_at.is_some() => return None,
                Effect::PushFrame => {
                    way.stack = above(-8);
                    way.store_frame(way.stack);
                }
                Effect::PopFrame => {
                    let (place, top) = (way.stack, above(8));
                    way.load_frame(place)?;
                    way.stack = top;
                }
                Effect::PointFrame(distance) => {
                    let record = above(distance)?;
                    way.frame = Frame::PointsTo(record);
                    if way.called_at.is_none() && record >= -8 {
                        self.fallback = Some(rule(record + 8, None));
                    }
                }
                Effect::StackFromFrame => {
                    return match way.frame {
                        Frame::Unchanged => Some(Rule::Unknown),
                        Frame::PointsTo(record) => {
                            Way { stack: Some(record + 8), frame: Frame::Unchanged, ..way }.leave()
                        }
                        Frame::LoadedFrom(_) => None,
                    };
                }
                Effect::Call => way.called_at = way.stack.max(way.called_at),
                Effect::Return | Effect::JumpAway { is_tail_call: true } => return way.leave(),
                Effect::JumpAway { .. } if matches!(way.frame, Frame::LoadedFrom(_)) => return way.leave(),
                // A switch, or the way from one of an interpreter's handlers to the next.
                Effect::JumpAway { .. } => {
                    self.fallback = self.fallback.take().or(way.leave());
                    // One of a switch's cases usually comes next, and any other way is surer.
                    self.ways.insert(0, way);
                    return None;
                }
                Effect::Branch(distance) => self.fork(way, distance),
                Effect::Jump(distance) => {
                    self.fork(way, distance);
                    return None;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rule at each instruction, with traps around the code.
    fn rules(instructions: &[&[u8]], has_called: bool) -> Vec<Rule> {
        let code = instructions.concat();
        let read = |address: u64, out: &mut [u8]| {
            (address..)
                .zip(out)
                .for_each(|(at, byte)| *byte = code.get(at as usize).copied().unwrap_or(0xCC));
            true
        };
        let starts =
            instructions.iter().scan(0, |end, bytes| Some(std::mem::replace(end, *end + bytes.len() as u64)));
        starts.map(|start| infer(start, has_called, read)).collect()
    }

    #[test]
    fn every_instruction_of_a_dotnet_method_has_its_rule() {
        let method: [(&[u8], Rule); 12] = [
            (&[0x55], rule(0, None)),                                       // push rbp
            (&[0x41, 0x57], rule(8, Some(0))),                              // push r15
            (&[0x48, 0x83, 0xEC, 0x18], rule(16, Some(8))),                 // sub rsp, 24
            (&[0x48, 0x8D, 0x6C, 0x24, 0x20], rule(40, Some(32))),          // lea rbp, [rsp + 32]
            (&[0xC5, 0xF8, 0x77], rule(40, Some(32))),                      // vzeroupper
            (&[0x75, 0x07], rule(40, Some(32))),                            // jne past the trap
            (&[0xFF, 0x15, 0xC3, 0xC3, 0, 0, 0xCC], Rule::Unknown),         // call a thrower; int3
            (&[0x48, 0xB8, 1, 2, 3, 4, 5, 0xC3, 7, 8], rule(40, Some(32))), // mov rax, constant
            (&[0x48, 0x83, 0xC4, 0x18], rule(40, Some(32))),                // add rsp, 24
            (&[0x41, 0x5F], rule(16, Some(8))),                             // pop r15
            (&[0x5D], rule(8, Some(0))),                                    // pop rbp
            (&[0x48, 0xFF, 0xE0], rule(0, None)),                           // tail call through rax
        ];
        let (instructions, expected): (Vec<_>, Vec<_>) = method.into_iter().unzip();
        assert_eq!(rules(&instructions, false), expected);
    }

    #[test]
    fn a_frame_that_is_left_through_its_pointer_is_unwound_by_it() {
        let function: [&[u8]; 5] =
            [&[0x55], &[0x48, 0x89, 0xE5], &[0x50], &[0x48, 0x8B, 0xE5], &[0x5D, 0xC2, 8, 0]];
        assert_eq!(
            rules(&function, false),
            [rule(0, None), rule(8, None), Rule::Unknown, Rule::Unknown, rule(8, Some(0))]
        );
    }

    #[test]
    fn the_function_after_a_call_that_never_returns_is_not_taken_for_the_caller() {
        assert_eq!(rules(&[&[0x55, 0x48, 0x89, 0xE5, 0x5D, 0xC3]], true), [Rule::Unknown]);
        assert_eq!(rules(&[&[0x48, 0x83, 0xC4, 0x08, 0xC3]], true), [rule(8, None)]);
    }
}
