//! A faster walk for the usual stack, in which every frame is found from the stack pointer or the frame
//! pointer. It restores only those two, and gives up at the first frame that needs more.

use tracesift_trace::FrameId;

use crate::capture::Memory;
use crate::rule::{Rule, Source};
use crate::walk::{Code, Site};
use crate::{Architecture, Capture};

/// A rule, cut down to the two pointers. Slots are distances from the caller's stack pointer.
#[derive(Clone, Copy)]
pub(crate) enum Shortcut {
    Entry,
    Step { from_frame_pointer: bool, distance: i32, return_slot: i16, frame_pointer_slot: Option<i16> },
}

impl Shortcut {
    pub(crate) fn of(rule: &Rule, architecture: Architecture) -> Option<Self> {
        let step = match rule {
            Rule::Entry => return Some(Self::Entry),
            Rule::Table(step) if !step.signal => step,
            _ => return None,
        };
        let (stack_pointer, frame_pointer) = (architecture.stack_pointer(), architecture.frame_pointer());
        // `Some(None)` for a register that is unchanged.
        let slot = |wanted| match step.saved.iter().find(|(register, _)| *register == wanted) {
            None => Some(None),
            Some(&(_, Source::AtCfaPlus(offset))) => offset.try_into().ok().map(Some),
            Some(_) => None,
        };
        let Source::RegisterPlus(base, distance) = step.cfa else { return None };
        ([stack_pointer, frame_pointer].contains(&base) && slot(stack_pointer)?.is_none()).then_some(
            Self::Step {
                from_frame_pointer: base == frame_pointer,
                distance: distance.try_into().ok()?,
                return_slot: slot(step.return_address)??,
                frame_pointer_slot: slot(frame_pointer)?,
            },
        )
    }
}

/// A caller that a walk has passed.
#[derive(Clone, Copy)]
struct Rung {
    top: u64,
    return_address: u64,
    site: Site,
    shortcut: Shortcut,
}

/// The callers of a thread's last walk, innermost first. The next walk finds most of them where they were,
/// and then need not wait for each lookup to learn where the next return address lies.
#[derive(Clone, Default)]
pub(crate) struct Ladder {
    /// What the addresses were looked up in.
    pub space: u64,
    last: Vec<Rung>,
    next: Vec<Rung>,
}

impl Ladder {
    pub(crate) fn new(space: u64) -> Self {
        Self { space, ..Self::default() }
    }
}

/// Appends the frames from `site` to the thread's entry. After `None` they are to be thrown away.
#[inline]
pub(crate) fn walk(
    capture: &Capture,
    mut site: Site,
    code: &mut impl Code,
    Ladder { last, next, .. }: &mut Ladder,
    frames: &mut Vec<FrameId>,
) -> Option<()> {
    let (architecture, mut memory) = (capture.registers.architecture, Memory::new(capture));
    let mut top = capture.registers.get(architecture.stack_pointer())?;
    let mut frame_pointer = capture.registers.get(architecture.frame_pointer())?;
    let mut shortcut = code.shortcut(site)?;
    std::mem::swap(last, next);
    next.clear();
    let mut above = &last[..];
    loop {
        frames.push(site.frame);
        let Shortcut::Step { from_frame_pointer, distance, return_slot, frame_pointer_slot } = shortcut
        else {
            return Some(());
        };
        let callers_top =
            if from_frame_pointer { frame_pointer } else { top }.wrapping_add_signed(distance.into());
        let in_frame = |slot: i16| {
            Some(callers_top.wrapping_add_signed(slot.into())).filter(|at| (top..callers_top).contains(at))
        };
        let return_address = memory.word(in_frame(return_slot)?)?;
        if let Some(slot) = frame_pointer_slot {
            frame_pointer = memory.word(in_frame(slot)?)?;
        }
        top = callers_top;
        while let [rung, rest @ ..] = above
            && rung.top < top
        {
            above = rest;
        }
        (site, shortcut) = match above.first() {
            Some(rung) if rung.return_address == return_address => (rung.site, rung.shortcut),
            _ => {
                let site = code.calling_site(architecture.code_address(return_address))?;
                (site, code.shortcut(site)?)
            }
        };
        next.push(Rung { top, return_address, site, shortcut });
    }
}
