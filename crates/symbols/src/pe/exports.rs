//! Names from a PE file's exports. An export has no size, and most functions are not exported, so the
//! nearest one is often the wrong one: it counts only if the address lies in the function that starts there.

use object::pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION;
use object::read::pe::{ImageNtHeaders, PeFile};
use object::{Architecture, Object};

use crate::chain::Location;
use crate::demangle::readable;
use crate::request::Names;

/// Functions that call nothing have no unwind entry, and are short.
const LONGEST_LEAF: u32 = 4096;

pub fn names<Headers: ImageNtHeaders>(image: &PeFile<Headers>, addresses: &[u64]) -> Names {
    let table = image.export_table().ok().flatten();
    let exports = table.iter().flat_map(|table| {
        table.name_iter().filter_map(|(name, index)| {
            Some((table.address_by_index(index).ok()?, table.name_from_pointer(name).ok()?))
        })
    });
    let mut exports: Vec<(u32, &[u8])> = exports.collect();
    exports.sort_unstable();
    exports.dedup_by_key(|&mut (start, _)| start);
    let functions = Functions::new(image);
    let name = |address: u64| {
        let address = u32::try_from(address).ok()?;
        let start = functions.start_of(address);
        let (export, name) =
            *exports[..exports.partition_point(|export| export.0 <= start.unwrap_or(address))].last()?;
        let is_inside = start.map_or_else(|| functions.is_one_leaf(export, address), |start| start == export);
        is_inside.then(|| Location::without_source(readable(&String::from_utf8_lossy(name))))
    };
    let start = |&address: &u64| Some(functions.start_of(address.try_into().ok()?)?.into());
    Names {
        chains: addresses.iter().map(|&address| Vec::from_iter(name(address))).collect(),
        starts: addresses.iter().map(start).collect(),
        text_bias: None,
    }
}

struct Functions<'a, 'data, Headers: ImageNtHeaders> {
    image: &'a PeFile<'data, Headers>,
    /// The start, end and unwind data of each function that has some, sorted.
    spans: Vec<[u32; 3]>,
}

impl<'a, 'data, Headers: ImageNtHeaders> Functions<'a, 'data, Headers> {
    fn new(image: &'a PeFile<'data, Headers>) -> Self {
        let directory = image.data_directory(IMAGE_DIRECTORY_ENTRY_EXCEPTION);
        let table = directory.and_then(|directory| directory.data(image.data(), &image.section_table()).ok());
        let words: Vec<u32> = words(table.unwrap_or_default()).collect();
        let mut functions = Self { image, spans: Vec::new() };
        functions.spans = match image.architecture() {
            Architecture::X86_64 => words.as_chunks().0.to_vec(),
            Architecture::Aarch64 => {
                words.as_chunks().0.iter().filter_map(|&entry| functions.arm64_span(entry)).collect()
            }
            _ => Vec::new(),
        };
        functions
    }

    fn bytes_at(&self, address: u32) -> Option<&'data [u8]> {
        self.image.section_table().pe_data_at(self.image.data(), address)
    }

    fn arm64_span(&self, [start, data]: [u32; 2]) -> Option<[u32; 3]> {
        let is_packed = data & 3 != 0;
        let instructions =
            if is_packed { data >> 2 & 0x7ff } else { words(self.bytes_at(data)?).next()? & 0x3_ffff };
        Some([start, start.checked_add(instructions * 4)?, 0])
    }

    fn before(&self, address: u32) -> Option<[u32; 3]> {
        self.spans[..self.spans.partition_point(|&[start, ..]| start <= address)].last().copied()
    }

    /// The entry point of the function with unwind data that holds the address.
    fn start_of(&self, address: u32) -> Option<u32> {
        let span = self.before(address).filter(|&[_, end, _]| address < end)?;
        std::iter::successors(Some(span), |&[.., data]| self.continued_span(data))
            .take(32)
            .last()
            .map(|[start, ..]| start)
    }

    /// A part that was moved out of its function names that function after its own unwind codes.
    fn continued_span(&self, data: u32) -> Option<[u32; 3]> {
        const CHAINED: u8 = 4 << 3;
        let [flags, _, codes, _, rest @ ..] = self.bytes_at(data)? else { return None };
        let mut span =
            words(rest.get(usize::from(*codes).next_multiple_of(2) * 2..).filter(|_| flags & CHAINED != 0)?);
        Some([span.next()?, span.next()?, span.next()?])
    }

    /// Whether nothing from `start` to `address` looks like the end of a function.
    fn is_one_leaf(&self, start: u32, address: u32) -> bool {
        let has_no_entry = self.before(address).is_none_or(|[_, end, _]| end <= start);
        let code = self.bytes_at(start).and_then(|code| code.get(..(address - start) as usize));
        let Some(code) = code.filter(|_| has_no_entry && address - start < LONGEST_LEAF) else {
            return false;
        };
        if self.image.architecture() == Architecture::Aarch64 {
            const RETURN: u32 = 0xd65f_03c0;
            return !words(code).any(|word| word == RETURN || word == 0);
        }
        // A return that is followed by padding or by an aligned address, or padding alone.
        let is_padded =
            code.windows(2).any(|pair| matches!(pair, [0xc3, 0xcc | 0x90 | 0x66 | 0x0f] | [0xcc, 0xcc]));
        let is_aligned_end = |(&byte, next): (&u8, u64)| matches!(byte, 0xc3 | 0xcc) && next % 16 == 0;
        !is_padded && !code.iter().zip(u64::from(start) + 1..).any(is_aligned_end)
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
}
