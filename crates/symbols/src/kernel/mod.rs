//! Names for the running Linux kernel.

mod cache;
mod kallsyms;
mod table;

use std::fs::File;
use std::io::BufReader;

use self::table::Table;
use crate::chain::{Chain, Location};
use crate::demangle::readable;

/// Names for sorted offsets from `_text`, unless they were recorded under another boot.
pub fn chains(boot_id: &str, offsets: &[u64]) -> Option<Vec<Chain>> {
    if std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim() != boot_id {
        return None;
    }
    let in_image = |table: &[u8]| {
        let table = Table::parse(table)?;
        let offsets = offsets.iter().take_while(|&&offset| offset < table.end());
        Some(offsets.map(|&offset| chain(table.name(offset))).collect::<Vec<_>>())
    };
    let mut chains = cache::with_table(boot_id, in_image).or_else(|| {
        let table = kallsyms::image_table(symbol_list()?)?;
        cache::store(boot_id, &table);
        in_image(&table)
    })?;
    let elsewhere = &offsets[chains.len()..];
    if !elsewhere.is_empty() {
        let modules = std::fs::read_to_string("/proc/modules").unwrap_or_default();
        let names = kallsyms::loaded_names(symbol_list()?, &modules, elsewhere);
        chains.extend(names.iter().map(|name| chain(name.as_deref())));
    }
    Some(chains)
}

fn symbol_list() -> Option<BufReader<File>> {
    File::open("/proc/kallsyms").ok().map(BufReader::new)
}

fn chain(symbol: Option<&str>) -> Chain {
    Vec::from_iter(symbol.map(|symbol| Location::without_source(readable(symbol))))
}
