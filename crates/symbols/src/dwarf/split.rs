//! Finds the other half of a unit compiled with `-gsplit-dwarf`, in a package or a file of its own.

use std::path::{Path, PathBuf};

use gimli::{Dwarf, DwarfPackage, DwoId, UnitRef};

use super::names::{Unit, Units};
use super::sections::{Extent, Reader, Sections};
use crate::{mapped, search};

pub struct SplitFiles<'a> {
    pub package: Option<DwarfPackage<Reader<'a>>>,
    /// Where to look for a `.dwo` file that has left the place it was built in.
    pub folders: &'a [PathBuf],
}

impl SplitFiles<'_> {
    /// Calls `read` with the full unit that `skeleton` stands for, if there is one to be found.
    pub fn with_unit<T>(
        &self,
        skeleton: UnitRef<Reader>,
        read: impl for<'data> Fn(&Units<'_, 'data>, &Unit<'data>) -> T,
    ) -> Option<T> {
        let id = skeleton.dwo_id?;
        // The full unit borrows for less long than its skeleton, and `Dwarf` cannot shorten its lifetime.
        fn shortened<'short>(long: &Dwarf<Reader<'short>>) -> Dwarf<Reader<'short>> {
            let mut parent = Dwarf { debug_addr: long.debug_addr, ..Dwarf::default() };
            parent.ranges.set_debug_ranges(*long.ranges.debug_ranges());
            parent
        }
        let read_from =
            |dwarf: &Dwarf<Reader>| Some(read(&Units::new(dwarf, false), &full_unit(dwarf, id, skeleton)?));
        if let Some(Ok(Some(dwarf))) =
            self.package.as_ref().map(|package| package.find_cu(id, &shortened(skeleton.dwarf)))
        {
            return read_from(&dwarf);
        }
        self.candidates(skeleton)?.iter().find_map(|path| {
            let contents = mapped::open(path)?;
            let sections = Sections::load(&object::File::parse(&*contents).ok()?, Extent::Split);
            let mut dwarf = sections.dwarf();
            dwarf.make_dwo(&shortened(skeleton.dwarf));
            read_from(&dwarf)
        })
    }

    fn candidates(&self, skeleton: UnitRef<Reader>) -> Option<Vec<PathBuf>> {
        let name = skeleton.attr_string(skeleton.dwo_name().ok()??).ok()?.to_string_lossy();
        let built_in = skeleton.comp_dir.map(|folder| folder.to_string_lossy()).unwrap_or_default();
        let file_name = Path::new(&*name).file_name()?;
        let moved = self.folders.iter().map(|folder| folder.join(file_name));
        Some(search::local(Path::new(&*built_in).join(&*name)).into_iter().chain(moved).collect())
    }
}

fn full_unit<'data>(
    dwarf: &Dwarf<Reader<'data>>,
    id: DwoId,
    skeleton: UnitRef<Reader>,
) -> Option<Unit<'data>> {
    let mut units = super::headers(dwarf).filter_map(|header| dwarf.unit(header).ok());
    let mut unit = units.find(|unit| unit.dwo_id == Some(id))?;
    unit.low_pc = skeleton.low_pc;
    unit.addr_base = skeleton.addr_base;
    if unit.header.version() < 5 {
        unit.rnglists_base = skeleton.rnglists_base;
    }
    Some(Unit::new(unit))
}
