//! Finds the files that belong to an ELF module, and proves that they do.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use object::{Object, ObjectSection};
use tracesift_trace::ModuleIdentity;

use crate::mapped::Mapped;
use crate::request::Request;
use crate::search::{Folder, hex, local};
use crate::servers::Wanted;
use crate::{dwarf, mapped};

const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";

pub struct Found {
    pub contents: Mapped,
    pub path: PathBuf,
}

impl Found {
    pub fn parse(&self) -> Option<object::File<'_>> {
        object::File::parse(&*self.contents).ok().filter(|file| file.format() == object::BinaryFormat::Elf)
    }

    pub fn open(path: PathBuf) -> Option<Self> {
        Some(Self { contents: mapped::open(&path)?, path })
    }

    /// Only the system's own files may feed a cache that is keyed by an id which anyone can claim.
    fn quicker(self) -> Self {
        let is_systems = self.path.canonicalize().is_ok_and(|path| path.starts_with(SYSTEM_DEBUG_FOLDER));
        let copy = is_systems.then(|| super::inflated::copy_of(&self.contents)).flatten();
        Self { contents: copy.unwrap_or(self.contents), path: self.path }
    }

    fn is(&self, test: impl FnOnce(&object::File) -> bool) -> bool {
        self.parse().is_some_and(|file| test(&file))
    }
}

fn has_build_id(file: &object::File, id: &[u8]) -> bool {
    file.build_id().ok().flatten() == Some(id)
}

/// A debug file keeps the headers of the sections with code, but not their contents.
fn has_code(file: &object::File) -> bool {
    file.sections().all(|section| section.name() != Ok(".text") || section.file_range().is_some())
}

/// The file that was run.
pub fn binary(request: &Request) -> Option<Found> {
    let Request { module, folders, .. } = request;
    let path = module.os_path();
    let is_this_build = |file: &File, path: &Path| {
        let found = Found { contents: mapped::map(file)?, path: path.to_owned() };
        let matches = found.is(|parsed| match &module.identity {
            ModuleIdentity::BuildId(id) => has_build_id(parsed, id),
            ModuleIdentity::FileStamp { size, modified_unix_ns } => {
                stamp(file) == Some((*size, *modified_unix_ns))
            }
            _ => false,
        });
        matches.then_some(found)
    };
    let in_folders = folders.iter().flat_map(|folder| {
        let by_name = folder.named(module.name()).chain([below(folder.path, &path)]);
        by_name.chain(by_build_id(folder, build_id(request)))
    });
    let candidates = local(path.clone()).into_iter().chain(in_folders);
    let candidates = candidates.chain(in_perf_cache(build_id(request), &["elf", "vdso"]));
    let open = request.open_binary.and_then(|file| is_this_build(file, &path));
    #[cfg(target_os = "linux")]
    let open = open.or_else(|| is_this_build(&(module.path == "[vdso]").then(crate::vdso::own)??, &path));
    open.into_iter()
        .chain(request.accepted(candidates, |file, path| is_this_build(&file, path)))
        .find(|found| found.is(has_code))
        .or_else(|| {
            // Only the binary tells where its code lay, unless that was recorded.
            let id = build_id(request).filter(|_| module.text_bias.is_none())?;
            request.download(Wanted::by_build_id(id, "executable"), with_build_id(id))
        })
}

fn stamp(file: &File) -> Option<(u64, i64)> {
    let (size, modified) = mapped::stamp(file)?;
    Some((size, modified.duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok()?))
}

/// `perf record` keeps a copy of each binary that it has seen, and of its debug file.
fn in_perf_cache(id: Option<&[u8]>, names: &[&str]) -> Vec<PathBuf> {
    let folder =
        id.zip(std::env::home_dir()).map(|(id, home)| home.join(".debug").join(in_build_id_tree(id)));
    folder.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
}

fn build_id<'a>(request: &Request<'a>) -> Option<&'a [u8]> {
    match &request.module.identity {
        ModuleIdentity::BuildId(id) => Some(id),
        _ => None,
    }
}

/// The file that has what was stripped from the binary: one with DWARF, or else one with symbols.
pub fn debug_file(request: &Request, binary: Option<(&object::File, &Path)>) -> Option<Found> {
    let id = build_id(request);
    let link = binary.and_then(|(file, path)| Some((file.gnu_debuglink().ok()??, path)));
    let linked = link.into_iter().flat_map(|((name, _), path)| linked_places(request, name, path));
    let unstripped = request.folders.iter().flat_map(|folder| {
        folder.named(request.module.name()).chain([below(folder.path, &request.module.os_path())])
    });
    let candidates =
        build_id_places(request, id).chain(linked).chain(unstripped).chain(in_perf_cache(id, &["debug"]));
    let belonging = |file: File, path: &Path| {
        let found = Found { contents: mapped::map(&file)?, path: path.to_owned() };
        let belongs = match id {
            Some(id) => found.is(|file| has_build_id(file, id)),
            None => link.is_some_and(|((_, checksum), _)| crc32fast::hash(&found.contents) == checksum),
        };
        belongs.then_some(found)
    };
    if id.is_none() && link.is_none() {
        return None;
    }
    let mut with_symbols = None;
    for found in request.accepted(candidates, belonging) {
        if found.is(dwarf::is_in) {
            return Some(found.quicker());
        }
        with_symbols =
            with_symbols.or(Some(found).filter(|found| found.is(|file| file.symbol_table().is_some())));
    }
    id.and_then(|id| download_debug_file(request, id)).or(with_symbols)
}

fn download_debug_file(request: &Request, id: &[u8]) -> Option<Found> {
    let keys = [Wanted::by_build_id(id, "debuginfo"), Wanted::debug_file_in_store(id)];
    let cached = keys.iter().flatten().find_map(|wanted| request.cached(wanted, with_build_id(id)));
    cached.or_else(|| keys.into_iter().find_map(|wanted| request.download(wanted, with_build_id(id))))
}

fn with_build_id(id: &[u8]) -> impl Fn(File, &Path) -> Option<Found> {
    move |file, path| {
        let found = Found { contents: mapped::map(&file)?, path: path.to_owned() };
        found.is(|file| has_build_id(file, id)).then_some(found)
    }
}

/// The places that GDB tries for a debug link, and the user's folders.
fn linked_places(request: &Request, name: &[u8], binary: &Path) -> Vec<PathBuf> {
    let name = String::from_utf8_lossy(name);
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default();
    let beside = binary.with_file_name(name);
    let system =
        [binary.with_file_name(".debug").join(name), below(Path::new(SYSTEM_DEBUG_FOLDER), &beside), beside];
    let in_folders = request.folders.iter().flat_map(|folder| folder.named(name));
    system.into_iter().filter_map(local).chain(in_folders).collect()
}

/// The file with the DWARF that `dwz` took out of `main`.
pub fn supplement(request: &Request, main: &object::File, main_path: &Path) -> Option<Found> {
    let (link, id) = main.gnu_debugaltlink().ok()??;
    // The link is relative to the file itself, and `.build-id` holds symbolic links to that.
    let linked = main_path
        .canonicalize()
        .ok()
        .and_then(|path| local(path.parent()?.join(&*String::from_utf8_lossy(link))));
    let candidates = linked.into_iter().chain(build_id_places(request, Some(id)));
    candidates
        .filter_map(Found::open)
        .find(|found| found.is(|file| has_build_id(file, id)))
        .or_else(|| download_debug_file(request, id))
}

/// The `.dwp` file. Each of its units is matched by its own id.
pub fn package(request: &Request) -> Option<Found> {
    let mut beside = request.module.os_path().into_os_string();
    beside.push(".dwp");
    let name = format!("{}.dwp", request.module.name());
    request
        .folders
        .iter()
        .flat_map(|folder| folder.named(&name))
        .chain(local(beside.into()))
        .find_map(Found::open)
}

fn build_id_places<'a>(request: &'a Request, id: Option<&'a [u8]>) -> impl Iterator<Item = PathBuf> + 'a {
    let system = id.into_iter().flat_map(|id| layouts(Path::new(SYSTEM_DEBUG_FOLDER), id));
    system.chain(request.folders.iter().flat_map(move |folder| by_build_id(folder, id)))
}

fn by_build_id<'a>(folder: &'a Folder, id: Option<&'a [u8]>) -> impl Iterator<Item = PathBuf> + 'a {
    let laid_out = id.into_iter().flat_map(|id| layouts(folder.path, id));
    laid_out.chain(id.into_iter().flat_map(|id| folder.with_build_id(id)))
}

/// The paths in a `.build-id` tree and in a debuginfod cache.
fn layouts(root: &Path, id: &[u8]) -> [PathBuf; 4] {
    let (tree, id) = (in_build_id_tree(id), hex(id));
    [format!("{tree}.debug"), tree, format!("./{id}/debuginfo"), format!("./{id}/executable")]
        .map(|path| root.join(path))
}

fn in_build_id_tree(id: &[u8]) -> String {
    let (first, rest) = id.split_at(id.len().min(1));
    format!(".build-id/{}/{}", hex(first), hex(rest))
}

/// `path` in a copy of the file system that is rooted at `root`.
fn below(root: &Path, path: &Path) -> PathBuf {
    let names = path.components().filter(|part| matches!(part, std::path::Component::Normal(_)));
    root.components().chain(names).collect()
}
