//! Lets a file's name through only if a target uses the file.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::decode::{FileName, Io, NamePhase};
use crate::record::{Held, Record};

#[derive(Debug, Default)]
struct File {
    name: Held,
    used: bool,
}

#[derive(Debug, Default)]
pub(super) struct Files {
    by_key: FxHashMap<u64, File>,
    /// The memory of files that are gone, for the next ones.
    spare: Vec<Held>,
    requests: FxHashSet<u64>,
}

impl Files {
    /// Whether to keep the name now. If not, it waits for a use of its file.
    pub fn named(&mut self, name: &FileName<'_>, record: &Record<'_>) -> bool {
        if name.phase == NamePhase::Ends {
            let Some(file) = self.by_key.remove(&name.key) else { return false };
            self.spare.push(file.name);
            return file.used;
        }
        let new = || File { name: self.spare.pop().unwrap_or_default(), used: false };
        let file = self.by_key.entry(name.key).or_insert_with(new);
        file.used &= name.phase == NamePhase::Holds;
        if !file.used {
            file.name.hold(record);
        }
        file.used
    }

    /// Takes an operation that is kept, and emits its file's name before it.
    pub fn used(&mut self, io: &Io<'_>, record: &Record<'_>, emit: &mut impl FnMut(&Record<'_>)) {
        if io.key != 0 {
            let file = self.by_key.entry(io.key).or_default();
            file.used = true;
            file.name.release(record, emit);
        }
        if io.irp != 0 {
            self.requests.insert(io.irp);
        }
    }

    /// Forgets a request, and says whether it was a kept one.
    pub fn ended(&mut self, irp: u64) -> bool {
        self.requests.remove(&irp)
    }
}
