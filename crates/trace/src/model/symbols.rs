//! The names and source lines of frames.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::table::{Id, Interned, id};
use super::{FrameId, ModuleId};

id!(StringId(u32));
id!(FunctionId(u32));

impl StringId {
    pub const EMPTY: Self = Self(0);
}

/// A function, whether it was called or inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub module: ModuleId,
    /// Demangled.
    pub name: StringId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub function: FunctionId,
    /// [`StringId::EMPTY`] if unknown.
    pub file: StringId,
    /// Zero if unknown.
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceFile {
    /// As the locations give it.
    pub path: String,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct Symbols {
    pub functions: Interned<FunctionId, Function>,
    locations: Vec<Location>,
    by_frame: Vec<Range<u32>>,
    /// The frames in the order in which they were named.
    pub(crate) named: Vec<FrameId>,
}

impl PartialEq for Symbols {
    /// The order of naming makes no difference.
    fn eq(&self, other: &Self) -> bool {
        let mut named = self.named.iter().chain(&other.named);
        self.functions == other.functions && named.all(|&frame| self.of(frame) == other.of(frame))
    }
}

impl Symbols {
    /// The function that holds the frame, then each call inlined there, outermost first. A location's
    /// line is where it makes the next call, or where the address lies. Empty for an unnamed frame.
    #[inline]
    pub fn of(&self, frame: FrameId) -> &[Location] {
        let range = self.by_frame.get(frame.index()).cloned().unwrap_or_default();
        &self.locations[range.start as usize..range.end as usize]
    }

    /// Names a frame, in place of any name that it had. The order is that of [`Symbols::of`].
    pub fn set(&mut self, frame: FrameId, locations: impl IntoIterator<Item = Location>) {
        let start = self.locations.len() as u32;
        self.locations.extend(locations);
        if self.by_frame.len() <= frame.index() {
            self.by_frame.resize(frame.index() + 1, 0..0);
        }
        self.by_frame[frame.index()] = start..self.locations.len() as u32;
        self.named.push(frame);
    }
}
