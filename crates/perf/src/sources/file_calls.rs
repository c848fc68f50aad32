//! The system calls that use files, or change what a descriptor means.

use tracesift_trace::FileOperation::{self, Open, Other, Read, Write};

/// What a call does with its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// Works on the descriptor in its first argument.
    Descriptor,
    /// Works on a path. With `at`, the first argument is the folder that it starts from.
    Path {
        at: bool,
    },
    /// Gives a descriptor for such a path. `flags` is the position of that argument.
    Open {
        at: bool,
        flags: Option<usize>,
    },
    Close,
    CloseRange,
    /// Gives a copy of its first argument.
    Duplicate {
        flags: Option<usize>,
    },
    Control,
    ChangeFolder {
        by_descriptor: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum FileCall {
    /// With the operation that it counts as, if it was asked for.
    Entry(Call, Option<FileOperation>),
    Exit,
}

const AT: Call = Call::Path { at: true };
const PATH: Call = Call::Path { at: false };

pub(super) const CALLS: &[(&str, Call, Option<FileOperation>)] = &[
    ("open", Call::Open { at: false, flags: Some(1) }, Some(Open)),
    ("creat", Call::Open { at: false, flags: None }, Some(Open)),
    ("openat", Call::Open { at: true, flags: Some(2) }, Some(Open)),
    ("openat2", Call::Open { at: true, flags: None }, Some(Open)),
    ("close", Call::Close, Some(Other)),
    ("close_range", Call::CloseRange, None),
    ("dup", Call::Duplicate { flags: None }, None),
    ("dup2", Call::Duplicate { flags: None }, None),
    ("dup3", Call::Duplicate { flags: Some(2) }, None),
    ("fcntl", Call::Control, None),
    ("chdir", Call::ChangeFolder { by_descriptor: false }, None),
    ("fchdir", Call::ChangeFolder { by_descriptor: true }, None),
    ("read", Call::Descriptor, Some(Read)),
    ("pread64", Call::Descriptor, Some(Read)),
    ("readv", Call::Descriptor, Some(Read)),
    ("preadv", Call::Descriptor, Some(Read)),
    ("preadv2", Call::Descriptor, Some(Read)),
    ("write", Call::Descriptor, Some(Write)),
    ("pwrite64", Call::Descriptor, Some(Write)),
    ("writev", Call::Descriptor, Some(Write)),
    ("pwritev", Call::Descriptor, Some(Write)),
    ("pwritev2", Call::Descriptor, Some(Write)),
    ("fsync", Call::Descriptor, Some(Other)),
    ("fdatasync", Call::Descriptor, Some(Other)),
    ("ftruncate", Call::Descriptor, Some(Other)),
    ("getdents64", Call::Descriptor, Some(Other)),
    ("newfstatat", AT, Some(Other)),
    ("statx", AT, Some(Other)),
    ("unlinkat", AT, Some(Other)),
    ("renameat2", AT, Some(Other)),
    ("unlink", PATH, Some(Other)),
    ("rename", PATH, Some(Other)),
];

impl Call {
    /// Whether descriptors cannot be followed without it.
    pub(super) fn changes_descriptors(self) -> bool {
        !matches!(self, Self::Descriptor | Self::Path { .. })
    }
}
