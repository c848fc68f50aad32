//! What to record. Options, provider strings and .wprp profiles all resolve into one [`Plan`], which
//! knows no operating system.
//!
//! ```
//! let providers = tracesift_plan::parse_enable("*MyCompany.MyComponent:0x10:4'stack'")?;
//! let guid = providers[0].source.guid().unwrap();
//! assert_eq!(guid.to_string(), "ce5fa4ea-ab00-5402-8b76-9f76ac858fb5");
//! # Ok::<(), tracesift_plan::EnableError>(())
//! ```

pub mod counters;
mod enable;
mod guid;
pub mod known;
pub mod linux;
mod plan;
mod provider;
pub mod registry;
mod resolve;
pub mod system;
pub mod wprp;
pub mod xml;

pub use counters::{Counters, SampledCounter};
pub use enable::{EnableError, parse_enable, parse_xperf};
pub use guid::Guid;
pub use plan::{Buffers, Collector, CollectorKind, Plan, StackCaching};
pub use provider::{Filter, Filters, Provider, Source};
pub use resolve::{Error, Options};

/// A number as .wprp files and xperf strings write it: decimal, or hexadecimal after `0x`.
pub fn number(text: &str) -> Option<u64> {
    let text = text.trim();
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// A text file in UTF-8, or in what its byte order mark says.
fn read_text(path: &std::path::Path) -> std::io::Result<String> {
    use std::io::Read;
    /// Ten times the largest public profile or event list.
    const MAX_BYTES: usize = 16 << 20;
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_BYTES {
        return Err(std::io::Error::other("it has over 16 MiB, which no such file has; check its name"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Appends the names that `list` lacks, whatever their case.
fn unite(list: &mut Vec<String>, names: impl IntoIterator<Item = String>) {
    for name in names {
        if !list.iter().any(|known| known.eq_ignore_ascii_case(&name)) {
            list.push(name);
        }
    }
}

fn as_hex<S: serde::Serializer>(mask: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{mask:#018x}"))
}
