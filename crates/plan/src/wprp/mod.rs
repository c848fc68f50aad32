//! Recording profiles in the format of the Windows Performance Recorder.

mod builtin;
mod document;
mod export;
mod profile;
mod providers;
mod spec;

pub use document::{Document, ProfileEntry};
pub use export::export;
pub use spec::{Spec, load};

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("cannot read {file}: {cause}")]
    Unreadable { file: String, cause: std::io::Error },
    #[error("{file}:{line}: {problem}")]
    Invalid { file: String, line: u32, problem: String },
    #[error("{file} has no profile `{name}`; it has {}", if available.is_empty() { "none".to_owned() } else { available.join(", ") })]
    NoProfile { file: String, name: String, available: Vec<String> },
    #[error("`{name}` is neither a .wprp file nor a built-in profile; those are {}", available.join(", "))]
    NoBuiltIn { name: String, available: Vec<String> },
}
