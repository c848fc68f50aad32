//! Keeps the system's debug files with their sections inflated. Nearly every recording has frames in the C
//! library, and inflating its debugging data would cost more than all the rest of naming.

use std::io::{Seek, Write};
use std::time::Duration;

use object::elf::{SHF_COMPRESSED, SectionFlags, SectionHeader64};
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian as LE, Object, ObjectSection};

use crate::mapped::{self, Mapped};
use crate::search::hex;
use crate::{cache, dwarf, parallel};

/// Above the debugging data of language runtimes, and below that of a web browser.
const LARGEST_BYTES: u64 = 256 << 20;
/// Updates leave copies that nothing will use again.
const LIFETIME: Duration = Duration::from_hours(30 * 24);

/// The copy of a debug file, which is made if there is none. Nothing, if it gains nothing or cannot be kept.
pub fn copy_of(original: &[u8]) -> Option<Mapped> {
    let file = ElfFile64::<LE>::parse(original).ok()?;
    let is_compressed = |header: &SectionHeader64<LE>| header.sh_flags.get(LE).contains(SHF_COMPRESSED);
    let sections = file.sections().filter(|section| {
        is_compressed(section.elf_section_header()) && section.name().is_ok_and(dwarf::is_needed)
    });
    let sections = sections.map(|section| Some((section.index().0, section.compressed_data().ok()?)));
    let sections: Vec<_> = sections.collect::<Option<_>>()?;
    let added = sections.iter().try_fold(0_u64, |sum, (_, data)| sum.checked_add(data.uncompressed_size));
    let added = added.filter(|added| (1..=LARGEST_BYTES).contains(added))?;
    let path = cache::folder()?.join("inflated").join(hex(file.build_id().ok()??));
    if let Some(copy) = mapped::open(&path).filter(|copy| copy.len() as u64 == original.len() as u64 + added)
    {
        return Some(copy);
    }

    // The inflated sections follow the original's bytes, and their headers are pointed at them.
    let mut copy = cache::new_file_for(&path).ok()?;
    cache::remove_older(path.parent()?, LIFETIME);
    copy.write_all(original).ok()?;
    let mut headers = Vec::from_iter(file.elf_section_table().iter().copied());
    for ((index, _), contents) in
        sections.iter().zip(parallel::map(&sections, |&(_, data)| dwarf::whole(data)))
    {
        let header = &mut headers[*index];
        header.sh_flags.set(LE, SectionFlags(header.sh_flags.get(LE).0 & !SHF_COMPRESSED.0));
        header.sh_offset.set(LE, copy.stream_position().ok()?);
        header.sh_size.set(LE, contents.len() as u64);
        copy.write_all(&contents).ok()?;
    }
    copy.seek(std::io::SeekFrom::Start(file.elf_header().e_shoff(LE))).ok()?;
    copy.write_all(object::bytes_of_slice(&headers)).ok()?;
    mapped::map(&copy.persist(path).ok()?)
}
