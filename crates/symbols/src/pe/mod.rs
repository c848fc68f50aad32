//! Names for the frames of a PE module: from its PDB, or else its own .NET metadata, DWARF or exports.

mod exports;
mod identity;
mod pdb;

use std::fs::File;
use std::path::{Path, PathBuf};

use object::Object;

pub use self::identity::{ImageId, PdbId};
use crate::mapped::Mapped;
use crate::request::{Names, Request};
use crate::search::local;
use crate::servers::Wanted;
use crate::{dotnet, dwarf, mapped};

pub fn names(request: &Request) -> Option<Names> {
    let recorded = ImageId::recorded(&request.module.identity)?;
    let from_pdb = |id: &PdbId| {
        let read = |file: File, _: &Path| pdb::chains(file, id, request.addresses);
        let found = request.accepted(pdb_places(request, id), read).next();
        found.or_else(|| request.download(Wanted::in_store(id.name(), &id.key()), read))
    };
    recorded.pdb.as_ref().and_then(from_pdb).map(Names::from).or_else(|| {
        let (contents, id) = image(request, &recorded)?;
        let unrecorded = id.pdb.filter(|pdb| Some(pdb) != recorded.pdb.as_ref());
        let precompiled = || dotnet::chains(request, &contents);
        unrecorded
            .as_ref()
            .and_then(from_pdb)
            .or_else(precompiled)
            .map(Names::from)
            .or_else(|| from_image(&contents, request.addresses))
    })
}

fn image(request: &Request, recorded: &ImageId) -> Option<(Mapped, ImageId)> {
    let key = recorded.key();
    let in_folders = request.folders.iter().flat_map(|folder| folder.stored(request.module.name(), &key));
    let paths = image_path(&request.module.path).into_iter().chain(in_folders);
    let proved = |file: &File| {
        let contents = mapped::map(file)?;
        let id = ImageId::of(&object::File::parse(&*contents).ok()?)?;
        recorded.is_proved_by(&id).then_some((contents, id))
    };
    let read = |file: File, _: &Path| proved(&file);
    let found = request.open_binary.and_then(proved).or_else(|| request.accepted(paths, read).next());
    let wanted = Wanted::in_store(request.module.name(), &key).filter(|_| recorded.link_time != 0);
    found.or_else(|| request.download(wanted, read))
}

/// An image's path in a form that opens, if it is on this machine. The kernel logs paths in its own name space.
pub fn image_path(path: &str) -> Option<PathBuf> {
    if cfg!(windows) && path.starts_with(r"\Device\HarddiskVolume") {
        return Some(format!(r"\\?\GLOBALROOT{path}").into());
    }
    let in_system = path.strip_prefix(r"\SystemRoot\").or_else(|| path.strip_prefix(r"\Windows\"));
    local(match in_system {
        Some(rest) => format!(r"{}\{rest}", std::env::var("SystemRoot").ok()?).into(),
        None => path.strip_prefix(r"\??\").unwrap_or(path).into(),
    })
}

fn pdb_places<'a>(request: &'a Request, id: &'a PdbId) -> impl Iterator<Item = PathBuf> + 'a {
    let beside = image_path(&request.module.path).map(|image| image.with_file_name(id.name()));
    let in_folders = request.folders.iter().flat_map(|folder| folder.stored(id.name(), &id.key()));
    in_folders.chain(beside).chain(local(PathBuf::from(&id.path)))
}

fn from_image(contents: &[u8], addresses: &[u64]) -> Option<Names> {
    let file = object::File::parse(contents).ok()?;
    let mut names = match &file {
        object::File::Pe32(image) => exports::names(image, addresses),
        object::File::Pe64(image) => exports::names(image, addresses),
        _ => return None,
    };
    // MinGW and Go leave DWARF in the image.
    if dwarf::is_in(&file) {
        let base = file.relative_address_base();
        let addresses: Vec<u64> = addresses.iter().map(|address| address.saturating_add(base)).collect();
        let sources = dwarf::Sources { main: &file, supplement: None, package: None, folders: &[] };
        dwarf::complete(&sources, &addresses, &mut names.chains);
    }
    Some(names)
}
