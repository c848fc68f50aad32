//! Joins the events that tell of one compiled method: its code, its IL map and its assembly.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use tracesift_etl::Fields;
use tracesift_etl::decode::{ClrEvent, ClrModule, Method, Phase};
use tracesift_symbols::{IlMap, PortablePdb};

use crate::code::{Code, Content, Label, Lines, Load, Time};
use crate::nettrace::{Item, Role};
use crate::target::Target;

/// A method's IL map follows it in the stream, and the runtime sends what it has ten times a second.
const MAP_DELAY_NS: u64 = 300_000_000;
/// How many methods of other threads may come between a method and its map.
const MAP_DISTANCE: usize = 256;
/// More than this wait only where the rundown never ends.
const MAX_WAITING: usize = 1 << 20;

const ASSEMBLY_LOADED: u16 = 152;

const DYNAMIC: u32 = 0x1;
const JITTED: u32 = 0x8;
const HELPER: u32 = 0x10;

struct Assembly {
    target: Arc<Target>,
    path: Arc<str>,
    pdb_guid: [u8; 16],
    /// Read when one of its methods is first sampled.
    pdb: OnceLock<Option<PortablePdb>>,
}

struct Compiled {
    id: u64,
    token: u32,
    assembly: u64,
    start: u64,
    size: u32,
    label: Label,
    time: Time,
    map: IlMap,
    /// The time until which its map may still come.
    awaits_map_ns: u64,
}

pub struct Methods {
    /// The first assembly was seen to load, so no method is older than the session.
    pub is_from_start: bool,
    target: Arc<Target>,
    assemblies: FxHashMap<u64, Arc<Assembly>>,
    waiting: VecDeque<Compiled>,
    /// A rundown gives the map before its method, which has this id.
    early_map: (u64, IlMap),
}

impl Methods {
    pub fn new(target: Arc<Target>) -> Self {
        Self {
            is_from_start: false,
            target,
            assemblies: FxHashMap::default(),
            waiting: VecDeque::new(),
            early_map: <_>::default(),
        }
    }

    pub fn observe(&mut self, item: &Item<'_, '_>) {
        match item.metadata.role {
            Role::Code(ClrEvent::Method(Phase::Start)) => self.method(item.payload, Time::At(item.time_ns)),
            Role::Code(ClrEvent::Method(Phase::Rundown)) => self.method(item.payload, Time::Earlier),
            Role::Code(ClrEvent::Module) => self.assembly(item.payload, item.metadata.id == ASSEMBLY_LOADED),
            Role::IlMap { is_rundown } => self.map(item.payload, is_rundown),
            _ => None,
        };
    }

    fn method(&mut self, mut payload: Fields<'_>, time: Time) -> Option<()> {
        let Method { module: assembly, start, size, names, .. } = Method::parse(payload)?;
        let (id, token, flags) = (payload.u64()?, payload.skip(20)?.u32()?, payload.u32()?);
        let (early_id, map) =
            if time == Time::Earlier { std::mem::take(&mut self.early_map) } else { <_>::default() };
        // Precompiled code is named from its file.
        if time == Time::Earlier && flags & (JITTED | DYNAMIC | HELPER) == 0
            || self.waiting.len() >= MAX_WAITING
        {
            return None;
        }
        let mut names = Fields::new(names);
        let label = Label::of_method(&names.wide().text(), &names.wide().text(), None);
        let awaits_map_ns = match time {
            Time::At(time_ns) if flags & DYNAMIC == 0 => time_ns.saturating_add(MAP_DELAY_NS),
            _ => 0,
        };
        let map = if early_id == id { map } else { IlMap::default() };
        self.waiting.push_back(Compiled {
            id,
            token,
            assembly,
            start,
            size,
            label,
            time,
            map,
            awaits_map_ns,
        });
        Some(())
    }

    fn map(&mut self, mut payload: Fields<'_>, is_rundown: bool) -> Option<()> {
        let (id, _version, is_cold) = (payload.u64()?, payload.u64()?, payload.u8()? != 0);
        let length = 4 * usize::from(payload.u16().filter(|_| !is_cold)?);
        let mut offsets =
            || Some(payload.take(length)?.as_chunks().0.iter().copied().map(u32::from_le_bytes));
        let (il, machine) = (offsets()?, offsets()?);
        let map = if is_rundown {
            if self.early_map.0 != id {
                self.early_map = (id, IlMap::default());
            }
            &mut self.early_map.1
        } else {
            let recent = self.waiting.iter_mut().rev().filter(|method| method.time != Time::Earlier);
            let method = recent.take(MAP_DISTANCE).find(|method| method.id == id)?;
            method.awaits_map_ns = 0;
            &mut method.map
        };
        // A long map comes in several events.
        map.0.extend(machine.zip(il).take(MAX_WAITING.saturating_sub(map.0.len())));
        Some(())
    }

    fn assembly(&mut self, mut payload: Fields<'_>, is_new: bool) -> Option<()> {
        let ClrModule { id, path } = ClrModule::parse(payload)?;
        let (_path, _native_path) = (payload.skip(24)?.wide(), payload.wide());
        let pdb_guid = payload.skip(2).and_then(Fields::array).unwrap_or_default();
        let assembly = Assembly {
            target: Arc::clone(&self.target),
            path: path.text().into(),
            pdb_guid,
            pdb: OnceLock::new(),
        };
        self.is_from_start |=
            is_new && assembly.path.trim_end_matches(".dll").ends_with("System.Private.CoreLib");
        (self.assemblies.len() < MAX_WAITING).then(|| _ = self.assemblies.insert(id, Arc::new(assembly)))
    }

    pub fn oldest_waiting_ns(&self) -> u64 {
        self.waiting
            .front()
            .map_or(u64::MAX, |method| if let Time::At(time_ns) = method.time { time_ns } else { 0 })
    }

    /// Gives the methods of which no more is expected at this time.
    pub fn release(&mut self, time_ns: u64, loads: &mut Vec<Load>) {
        while let Some(method) = self.waiting.pop_front_if(|method| method.awaits_map_ns <= time_ns) {
            let Compiled { token, start, size, time, map, .. } = method;
            let assembly = self.assemblies.get(&method.assembly);
            let label = Label { module: assembly.map(|assembly| Arc::clone(&assembly.path)), ..method.label };
            let assembly =
                assembly.filter(|assembly| assembly.pdb_guid != [0; 16] && !map.0.is_empty()).cloned();
            let lines = assembly.map(|assembly| Box::new(MethodLines { assembly, token, map }) as _);
            loads.push(Load {
                start,
                size: size.into(),
                content: Content::New(Arc::new(Code { label, lines })),
                time,
            });
        }
    }
}

struct MethodLines {
    assembly: Arc<Assembly>,
    token: u32,
    map: IlMap,
}

impl Lines for MethodLines {
    fn at(&self, offset: u64) -> Option<(String, u32)> {
        let Assembly { target, path, pdb_guid, pdb } = &*self.assembly;
        let find = || {
            let path = PathBuf::from(&**path);
            let beside = |name: &str| Vec::from_iter(target.open(&path.with_file_name(name)));
            PortablePdb::find(&target.open(&path).ok()?, *pdb_guid, beside)
        };
        pdb.get_or_init(find).as_ref()?.line(self.token, self.map.il_offset(offset.try_into().ok()?)?)
    }

    fn bytes(&self) -> usize {
        size_of_val(&*self.map.0)
    }
}
