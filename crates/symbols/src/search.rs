//! Where a module's files may lie. These are only candidates: the caller checks each one's identity.

use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::OnceLock;

use object::Object;
use rustc_hash::FxHashMap;

use crate::mapped;

/// A folder that the user named, or a single file.
pub struct Folder<'a> {
    pub path: &'a Path,
    /// By lower-case name, as Windows traces do not keep the case of file names.
    entries: OnceLock<FxHashMap<String, Vec<PathBuf>>>,
    build_ids: OnceLock<Vec<(Vec<u8>, PathBuf)>>,
}

impl<'a> Folder<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, entries: OnceLock::new(), build_ids: OnceLock::new() }
    }

    fn entries(&self) -> &FxHashMap<String, Vec<PathBuf>> {
        self.entries.get_or_init(|| {
            let mut entries = FxHashMap::<_, Vec<_>>::default();
            for path in listing(self.path) {
                entries.entry(lower_case_name(&path)).or_default().push(path);
            }
            entries
        })
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = PathBuf> + use<'_> {
        self.entries().get(&name.to_lowercase()).into_iter().flatten().cloned()
    }

    /// The file in a plain folder, in a symbol store (`NAME/KEY/NAME`), and in a store with two tiers.
    pub fn stored(&self, name: &str, key: &str) -> Vec<PathBuf> {
        let tier: String = name.chars().take(2).collect();
        let tiered = self.named(&tier).flat_map(|tier| children_named(&tier, name));
        let below = |top: PathBuf| {
            let versions = children_named(&top, key);
            let files: Vec<_> = versions.iter().flat_map(|version| children_named(version, name)).collect();
            files.into_iter().chain([top])
        };
        self.named(name).chain(tiered).flat_map(below).collect()
    }

    /// The ELF files with this build id, whatever they are called.
    pub fn with_build_id(&self, id: &[u8]) -> impl Iterator<Item = PathBuf> {
        let build_id = |path: &PathBuf| {
            let contents = mapped::open(path)?;
            Some((object::File::parse(&*contents).ok()?.build_id().ok()??.to_vec(), path.clone()))
        };
        let all =
            self.build_ids.get_or_init(|| self.entries().values().flatten().filter_map(build_id).collect());
        all.iter().filter(move |(own, _)| own == id).map(|(_, path)| path.clone())
    }
}

fn listing(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

fn lower_case_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn children_named(folder: &Path, name: &str) -> Vec<PathBuf> {
    let name = name.to_lowercase();
    let children = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    children.filter(|path| lower_case_name(path) == name).collect()
}

/// A path that a trace or a binary gave, if it is on this machine. To open `\\host\share` would be to
/// contact, and log in to, a host of the file's choosing.
pub fn local(path: PathBuf) -> Option<PathBuf> {
    match path.components().next()? {
        Component::Prefix(prefix) if matches!(prefix.kind(), Prefix::Disk(_) | Prefix::VerbatimDisk(_)) => {
            Some(path)
        }
        Component::RootDir if cfg!(unix) => Some(path),
        _ => None,
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
