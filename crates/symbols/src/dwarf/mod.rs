//! Inlined calls and source lines from DWARF.
//!
//! A general symbolizer indexes every unit and keeps whole line tables, ready for any address. Here all
//! addresses are known beforehand, so only the units they lie in are read, once each, and nothing is kept.

mod lines;
mod names;
mod nesting;
mod scopes;
mod sections;
mod split;

use std::collections::BTreeMap;
use std::path::PathBuf;

use gimli::{DebugInfoOffset, Dwarf, UnitHeader, UnitRef};
use rustc_hash::{FxHashMap, FxHashSet};

use self::names::{Name, Unit, Units};
use self::sections::{Extent, Reader, Sections};
pub use self::sections::{endian, is_needed, whole};
use self::split::SplitFiles;
use crate::chain::{Chain, Location, covered};
use crate::parallel;

/// The files that together hold one module's DWARF.
pub struct Sources<'a> {
    pub main: &'a object::File<'a>,
    /// What `dwz` moved out to share with other modules.
    pub supplement: Option<&'a object::File<'a>>,
    /// A `.dwp` file.
    pub package: Option<&'a object::File<'a>>,
    /// Where `.dwo` files may lie.
    pub folders: &'a [PathBuf],
}

/// A line, and a position in its unit's file table.
#[derive(Clone, Copy, Default)]
struct LineReference {
    file: Option<u64>,
    line: u64,
}

enum Failure {
    Damaged,
    /// An entry refers to a unit that was not loaded.
    NeedsOtherUnits,
}

impl From<gimli::Error> for Failure {
    fn from(_: gimli::Error) -> Self {
        Self::Damaged
    }
}

/// By a unit's offset, the sorted positions of the addresses in it.
type Hits = BTreeMap<usize, Vec<usize>>;

pub fn is_in(file: &object::File) -> bool {
    sections::stored(file, ".debug_info").is_some()
}

/// Completes the chains of the sorted virtual `addresses`. Each holds its symbol's name already, or nothing.
pub fn complete(sources: &Sources, addresses: &[u64], chains: &mut [Chain]) {
    let mut search =
        UnitSearch { addresses, owners: vec![None; addresses.len()], indexed: FxHashSet::default() };
    search.read_index(sources.main);
    let wanted: Vec<usize> = search.hits().into_keys().collect();
    let needs_all = search.owners.contains(&None) || sources.supplement.is_some();
    let first_try = if needs_all { Extent::Whole } else { Extent::Units(&wanted) };
    if let Err(Failure::NeedsOtherUnits) = read_units(sources, first_try, &mut search, chains) {
        let _ = read_units(sources, Extent::Whole, &mut search, chains);
    }
}

fn read_units(
    sources: &Sources,
    extent: Extent,
    search: &mut UnitSearch,
    chains: &mut [Chain],
) -> Result<(), Failure> {
    let main = Sections::load(sources.main, extent);
    let supplement = sources.supplement.map(|file| Sections::load(file, Extent::Whole));
    let package = sources.package.map(|file| Sections::load(file, Extent::Split));
    let mut dwarf = main.dwarf();
    if let Some(supplement) = &supplement {
        dwarf.set_sup(supplement.dwarf());
    }
    let package = package.as_ref().and_then(|package| {
        let empty = package.reader(gimli::SectionId::DebugTuIndex);
        gimli::DwarfPackage::load(|id| Ok::<_, gimli::Error>(package.reader(id)), empty).ok()
    });
    let split = SplitFiles { package, folders: sources.folders };
    search.read_unindexed_units(&dwarf);

    let units = Units::new(&dwarf, main.has_gaps);
    let hits = Vec::from_iter(search.hits());
    let results = parallel::map(&hits, |(offset, positions)| {
        let addresses: Vec<u64> = positions.iter().map(|&position| search.addresses[position]).collect();
        let symbols = positions.iter().map(|&position| chains[position].first());
        read_unit(&units, &split, *offset, &addresses, symbols)
    });
    if results.iter().any(|result| matches!(result, Err(Failure::NeedsOtherUnits))) {
        return Err(Failure::NeedsOtherUnits);
    }
    for ((_, positions), result) in hits.iter().zip(results) {
        // The addresses of a damaged unit keep their symbols.
        for (&position, chain) in positions.iter().zip(result.unwrap_or_default()) {
            chains[position] = chain;
        }
    }
    Ok(())
}

fn read_unit<'a>(
    units: &Units,
    split: &SplitFiles,
    offset: usize,
    addresses: &[u64],
    symbols: impl Iterator<Item = Option<&'a Location>>,
) -> Result<Vec<Chain>, Failure> {
    let unit = Unit::new(units.dwarf.unit(units.dwarf.unit_header(DebugInfoOffset(offset))?)?);
    let parsed = UnitRef::new(units.dwarf, &unit.parsed);
    let calls = split.with_unit(parsed, |units, unit| named_scopes(units, unit, addresses));
    let calls = calls.unwrap_or_else(|| named_scopes(units, &unit, addresses))?;
    let mut files = lines::Files::new(parsed);
    let places = calls.into_iter().zip(lines::find(parsed, addresses)?).zip(symbols);
    Ok(places.map(|((calls, line), symbol)| chain(&calls, line, symbol, &mut files)).collect())
}

/// A scope's name, and the line that called it.
type Call = (Option<Name>, LineReference);

fn named_scopes<'data>(
    units: &Units<'_, 'data>,
    unit: &Unit<'data>,
    addresses: &[u64],
) -> Result<Vec<Vec<Call>>, Failure> {
    let mut names = FxHashMap::<_, Option<Name>>::default();
    let mut call = |scope: scopes::Scope| {
        let name = match names.entry(scope.entry) {
            std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::hash_map::Entry::Vacant(new) => new.insert(units.name(unit, scope.entry)?),
        };
        Ok((name.clone(), scope.call_site))
    };
    let found = scopes::find(UnitRef::new(units.dwarf, &unit.parsed), addresses)?;
    found.into_iter().map(|scopes| scopes.into_iter().map(&mut call).collect()).collect()
}

fn chain(calls: &[Call], line: LineReference, symbol: Option<&Location>, files: &mut lines::Files) -> Chain {
    // A C function goes by its symbol: `malloc`, where DWARF says `__libc_malloc`.
    let outermost = match (calls.first().and_then(|(name, _)| name.as_ref()), symbol) {
        (Some(name), symbol) if name.is_exact || symbol.is_none() => Some(&name.text),
        (_, symbol) => symbol.map(|symbol| &symbol.function),
    };
    let inlined = calls.get(1..).unwrap_or_default();
    let functions = std::iter::once(outermost)
        .chain(inlined.iter().map(|(name, _)| name.as_ref().map(|name| &name.text)));
    // Each function is at the line that called the next one.
    let lines = inlined.iter().map(|&(_, call_site)| call_site).chain([line]);
    let location = |(function, at): (Option<&std::sync::Arc<str>>, LineReference)| {
        let file = at.file.and_then(|index| files.path(index));
        Some(Location { function: function?.clone(), file, line: at.line.try_into().unwrap_or(0) })
    };
    functions.zip(lines).map_while(location).collect()
}

/// Works out which unit each address lies in.
struct UnitSearch<'a> {
    addresses: &'a [u64],
    owners: Vec<Option<usize>>,
    /// The units whose ranges have been seen.
    indexed: FxHashSet<usize>,
}

impl UnitSearch<'_> {
    fn read_index(&mut self, file: &object::File) {
        let contents = sections::stored(file, ".debug_aranges").map(sections::whole).unwrap_or_default();
        let mut headers = gimli::DebugAranges::new(&contents, sections::endian(file)).headers();
        while let Ok(Some(header)) = headers.next() {
            let mut entries = header.entries();
            while let Ok(Some(entry)) = entries.next() {
                self.add(header.debug_info_offset().0, entry.range());
            }
        }
    }

    /// Clang writes no index unless asked to.
    fn read_unindexed_units(&mut self, dwarf: &Dwarf<Reader>) {
        if !self.owners.contains(&None) {
            return;
        }
        let unindexed: Vec<_> =
            headers(dwarf).filter(|header| !self.indexed.contains(&header.offset().0)).collect();
        let ranges = parallel::map(&unindexed, |&header| {
            let mut ranges = dwarf.unit_ranges(&dwarf.unit(header).ok()?).ok()?;
            Some(Vec::from_iter(std::iter::from_fn(|| ranges.next().ok()?)))
        });
        for (header, ranges) in unindexed.iter().zip(ranges) {
            ranges.into_iter().flatten().for_each(|range| self.add(header.offset().0, range));
        }
    }

    fn add(&mut self, unit: usize, range: gimli::Range) {
        self.indexed.insert(unit);
        if !is_discarded(range.begin) {
            for owner in &mut self.owners[covered(self.addresses, range.begin..range.end)] {
                owner.get_or_insert(unit);
            }
        }
    }

    fn hits(&self) -> Hits {
        let mut hits = Hits::new();
        for (position, owner) in self.owners.iter().enumerate() {
            if let Some(unit) = owner {
                hits.entry(*unit).or_default().push(position);
            }
        }
        hits
    }
}

/// The units before the first damaged header.
fn headers<'data>(
    dwarf: &Dwarf<Reader<'data>>,
) -> impl Iterator<Item = UnitHeader<Reader<'data>>> + use<'data> {
    let mut headers = dwarf.units();
    std::iter::from_fn(move || headers.next().ok()?)
}

/// Linkers leave the entries of the code they drop, at address 0 or 1, where they may overlap real code.
fn is_discarded(start: u64) -> bool {
    start <= 1
}
