//! The images and managed methods of each process. Most are never seen in a stack, so their names stay
//! raw bytes until one is.

use std::ops::Range;

use tracesift_trace::{
    Builder, Frame, FrameId, Id, Location, Module, ModuleId, ModuleIdentity, ModuleKind, ProcessId, StringId,
};

use super::paths::Paths;
use super::regions::{Regions, Window};
use super::texts::{MethodName, Text, Texts};
use crate::bytes::Wide;
use crate::decode::{self, ImageId, Method, Phase};

#[derive(Clone, Copy, Debug, Default)]
struct Identity {
    link_time: u32,
    size: u32,
    pdb: Option<Pdb>,
}

#[derive(Clone, Copy, Debug)]
struct Pdb {
    guid: [u8; 16],
    age: u32,
    path: Text,
}

impl Identity {
    fn fill_from(&mut self, other: Self) {
        if other.link_time != 0 || self.size == 0 {
            (self.link_time, self.size) = (other.link_time, other.size);
        }
        self.pdb = self.pdb.or(other.pdb);
    }
}

#[derive(Debug)]
struct Image {
    path: Text,
    checksum: u32,
    identity: Identity,
    /// The time of its latest record, which its identity records share.
    seen_ns: u64,
    module: Option<ModuleId>,
}

#[derive(Debug, Default)]
struct Space {
    images: Regions<Image>,
    methods: Regions<MethodName>,
    /// Identity records whose image record is still to come: time, base and content.
    announced: Vec<(u64, u64, Identity)>,
    /// The ranges of ntdll.dll, in which every user thread starts.
    entry_points: Vec<Range<u64>>,
}

#[derive(Debug, Default)]
pub(super) struct Code {
    pub paths: Paths,
    /// The kernel's, then each process's.
    spaces: Vec<Space>,
    texts: Texts,
}

fn space_index(process: Option<ProcessId>) -> usize {
    process.map_or(0, |process| process.index() + 1)
}

fn is_ntdll(path: Wide<'_>) -> bool {
    let units = path.0.as_chunks::<2>().0.iter().rev().map(|&[low, high]| [low.to_ascii_lowercase(), high]);
    units.take(10).eq(br"\ntdll.dll".iter().rev().map(|&byte| [byte, 0]))
}

impl Code {
    pub fn image(&mut self, time_ns: u64, record: &decode::Image<'_>, builder: &mut Builder) {
        let decode::Image { phase, pid, base, size, checksum, link_time, .. } = *record;
        let space = crate::slot(&mut self.spaces, space_index((pid != 0).then(|| builder.process(pid))));
        let image = space.images.observe(time_ns, phase, base, size, || {
            let path = record.path();
            space.entry_points.extend(is_ntdll(path).then(|| base..base.saturating_add(size)));
            let identity = Identity { link_time, size: size as u32, pdb: None };
            Image { path: self.texts.add(path.0), checksum, identity, seen_ns: 0, module: None }
        });
        image.seen_ns = time_ns;
        space.announced.retain(|&(announced_ns, announced_base, identity)| {
            if (announced_ns, announced_base) == (time_ns, base) {
                image.identity.fill_from(identity);
            }
            announced_ns >= time_ns && announced_base != base
        });
    }

    pub fn identity(&mut self, time_ns: u64, pid: u32, base: u64, id: ImageId<'_>, builder: &mut Builder) {
        if let ImageId::Other = id {
            return;
        }
        let space = crate::slot(&mut self.spaces, space_index((pid != 0).then(|| builder.process(pid))));
        let image = space.images.newest_at(base);
        let mut identity = Identity::default();
        if let ImageId::File { size, link_time } = id {
            (identity.size, identity.link_time) = (size, link_time);
        } else if let ImageId::Pdb { guid, age, mut path } = id {
            // The closing rundown repeats most.
            let known = image.as_ref().and_then(|image| image.identity.pdb);
            let same = known.filter(|pdb| (pdb.guid, pdb.age) == (guid, age));
            identity.pdb = same.or_else(|| Some(Pdb { guid, age, path: self.texts.add(path.narrow()) }));
        }
        if let Some(image) = image.filter(|image| image.seen_ns == time_ns) {
            image.identity.fill_from(identity);
        } else {
            space.announced.push((time_ns, base, identity));
        }
    }

    pub fn method(&mut self, time_ns: u64, process: ProcessId, phase: Phase, method: &Method<'_>) {
        if !method.is_helper {
            let methods = &mut crate::slot(&mut self.spaces, space_index(Some(process))).methods;
            methods
                .observe(time_ns, phase, method.start, method.size.into(), || self.texts.add_method(method));
        }
    }

    /// Whether a thread can start at this address; `None` if the process has no user-mode loader.
    pub fn is_entry_point(&self, process: ProcessId, address: u64) -> Option<bool> {
        let ranges = &self.spaces.get(space_index(Some(process)))?.entry_points;
        (!ranges.is_empty()).then(|| ranges.iter().any(|range| range.contains(&address)))
    }

    /// The frame at an address, and the times for which that is the answer.
    pub fn frame(
        &mut self,
        process: ProcessId,
        address: u64,
        time_ns: u64,
        builder: &mut Builder,
    ) -> (FrameId, Window) {
        let mut window = Window::ALWAYS;
        let in_image = [Some(process), None].into_iter().find_map(|owner| {
            let region = crate::slot(&mut self.spaces, space_index(owner)).images.find(
                address,
                time_ns,
                false,
                &mut window,
            )?;
            let image = &mut region.content;
            let module = image
                .module
                .unwrap_or_else(|| builder.module(image.describe(owner.is_none(), &self.texts, &self.paths)));
            Some(Frame { module: *image.module.insert(module), address: address - region.start })
        });
        // At shutdown the runtime reports its methods as unloaded while they still run.
        let method =
            self.spaces[space_index(Some(process))].methods.find(address, time_ns, true, &mut window);
        let Some(name) = method.map(|region| region.content) else {
            return (
                builder.trace.frames.intern(in_image.unwrap_or(Frame { module: ModuleId::UNKNOWN, address })),
                window,
            );
        };
        // A precompiled method lies in an image. Any other is one frame, told apart by where its name is.
        let jit = || Frame {
            module: builder.module(Module::new(ModuleKind::Jit, b"[jit]")),
            address: name.number(),
        };
        let place = in_image.unwrap_or_else(jit);
        let trace = &mut builder.trace;
        let frame = trace.frames.intern(place);
        if trace.symbols.of(frame).is_empty() {
            let function = trace.function(place.module, &self.texts.method(name));
            trace.symbols.set(frame, [Location { function, file: StringId::EMPTY, line: 0 }]);
        }
        (frame, window)
    }
}

impl Image {
    fn describe(&self, kernel: bool, texts: &Texts, paths: &Paths) -> Module {
        let Identity { link_time, size: image_size, pdb } = self.identity;
        let text = |path| String::from_utf8_lossy(texts.get(path)).into_owned();
        let (pdb_guid, pdb_age, pdb_path) =
            pdb.map(|pdb| (pdb.guid, pdb.age, text(pdb.path))).unwrap_or_default();
        Module {
            kind: ModuleKind::Pe,
            path: paths.for_users(Wide(texts.get(self.path)).text()),
            identity: ModuleIdentity::Pe {
                link_time,
                image_size,
                checksum: self.checksum,
                pdb_guid,
                pdb_age,
                pdb_path,
            },
            kernel,
            ..Module::default()
        }
    }
}
