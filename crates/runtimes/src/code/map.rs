//! Names the frames in one process's run-time code, as news of that code comes in.
//!
//! Such a frame is an address, and its samples may be in the file before its runtime tells what it was.
//! So the first code at an address names the frame, and each later one becomes a
//! [`Replacement`], which splits the samples by time when the trace is read.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tracesift_trace::{Builder, Frame, FrameId, Location, Module, ModuleKind, Replacement, StringId};

use super::{Code, Content, Damaged, Load, Time};

/// What one process may make us hold or do, in bytes. Five million functions take about this.
const BUDGET: usize = 1 << 30;
const LOAD_COST: usize = 160;
const RENAMING_COST: usize = 64;

/// A replacing frame has its number above the bits of an address. The last number means no name.
const VERSION_SHIFT: u32 = 48;
const NAMELESS: u16 = u16::MAX;

/// What is left of some code, from the address that it is stored under.
#[derive(Clone)]
struct Piece {
    end: u64,
    /// Where the whole code starts.
    origin: u64,
    code: Arc<Code>,
}

#[derive(Clone, Default)]
struct Pieces(BTreeMap<u64, Piece>);

struct Sampled {
    frame: FrameId,
    /// It was first sampled no later than this.
    first_ns: u64,
    /// Its newest name that this process gave.
    named: Option<FrameId>,
    versions: u16,
}

#[derive(Default)]
pub struct CodeMap {
    own: Arc<Pieces>,
    /// The code of the processes that it was forked from, the nearest last.
    inherited: Vec<Arc<Pieces>>,
    sampled: BTreeMap<u64, Sampled>,
    /// The addresses that had no name when they were first sampled, oldest first.
    unexplained: VecDeque<u64>,
    /// Loads that are later than the samples so far.
    waiting: VecDeque<Load>,
    spent: usize,
}

impl Pieces {
    fn at(&self, address: u64) -> Option<&Piece> {
        self.0.range(..=address).next_back().map(|(_, piece)| piece).filter(|piece| address < piece.end)
    }

    fn last_before(&self, end: u64, reaching: u64) -> Option<u64> {
        self.0.range(..end).next_back().filter(|(_, piece)| piece.end > reaching).map(|(&start, _)| start)
    }

    fn insert(&mut self, piece: Piece) {
        while let Some((start, old)) =
            self.last_before(piece.end, piece.origin).and_then(|at| self.0.remove_entry(&at))
        {
            if old.end > piece.end {
                self.0.insert(piece.end, old.clone());
            }
            if start < piece.origin {
                self.0.insert(start, Piece { end: piece.origin, ..old });
            }
        }
        self.0.insert(piece.origin, piece);
    }
}

impl CodeMap {
    /// Falls back on the code of the process that this one is a fork of.
    pub fn inherit(&mut self, parent: &Self) {
        let mut newest = Pieces::default();
        for Load { start, size, content, .. } in &parent.waiting {
            if let (Content::New(code), 1..) = (content, size) {
                newest.insert(Piece {
                    end: start.saturating_add(*size),
                    origin: *start,
                    code: Arc::clone(code),
                });
            }
        }
        self.inherited = [&parent.inherited[..], &[Arc::clone(&parent.own), Arc::new(newest)]].concat();
    }

    pub fn has_frames(&self) -> bool {
        !self.sampled.is_empty()
    }

    /// Takes a new frame, from the samples up to `time_ns`. The loads of that span come after it.
    pub fn add_frame(&mut self, builder: &mut Builder, frame: FrameId, time_ns: u64) {
        let address = builder.trace.frames[frame].address;
        if address >> VERSION_SHIFT != 0 {
            return;
        }
        let own = self.own.at(address);
        if let Some(piece) = own.or_else(|| self.inherited.iter().rev().find_map(|pieces| pieces.at(address)))
        {
            let location = piece.location(address, frame, builder);
            builder.trace.symbols.set(frame, [location]);
        } else {
            self.unexplained.push_back(address);
        }
        self.sampled
            .insert(address, Sampled { frame, first_ns: time_ns, named: own.map(|_| frame), versions: 0 });
    }

    /// Takes loads in the order of their times, when the frames up to `time_ns` are known.
    pub fn load(&mut self, builder: &mut Builder, loads: Vec<Load>, time_ns: u64) -> Result<(), Damaged> {
        let is_due = |load: &mut Load| match load.time {
            Time::At(at_ns) | Time::Between(_, at_ns) => at_ns <= time_ns,
            Time::Earlier => true,
        };
        self.waiting.extend(loads);
        while let Some(load) = self.waiting.pop_front_if(is_due) {
            if self.spent > BUDGET {
                self.waiting.clear();
                return Err(Damaged("it tells of more code than fits in 1 GB"));
            }
            self.apply(builder, load);
        }
        Ok(())
    }

    /// Takes the word that every function made before this time has been loaded. `name` may then tell what
    /// an address holds that is in none of them.
    pub fn name_the_rest(
        &mut self,
        builder: &mut Builder,
        before_ns: u64,
        name: impl Fn(u64) -> Option<&'static str>,
    ) {
        while let Some(address) =
            self.unexplained.pop_front_if(|address| self.sampled[address].first_ns < before_ns)
        {
            let Some(sampled) = self.sampled.get_mut(&address) else { continue };
            let (frame, trace) = (sampled.frame, &mut builder.trace);
            if let Some(name) = name(address).filter(|_| trace.symbols.of(frame).is_empty()) {
                let function = trace.function(trace.frames[frame].module, name);
                trace.symbols.set(frame, [Location { function, file: StringId::EMPTY, line: 0 }]);
                sampled.named.get_or_insert(frame);
            }
        }
    }

    fn apply(&mut self, builder: &mut Builder, Load { start, size, content, time }: Load) {
        let end = start.saturating_add(size).min(1 << VERSION_SHIFT);
        let code = match content {
            Content::New(code) => Some(code),
            Content::MovedFrom(old) => {
                self.own.at(old).filter(|piece| piece.origin == old).map(|piece| piece.code.clone())
            }
        };
        let is_outdated = time == Time::Earlier && self.own.last_before(end, start).is_some();
        let Some(code) = code.filter(|_| start < end && !is_outdated) else { return };
        let label_bytes = code.label.name.len() + code.label.module.as_ref().map_or(0, |path| path.len());
        self.spent += LOAD_COST + label_bytes + code.lines.as_ref().map_or(0, |lines| lines.bytes());
        let piece = Piece { end, origin: start, code };
        for (&address, sampled) in self.sampled.range_mut(start..end) {
            self.spent += RENAMING_COST;
            sampled.rename(piece.location(address, sampled.frame, builder), time, builder);
        }
        Arc::make_mut(&mut self.own).insert(piece);
    }
}

impl Piece {
    fn location(&self, address: u64, frame: FrameId, builder: &mut Builder) -> Location {
        let Code { label, lines } = &*self.code;
        // Reports take an assembly's precompiled methods and these for one, if the modules are of one kind.
        let kind = |path: &str| if path.ends_with(".dll") { ModuleKind::Pe } else { ModuleKind::Jit };
        let module =
            label.module.as_ref().map(|path| builder.module(Module::new(kind(path), path.as_bytes())));
        let trace = &mut builder.trace;
        let source = lines.as_ref().and_then(|lines| lines.at(address - self.origin));
        let (file, line) = source.map_or((StringId::EMPTY, 0), |(file, line)| (trace.string(&file), line));
        Location {
            function: trace.function(module.unwrap_or(trace.frames[frame].module), &label.name),
            file,
            line,
        }
    }
}

impl Sampled {
    fn rename(&mut self, location: Location, time: Time, builder: &mut Builder) {
        let trace = &mut builder.trace;
        let (unsure_ns, since_ns) = match (time, self.named) {
            (_, Some(named)) if trace.symbols.of(named) == [location] => return,
            (Time::Between(from_ns, to_ns), Some(_)) => (from_ns, to_ns),
            // Even without a name, what ran here before this time was other code.
            (Time::At(at_ns), named) if named.is_some() || self.first_ns < at_ns => (at_ns, at_ns),
            _ => return trace.symbols.set(*self.named.insert(self.frame), [location]),
        };
        self.versions = self.versions.saturating_add(1);
        let place = trace.frames[self.frame];
        let mut replace = |since_ns, version: u16| {
            let by = trace
                .frames
                .intern(Frame { address: place.address | u64::from(version) << VERSION_SHIFT, ..place });
            trace.replacements.push(Replacement { frame: self.frame, since_ns, by });
            by
        };
        if unsure_ns < since_ns {
            replace(unsure_ns, NAMELESS);
        }
        let by = *self.named.insert(replace(since_ns, self.versions));
        if self.versions != NAMELESS {
            trace.symbols.set(by, [location]);
        }
    }
}
