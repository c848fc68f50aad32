//! Loads the DWARF sections that naming needs, inflating as little as it can.

use std::borrow::Cow;
use std::io::{self, Read};

use gimli::{RunTimeEndian, SectionId};
use object::{CompressedData, CompressionFormat, Object, ObjectSection};

use crate::parallel;

pub type Reader<'a> = gimli::EndianSlice<'a, RunTimeEndian>;

/// The first [`ALWAYS_NEEDED`] are read. A package's index also has to fit the others.
const NEEDED: [SectionId; 14] = [
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugAbbrev,
    SectionId::DebugStr,
    SectionId::DebugLineStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugAddr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugCuIndex,
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacinfo,
    SectionId::DebugMacro,
];
const ALWAYS_NEEDED: usize = 9;

/// Deflate cannot do better, so a larger claim is not worth memory.
const HIGHEST_RATIO: u64 = 1032;
/// All that the 32-bit offsets of DWARF, which compilers write unless told otherwise, can reach.
const LARGEST_INFLATED: u64 = 4 << 30;

/// Which part of a file's debugging data is wanted.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    Whole,
    /// The `.dwo` sections.
    Split,
    /// Only the units at these sorted offsets need be present in `.debug_info`.
    Units(&'a [usize]),
}

pub struct Sections<'a> {
    contents: Vec<Cow<'a, [u8]>>,
    endian: RunTimeEndian,
    /// Whether `.debug_info` holds zeros in place of the units that were not asked for.
    pub has_gaps: bool,
}

impl<'a> Sections<'a> {
    pub fn load(file: &object::File<'a>, extent: Extent) -> Self {
        let name = |id: SectionId| match extent {
            Extent::Split => id.dwo_name(),
            _ => NEEDED[..ALWAYS_NEEDED].contains(&id).then(|| id.name()),
        };
        let stored = NEEDED.map(|id| (id, name(id).and_then(|name| stored(file, name))));
        let is_compressed =
            |data: Option<CompressedData>| data.is_some_and(|d| d.format != CompressionFormat::None);
        let units = match extent {
            Extent::Units(units) if is_compressed(stored[0].1) => Some(units),
            _ => None,
        };
        let load = |&(id, data): &(SectionId, Option<CompressedData<'a>>)| match (data, units) {
            (Some(data), Some(units)) if id == SectionId::DebugInfo => {
                inflate_units(data, units, endian(file)).unwrap_or_default().into()
            }
            (data, _) => data.map(whole).unwrap_or_default(),
        };
        let contents = if is_compressed(stored[0].1) {
            parallel::map(&stored, load)
        } else {
            stored.iter().map(load).collect()
        };
        Self { contents, endian: endian(file), has_gaps: units.is_some() }
    }

    pub fn reader(&self, id: SectionId) -> Reader<'_> {
        let position = NEEDED.iter().position(|&needed| needed == id);
        Reader::new(position.map_or(&[], |position| &self.contents[position]), self.endian)
    }

    pub fn dwarf(&self) -> gimli::Dwarf<Reader<'_>> {
        let Ok(dwarf) = gimli::Dwarf::load(|id| Ok::<_, std::convert::Infallible>(self.reader(id)));
        dwarf
    }
}

pub fn is_needed(section: &str) -> bool {
    NEEDED[..ALWAYS_NEEDED].iter().any(|id| id.name() == section)
}

pub fn endian(file: &object::File) -> RunTimeEndian {
    if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big }
}

/// A section as it lies in the file.
pub fn stored<'a>(file: &object::File<'a>, name: &str) -> Option<CompressedData<'a>> {
    let old_style = || file.section_by_name(&name.replacen(".debug", ".zdebug", 1));
    file.section_by_name(name).or_else(old_style)?.compressed_data().ok().filter(|data| !data.data.is_empty())
}

/// A section's contents. A damaged one is empty.
pub fn whole(section: CompressedData<'_>) -> Cow<'_, [u8]> {
    if section.format == CompressionFormat::None {
        return section.data.into();
    }
    let Some(size) = plausible_size(section) else { return Cow::default() };
    // The size is only a claim.
    let mut contents = Vec::with_capacity(size.min(64 << 20));
    let read =
        decoder(section).and_then(|data| data.take(section.uncompressed_size).read_to_end(&mut contents));
    if read.is_ok() { contents.into() } else { Cow::default() }
}

fn plausible_size(section: CompressedData) -> Option<usize> {
    let plausible =
        section.uncompressed_size <= LARGEST_INFLATED.min(HIGHEST_RATIO * section.data.len() as u64);
    usize::try_from(section.uncompressed_size).ok().filter(|_| plausible)
}

fn decoder(section: CompressedData<'_>) -> io::Result<Box<dyn Read + '_>> {
    match section.format {
        CompressionFormat::Zlib => Ok(Box::new(flate2::bufread::ZlibDecoder::new(section.data))),
        CompressionFormat::Zstandard => Ok(Box::new(zstd::Decoder::with_buffer(section.data)?)),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// Puts each wanted unit at its own offset and stops after the last. Pages between them stay untouched.
fn inflate_units(section: CompressedData, offsets: &[usize], endian: RunTimeEndian) -> Option<Vec<u8>> {
    /// Holds the longest length field, and is shorter than any unit with code.
    const HEAD: usize = 12;
    let mut contents = vec![0; plausible_size(section)?];
    let mut scratch = vec![0; 256 << 10];
    let mut source = decoder(section).ok()?;
    let mut position = 0;
    for &offset in offsets {
        while position < offset {
            let step = scratch.len().min(offset - position);
            source.read_exact(&mut scratch[..step]).ok()?;
            position += step;
        }
        let unit = contents.get_mut(position..)?;
        let head = unit.get_mut(..HEAD)?;
        source.read_exact(head).ok()?;
        let (length, format) = gimli::Reader::read_initial_length(&mut Reader::new(head, endian)).ok()?;
        let size = length.checked_add(format.initial_length_size().into())?;
        source.read_exact(unit.get_mut(HEAD..size)?).ok()?;
        position += size;
    }
    Some(contents)
}
