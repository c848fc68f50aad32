//! The walk from a sample to its thread's entry.
//!
//! Each step takes the first of these that applies:
//! 1. The frame's rule, on the copied stack.
//! 2. The frame pointer, on the copied stack, if the frame has no rule, or an inferred one that leads
//!    to no caller.
//! 3. The ready-made chain, once the copy has run out, while each frame keeps a frame pointer.
//!
//! A return address that no table vouches for counts only if it follows a call.

use tracesift_trace::FrameId;

use crate::capture::{Memory, Registers};
use crate::rule::{Rule, Step};
use crate::shortcut::{self, Ladder, Shortcut};
use crate::{Architecture, Capture};

/// Above what an 8 MB stack of the smallest frames holds. It stops a signal frame that leads to itself.
const MAX_FRAMES: usize = 1 << 20;

/// An address that is mapped.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub frame: FrameId,
    pub rule: u32,
}

/// What the walk asks about a process's code.
pub(crate) trait Code {
    fn calling_site(&mut self, return_address: u64) -> Option<Site>;
    /// The site at which a thread was stopped, which may be in a prologue, or not mapped at all.
    fn stopped_site(&mut self, address: u64) -> Site;
    fn rule(&self, site: Site) -> &Rule;
    fn shortcut(&self, site: Site) -> Option<Shortcut>;
    fn follows_call(&mut self, site: Site) -> bool;
}

/// Fills an empty list with the frames, innermost first. Returns whether they reach the thread's entry.
pub(crate) fn walk(
    capture: &Capture,
    code: &mut impl Code,
    ladder: &mut Ladder,
    frames: &mut Vec<FrameId>,
) -> bool {
    let site = code.stopped_site(capture.registers.pc);
    shortcut::walk(capture, site, code, ladder, frames).is_some() || {
        frames.clear();
        walk_fully(capture, site, code, frames)
    }
}

fn walk_fully(capture: &Capture, mut site: Site, code: &mut impl Code, frames: &mut Vec<FrameId>) -> bool {
    let (mut registers, mut memory) = (capture.registers.clone(), Memory::new(capture));
    let architecture = registers.architecture;
    let mut came_by_frame_pointer = false;
    while frames.len() < MAX_FRAMES {
        frames.push(site.frame);
        let frame_pointer = registers.get(architecture.frame_pointer());
        let rule = code.rule(site);
        let (stepped, vouched, signal) = match rule {
            Rule::Entry => return true,
            Rule::Table(step) => (step.apply(&mut registers, &mut memory), true, step.signal),
            // The ABI has the outermost frame clear the frame pointer.
            Rule::Unknown if came_by_frame_pointer && frame_pointer == Some(0) => return true,
            Rule::Inferred(step) => {
                let (mut callers, has_record) =
                    (registers.clone(), step.frame_record(architecture).is_some());
                let stepped = step.apply(&mut callers, &mut memory);
                let caller = stepped.and_then(|()| code.calling_site(callers.pc));
                if let Some(caller) = caller.filter(|&caller| is_return_site(code, caller)) {
                    (registers, site, came_by_frame_pointer) = (callers, caller, has_record);
                    continue;
                }
                (stepped.and_then(|()| follow_frame_pointer(&mut registers, &mut memory)), false, false)
            }
            // The call returns zero in the new thread, which has no caller.
            Rule::CloneReturn if registers.get(0) == Some(0) => return true,
            Rule::CloneReturn => {
                (Step::above_stack_pointer(architecture, 0).apply(&mut registers, &mut memory), false, false)
            }
            Rule::Unknown => (follow_frame_pointer(&mut registers, &mut memory), false, false),
        };
        came_by_frame_pointer = matches!(code.rule(site), Rule::Unknown);
        if stepped.is_none() {
            let rest = frame_pointer.and_then(|record| chain_from(capture, &mut memory, record));
            return follow_chain(architecture, site, rest.unwrap_or_default(), code, frames);
        }
        let next = match registers.pc {
            // The other way to end a stack, which Go and musl take.
            0 => return vouched,
            pc if signal => Some(code.stopped_site(pc)),
            pc => code.calling_site(pc).filter(|&caller| vouched || is_return_site(code, caller)),
        };
        let Some(next) = next else { return false };
        site = next;
    }
    false
}

/// Go gives each goroutine a return address into the function that ends it, and no call is before that.
fn is_return_site(code: &mut impl Code, site: Site) -> bool {
    matches!(code.rule(site), Rule::Table(Step { signal: true, .. }) | Rule::Entry) || code.follows_call(site)
}

fn follow_frame_pointer(registers: &mut Registers, memory: &mut Memory) -> Option<()> {
    let architecture = registers.architecture;
    let word = u64::from(architecture.word_bytes());
    let record = registers.get(architecture.frame_pointer())?;
    if record % word != 0 || registers.get(architecture.stack_pointer()).is_some_and(|top| record < top) {
        return None;
    }
    let (callers_record, return_address) = (memory.word(record)?, memory.word(record.checked_add(word)?)?);
    // The frame may have saved any other register and changed it.
    *registers = Registers::new(architecture, architecture.code_address(return_address));
    registers.set(architecture.frame_pointer(), callers_record);
    // Only on x86 is the record at the very top of its frame.
    if architecture != Architecture::Aarch64 {
        registers.set(architecture.stack_pointer(), record.wrapping_add(2 * word));
    }
    Some(())
}

/// The part of the ready-made chain that starts with the return address in the frame record at `record`.
///
/// The chain has no addresses of records, so this repeats the source's walk as far as the copy goes.
fn chain_from<'a>(capture: &Capture<'a>, memory: &mut Memory, record: u64) -> Option<&'a [u64]> {
    let mut at = capture.registers.get(capture.registers.architecture.frame_pointer())?;
    let mut rest = capture.frame_pointer_chain.strip_prefix(&[capture.registers.pc])?;
    while at != record {
        at = memory.word(at)?;
        rest = rest.get(1..)?;
    }
    Some(rest)
}

fn follow_chain(
    architecture: Architecture,
    mut site: Site,
    chain: &[u64],
    code: &mut impl Code,
    frames: &mut Vec<FrameId>,
) -> bool {
    for return_address in chain.iter().map(|&pointer| architecture.code_address(pointer)) {
        let keeps_record = match code.rule(site) {
            Rule::Table(step) => step.keeps_frame_record(architecture),
            Rule::Inferred(step) => step.frame_record(architecture).is_some(),
            rule => matches!(rule, Rule::Unknown),
        };
        let caller = keeps_record.then(|| code.calling_site(return_address)).flatten();
        let Some(caller) = caller.filter(|&caller| is_return_site(code, caller)) else {
            break;
        };
        frames.push(caller.frame);
        site = caller;
    }
    matches!(code.rule(site), Rule::Entry)
}
