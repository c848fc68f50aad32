//! Names from `.symtab`, `.dynsym` and the compressed table in `.gnu_debugdata`.

use std::cmp::Reverse;
use std::io::Read;

use object::elf::SHF_EXECINSTR;
use object::{Object, ObjectSection, ObjectSymbol, SectionFlags, SymbolKind};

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
    start: Reverse<u64>,
    is_local: bool,
    /// Kept only for old programs, as `cfree` is beside `free`.
    is_retired: bool,
    underscores: usize,
    length: usize,
    name: &'a [u8],
}

impl<'a> Candidate<'a> {
    fn new(file: &object::File, symbol: &object::Symbol<'a, '_>) -> Option<Self> {
        let versioned = symbol.name_bytes().ok().filter(|_| is_code(file, symbol))?;
        let name = versioned.split(|&byte| byte == b'@').next()?;
        // Arm marks runs of code and data with symbols such as `$x`.
        (*name.first()? != b'$').then(|| Self {
            start: Reverse(start(file, symbol)),
            is_local: symbol.is_local(),
            is_retired: name.len() < versioned.len() && !versioned[name.len()..].starts_with(b"@@"),
            underscores: name.iter().take_while(|&&byte| byte == b'_').count(),
            length: name.len(),
            name,
        })
    }
}

/// The symbol that covers each of the sorted addresses, in one pass over each table.
pub fn names(files: &[&object::File], addresses: &[u64]) -> Vec<Chain> {
    let mut best = vec![None::<Candidate>; addresses.len()];
    for file in files {
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            let start = start(file, &symbol);
            let positions = covered(addresses, start..start.saturating_add(symbol.size()));
            if !positions.is_empty()
                && let Some(candidate) = Candidate::new(file, &symbol)
            {
                best[positions]
                    .iter_mut()
                    .for_each(|best| *best = Some(best.map_or(candidate, |best| best.min(candidate))));
            }
        }
    }
    if let Some(file) = files.first().filter(|_| best.contains(&None)) {
        add_labels(file, addresses, &mut best);
    }
    let runs = best.chunk_by(|first, second| first == second).flat_map(|run| {
        let location =
            run[0].map(|symbol| Location::without_source(readable(&String::from_utf8_lossy(symbol.name))));
        std::iter::repeat_n(Vec::from_iter(location), run.len())
    });
    runs.collect()
}

/// Hand-written assembly often states no sizes. Such a symbol runs up to the next one, which is known
/// only from a table that has not lost its local symbols.
fn add_labels<'a>(file: &object::File<'a>, addresses: &[u64], best: &mut [Option<Candidate<'a>>]) {
    // For each address, the last symbol after the address before it, with its section's end if it is a label.
    let mut nearest = vec![None::<(Candidate, Option<u64>)>; addresses.len()];
    let mut has_locals = false;
    for symbol in file.symbols() {
        let Some(candidate) = Candidate::new(file, &symbol) else { continue };
        has_locals |= candidate.is_local;
        let section = symbol
            .section_index()
            .filter(|_| symbol.size() == 0)
            .and_then(|index| file.section_by_index(index).ok());
        let entry = (candidate, section.map(|section| section.address().saturating_add(section.size())));
        if let Some(slot) = nearest.get_mut(addresses.partition_point(|&address| address < candidate.start.0))
        {
            let rank = |(candidate, end): &(Candidate<'a>, Option<u64>)| (candidate.start, *end, *candidate);
            *slot = slot.iter().chain([&entry]).min_by_key(|entry| rank(entry)).copied();
        }
    }
    let mut last = None;
    for ((&address, nearest), best) in addresses.iter().zip(nearest).zip(best) {
        last = nearest.or(last);
        let label = last.filter(|(_, end)| has_locals && end.is_some_and(|end| address < end));
        *best = best.or(label.map(|(candidate, _)| candidate));
    }
}

fn start(file: &object::File, symbol: &object::Symbol) -> u64 {
    let thumb_bit = u64::from(file.architecture() == object::Architecture::Arm);
    symbol.address() & !thumb_bit
}

fn is_code(file: &object::File, symbol: &object::Symbol) -> bool {
    let Some(section) = symbol.section_index() else { return false };
    // Hand-written assembly often leaves out the type. In a debug file, only flags tell of code.
    let is_executable = |section: object::Section| matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(SHF_EXECINSTR));
    let is_in_code = || file.section_by_index(section).is_ok_and(is_executable);
    symbol.kind() == SymbolKind::Text
        || matches!(symbol.kind(), SymbolKind::Unknown | SymbolKind::Label) && is_in_code()
}
