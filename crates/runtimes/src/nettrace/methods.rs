//! The managed methods of a stream, which its closing rundown names after their samples.

use rustc_hash::{FxHashMap, FxHashSet};
use tracesift_etl::Wide;
use tracesift_etl::decode::{ClrEvent, ClrModule, Method, Phase};
use tracesift_trace::{Builder, Location, Mapping, Module, ModuleKind, Space, StringId, Trace};

use super::metadata::Role;
use super::stream::Item;

struct Compiled<'a> {
    /// `None` if only a rundown or an unload tells of it.
    loaded_ns: Option<u64>,
    pid: u32,
    method: Method<'a>,
}

#[derive(Default)]
pub(super) struct Methods<'a> {
    compiled: Vec<Compiled<'a>>,
    module_paths: FxHashMap<(u32, u64), Wide<'a>>,
}

impl<'a> Methods<'a> {
    pub fn observe(&mut self, item: &Item<'a, '_>) {
        let pid = item.thread.pid;
        match item.metadata.role {
            Role::Code(ClrEvent::Method(phase)) => {
                let loaded_ns = (phase == Phase::Start).then_some(item.time_ns);
                let method = Method::parse(item.payload).filter(|method| !method.is_helper);
                self.compiled.extend(method.map(|method| Compiled { loaded_ns, pid, method }));
            }
            Role::Code(ClrEvent::Module) => self
                .module_paths
                .extend(ClrModule::parse(item.payload).map(|module| ((pid, module.id), module.path))),
            _ => {}
        }
    }

    /// Maps each method from its load on. A frame's address is then the method's number and an offset in it.
    pub fn map(&mut self, builder: &mut Builder) {
        let loaded: FxHashSet<_> = self
            .compiled
            .iter()
            .filter(|one| one.loaded_ns.is_some())
            .map(|one| (one.pid, one.method.start))
            .collect();
        self.compiled.retain(|one| one.loaded_ns.is_some() || !loaded.contains(&(one.pid, one.method.start)));
        self.compiled.sort_by_key(|one| one.loaded_ns);
        let mut modules = FxHashMap::default();
        for (Compiled { loaded_ns, pid, method }, number) in self.compiled.iter().zip(0_u64..) {
            let module = *modules.entry((*pid, method.module)).or_insert_with_key(|key| {
                let path = self
                    .module_paths
                    .get(key)
                    .map_or("[unknown]".to_owned(), |path| path.text().replace(".ni.", "."));
                builder.module(Module::new(ModuleKind::Jit, path.as_bytes()))
            });
            let mapping = Mapping {
                start: method.start,
                end: method.start.saturating_add(method.size.into()),
                offset: number << 32,
                module,
            };
            let process = builder.process(*pid);
            builder.map(loaded_ns.unwrap_or(0), Space::Process(process), mapping);
        }
    }

    pub fn name_frames(&self, trace: &mut Trace) {
        let managed =
            trace.frames.iter().filter(|(_, frame)| trace.modules[frame.module].kind == ModuleKind::Jit);
        for (id, frame) in managed.map(|(id, frame)| (id, *frame)).collect::<Vec<_>>() {
            let name = Method::full_name(self.compiled[(frame.address >> 32) as usize].method.names);
            let function = trace.function(frame.module, &name);
            trace.symbols.set(id, [Location { function, file: StringId::EMPTY, line: 0 }]);
        }
    }
}
