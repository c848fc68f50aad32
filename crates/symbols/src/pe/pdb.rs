//! Functions, inlined calls and lines from a PDB file.

use std::fs::File;
use std::sync::Arc;

use pdb_addr2line::pdb::{MachineType, PDB};
use pdb_addr2line::{ContextPdbData, TypeFormatterFlags};
use rustc_hash::FxHashSet;

use super::PdbId;
use crate::chain::{Chain, Location};
use crate::containment::contained;
use crate::demangle::{demangled, readable};

/// The chains of relative addresses, if the file is the PDB with this id.
pub fn chains(file: File, id: &PdbId, addresses: &[u64]) -> Option<Vec<Chain>> {
    contained(|| read(file, id, addresses))
}

fn read(file: File, id: &PdbId, addresses: &[u64]) -> Option<Vec<Chain>> {
    let mut pdb = PDB::open(file).ok()?;
    let (information, modules) = (pdb.pdb_information().ok()?, pdb.debug_information().ok()?);
    // Tools that edit a PDB raise the age in its header. The linker's own stays with the modules.
    if information.guid.to_bytes_le() != id.guid || modules.age().unwrap_or(information.age) != id.age {
        return None;
    }
    let is_x86 = modules.machine_type().is_ok_and(|machine| machine == MachineType::X86);
    let data = ContextPdbData::try_from_pdb(pdb).ok()?;
    let flags = TypeFormatterFlags::default() | TypeFormatterFlags::NO_ARGUMENTS;
    let context = data.make_context_with_formatter_flags(flags).ok()?;
    let mut texts = FxHashSet::<Arc<str>>::default();
    let mut shared = |text: &str| {
        texts.get(text).cloned().unwrap_or_else(|| {
            let text = Arc::<str>::from(text);
            texts.insert(text.clone());
            text
        })
    };
    let mut chain = |address: u64| -> Option<Chain> {
        let found = context.find_frames(address.try_into().ok()?).ok()??;
        let location = |frame: pdb_addr2line::Frame| {
            let symbol = frame.function?;
            let name = match frame.file {
                None if is_x86 => demangled(&symbol).unwrap_or_else(|| readable(undecorated(&symbol))),
                _ => readable(&symbol),
            };
            // Compilers mark code of their own making with these lines.
            let line = frame.line.filter(|line| ![0xfee_fee, 0xf00_f00].contains(line)).unwrap_or(0);
            Some(Location { function: shared(&name), file: frame.file.map(|file| shared(&file)), line })
        };
        Some(found.frames.into_iter().rev().map_while(location).collect())
    };
    Some(addresses.iter().map(|&address| chain(address).unwrap_or_default()).collect())
}

/// A public C symbol of 32-bit code without the marks of its calling convention, as in `_Sleep@4`.
fn undecorated(symbol: &str) -> &str {
    let Some(name) = symbol.strip_prefix(['_', '@']) else { return symbol };
    name.rsplit_once('@').filter(|(_, bytes)| bytes.parse::<u32>().is_ok()).map_or(name, |(name, _)| name)
}
