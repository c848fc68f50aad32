//! What the unwinder remembers between samples: files, rules, addresses and each thread's last stack.

use std::fs::File;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracesift_trace::{Builder, Frame, FrameId, Id, ModuleId, ModuleKind, ProcessId, StackId, ThreadId};

use crate::image::Image;
use crate::instructions::{self, WINDOW};
use crate::rule::Rule;
use crate::shortcut::{Ladder, Shortcut};
use crate::tables::Context;
use crate::walk::{self, Code, Site};
use crate::{Architecture, Capture, forward};

/// Fills a buffer with the code at an address of a process, and says whether it could. It is asked only
/// for code that is in no file.
pub type ReadCode = fn(pid: u32, address: u64, out: &mut [u8]) -> bool;

const CACHE_BITS: u32 = 14;
/// The threads whose last stack is kept, at one place each.
const RECENT_THREADS: usize = 256;
/// Fewer, as a ladder takes ten times the memory.
const LADDERS: usize = 16;

enum Binary {
    Unread(Arc<File>),
    Read(Option<Box<Image>>),
}

/// What is known of a frame, whichever process it is in.
#[derive(Clone, Copy, Default)]
struct Known {
    table_rule: Option<u32>,
    /// Only for a frame without a table: where a thread was stopped, with the code there, and as a caller.
    stopped_rule: Option<(u32, [u8; WINDOW])>,
    calling_rule: Option<u32>,
    follows_call: Option<bool>,
}

#[derive(Clone, Copy)]
struct Cached {
    address: u64,
    /// The process and the generation of its mappings.
    space: u64,
    site: Site,
}

pub struct Unwinder {
    read_code: ReadCode,
    binaries: FxHashMap<ModuleId, Binary>,
    context: Context,
    /// Few distinct rules serve all frames, so these stay in the processor's cache.
    rules: Vec<Rule>,
    shortcuts: Vec<Option<Shortcut>>,
    rule_numbers: FxHashMap<(Rule, Architecture), u32>,
    known: Vec<Known>,
    /// Direct-mapped, so it needs no cleaning when processes come and go.
    cache: Vec<Option<Cached>>,
    /// The nodes of a thread's last stack, outermost first. The next one usually starts the same.
    recent: Vec<Vec<(FrameId, StackId)>>,
    /// The builder's, as `recent` knows it.
    stack_generation: u64,
    ladders: [Ladder; LADDERS],
    frames: Vec<FrameId>,
}

impl Unwinder {
    /// An unwinder serves one [`Builder`].
    pub fn new(read_code: ReadCode) -> Self {
        Self {
            read_code,
            binaries: FxHashMap::default(),
            context: Context::new(),
            rules: Vec::new(),
            shortcuts: Vec::new(),
            rule_numbers: FxHashMap::default(),
            known: Vec::new(),
            cache: vec![None; 1 << CACHE_BITS],
            recent: vec![Vec::new(); RECENT_THREADS],
            stack_generation: 0,
            ladders: Default::default(),
            frames: Vec::new(),
        }
    }

    /// Gives a module its file, which is read when a stack first passes through it.
    pub fn add_binary(&mut self, module: ModuleId, file: Arc<File>) {
        self.binaries.insert(module, Binary::Unread(file));
    }

    /// The user-mode stack of a thread, under `[truncated]` if it does not reach the thread's entry.
    pub fn unwind(
        &mut self,
        builder: &mut Builder,
        time_ns: u64,
        thread: ThreadId,
        capture: &Capture,
    ) -> StackId {
        let process = builder.trace.threads[thread].process;
        let space = builder.mapping_generation(process) << 32 | u64::from(process.0);
        let architecture = capture.registers.architecture;
        let mut frames = std::mem::take(&mut self.frames);
        frames.clear();
        let ladder = std::mem::take(&mut self.ladders[thread.index() % LADDERS]);
        let mut ladder = if ladder.space == space { ladder } else { Ladder::new(space) };
        let mut code = ProcessCode { unwinder: self, builder, time_ns, process, space, architecture };
        if !walk::walk(capture, &mut code, &mut ladder, &mut frames) {
            frames.push(FrameId::TRUNCATED);
        }
        self.ladders[thread.index() % LADDERS] = ladder;

        if self.stack_generation != builder.stack_generation() {
            self.stack_generation = builder.stack_generation();
            self.recent.iter_mut().for_each(Vec::clear);
        }
        let recent = &mut self.recent[thread.index() % RECENT_THREADS];
        let same = recent.iter().zip(frames.iter().rev()).take_while(|(old, new)| old.0 == **new).count();
        recent.truncate(same);
        let mut stack = recent.last().map_or(StackId::EMPTY, |node| node.1);
        for &frame in frames.iter().rev().skip(same) {
            stack = builder.trace.stacks.child(stack, frame);
            recent.push((frame, stack));
        }
        self.frames = frames;
        stack
    }

    fn number(&mut self, rule: Rule, architecture: Architecture) -> u32 {
        *self.rule_numbers.entry((rule, architecture)).or_insert_with_key(|(rule, _)| {
            self.shortcuts.push(Shortcut::of(rule, architecture));
            self.rules.push(rule.clone());
            self.rules.len() as u32 - 1
        })
    }

    fn known(&mut self, frame: FrameId) -> &mut Known {
        if self.known.len() <= frame.index() {
            self.known.resize(frame.index() + 1, Known::default());
        }
        &mut self.known[frame.index()]
    }
}

fn image(
    binaries: &mut FxHashMap<ModuleId, Binary>,
    module: ModuleId,
    architecture: Architecture,
) -> Option<&Image> {
    let binary = binaries.get_mut(&module)?;
    if let Binary::Unread(file) = binary {
        *binary = Binary::Read(Image::load(Arc::clone(file), architecture).map(Box::new));
    }
    let Binary::Read(image) = binary else { return None };
    image.as_deref()
}

/// The code of one process at one time.
struct ProcessCode<'a> {
    unwinder: &'a mut Unwinder,
    builder: &'a mut Builder,
    time_ns: u64,
    process: ProcessId,
    space: u64,
    architecture: Architecture,
}

impl ProcessCode<'_> {
    #[inline]
    fn site(&mut self, address: u64) -> Option<Site> {
        let slot =
            ((address ^ self.space << 20).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_BITS)) as usize;
        match self.unwinder.cache[slot] {
            Some(cached) if cached.address == address && cached.space == self.space => Some(cached.site),
            _ => {
                let site = self.resolve(address)?;
                self.unwinder.cache[slot] = Some(Cached { address, space: self.space, site });
                Some(site)
            }
        }
    }

    #[cold]
    fn resolve(&mut self, address: u64) -> Option<Site> {
        let place = self.builder.mapping(self.time_ns, self.process, address)?.frame(address);
        if self.builder.trace.modules[place.module].kernel {
            return None;
        }
        let (frame, unwinder) = (self.builder.trace.frames.intern(place), &mut *self.unwinder);
        let rule = unwinder.known(frame).table_rule.unwrap_or_else(|| {
            let image = image(&mut unwinder.binaries, place.module, self.architecture);
            let rule = image.and_then(|image| image.rule(place.address, &mut unwinder.context));
            let number = unwinder.number(rule.unwrap_or(Rule::Unknown), self.architecture);
            *unwinder.known(frame).table_rule.insert(number)
        });
        Some(Site { frame, rule })
    }

    fn is_jit(&self, frame: FrameId) -> bool {
        self.builder.trace.modules[self.builder.trace.frames[frame].module].kind == ModuleKind::Jit
    }

    /// Reads the code at an address of a frame's module. Those of run-time code are absolute.
    fn read(&mut self, frame: FrameId, address: u64, out: &mut [u8]) -> bool {
        if self.is_jit(frame) {
            return (self.unwinder.read_code)(self.builder.trace.processes[self.process].pid, address, out);
        }
        self.image(frame).is_some_and(|image| image.code(address, out))
    }

    fn image(&mut self, frame: FrameId) -> Option<&Image> {
        image(&mut self.unwinder.binaries, self.builder.trace.frames[frame].module, self.architecture)
    }

    /// The code that starts at this distance from a frame.
    fn window(&mut self, frame: FrameId, distance: i64) -> Option<[u8; WINDOW]> {
        let (address, mut code) = (self.builder.trace.frames[frame].address, [0; WINDOW]);
        self.read(frame, address.checked_add_signed(distance)?, &mut code).then_some(code)
    }

    fn read_onward(&mut self, frame: FrameId, has_called: bool) -> Rule {
        if self.architecture != Architecture::X86_64 {
            return Rule::Unknown;
        }
        // A caller's frame lies just before its return address.
        let next = self.builder.trace.frames[frame].address.wrapping_add(has_called.into());
        forward::infer(next, has_called, |address, out| self.read(frame, address, out))
    }

    #[cold]
    fn stopped_rule(&mut self, frame: FrameId) -> u32 {
        let known = self.unwinder.known(frame).stopped_rule;
        // A runtime may have put other code there since.
        let code = if known.is_none() || self.is_jit(frame) { self.window(frame, 0) } else { None };
        let code = match (known, code) {
            (Some((rule, old)), code) if code.is_none_or(|code| code == old) => return rule,
            (_, None) => return self.unwinder.number(Rule::Unknown, self.architecture),
            (_, Some(code)) => code,
        };
        let address = self.builder.trace.frames[frame].address;
        let region = self.image(frame).and_then(|image| image.region(address));
        let rule = match instructions::infer(self.architecture, &code, region) {
            Rule::Unknown => self.read_onward(frame, false),
            rule => rule,
        };
        let rule = self.unwinder.number(rule, self.architecture);
        self.unwinder.known(frame).stopped_rule = Some((rule, code));
        rule
    }
}

impl Code for ProcessCode<'_> {
    fn stopped_site(&mut self, address: u64) -> Site {
        let Some(site) = self.site(address) else {
            let frame = self.builder.trace.frames.intern(Frame { module: ModuleId::UNKNOWN, address });
            return Site { frame, rule: self.unwinder.number(Rule::Unknown, self.architecture) };
        };
        if !matches!(self.rule(site), Rule::Unknown) {
            return site;
        }
        Site { rule: self.stopped_rule(site.frame), ..site }
    }

    #[inline]
    fn calling_site(&mut self, return_address: u64) -> Option<Site> {
        let site = self.site(return_address.checked_sub(1)?)?;
        if !matches!(self.rule(site), Rule::Unknown) {
            return Some(site);
        }
        let rule = self.unwinder.known(site.frame).calling_rule.unwrap_or_else(|| {
            let rule = self.read_onward(site.frame, true);
            let number = self.unwinder.number(rule, self.architecture);
            *self.unwinder.known(site.frame).calling_rule.insert(number)
        });
        Some(Site { rule, ..site })
    }

    #[inline]
    fn rule(&self, site: Site) -> &Rule {
        &self.unwinder.rules[site.rule as usize]
    }

    #[inline]
    fn shortcut(&self, site: Site) -> Option<Shortcut> {
        self.unwinder.shortcuts[site.rule as usize]
    }

    fn follows_call(&mut self, site: Site) -> bool {
        if let Some(answer) = self.unwinder.known(site.frame).follows_call {
            return answer;
        }
        let code = self.window(site.frame, 1 - WINDOW as i64);
        let answer = code.is_some_and(|code| instructions::ends_with_call(self.architecture, &code));
        *self.unwinder.known(site.frame).follows_call.insert(answer)
    }
}
