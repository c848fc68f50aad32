//! The source lines of an assembly's IL.

use std::fs::File;
use std::io::Read;

use flate2::bufread::DeflateDecoder;

use super::assembly::Assembly;
use super::metadata::{DOCUMENT, METHOD_LINES, Metadata, compressed, compressed_signed, stream};
use crate::bytes::text_at;
use crate::mapped;

/// The largest real ones have some tens of megabytes.
const MAX_BYTES: u64 = 512 << 20;
const MAX_PATH_BYTES: usize = 32 << 10;

#[derive(Debug)]
pub struct PortablePdb(Vec<u8>);

impl PortablePdb {
    /// The PDB with this GUID that an assembly embeds, or that is among the files with its name.
    pub fn find(assembly: &File, guid: [u8; 16], named: impl Fn(&str) -> Vec<File>) -> Option<Self> {
        Self::of(&Assembly::parse(&mapped::map(assembly)?)?, named).filter(|pdb| has_guid(&pdb.0, &guid))
    }

    pub(super) fn of(assembly: &Assembly, named: impl Fn(&str) -> Vec<File>) -> Option<Self> {
        let embedded = assembly.debug_records(b"MPDB").find_map(|record| {
            let mut contents = Vec::new();
            DeflateDecoder::new(record.get(4..)?).take(MAX_BYTES).read_to_end(&mut contents).ok()?;
            Some(contents)
        });
        let apart = |record: &[u8]| {
            let (guid, path) = (record.first_chunk()?, text_at(record, 20)?);
            let files = named(path.rsplit(['/', '\\', ':']).next()?)
                .into_iter()
                .filter_map(|file| mapped::map(&file));
            let mut fitting = files.filter(|contents| contents.len() as u64 <= MAX_BYTES);
            fitting.find(|contents| has_guid(contents, guid)).map(|contents| contents.to_vec())
        };
        embedded.or_else(|| assembly.debug_records(b"RSDS").find_map(apart)).map(Self)
    }

    /// The file and line of an IL offset, in the method with this row or token.
    pub fn line(&self, method: u32, il_offset: u32) -> Option<(String, u32)> {
        let (tables, row) = (Metadata::parse(&self.0)?, method as usize & 0xFF_FFFF);
        let input = &mut tables.blob(tables.cell(METHOD_LINES, row, 1)?)?;
        let _locals = compressed(input)?;
        let mut document = match tables.cell(METHOD_LINES, row, 0)? {
            0 => compressed(input)? as usize,
            only => only,
        };
        let (mut offset, mut found) = (None::<u32>, None::<(usize, u32)>);
        while let Some(step) = compressed(input) {
            if step == 0 && offset.is_some() {
                document = compressed(input)? as usize;
                continue;
            }
            if *offset.insert(offset.unwrap_or(0).checked_add(step)?) > il_offset && found.is_some() {
                break;
            }
            // A point that covers no text is hidden, and its code counts for the statement before it.
            if (compressed(input)?, compressed(input)?) != (0, 0) {
                let line = match found {
                    Some((_, last)) => last.checked_add_signed(compressed_signed(input)?)?,
                    None => compressed(input)?,
                };
                let _column = compressed(input)?;
                found = Some((document, line));
            }
        }
        found.and_then(|(document, line)| Some((path(&tables, document)?, line)))
    }
}

fn has_guid(pdb: &[u8], guid: &[u8; 16]) -> bool {
    stream(pdb, "#Pdb").is_some_and(|id| id.starts_with(guid))
}

/// A document's name is a separator, and the blobs that it joins.
fn path(tables: &Metadata, document: usize) -> Option<String> {
    let (&separator, mut parts) = tables.blob(tables.cell(DOCUMENT, document, 0)?)?.split_first()?;
    let mut path = tables.blob(compressed(&mut parts)? as usize)?.to_vec();
    while let Some(part) = compressed(&mut parts) {
        path.extend((separator != 0).then_some(separator));
        path.extend_from_slice(tables.blob(part as usize).filter(|_| path.len() < MAX_PATH_BYTES)?);
    }
    String::from_utf8(path).ok()
}
