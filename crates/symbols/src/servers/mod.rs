//! Symbol servers, and the cache of what they sent. Only those that the user named are contacted.

mod download;
mod paths;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use self::download::Downloaded;
pub use self::paths::is_symbol_path;
use crate::containment::contained;
use crate::request::Request;
use crate::{cache, mapped};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Microsoft's layout.
    SymbolStore,
    /// For ELF files.
    Debuginfod,
}

#[derive(Debug)]
pub struct Server {
    url: String,
    protocol: Option<Protocol>,
    cache: Option<PathBuf>,
    /// Once it has failed it is not asked again, so that it costs one time-out and not one a module.
    failure: OnceLock<String>,
}

/// A file that a server may have.
pub(crate) struct Wanted {
    protocol: Protocol,
    /// Its path in a cache, and in a symbol store.
    parts: Vec<String>,
}

impl Wanted {
    /// Nothing, if the name could lead out of the cache or be taken for a device.
    pub fn in_store(name: &str, key: &str) -> Option<Self> {
        let is_plain = |letter: char| !letter.is_control() && !r#"/\:*?"<>|"#.contains(letter);
        let is_file_name = name.contains('.') && !name.ends_with(['.', ' ']) && name.chars().all(is_plain);
        is_file_name.then(|| Self {
            protocol: Protocol::SymbolStore,
            parts: [name, key, name].map(String::from).into(),
        })
    }

    /// An ELF debug file as Microsoft's server keeps those of .NET, by an id that is filled up to 20 bytes.
    pub fn debug_file_in_store(id: &[u8]) -> Option<Self> {
        Self::in_store("_.debug", &format!("elf-buildid-sym-{:0<40}", crate::search::hex(id)))
    }

    /// `kind` is `debuginfo` or `executable`.
    pub fn by_build_id(id: &[u8], kind: &str) -> Option<Self> {
        (!id.is_empty()).then(|| Self {
            protocol: Protocol::Debuginfod,
            parts: vec![crate::search::hex(id), kind.into()],
        })
    }

    fn url_path(&self) -> String {
        let escaped = |byte: u8| match byte {
            b'-' | b'.' | b'_' | b'/' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
                char::from(byte).to_string()
            }
            _ => format!("%{byte:02X}"),
        };
        let prefix = if self.protocol == Protocol::Debuginfod { "buildid/" } else { "" };
        prefix.bytes().chain(self.parts.join("/").bytes()).map(escaped).collect()
    }
}

impl Server {
    /// A server for `protocol`, or for both. Without a `cache`, downloads go to the user's cache folder.
    pub fn new(url: &str, protocol: Option<Protocol>, cache: Option<PathBuf>) -> Self {
        Self { url: url.trim_end_matches('/').to_owned(), protocol, cache, failure: OnceLock::new() }
    }

    /// The address without any user name and password, for messages.
    pub fn name(&self) -> String {
        let (scheme, rest) = self.url.split_once("://").unwrap_or_default();
        let host_start =
            rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
        format!("{scheme}://{}", &rest[host_start..])
    }

    /// Why the server was given up on.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    fn cache(&self) -> Option<PathBuf> {
        self.cache.clone().or_else(|| Some(cache::folder()?.join("symbols")))
    }

    /// Downloads a file, and keeps it only if `read` accepts it.
    fn download<T>(
        &self,
        wanted: &Wanted,
        request: &Request,
        read: &mut impl FnMut(File, &Path) -> Option<T>,
    ) -> io::Result<Option<T>> {
        let cache = self.cache().ok_or_else(|| io::Error::other("there is no home folder for its cache"))?;
        let path = wanted.url_path();
        let fetch = |path: &str| download::fetch(&format!("{}/{path}", self.url), &cache, request.downloaded);
        let file = match fetch(&path)? {
            None if wanted.protocol == Protocol::SymbolStore => {
                let Some(cabinet) = fetch(&format!("{}_", &path[..path.len() - 1]))? else { return Ok(None) };
                contained(|| download::unpack(cabinet.as_file(), &cache).ok())
            }
            None => return Ok(None),
            file => file,
        };
        let place = cache.join(PathBuf::from_iter(&wanted.parts));
        let Some((result, file)) = file.and_then(|file| Some((read(file.reopen().ok()?, &place)?, file)))
        else {
            request.refuse(format!("{}/{path}", self.name()).into());
            return Ok(None);
        };
        // The names are in hand, so failing to keep the file only costs another download.
        let _ = std::fs::create_dir_all(place.parent().unwrap_or(&cache));
        let _ = file.persist(&place);
        Ok(Some(result))
    }
}

impl Request<'_> {
    fn servers_for(&self, wanted: &Wanted) -> impl Iterator<Item = &Server> {
        let protocol = wanted.protocol;
        self.servers.iter().filter(move |server| server.protocol.is_none_or(|only| only == protocol))
    }

    /// What `read` makes of the wanted file, if it has been downloaded before.
    pub fn cached<T>(&self, wanted: &Wanted, mut read: impl FnMut(File, &Path) -> Option<T>) -> Option<T> {
        self.servers_for(wanted).find_map(|server| {
            let path = server.cache()?.join(PathBuf::from_iter(&wanted.parts));
            read(mapped::regular_file(&path)?, &path)
        })
    }

    /// What `read` makes of the wanted file, from a cache or else from the first server that has it.
    pub fn download<T>(
        &self,
        wanted: Option<Wanted>,
        mut read: impl FnMut(File, &Path) -> Option<T>,
    ) -> Option<T> {
        let wanted = wanted?;
        self.cached(&wanted, &mut read).or_else(|| {
            self.servers_for(&wanted).filter(|server| server.failure().is_none()).find_map(|server| {
                let result = server.download(&wanted, self, &mut read);
                result.inspect_err(|error| _ = server.failure.set(error.to_string())).ok()?
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_from_a_trace_stays_one_part_of_a_path_and_a_url() {
        for name in ["..", "../a.pdb", r"..\a.pdb", "C:a.pdb", "", "a.pdb\n"] {
            assert!(Wanted::in_store(name, "K").is_none(), "{name}");
        }
        assert_eq!(
            Wanted::in_store("a #%é.pdb", "K").unwrap().url_path(),
            "a%20%23%25%C3%A9.pdb/K/a%20%23%25%C3%A9.pdb"
        );
    }

    #[test]
    fn messages_leave_out_the_password() {
        assert_eq!(
            Server::new("https://me:secret@host.test/a@b/", None, None).name(),
            "https://host.test/a@b"
        );
    }
}
