//! Names for the frames of an ELF module.

mod entry_points;
pub mod files;
mod function_starts;
mod inflated;
mod plt;
mod symbol_table;

use std::path::PathBuf;

use object::{Object, ObjectSegment};

pub use self::entry_points::function_offsets;
use self::files::Found;
use crate::chain::Chain;
use crate::request::{Names, Request};
use crate::{dwarf, go};

pub fn names(request: &Request) -> Option<Names> {
    let binary_file = files::binary(request);
    let binary = binary_file.as_ref().and_then(|found| Some((found.parse()?, found.path.as_path())));
    let debug_file = match &binary {
        Some((binary, _)) if dwarf::is_in(binary) => None,
        _ => files::debug_file(request, binary.as_ref().map(|(file, path)| (file, *path))),
    };
    let debug = debug_file.as_ref().and_then(|found| Some((found.parse()?, found.path.as_path())));
    let (main, main_path) = debug.as_ref().or(binary.as_ref())?;
    let binary = binary.as_ref().map(|(file, _)| file);

    let biases = request
        .addresses
        .iter()
        .map(|&offset| binary.map_or(request.module.text_bias, |file| bias(file, offset)));
    let biases: Vec<Option<u64>> = biases.collect();
    let virtual_address = |position: usize| Some(request.addresses[position].wrapping_add(biases[position]?));
    let mut addresses: Vec<u64> = (0..biases.len()).filter_map(virtual_address).collect();
    addresses.sort_unstable();

    let embedded = binary.filter(|_| debug.is_none()).and_then(symbol_table::embedded_file);
    let embedded = embedded.as_deref().and_then(|contents| object::File::parse(contents).ok());
    let tables: Vec<_> =
        [debug.as_ref().map(|(file, _)| file), binary, embedded.as_ref()].into_iter().flatten().collect();
    let stubs = binary.map(|binary| plt::stubs(binary, &tables, &addresses)).unwrap_or_default();
    // No unit covers a stub, and looking for one would mean reading them all.
    addresses.retain(|address| !stubs.contains_key(address));
    let mut chains = symbol_table::names(&tables, &addresses);

    if dwarf::is_in(main) {
        let (supplement, package) = (files::supplement(request, main, main_path), files::package(request));
        let (supplement, package) =
            (supplement.as_ref().and_then(Found::parse), package.as_ref().and_then(Found::parse));
        let folders = request.folders.iter().map(|folder| folder.path).chain(main_path.parent());
        let folders: Vec<PathBuf> = folders.map(PathBuf::from).collect();
        let sources = dwarf::Sources {
            main,
            supplement: supplement.as_ref(),
            package: package.as_ref(),
            folders: &folders,
        };
        dwarf::complete(&sources, &addresses, &mut chains);
    }
    if let Some(binary) = binary {
        go::complete(binary, &addresses, &mut chains);
    }
    let mut chain = |address: u64| -> Option<Chain> {
        stubs
            .get(&address)
            .cloned()
            .or_else(|| Some(std::mem::take(&mut chains[addresses.binary_search(&address).ok()?])))
    };
    let chains =
        (0..biases.len()).map(|position| virtual_address(position).and_then(&mut chain).unwrap_or_default());
    let chains: Vec<Chain> = chains.collect();
    let find_start = binary.and_then(function_starts::finder);
    let start = |(position, chain): (usize, &Chain)| {
        let address = virtual_address(position).filter(|_| chain.is_empty())?;
        Some(find_start.as_ref()?(address)?.wrapping_sub(biases[position]?))
    };
    let starts = chains.iter().enumerate().map(start).collect();
    let text_bias =
        biases.first().copied().flatten().filter(|&first| biases.iter().all(|&bias| bias == Some(first)));
    Some(Names { chains, starts, text_bias })
}

/// What turns this offset in the file into a virtual address.
fn bias(binary: &object::File, offset: u64) -> Option<u64> {
    binary.segments().find_map(|segment| {
        let (start, size) = segment.file_range();
        (offset.checked_sub(start)? < size).then(|| segment.address().wrapping_sub(start))
    })
}
