//! Names, inlined calls and source lines for the frames of a trace.
//!
//! A file is used only when it has the identity that was recorded for its module. Symbols come from ELF,
//! DWARF, PDB and PE files on any system, and from the running Linux kernel.
//!
//! ```
//! # let mut trace = tracesift_trace::Trace::default();
//! let symbolizer = tracesift_symbols::Symbolizer { folders: vec!["build".into()], ..Default::default() };
//! for module in symbolizer.name_frames(&mut trace) {
//!     println!("{}: {} of {} frames", trace.modules[module.id].name(), module.named, module.frames);
//! }
//! ```

mod bytes;
mod cache;
mod chain;
mod containment;
mod demangle;
mod dotnet;
mod dwarf;
mod elf;
mod go;
#[cfg(target_os = "linux")]
mod kernel;
mod mapped;
mod parallel;
mod pe;
mod request;
mod search;
mod servers;
mod store;
#[cfg(target_os = "linux")]
mod vdso;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use tracesift_trace::{FrameId, Id, Module, ModuleId, ModuleIdentity, ModuleKind, Trace};

#[cfg(target_os = "linux")]
pub use self::cache::stranger_on_the_way;
pub use self::dotnet::{IlMap, PortablePdb};
pub use self::elf::function_offsets;
pub use self::go::{StackEdge, stack_edges};
pub use self::pe::{ImageId, PdbId, image_path};
use self::request::{Names, Request};
use self::search::Folder;
pub use self::servers::{Downloaded, Protocol, Server, is_symbol_path};
use self::store::{has_line, store};

/// Where to look for symbols, beyond each module's own path and the system's debug files.
#[derive(Debug, Default)]
pub struct Symbolizer {
    /// Plain folders, symbol stores, `.build-id` trees, copies of a root file system, or single files.
    pub folders: Vec<PathBuf>,
    /// Asked in order, for what the folders lack.
    pub servers: Vec<Server>,
    pub downloaded: Arc<Downloaded>,
    /// Binaries that the recorder holds open, whose paths may by now lead elsewhere.
    pub binaries: HashMap<ModuleId, File>,
}

/// How one module stands after [`Symbolizer::name_frames`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleOutcome {
    pub id: ModuleId,
    pub frames: usize,
    pub named: usize,
    pub with_lines: usize,
    /// The frames that gained a name or a line in this call.
    pub improved: usize,
    /// Files with the right name that are of another build, or damaged.
    pub refused: BTreeSet<PathBuf>,
}

impl Symbolizer {
    /// Names the frames that have no name, and adds lines to those that have only a name. Sets each
    /// module's [`tracesift_trace::SymbolStatus`]. A missing, foreign or damaged file leaves its frames as they are.
    ///
    /// A frame without a name gets the label `MODULE+0xSTART`, if its function's start is known.
    pub fn name_frames(&self, trace: &mut Trace) -> Vec<ModuleOutcome> {
        let modules = frames_by_module(trace);
        let folders = self.folders();
        // Downloads wait for the network, not for a core.
        let threads = if self.servers.is_empty() { parallel::cores() } else { parallel::MOST_THREADS };
        let found = tracesift_parallel::map(threads, &modules, |(id, frames)| {
            let frames: Vec<FrameId> =
                frames.iter().copied().filter(|&frame| !has_line(trace, frame)).collect();
            let addresses: Vec<u64> = frames.iter().map(|&frame| trace.frames[frame].address).collect();
            let request = Request {
                addresses: &addresses,
                open_binary: self.binaries.get(id),
                ..self.request(&trace.modules[*id], &folders)
            };
            (mapped::undisturbed(|| look_up(&request)).map(|names| (names, frames)), request.refused.take())
        });
        let outcomes = modules.iter().zip(found);
        outcomes
            .map(|((id, frames), (found, refused))| ModuleOutcome {
                refused,
                ..store(trace, *id, frames, found)
            })
            .collect()
    }

    /// The file of an ELF module, if this very build can be found.
    pub fn find_binary(&self, module: &Module) -> Option<File> {
        elf::files::binary(&self.request(module, &self.folders()))?.contents.file().try_clone().ok()
    }

    fn folders(&self) -> Vec<Folder<'_>> {
        self.folders.iter().map(|path| Folder::new(path)).collect()
    }

    fn request<'a>(&'a self, module: &'a Module, folders: &'a [Folder<'a>]) -> Request<'a> {
        let (servers, downloaded) = (&self.servers[..], &*self.downloaded);
        Request {
            module,
            addresses: &[],
            open_binary: None,
            folders,
            servers,
            downloaded,
            refused: RefCell::default(),
        }
    }
}

/// The frames of each module that has files, by address.
fn frames_by_module(trace: &Trace) -> Vec<(ModuleId, Vec<FrameId>)> {
    let mut by_module = vec![Vec::new(); trace.modules.len()];
    for (id, frame) in trace.frames.iter() {
        by_module[frame.module.index()].push((frame.address, id));
    }
    let has_files = |kind| matches!(kind, ModuleKind::Elf | ModuleKind::Pe | ModuleKind::LinuxKernel);
    let modules = trace.modules.iter().zip(by_module);
    modules
        .filter(|((_, module), frames)| has_files(module.kind) && !frames.is_empty())
        .map(|((id, _), mut frames)| {
            frames.sort_unstable_by_key(|&(address, _)| address);
            (id, frames.into_iter().map(|(_, frame)| frame).collect())
        })
        .collect()
}

fn look_up(request: &Request) -> Option<Names> {
    match (request.module.kind, &request.module.identity) {
        _ if request.addresses.is_empty() => None,
        (ModuleKind::Elf, _) => elf::names(request),
        (ModuleKind::Pe, _) => pe::names(request),
        #[cfg(target_os = "linux")]
        (ModuleKind::LinuxKernel, ModuleIdentity::Boot(boot_id)) => {
            kernel::chains(boot_id, request.addresses).map(Names::from)
        }
        _ => None,
    }
}

/// The id under which symbol stores keep a build: its build id, or its PDB's GUID and age.
pub fn build_key(identity: &ModuleIdentity) -> Option<String> {
    match identity {
        ModuleIdentity::BuildId(id) => Some(search::hex(id)),
        _ => Some(ImageId::recorded(identity)?.pdb?.key()),
    }
}
