//! Turns joined halves into a stack of the trace.

use rustc_hash::FxHashMap;
use tracesift_trace::{Builder, ModuleId, ProcessId, StackId};

use super::code::Code;
use super::places::Places;
use super::regions::Window;
use super::walks::{Half, Halves, Walks};

/// The kernel stops a walk at this many frames.
const MAX_FRAMES: usize = 192;
/// Idle and System, whose threads have no user half.
const KERNEL_PIDS: [u32; 2] = [0, 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Unresolved {
    pub process: ProcessId,
    pub halves: Halves,
    /// The instruction pointer of a sample.
    pub address: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
struct Resolved {
    stack: StackId,
    window: Window,
    /// A later record could name one of its addresses.
    has_unknown: bool,
    /// A later record could bring one of its halves.
    has_promise: bool,
}

/// A stack that was written before all was known about it.
#[derive(Debug)]
struct Reservation {
    id: StackId,
    stack: Unresolved,
    time_ns: u64,
}

#[derive(Debug, Default)]
pub(super) struct Frames {
    code: Code,
    code_changed: bool,
    /// More records will come, so an imperfect stack gets an id that can be given a new meaning.
    pub provisional: bool,
    halves: FxHashMap<(ProcessId, StackId, Half), Resolved>,
    places: Places,
    reserved: FxHashMap<(Unresolved, StackId), StackId>,
    awaiting_halves: Vec<Reservation>,
    awaiting_names: Vec<Reservation>,
    /// Where and when each frame that was written provisionally first appeared.
    first_seen: Vec<(ProcessId, u64, u64)>,
}

impl Frames {
    pub fn code(&mut self) -> &mut Code {
        self.code_changed = true;
        &mut self.code
    }

    pub fn paths(&self) -> &super::paths::Paths {
        &self.code.paths
    }

    /// The stack, and the times at which it stays the answer until the next record comes.
    pub fn resolve(
        &mut self,
        stack: Unresolved,
        time_ns: u64,
        walks: &Walks,
        builder: &mut Builder,
    ) -> (StackId, Window) {
        let stack = settled(stack, walks);
        let resolved = self.join(stack, time_ns, walks, builder);
        if !(self.provisional && (resolved.has_unknown || resolved.has_promise)) {
            return (resolved.stack, resolved.window);
        }
        let id = self.reserved.entry((stack, resolved.stack)).or_insert_with(|| {
            let id = builder.trace.stacks.reserve();
            builder.trace.stacks.complete(id, resolved.stack);
            let list =
                if resolved.has_promise { &mut self.awaiting_halves } else { &mut self.awaiting_names };
            list.push(Reservation { id, stack, time_ns });
            id
        });
        (*id, resolved.window)
    }

    /// Completes the reserved stacks whose halves have come, and at the end all of them.
    pub fn revisit(&mut self, walks: &Walks, builder: &mut Builder) {
        if std::mem::take(&mut self.code_changed) {
            self.halves.clear();
            self.places = Places::default();
        }
        let mut reservations = std::mem::take(&mut self.awaiting_halves);
        if !self.provisional {
            // Precompiled methods are named by the closing rundown, and looking a frame up names it.
            for (process, address, time_ns) in std::mem::take(&mut self.first_seen) {
                self.code.frame(process, address, time_ns, builder);
            }
            reservations.append(&mut self.awaiting_names);
        }
        for reservation in reservations {
            let stack = settled(reservation.stack, walks);
            if self.provisional && stack == reservation.stack {
                self.awaiting_halves.push(reservation);
                continue;
            }
            let resolved = self.join(stack, reservation.time_ns, walks, builder);
            builder.trace.stacks.complete(reservation.id, resolved.stack);
            if resolved.has_promise {
                self.awaiting_halves.push(Reservation { stack, ..reservation });
            } else if resolved.has_unknown {
                self.awaiting_names.push(reservation);
            }
        }
    }

    fn join(&mut self, stack: Unresolved, time_ns: u64, walks: &Walks, builder: &mut Builder) -> Resolved {
        let Unresolved { process, halves: Halves { kernel, user }, address } = stack;
        let [kernel_frames, user_frames] = [kernel, user].map(|half| walks.addresses(half?));
        let pid = builder.trace.processes[process].pid;
        let kernel_only = KERNEL_PIDS.contains(&pid);
        let at_limit = |frames: crate::decode::Addresses<'_>| frames.len() == MAX_FRAMES;
        let cut = match (kernel_frames, user_frames) {
            (_, Some(frames)) => {
                at_limit(frames) || { frames }
                    .next_back()
                    .and_then(|root| self.code.is_entry_point(process, root))
                    == Some(false)
            }
            (Some(frames), None) => {
                at_limit(frames) || !kernel_only && self.code.is_entry_point(process, 0).is_some()
            }
            // Tools turn the idle thread's stacks off, and nothing is missing there.
            (None, None) => pid != 0 && (address.is_some() || kernel.or(user).is_some()),
        };
        let mut resolved = Resolved {
            stack: if cut { StackId::TRUNCATED } else { StackId::EMPTY },
            window: Window::ALWAYS,
            has_unknown: false,
            has_promise: kernel.is_some() && kernel_frames.is_none()
                || user.is_some() && user_frames.is_none() && !kernel_only,
        };
        for half in [user, kernel].into_iter().flatten() {
            let below = self.half_below(resolved.stack, half, process, time_ns, walks, builder);
            resolved.window.narrow(below.window);
            resolved = Resolved {
                stack: below.stack,
                has_unknown: resolved.has_unknown || below.has_unknown,
                ..resolved
            };
        }
        let innermost = kernel_frames.or(user_frames).and_then(|mut frames| frames.next());
        if let Some(address) = address.filter(|&address| Some(address) != innermost) {
            self.call(&mut resolved, process, address, time_ns, builder);
        }
        resolved
    }

    fn half_below(
        &mut self,
        parent: StackId,
        half: Half,
        process: ProcessId,
        time_ns: u64,
        walks: &Walks,
        builder: &mut Builder,
    ) -> Resolved {
        if let Some(&known) =
            self.halves.get(&(process, parent, half)).filter(|known| known.window.holds(time_ns))
        {
            return known;
        }
        let mut resolved =
            Resolved { stack: parent, window: Window::ALWAYS, has_unknown: false, has_promise: false };
        let Some(frames) = walks.addresses(half) else { return resolved };
        for (depth, address) in frames.enumerate().rev() {
            // A return address lies after its call, which may be the last instruction of a function.
            self.call(&mut resolved, process, address.saturating_sub(u64::from(depth > 0)), time_ns, builder);
        }
        self.halves.insert((process, parent, half), resolved);
        resolved
    }

    #[inline]
    fn call(
        &mut self,
        caller: &mut Resolved,
        process: ProcessId,
        address: u64,
        time_ns: u64,
        builder: &mut Builder,
    ) {
        let (frame, window) = self.places.frame(process, address, time_ns, || {
            let frames_before = builder.trace.frames.len();
            let found = self.code.frame(process, address, time_ns, builder);
            if self.provisional && builder.trace.frames.len() > frames_before {
                self.first_seen.push((process, address, time_ns));
            }
            found
        });
        caller.stack = builder.trace.stacks.child(caller.stack, frame);
        caller.window.narrow(window);
        caller.has_unknown |= self.provisional && builder.trace.frames[frame].module == ModuleId::UNKNOWN;
    }
}

#[inline(always)]
fn settled(stack: Unresolved, walks: &Walks) -> Unresolved {
    let (Halves { kernel, user }, settle) = (stack.halves, |half| walks.settled(half));
    Unresolved { halves: Halves { kernel: kernel.map(settle), user: user.map(settle) }, ..stack }
}
