//! Finds the offsets of fields in the running kernel's type information (`Documentation/bpf/btf.rst`).

use std::fs::File;
use std::io::{self, Read};

const STRUCT: u32 = 4;
const UNION: u32 = 5;

pub struct Types<'a> {
    bytes: &'a [u8],
    strings: &'a [u8],
    /// Where the types start, by id less one.
    starts: Vec<u32>,
    /// The id of each struct, after the first byte of its name.
    structs: Vec<(u8, u32)>,
}

pub fn with_kernel_types<T>(find: impl FnOnce(&Types) -> Option<T>) -> io::Result<T> {
    let mut file = File::open("/sys/kernel/btf/vmlinux")?;
    // SAFETY: the file is a part of the kernel's image, and never changes.
    let map = unsafe { memmap2::MmapOptions::new().map_copy_read_only(&file) };
    let mut copy = Vec::new();
    let bytes: &[u8] = match &map {
        Ok(map) => map,
        // Before Linux 6.16 it cannot be mapped.
        Err(_) => file.read_to_end(&mut copy).map(|_| &copy)?,
    };
    Types::new(bytes).as_ref().and_then(find).ok_or(io::ErrorKind::Unsupported.into())
}

fn number(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

impl<'a> Types<'a> {
    fn new(bytes: &'a [u8]) -> Option<Self> {
        let field = |at| Some(number(bytes, at)? as usize);
        let (first, strings) = (field(4)? + field(8)?, bytes.get(field(4)? + field(16)?..)?);
        let mut types = Self { bytes, strings, starts: Vec::new(), structs: Vec::new() };
        let (mut start, end) = (first, first + field(12)?);
        while start < end {
            types.starts.push(start as u32);
            let trailing = match types.kind_and_count(start) {
                (2 | 7..=12 | 16 | 18, _) => 0,
                (1 | 14 | 17, _) => 4,
                (3, _) => 12,
                (6 | 13, count) => 8 * count,
                (UNION | 15 | 19, count) => 12 * count,
                (STRUCT, count) => {
                    types.structs.push((*strings.get(field(start)?)?, types.starts.len() as u32));
                    12 * count
                }
                // The length of a newer kind is not known, but the types before it can still serve.
                _ => break,
            };
            start += 12 + trailing;
        }
        Some(types)
    }

    /// The offset in bytes of a field, which `path` reaches through nested structs.
    pub fn offset(&self, name: &str, path: &[&str]) -> Option<i16> {
        let alike = self.structs.iter().filter(|(first, _)| Some(first) == name.as_bytes().first());
        let id =
            alike.map(|&(_, id)| id).find(|&id| self.start(id).is_some_and(|at| self.is_named(at, name)))?;
        let step = |(id, sum), field: &&str| self.member(id, field).map(|(id, bits)| (id, sum + bits));
        (path.iter().try_fold((id, 0), step)?.1 / 8).try_into().ok()
    }

    /// The type and the offset in bits of a member, which may lie in a nameless struct or union.
    fn member(&self, id: u32, name: &str) -> Option<(u32, u32)> {
        let start = self.start(id)?;
        let (STRUCT | UNION, count) = self.kind_and_count(start) else { return None };
        (1..=count).map(|index| start + 12 * index).find_map(|at| {
            let (id, bits) = (number(self.bytes, at + 4)?, number(self.bytes, at + 8)? & 0xff_ffff);
            if self.is_named(at, "") {
                return self.member(id, name).map(|(id, inner)| (id, bits + inner));
            }
            self.is_named(at, name).then_some((id, bits))
        })
    }

    fn is_named(&self, at: usize, name: &str) -> bool {
        let text = number(self.bytes, at).and_then(|offset| self.strings.get(offset as usize..));
        text.and_then(|text| text.strip_prefix(name.as_bytes())).is_some_and(|rest| rest.first() == Some(&0))
    }

    fn kind_and_count(&self, start: usize) -> (u32, usize) {
        let info = number(self.bytes, start + 4).unwrap_or_default();
        (info >> 24 & 0x7f, (info & 0xff_ffff) as usize)
    }

    fn start(&self, id: u32) -> Option<usize> {
        Some(*self.starts.get(id.checked_sub(1)? as usize)? as usize)
    }
}
