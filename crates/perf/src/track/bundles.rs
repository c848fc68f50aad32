//! Gives each assembly in a single-file .NET program a file of its own.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use rustc_hash::FxHashMap;
use tracesift_runtimes::bundled_files;
use tracesift_trace::ModuleId;

use super::binaries::file_in_memory;
use crate::records::Mapped;

/// For all copies together. A large program maps a tenth of this.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone)]
pub struct Bundled {
    pub path: String,
    pub place: Range<u64>,
    /// Set once it has been copied out.
    pub module: Option<ModuleId>,
}

#[derive(Default)]
pub struct Bundles {
    /// For each ELF file, the offset at which it was first mapped, and its assemblies once it is mapped at another.
    programs: FxHashMap<ModuleId, (u64, Option<Vec<Bundled>>)>,
    copied_bytes: u64,
}

impl Bundles {
    pub fn find(&mut self, module: ModuleId, file: &File, mapped: &Mapped) -> Option<&mut Bundled> {
        let (first_offset, files) = self.programs.entry(module).or_insert((mapped.offset, None));
        if *first_offset == mapped.offset {
            return None;
        }
        let all = || {
            bundled_files(file).into_iter().flatten().map(|(path, place)| Bundled {
                path,
                place,
                module: None,
            })
        };
        // A mapping has whole pages, so its ends may lie in the files around its own.
        let middle = mapped.offset.wrapping_add((mapped.end - mapped.start) / 2);
        files.get_or_insert_with(|| all().collect()).iter_mut().find(|one| one.place.contains(&middle))
    }

    pub fn copy(&mut self, mut program: &File, place: Range<u64>) -> Option<File> {
        let length = place.end - place.start;
        self.copied_bytes = self.copied_bytes.checked_add(length).filter(|&bytes| bytes <= MAX_BYTES)?;
        let mut copy = file_in_memory()?;
        program
            .seek(SeekFrom::Start(place.start))
            .and_then(|_| io::copy(&mut program.take(length), &mut copy))
            .ok()?;
        Some(copy)
    }
}
