//! Names the stubs that calls to other modules pass through. They have no symbols, and linkers order them
//! differently, so each is read for the table slot that it jumps through.

use object::{Architecture, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use rustc_hash::FxHashMap;

use super::symbol_table;
use crate::chain::{Chain, Location, covered};
use crate::demangle::readable;

const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];
const END_BRANCH: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

/// The names of those of the sorted addresses that lie in a stub.
pub fn stubs(binary: &object::File, tables: &[&object::File], addresses: &[u64]) -> FxHashMap<u64, Chain> {
    let mut stubs = FxHashMap::default();
    let mut targets = None;
    for section_name in SECTIONS {
        let Some(section) = binary.section_by_name(section_name) else { continue };
        let (start, code) = (section.address(), section.data().unwrap_or_default());
        for &address in &addresses[covered(addresses, start..start.saturating_add(code.len() as u64))] {
            let offset = (address - start) as usize;
            let slot = match binary.architecture() {
                Architecture::X86_64 => {
                    let is_short = section_name == ".plt.got" && !code.starts_with(&END_BRANCH);
                    x86_64_slot(code, offset, if is_short { 8 } else { 16 })
                        .map(|slot| start.wrapping_add(slot))
                }
                Architecture::Aarch64 => aarch64_slot(code, offset, start),
                _ => None,
            };
            let target =
                slot.and_then(|slot| targets.get_or_insert_with(|| slot_targets(binary)).get(&slot).copied());
            let name = target.and_then(|target| target_name(binary, tables, target));
            let name = name.map_or_else(|| format!("[{section_name}]"), |name| format!("{name}@plt"));
            stubs.insert(address, vec![Location::without_source(name)]);
        }
    }
    stubs
}

fn slot_targets(binary: &object::File) -> FxHashMap<u64, (RelocationTarget, i64)> {
    let tables = [".got", ".got.plt"].into_iter().filter_map(|name| binary.section_by_name(name));
    let tables =
        Vec::from_iter(tables.map(|table| table.address()..table.address().saturating_add(table.size())));
    let relocations = binary.dynamic_relocations().into_iter().flatten();
    let relocations = relocations.filter(|(slot, _)| tables.iter().any(|table| table.contains(slot)));
    relocations.map(|(slot, relocation)| (slot, (relocation.target(), relocation.addend()))).collect()
}

fn target_name(
    binary: &object::File,
    tables: &[&object::File],
    target: (RelocationTarget, i64),
) -> Option<String> {
    match target {
        (RelocationTarget::Symbol(index), _) => {
            Some(readable(binary.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name().ok()?))
        }
        // The slot is filled by a function that picks an implementation, and that bears the public name.
        (_, chooser) => {
            Some(symbol_table::names(tables, &[chooser as u64]).pop()?.pop()?.function.to_string())
        }
    }
}

/// The slot of `jmp *slot(%rip)`, relative to the start of `code`.
fn x86_64_slot(code: &[u8], offset: usize, stub_size: usize) -> Option<u64> {
    let stub = &code[offset - offset % stub_size..];
    let stub = stub.strip_prefix(&END_BRANCH).unwrap_or(stub);
    // mold loads the stub's number first, and older linkers put a `bnd` prefix on the jump.
    let ([0x41, 0xbb, _, _, _, _, jump @ ..] | [0xf2, jump @ ..] | jump) = stub;
    let (distance, rest) = jump.strip_prefix(&[0xff, 0x25])?.split_first_chunk()?;
    Some(((code.len() - rest.len()) as u64).wrapping_add_signed(i32::from_le_bytes(*distance).into()))
}

/// The slot of `adrp x16, page; ldr x17, [x16, offset]`, in the stub that ends with the next `br x17`.
fn aarch64_slot(code: &[u8], offset: usize, start: u64) -> Option<u64> {
    const BRANCH_X17: u32 = 0xd61f_0220;
    let word = |index: usize| Some(u32::from_le_bytes(*code.as_chunks().0.get(index)?));
    let branch = (offset / 4..).take(6).find(|&index| word(index) == Some(BRANCH_X17))?;
    let first = (0..branch)
        .rev()
        .take(4)
        .find(|&index| word(index).is_some_and(|word| word & 0x9f00_001f == 0x9000_0010))?;
    let (page, load) = (word(first)?, word(first + 1)?);
    let pages = i64::from(((page >> 5 << 2 | page >> 29 & 3) << 11) as i32 >> 11);
    let base = (start.wrapping_add(first as u64 * 4) & !0xfff).wrapping_add_signed(pages << 12);
    Some(base.wrapping_add(u64::from(load >> 10 & 0xfff) * 8))
}
