//! Finds functions by name, for placing probes.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::Path;

use object::{Object, ObjectSegment, ObjectSymbol, SymbolFlags, SymbolKind};
use tracesift_trace::{Module, ModuleIdentity};

use super::files::{self, Found};
use crate::demangle::readable;
use crate::request::Request;

/// The file offsets at which calls enter the functions with this symbol or readable name: every overload
/// and specialised copy. The file's debug file is searched too.
pub fn function_offsets(path: &Path, name: &str) -> io::Result<Vec<u64>> {
    path.metadata()?;
    let not_elf = || io::Error::new(ErrorKind::InvalidData, "it is not an ELF file that can be read");
    let found = Found::open(path.canonicalize()?).ok_or_else(not_elf)?;
    let binary = found.parse().ok_or_else(not_elf)?;
    let identity = binary.build_id().ok().flatten().map(|id| ModuleIdentity::BuildId(id.to_vec()));
    let request = Request {
        module: &Module { identity: identity.unwrap_or_default(), ..Module::default() },
        addresses: &[],
        open_binary: None,
        folders: &[],
        servers: &[],
        downloaded: &Default::default(),
        refused: Default::default(),
    };
    let debug_file = files::debug_file(&request, Some((&binary, &found.path)));
    let debug = debug_file.as_ref().and_then(Found::parse);

    let symbols = debug.iter().chain([&binary]).flat_map(|file| file.symbols().chain(file.dynamic_symbols()));
    let functions = symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined());
    let mut offsets = BTreeSet::new();
    for function in functions.filter(|symbol| symbol.name().is_ok_and(|symbol| is_entry_of(symbol, name))) {
        if matches!(function.flags(), SymbolFlags::Elf { st_info, .. } if st_info.st_type() == object::elf::STT_GNU_IFUNC)
        {
            let cause = format!(
                "{name} only chooses an implementation as the file loads; name that one, as `report` shows it"
            );
            return Err(io::Error::new(ErrorKind::InvalidInput, cause));
        }
        offsets.extend(binary.segments().find_map(|segment| {
            let (start, size) = segment.file_range();
            start.checked_add(
                function.address().checked_sub(segment.address()).filter(|&inside| inside < size)?,
            )
        }));
    }
    Ok(offsets.into_iter().collect())
}

fn is_entry_of(symbol: &str, name: &str) -> bool {
    let symbol = symbol.split('@').next().unwrap_or_default();
    // These parts are reached from within the function, which would count one call twice.
    let is_inner_part = symbol.contains(".cold") || symbol.contains(".part.");
    symbol == name || !is_inner_part && readable(symbol) == name
}
