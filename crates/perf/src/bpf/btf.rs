//! Finds the offsets of fields in the running kernel's type information (`Documentation/bpf/btf.rst`).

use std::fs::File;
use std::io::{self, Read};

const STRUCT: u32 = 4;
const UNION: u32 = 5;

pub struct Types<'a> {
    bytes: &'a [u8],
    strings: &'a [u8],
    /// Where the types start, by id less one, as far as they were needed.
    starts: Vec<usize>,
    end: usize,
}

pub fn with_kernel_types<T>(find: impl FnOnce(&mut Types) -> Option<T>) -> io::Result<T> {
    let mut file = File::open("/sys/kernel/btf/vmlinux")?;
    // SAFETY: the file is a part of the kernel's image, and never changes.
    let map = unsafe { memmap2::MmapOptions::new().map_copy_read_only(&file) };
    let mut copy = Vec::new();
    let bytes: &[u8] = match &map {
        Ok(map) => map,
        // Before Linux 6.16 it cannot be mapped.
        Err(_) => file.read_to_end(&mut copy).map(|_| &copy)?,
    };
    Types::new(bytes).as_mut().and_then(find).ok_or(io::ErrorKind::Unsupported.into())
}

fn number(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

impl<'a> Types<'a> {
    fn new(bytes: &'a [u8]) -> Option<Self> {
        let field = |at| Some(number(bytes, at)? as usize);
        let (first, strings) = (field(4)? + field(8)?, bytes.get(field(4)? + field(16)?..)?);
        Some(Self { bytes, strings, starts: vec![first], end: first + field(12)? })
    }

    /// The offset in bytes of a field, which `path` reaches through nested structs.
    pub fn offset(&mut self, name: &str, path: &[&str]) -> Option<i16> {
        let mut id = 1;
        while self.start(id).map(|at| self.kind_and_count(at).0 != STRUCT || !self.is_named(at, name))? {
            id += 1;
        }
        let step = |(id, sum), field: &&str| self.member(id, field).map(|(id, bits)| (id, sum + bits));
        (path.iter().try_fold((id, 0), step)?.1 / 8).try_into().ok()
    }

    /// The type and the offset in bits of a member, which may lie in a nameless struct or union.
    fn member(&mut self, id: u32, name: &str) -> Option<(u32, u32)> {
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

    fn start(&mut self, id: u32) -> Option<usize> {
        while self.starts.len() < id as usize {
            let last = *self.starts.last().filter(|&&last| last < self.end)?;
            let trailing = match self.kind_and_count(last) {
                (2 | 7..=12 | 16 | 18, _) => 0,
                (1 | 14 | 17, _) => 4,
                (3, _) => 12,
                (6 | 13, count) => 8 * count,
                (STRUCT | UNION | 15 | 19, count) => 12 * count,
                _ => return None,
            };
            self.starts.push(last + 12 + trailing);
        }
        self.starts.get(id.checked_sub(1)? as usize).copied().filter(|&start| start < self.end)
    }
}
