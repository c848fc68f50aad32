//! What every frame is called. Functions and modules are one where their names are, so that no two
//! rows of a view read the same.

use std::fmt::Write;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tracesift_trace::{self as trace, FrameId, Id, ModuleKind, StackId, Stacks, StringId, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FunctionId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ModuleId(pub u32);

impl FunctionId {
    /// The only frame of a record that has no stack, or whose frames are all hidden.
    pub const NO_STACK: Self = Self(0);
    pub const TRUNCATED: Self = Self(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl ModuleId {
    /// The nameless module of the two markers above.
    pub const NONE: Self = Self(0);
}

/// A place in a function. A frame has several where calls were inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub function: FunctionId,
    /// [`StringId::EMPTY`] if unknown.
    pub file: StringId,
    /// Zero if unknown.
    pub line: u32,
    pub inlined: bool,
}

struct Function {
    name: Range<usize>,
    module: ModuleId,
}

struct Module {
    name: String,
    kernel: bool,
}

pub struct Functions {
    names: String,
    functions: Vec<Function>,
    modules: Vec<Module>,
    /// Site 0 is that of [`FunctionId::NO_STACK`].
    pub(super) sites: Vec<Site>,
    /// Where each frame's sites start, then where the last one's end.
    first_site: Vec<u32>,
}

#[derive(PartialEq, Eq, Hash)]
enum Label {
    Name(StringId),
    Address(u64),
}

impl Functions {
    pub(crate) fn of(trace: &Trace) -> Self {
        let bare = |function| Site { function, file: StringId::EMPTY, line: 0, inlined: false };
        let mut this = Self {
            names: String::new(),
            functions: Vec::new(),
            modules: vec![Module { name: String::new(), kernel: false }],
            sites: vec![bare(FunctionId::NO_STACK), bare(FunctionId::TRUNCATED)],
            first_site: vec![1, 2],
        };
        this.add(ModuleId::NONE, format_args!("[no stack]"));
        this.add(ModuleId::NONE, format_args!("[truncated]"));
        let modules = this.add_modules(trace);
        let mut known = FxHashMap::default();
        let mut function = |this: &mut Self, module: trace::ModuleId, label: Label| {
            let id = modules[module.index()];
            *known.entry((id, label)).or_insert_with_key(|(_, label)| match *label {
                Label::Name(name) => this.add(id, format_args!("{}", trace.strings[name])),
                Label::Address(at) if module == trace::ModuleId::UNKNOWN => {
                    this.add(id, format_args!("{at:#x}"))
                }
                Label::Address(at) => this.add(id, format_args!("{}+{at:#x}", trace.modules[module].name())),
            })
        };
        for (id, frame) in trace.frames.iter().skip(1) {
            let locations = trace.symbols.of(id);
            if locations.is_empty() {
                let unnamed = function(&mut this, frame.module, Label::Address(frame.address));
                this.sites.push(bare(unnamed));
            }
            for (depth, location) in locations.iter().enumerate() {
                let named = trace.symbols.functions[location.function];
                let function = function(&mut this, named.module, Label::Name(named.name));
                this.sites.push(Site {
                    function,
                    file: location.file,
                    line: location.line,
                    inlined: depth > 0,
                });
            }
            this.first_site.push(this.sites.len() as u32);
        }
        this
    }

    fn add(&mut self, module: ModuleId, name: std::fmt::Arguments) -> FunctionId {
        let start = self.names.len();
        self.names.write_fmt(name).expect("a string takes any text");
        self.functions.push(Function { name: start..self.names.len(), module });
        FunctionId(self.functions.len() as u32 - 1)
    }

    /// Returns the id that each of the trace's modules has here. Those with the most frames get the first
    /// ids, so that a view with few colours tells them apart.
    fn add_modules(&mut self, trace: &Trace) -> Vec<ModuleId> {
        let mut known = FxHashMap::default();
        let mut merge = |module: &trace::Module| {
            let name = module.name();
            let key = if module.kind == ModuleKind::Pe { name.to_lowercase() } else { name.to_owned() };
            *known.entry((key, module.kernel)).or_insert_with(|| {
                self.modules.push(Module { name: name.to_owned(), kernel: module.kernel });
                ModuleId(self.modules.len() as u32 - 1)
            })
        };
        let mut frames = vec![0u32; trace.modules.len()];
        trace.frames.rows().iter().for_each(|frame| frames[frame.module.index()] += 1);
        let mut ranked: Vec<_> = trace.modules.iter().collect();
        ranked.sort_by_key(|(id, _)| std::cmp::Reverse(frames[id.index()]));
        let mut ids = vec![ModuleId::NONE; frames.len()];
        ranked.into_iter().for_each(|(id, module)| ids[id.index()] = merge(module));
        ids
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = FunctionId> + use<> {
        (0..self.functions.len() as u32).map(FunctionId)
    }

    pub fn module_ids(&self) -> impl ExactSizeIterator<Item = ModuleId> + use<> {
        (0..self.modules.len() as u32).map(ModuleId)
    }

    /// `module+0x…` for a frame without symbols.
    pub fn name(&self, function: FunctionId) -> &str {
        &self.names[self.functions[function.index()].name.clone()]
    }

    pub fn module(&self, function: FunctionId) -> ModuleId {
        self.functions[function.index()].module
    }

    pub fn module_name(&self, module: ModuleId) -> &str {
        &self.modules[module.0 as usize].name
    }

    pub fn module_name_of(&self, function: FunctionId) -> &str {
        self.module_name(self.module(function))
    }

    pub fn kernel_modules(&self) -> impl Iterator<Item = ModuleId> {
        self.module_ids().filter(|module| self.modules[module.0 as usize].kernel)
    }

    pub fn is_kernel(&self, function: FunctionId) -> bool {
        self.modules[self.module(function).0 as usize].kernel
    }

    /// Indexes into the sites, outermost first. Never empty.
    pub(super) fn site_range(&self, frame: FrameId) -> Range<u32> {
        self.first_site[frame.index()]..self.first_site[frame.index() + 1]
    }

    /// The sites of a stack, innermost first.
    pub fn stack(&self, stacks: &Stacks, stack: StackId) -> impl Iterator<Item = Site> {
        stacks
            .frames(stack)
            .flat_map(|frame| self.site_range(frame).rev())
            .map(|site| self.sites[site as usize])
    }

    /// Whether some site lies in this source file.
    pub fn names_file(&self, file: StringId) -> bool {
        file != StringId::EMPTY && self.sites.iter().any(|site| site.file == file)
    }

    /// For each function, whether it is one of `chosen`.
    pub(super) fn mask(&self, chosen: &[FunctionId]) -> Vec<bool> {
        let mut mask = vec![false; self.functions.len()];
        for function in chosen {
            mask[function.index()] = true;
        }
        mask
    }
}
