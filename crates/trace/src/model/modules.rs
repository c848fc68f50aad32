//! Binaries and other regions of code.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::table::id;

id!(ModuleId(u32));

impl ModuleId {
    /// Holds only the frame that marks a cut stack.
    pub const TRUNCATED: Self = Self(0);
    /// Holds the addresses that nothing was mapped at, as they are.
    pub const UNKNOWN: Self = Self(1);
}

/// What a module is, which decides what the address of a frame in it means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModuleKind {
    /// Addresses are offsets in the file. The vDSO is one too, with the path `[vdso]`.
    Elf,
    /// Addresses are relative to the image's base.
    Pe,
    /// The Linux kernel with its modules. Addresses are relative to `_text`, wrapping.
    LinuxKernel,
    /// Code made at run time, or managed methods. The source names the frames.
    Jit,
    #[default]
    Unknown,
}

/// What a file must match before its symbols are trusted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModuleIdentity {
    /// Nothing is known, so no file can be trusted.
    #[default]
    None,
    BuildId(Vec<u8>),
    /// For an ELF file without a build id.
    FileStamp {
        size: u64,
        modified_unix_ns: i64,
    },
    /// The text of `/proc/sys/kernel/random/boot_id`.
    Boot(String),
    /// `link_time` is zero, and `pdb_path` empty, where the trace does not give them.
    Pe {
        link_time: u32,
        image_size: u32,
        checksum: u32,
        pdb_guid: [u8; 16],
        pdb_age: u32,
        pdb_path: String,
    },
}

/// How far naming a module's frames got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SymbolStatus {
    #[default]
    NotTried,
    /// No file with the module's identity was found.
    NotFound,
    /// Function names at most: the build has no line data.
    Names,
    Lines,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Module {
    pub kind: ModuleKind,
    /// As the recorded process saw it.
    pub path: String,
    /// The path's exact bytes, if they are not UTF-8.
    pub raw_path: Option<Vec<u8>>,
    pub identity: ModuleIdentity,
    /// Whether the code runs in kernel mode.
    pub kernel: bool,
    /// For an ELF file, what turns the offsets of its code into virtual addresses. A debug file alone
    /// does not tell.
    pub text_bias: Option<u64>,
    pub symbols: SymbolStatus,
}

impl Module {
    pub fn new(kind: ModuleKind, path: &[u8]) -> Self {
        Self {
            kind,
            path: String::from_utf8_lossy(path).into_owned(),
            raw_path: str::from_utf8(path).is_err().then(|| path.to_vec()),
            kernel: kind == ModuleKind::LinuxKernel,
            ..Self::default()
        }
    }

    pub fn elf(path: &[u8]) -> Self {
        Self::new(ModuleKind::Elf, path)
    }

    /// The file name without its folder.
    pub fn name(&self) -> &str {
        let separators: &[char] = if self.kind == ModuleKind::Elf { &['/'] } else { &['/', '\\'] };
        self.path.rsplit(separators).next().unwrap_or_default()
    }

    /// The path to open on this machine.
    pub fn os_path(&self) -> PathBuf {
        #[cfg(unix)]
        if let Some(raw) = &self.raw_path {
            return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(raw).into();
        }
        PathBuf::from(&self.path)
    }
}
