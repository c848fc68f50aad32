//! Runs a unit's line program once, keeping only the rows of the wanted addresses.

use std::num::NonZero;
use std::sync::Arc;

use gimli::UnitRef;
use rustc_hash::FxHashMap;

use super::sections::Reader;
use super::{LineReference, is_discarded};

/// The source line of each of the sorted addresses.
pub fn find(unit: UnitRef<Reader>, addresses: &[u64]) -> gimli::Result<Vec<LineReference>> {
    let mut found = vec![LineReference::default(); addresses.len()];
    let Some(program) = unit.line_program.clone() else { return Ok(found) };
    let mut rows = program.rows();
    let mut missing = addresses.len();
    // Within a sequence: the last row, and the first wanted address at or after it.
    let mut sequence: Option<(LineReference, usize)> = None;
    while missing > 0
        && let Some((_, row)) = rows.next_row()?
    {
        let (previous, mut next) = sequence.unwrap_or_else(|| {
            let is_passed = |&address: &u64| address < row.address() || is_discarded(row.address());
            (LineReference::default(), addresses.partition_point(is_passed))
        });
        while addresses.get(next).is_some_and(|&address| address < row.address()) {
            if found[next].file.is_none() {
                found[next] = previous;
                missing -= 1;
            }
            next += 1;
        }
        let current =
            LineReference { file: Some(row.file_index()), line: row.line().map_or(0, NonZero::get) };
        sequence = (!row.end_sequence()).then_some((current, next));
    }
    Ok(found)
}

/// The paths in a unit's file table, each put together once.
pub struct Files<'a, 'data> {
    unit: UnitRef<'a, Reader<'data>>,
    paths: FxHashMap<u64, Option<Arc<str>>>,
}

impl<'a, 'data> Files<'a, 'data> {
    pub fn new(unit: UnitRef<'a, Reader<'data>>) -> Self {
        Self { unit, paths: FxHashMap::default() }
    }

    pub fn path(&mut self, index: u64) -> Option<Arc<str>> {
        self.paths.entry(index).or_insert_with(|| full_path(self.unit, index).map(Arc::from)).clone()
    }
}

fn full_path(unit: UnitRef<Reader>, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index).filter(|_| index != 0 || header.version() >= 5)?;
    // Directory zero is the compilation's own.
    let folder = file.directory(header).filter(|_| file.directory_index() != 0);
    let folder = folder.and_then(|folder| unit.attr_string(folder).ok());
    let parts = [unit.comp_dir, folder, Some(unit.attr_string(file.path_name()).ok()?)];
    Some(parts.into_iter().flatten().fold(String::new(), |path, part| joined(path, &part.to_string_lossy())))
}

/// Joins paths of the system that built the program, which need not be this one.
fn joined(base: String, part: &str) -> String {
    let is_absolute = part.starts_with(['/', '\\']) || matches!(part.get(1..3), Some(":/" | ":\\"));
    if is_absolute || base.is_empty() {
        return part.to_owned();
    }
    format!("{}/{}", base.trim_end_matches('/'), part.trim_start_matches("./"))
}
