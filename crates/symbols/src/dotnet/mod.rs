//! Names and lines for the precompiled (ReadyToRun) methods of a .NET assembly.
//!
//! The formats are those of ECMA-335, and of the runtime's `readytorun-format.md` and
//! `PortablePdb-Metadata.md`.

mod assembly;
mod entry_points;
mod il_map;
mod metadata;
mod native_format;
mod portable_pdb;
mod ready_to_run;

use self::assembly::Assembly;
pub use self::il_map::IlMap;
use self::metadata::Metadata;
pub use self::portable_pdb::PortablePdb;
use self::ready_to_run::{Place, ReadyToRun};
use crate::chain::{Chain, Location};
use crate::mapped::regular_file;
use crate::request::Request;
use crate::search::local;

pub fn chains(request: &Request, contents: &[u8]) -> Option<Vec<Chain>> {
    let assembly = Assembly::parse(contents)?;
    let code = ReadyToRun::parse(&assembly)?;
    let metadata = Metadata::parse(assembly.metadata()?)?;
    let pdb = PortablePdb::of(&assembly, |name| {
        let beside = local(request.module.os_path().with_file_name(name));
        request
            .folders
            .iter()
            .flat_map(|folder| folder.named(name))
            .chain(beside)
            .filter_map(|path| regular_file(&path))
            .collect()
    });
    let location = |address: u64| {
        let Place::Method { row, entry, offset } = code.place(address.try_into().ok()?)? else {
            return Some(Location::without_source("[import thunk]"));
        };
        let source = pdb.as_ref().and_then(|pdb| pdb.line(row, code.il_map(entry)?.il_offset(offset)?));
        let (file, line) = source.map_or((None, 0), |(file, line)| (Some(file.into()), line));
        Some(Location { function: metadata.method_name(row)?.into(), file, line })
    };
    Some(request.addresses.iter().map(|&address| Chain::from_iter(location(address))).collect())
}
