//! The assemblies that a single-file .NET program carries after its executable.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use object::{Object, ObjectSection, ReadCache};
use tracesift_etl::Fields;

/// The host's data has this after the manifest's offset: the start of the SHA-256 of ".net core bundle".
const MARK: [u8; 16] = *b"\x8b\x12\x02\xb9\x6a\x61\x20\x38\x72\x7b\x93\x02\x14\xd7\xa0\x32";
/// For the host's data, and for the manifest. Real ones have a hundred kilobytes.
const MAX_BYTES: u64 = 8 << 20;
/// That of .NET 6 and later.
const VERSION: u32 = 6;

/// The path and the place of each file that can be mapped. `None` for any other executable.
pub fn bundled_files(program: &File) -> Option<Vec<(String, Range<u64>)>> {
    let read = |offset: u64, length: u64| {
        let mut bytes = vec![0; length.min(MAX_BYTES) as usize];
        program.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    };
    let (offset, length) =
        object::File::parse(&ReadCache::new(program)).ok()?.section_by_name(".data")?.file_range()?;
    let data = read(offset, length)?;
    let start = Fields::new(data.windows(8 + MARK.len()).find(|bytes| bytes.ends_with(&MARK))?).u64()?;
    let manifest = read(start, program.metadata().ok()?.len().checked_sub(start)?)?;

    let input = &mut Fields::new(&manifest);
    let count = input.u32().filter(|&version| version == VERSION).and_then(|_| input.skip(4)?.u32())?;
    let _id = text(input)?;
    input.skip(40)?;
    let mut files = Vec::new();
    for _ in 0..count {
        let (offset, size, compressed_size, path) =
            (input.u64()?, input.u64()?, input.u64()?, text(input.skip(1)?)?);
        files.extend((compressed_size == 0).then_some((path, offset..offset.checked_add(size)?)));
    }
    Some(files)
}

fn text(input: &mut Fields<'_>) -> Option<String> {
    let length = input.varint()?.try_into().ok()?;
    input.take(length).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
}
