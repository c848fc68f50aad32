//! The parts of an ELF file that unwinding needs, or the code of a precompiled .NET assembly.
//!
//! They are read, not mapped: a file that is overwritten in place must not kill the recorder.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{CompressionHeader, FileHeader, ProgramHeader, SectionHeader};
use object::read::pe::PeFile64;
use object::{CompressedData, CompressionFormat, LittleEndian as LE, ReadCache, pe};
use tracesift_symbols::{StackEdge, stack_edges};

use crate::Architecture;
use crate::instructions::Region;
use crate::rule::Rule;
use crate::tables::{Context, Section, Table};

/// No real unwind table comes near this.
const MAX_TABLE_BYTES: u64 = 1 << 30;
/// The room that glibc's loader takes for its first instructions, which have no table.
const ENTRY_STUB_BYTES: u64 = 128;

/// The build id of an ELF file, from where the kernel takes it: the notes that are loaded.
pub fn build_id(file: &File) -> Option<Vec<u8>> {
    fn find<H: FileHeader<Endian = LE>>(data: &ReadCache<&File>) -> Option<Vec<u8>> {
        let segments = H::parse(data).ok()?.program_headers(LE, data).ok()?;
        let mut notes = segments.iter().filter_map(|segment| segment.notes(LE, data).ok()?).flatten();
        notes.find_map(|note| {
            let is_id = |note: &object::read::elf::Note<H>| {
                note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID
            };
            Some(note.ok().filter(is_id)?.desc().to_vec())
        })
    }
    let data = ReadCache::new(file);
    find::<FileHeader64<LE>>(&data).or_else(|| find::<FileHeader32<LE>>(&data))
}

/// What turns the file offsets of a PE file's code into addresses in its image.
pub fn pe_code_bias(file: &File) -> Option<u64> {
    let data = ReadCache::new(file);
    let sections = PeFile64::parse(&data).ok()?.section_table();
    let code = sections
        .iter()
        .find(|section| section.characteristics.get(LE).contains(pe::IMAGE_SCN_MEM_EXECUTE))?;
    Some(u64::from(code.virtual_address.get(LE)).wrapping_sub(code.pointer_to_raw_data.get(LE).into()))
}

pub(crate) struct Image {
    file: Arc<File>,
    /// What a frame's address is more than its offset in the file.
    bias: u64,
    /// The file offsets of each loaded segment, with its address.
    segments: Vec<(Range<u64>, u64)>,
    entry: u64,
    regions: Vec<(Range<u64>, Region)>,
    go_edges: Vec<(Range<u64>, StackEdge)>,
    eh_frame: Option<Table>,
    debug_frame: Option<Table>,
}

impl Image {
    pub(crate) fn load(file: Arc<File>, architecture: Architecture) -> Option<Self> {
        if let Some(bias) = pe_code_bias(&file) {
            let (segments, regions, go_edges, eh_frame, debug_frame) = <_>::default();
            return Some(Self { file, bias, segments, entry: 0, regions, go_edges, eh_frame, debug_frame });
        }
        match architecture.word_bytes() {
            8 => Self::parse::<FileHeader64<LE>>(file, architecture),
            _ => Self::parse::<FileHeader32<LE>>(file, architecture),
        }
    }

    fn parse<H: FileHeader<Endian = LE>>(file: Arc<File>, architecture: Architecture) -> Option<Self> {
        let data = &ReadCache::new(&*file);
        let header = H::parse(data).ok()?;
        let loaded =
            header.program_headers(LE, data).ok()?.iter().filter(|part| part.p_type(LE) == elf::PT_LOAD);
        let segments = loaded.map(|part| (span(part.file_range(LE)), part.p_vaddr(LE).into())).collect();

        let sections = header.sections(LE, data).unwrap_or_default();
        let named = |name: &str| Some(sections.section_by_name(LE, name.as_bytes())?.1);
        let contents = |name: &str| {
            let section = named(name)?;
            let bytes = match section.compression(LE, data).ok()? {
                Some((compression, offset, size)) => expand(compression, &read(&file, (offset, size))?)?,
                None => read(&file, section.file_range(LE)?)?,
            };
            Some(Section { address: section.sh_addr(LE).into(), bytes })
        };
        let regions = [(".plt", Region::Plt), (".init", Region::InitOrFini), (".fini", Region::InitOrFini)];
        let region = |(name, region)| Some((span(named(name)?.file_range(LE)?), region));
        let go_edges = named(".go.buildinfo").map_or(Vec::new(), |_| stack_edges(&file));
        // Go's rules leave out the frame pointer, which leads from one of its stacks to another. Its code tells.
        let has_full_rules = go_edges.is_empty() || architecture != Architecture::X86_64;
        Some(Self {
            bias: 0,
            segments,
            entry: header.e_entry(LE).into(),
            regions: regions.into_iter().filter_map(region).collect(),
            go_edges,
            eh_frame: contents(".eh_frame")
                .map(|all| Table::eh_frame(architecture, all, contents(".eh_frame_hdr"))),
            debug_frame: has_full_rules
                .then(|| contents(".debug_frame"))
                .flatten()
                .map(|all| Table::debug_frame(architecture, all.bytes)),
            file: Arc::clone(&file),
        })
    }

    /// The rule that the tables give for a file offset.
    pub(crate) fn rule(&self, offset: u64, context: &mut Context) -> Option<Rule> {
        let (range, start) = self.segments.iter().find(|(range, _)| range.contains(&offset))?;
        let address = start.wrapping_add(offset - range.start);
        if let Some(&(_, edge)) = self.go_edges.iter().find(|(range, _)| range.contains(&address)) {
            return (edge == StackEdge::Start).then_some(Rule::Entry);
        }
        let mut tables = self.eh_frame.iter().chain(&self.debug_frame);
        let rule = tables.find_map(|table| table.rule(address, context));
        rule.or_else(|| self.is_entry_stub(address, context).then_some(Rule::Entry))
    }

    /// Whether an address lies in a short gap between table entries that begins at the entry point.
    fn is_entry_stub(&self, address: u64, context: &mut Context) -> bool {
        let stub = span((self.entry, ENTRY_STUB_BYTES));
        self.eh_frame.as_ref().is_some_and(|table| {
            stub.contains(&address)
                && table.rule(self.entry, context).is_none()
                && table.entry_before(stub.start) == table.entry_before(address)
                && table.entry_before(stub.end) != table.entry_before(address)
        })
    }

    /// The linker's code that a file offset lies in, and how far.
    pub(crate) fn region(&self, offset: u64) -> Option<(Region, u64)> {
        let (range, kind) = self.regions.iter().find(|(range, _)| range.contains(&offset))?;
        Some((*kind, offset - range.start))
    }

    pub(crate) fn code(&self, offset: u64, out: &mut [u8]) -> bool {
        let mut file = &*self.file;
        file.seek(SeekFrom::Start(offset.wrapping_sub(self.bias))).and_then(|_| file.read_exact(out)).is_ok()
    }
}

fn span((start, length): (u64, u64)) -> Range<u64> {
    start..start.saturating_add(length)
}

fn read(mut file: &File, (offset, length): (u64, u64)) -> Option<Vec<u8>> {
    if length > MAX_TABLE_BYTES.min(file.metadata().ok()?.len()) {
        return None;
    }
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(length).read_to_end(&mut bytes)).ok()?;
    Some(bytes)
}

fn expand(header: &impl CompressionHeader<Endian = LE>, data: &[u8]) -> Option<Vec<u8>> {
    let format = match header.ch_type(LE) {
        elf::ELFCOMPRESS_ZLIB => CompressionFormat::Zlib,
        elf::ELFCOMPRESS_ZSTD => CompressionFormat::Zstandard,
        _ => return None,
    };
    let uncompressed_size = Some(header.ch_size(LE).into()).filter(|&size| size <= MAX_TABLE_BYTES)?;
    Some(CompressedData { format, data, uncompressed_size }.decompress().ok()?.into_owned())
}
