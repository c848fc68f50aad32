//! The ways in which users name symbol folders and servers.

use std::path::PathBuf;

use super::{Protocol, Server};
use crate::Symbolizer;

/// Whether the text is a server's address, or a list in the form of `_NT_SYMBOL_PATH` that has one.
pub fn is_symbol_path(text: &str) -> bool {
    text.split(';').any(|entry| is_url(entry.trim()) || entry.contains('*'))
}

fn is_url(text: &str) -> bool {
    text.split_once("://")
        .is_some_and(|(scheme, _)| ["http", "https"].contains(&&*scheme.to_ascii_lowercase()))
}

impl Symbolizer {
    /// Adds the entries of a list such as `C:\pdbs;cache*D:\cache;srv*D:\store*https://host/symbols`.
    ///
    /// Its servers are asked for `protocol`'s files only, if one is given. A `srv*` with no address names
    /// no server here, though Microsoft's tools then use Microsoft's.
    pub fn add_symbol_path(&mut self, list: &str, protocol: Option<Protocol>) {
        let mut general_cache = None;
        for entry in list.split(';') {
            let parts: Vec<&str> = entry.trim().trim_matches('"').split('*').map(str::trim).collect();
            let keyword = parts[0].to_ascii_lowercase();
            let keywords = match keyword.as_str() {
                "srv" | "cache" if parts.len() > 1 => 1,
                "symsrv" if parts.len() > 2 => 2,
                _ => 0,
            };
            let (urls, folders): (Vec<&str>, Vec<&str>) =
                parts[keywords..].iter().filter(|part| !part.is_empty()).partition(|part| is_url(part));
            let first_folder = folders.first().map(PathBuf::from);
            if keyword == "cache" {
                general_cache.clone_from(&first_folder);
            }
            let cache = first_folder.or_else(|| general_cache.clone());
            self.folders.extend(folders.iter().map(PathBuf::from));
            self.servers.extend(urls.iter().map(|url| Server::new(url, protocol, cache.clone())));
        }
    }

    /// Adds what `_NT_SYMBOL_PATH`, `_NT_ALT_SYMBOL_PATH` and `DEBUGINFOD_URLS` name.
    pub fn add_environment(&mut self) {
        let variable = |name| std::env::var(name).unwrap_or_default();
        self.add_symbol_path(&variable("_NT_SYMBOL_PATH"), Some(Protocol::SymbolStore));
        self.add_symbol_path(&variable("_NT_ALT_SYMBOL_PATH"), Some(Protocol::SymbolStore));
        let urls = variable("DEBUGINFOD_URLS");
        let servers = urls.split_whitespace().filter(|word| is_url(word));
        self.servers.extend(servers.map(|url| Server::new(url, Some(Protocol::Debuginfod), None)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_server_gets_the_nearest_cache_before_it() {
        let mut symbolizer = Symbolizer::default();
        let list = r"https://a.test/; C:\pdbs;;SRV*;cache*D:\all;srv*https://b.test; srv*E:\own*\\nas\store*HTTP://c.test/x;symsrv*symsrv.dll**https://d.test";
        symbolizer.add_symbol_path(list, None);
        assert_eq!(symbolizer.folders, [r"C:\pdbs", r"D:\all", r"E:\own", r"\\nas\store"].map(PathBuf::from));
        let servers: Vec<_> =
            symbolizer.servers.iter().map(|server| (&*server.url, server.cache.clone())).collect();
        let (all, own) = (Some(PathBuf::from(r"D:\all")), Some(PathBuf::from(r"E:\own")));
        assert_eq!(
            servers,
            [
                ("https://a.test", None),
                ("https://b.test", all.clone()),
                ("HTTP://c.test/x", own),
                ("https://d.test", all)
            ]
        );
    }
}
