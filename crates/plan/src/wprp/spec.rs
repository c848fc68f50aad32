//! The strings that name a profile: `FILE.wprp!Name.Light`, `FILE.wprp`, or a built-in `Name.Light`.

use std::path::{Path, PathBuf};

use super::{Document, ProfileEntry, ProfileError, builtin};
use crate::{Plan, unite};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    /// `None` for a built-in profile.
    pub file: Option<PathBuf>,
    /// The name, perhaps with a level and a mode after it. With a file it may be empty, or only `.Light`.
    pub selector: String,
}

impl Spec {
    pub fn parse(text: &str) -> Self {
        let text = text.trim().trim_matches(['"', '\'']).trim();
        let extension_end = text.to_ascii_lowercase().rfind(".wprp").map(|start| start + ".wprp".len());
        let (file, selector) = match (text.rsplit_once('!'), extension_end) {
            (Some((file, selector)), _) if extension_end.is_none_or(|end| end <= file.len()) => {
                (file, selector)
            }
            (_, Some(end)) if !Path::new(text).is_file() => text.split_at(end),
            (_, None) if !text.contains(['/', '\\']) => {
                return Self { file: None, selector: text.to_owned() };
            }
            _ => (text, ""),
        };
        Self { file: Some(locate(file.trim())), selector: selector.trim().to_owned() }
    }

    /// The file, or the built-in profiles.
    pub fn with_document<T>(
        &self,
        read: impl FnOnce(&Document) -> Result<T, ProfileError>,
    ) -> Result<T, ProfileError> {
        match &self.file {
            Some(path) => read(&Document::open(path)?),
            None => read(builtin::document()),
        }
    }
}

/// Finds a file that was named as MSO-Scripts allows: with backslashes, or without the build number of
/// `Name.15002.wprp`, of which the highest is taken.
fn locate(name: &str) -> PathBuf {
    let path = PathBuf::from(if Path::new(name).exists() || cfg!(windows) {
        name.to_owned()
    } else {
        name.replace('\\', "/")
    });
    let numbered = || {
        let stem = format!("{}.", path.file_stem()?.to_str()?.to_lowercase());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let build =
            |name: &str| name.to_lowercase().strip_prefix(&stem)?.strip_suffix(".wprp")?.parse::<u32>().ok();
        let builds = folder
            .read_dir()
            .ok()?
            .flatten()
            .filter_map(|entry| Some((build(entry.file_name().to_str()?)?, entry.file_name())));
        builds.max().map(|(_, name)| path.with_file_name(name))
    };
    if path.exists() { None } else { numbered() }.unwrap_or(path)
}

/// Resolves the profile that a string names. A `circular` recording prefers the Memory variant.
pub fn load(spec: &Spec, circular: bool) -> Result<(ProfileEntry, Plan), ProfileError> {
    spec.with_document(|document| {
        let entries = document.profiles();
        let mut available = Vec::new();
        unite(&mut available, entries.iter().map(|entry| entry.name.clone()));
        let unnamed = spec.file.is_some() && (spec.selector.is_empty() || spec.selector.starts_with('.'));
        let default = entries.iter().find(|entry| entry.is_default).or(entries.first()).filter(|_| unnamed);
        let wanted =
            default.map_or(spec.selector.clone(), |entry| format!("{}{}", entry.name, spec.selector));
        let Some(entry) = select(&entries, &wanted, circular) else {
            return Err(match spec.file {
                Some(_) => {
                    ProfileError::NoProfile { file: document.file().to_owned(), name: wanted, available }
                }
                None => ProfileError::NoBuiltIn { name: wanted, available },
            });
        };
        let mut plan = document.resolve(entry)?;
        if unnamed && available.len() > 1 {
            let (file, name) = (document.file(), &entry.name);
            plan.warnings.push(format!(
                "{file} has several profiles ({}), and {name} is used; choose with '{file}!NAME'",
                available.join(", ")
            ));
        }
        if wanted.len() > entry.name.len()
            && !wanted.eq_ignore_ascii_case(&entry.id)
            && !has_variant(entry, &wanted[entry.name.len()..])
        {
            plan.warnings.push(format!("{} has no {wanted}, so {} is used", document.file(), entry.id));
        }
        Ok((entry.clone(), plan))
    })
}

fn has_variant(entry: &ProfileEntry, suffix: &str) -> bool {
    let matches = |word: &str| {
        word.eq_ignore_ascii_case(&entry.detail_level) || word.eq_ignore_ascii_case(&entry.logging_mode)
    };
    suffix.split('.').skip(1).all(matches)
}

/// A name may hold dots itself, so each is tried against the start of `wanted`.
fn select<'a>(entries: &'a [ProfileEntry], wanted: &str, circular: bool) -> Option<&'a ProfileEntry> {
    let rank = |entry: &'a ProfileEntry| {
        let is_id = entry.id.eq_ignore_ascii_case(wanted) && !entry.name.eq_ignore_ascii_case(wanted);
        let suffix = wanted
            .split_at_checked(entry.name.len())
            .filter(|(name, _)| name.eq_ignore_ascii_case(&entry.name));
        let suffix = suffix.map(|(_, suffix)| suffix.to_ascii_lowercase()).or(is_id.then(String::new))?;
        let words: Vec<&str> = suffix.split('.').collect();
        let is_variant = |word: &&str| ["light", "verbose", "file", "memory"].contains(word);
        let level = if words.contains(&"light") { "Light" } else { "Verbose" };
        let mode =
            if words.contains(&"memory") || circular && !words.contains(&"file") { "Memory" } else { "File" };
        let rank = (
            is_id,
            entry.name.len(),
            entry.detail_level.eq_ignore_ascii_case(level),
            entry.logging_mode.eq_ignore_ascii_case(mode),
        );
        (is_id || words[0].is_empty() && words[1..].iter().all(is_variant)).then_some((rank, entry))
    };
    entries.iter().rev().filter_map(rank).max_by_key(|(rank, _)| *rank).map(|(_, entry)| entry)
}
