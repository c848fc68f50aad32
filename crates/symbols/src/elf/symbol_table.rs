//! Names from `.symtab`, `.dynsym` and the compressed table in `.gnu_debugdata`.

use std::cmp::Reverse;
use std::io::Read;

use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

use crate::chain::{Chain, Location, covered};
use crate::demangle::readable;

/// Far above the symbol table of the largest programs.
const LARGEST_EMBEDDED_TABLE: u64 = 1 << 30;

/// The file that Fedora and its relatives embed in a stripped binary, with its private functions' symbols.
pub fn embedded_file(binary: &object::File) -> Option<Vec<u8>> {
    let packed = binary.section_by_name(".gnu_debugdata")?.data().ok()?;
    let mut contents = Vec::new();
    lzma_rust2::XzReader::new(packed, false).take(LARGEST_EMBEDDED_TABLE).read_to_end(&mut contents).ok()?;
    Some(contents)
}

/// Of the symbols that cover an address, the least is the one that people know the function by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate<'a> {
    is_unsized: bool,
    start: Reverse<u64>,
    is_local: bool,
    /// Kept only for old programs, as `cfree` is beside `free`.
    is_retired: bool,
    underscores: usize,
    length: usize,
    name: &'a [u8],
}

/// The symbol that covers each of the sorted addresses, in one pass over each table.
pub fn names(files: &[&object::File], addresses: &[u64]) -> Vec<Chain> {
    let mut best = vec![None::<Candidate>; addresses.len()];
    for file in files {
        let thumb_bit = u64::from(file.architecture() == object::Architecture::Arm);
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            let start = symbol.address() & !thumb_bit;
            // A symbol without a size vouches only for its own address.
            let positions = covered(addresses, start..start.saturating_add(symbol.size().max(1)));
            if positions.is_empty() || !is_code(file, &symbol) {
                continue;
            }
            let versioned = symbol.name_bytes().unwrap_or_default();
            let name = versioned.split(|&byte| byte == b'@').next().unwrap_or_default();
            // Arm marks runs of code and data with symbols such as `$x`.
            if name.first().is_none_or(|&first| first == b'$') {
                continue;
            }
            let candidate = Candidate {
                is_unsized: symbol.size() == 0,
                start: Reverse(start),
                is_local: symbol.is_local(),
                underscores: name.iter().take_while(|&&byte| byte == b'_').count(),
                is_retired: name.len() < versioned.len() && !versioned[name.len()..].starts_with(b"@@"),
                length: name.len(),
                name,
            };
            for best in &mut best[positions] {
                *best = Some(best.map_or(candidate, |best| best.min(candidate)));
            }
        }
    }
    let runs = best.chunk_by(|first, second| first == second).flat_map(|run| {
        let location =
            run[0].map(|symbol| Location::without_source(readable(&String::from_utf8_lossy(symbol.name))));
        std::iter::repeat_n(Vec::from_iter(location), run.len())
    });
    runs.collect()
}

fn is_code(file: &object::File, symbol: &object::Symbol) -> bool {
    let Some(section) = symbol.section_index() else { return false };
    // Hand-written assembly often leaves out the type.
    let is_in_code =
        || file.section_by_index(section).is_ok_and(|section| section.kind() == SectionKind::Text);
    symbol.kind() == SymbolKind::Text
        || matches!(symbol.kind(), SymbolKind::Unknown | SymbolKind::Label) && is_in_code()
}
