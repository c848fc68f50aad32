//! Loads a .sift file, or as much of it as is whole.

use std::io::{self, BufReader, ErrorKind, Read};

use super::columns::Payload;
use super::stacks::{Callees, STACKS};
use super::{Chunk, DONE, MAGIC, VERSION, definitions, records, version_1};
use crate::Trace;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it does not start as a .sift file does; copy or record it again")]
    NotSift,
    #[error("it has format version {0}, and this tracesift reads up to {VERSION}; install a newer tracesift")]
    Version(u32),
    #[error("its {kind} chunk at byte {offset} breaks the .sift format; record it again")]
    Malformed { kind: String, offset: u64 },
    #[error("it unpacks to over {MOST_GROWTH} times its size, which no recording does; record it again")]
    TooDense,
}

const HEADER_LEN: u64 = MAGIC.len() as u64 + 4;

/// Past this many unpacked bytes, a file may unpack to only so many times its size.
const FREE_BYTES: u64 = 64 << 20;
const MOST_GROWTH: u64 = 2000;

/// Reads a trace that is ready to query. A cut or damaged file gives the chunks before the fault,
/// and is marked incomplete.
pub fn read(input: impl Read) -> Result<Trace, ReadError> {
    let mut trace = Trace::default();
    read_more(input, &mut trace)?;
    trace.settle();
    Ok(trace)
}

/// Adds a file whose chunks build on the definitions that the trace has. It does not settle the trace.
pub fn read_more(input: impl Read, trace: &mut Trace) -> Result<(), ReadError> {
    let mut input = BufReader::new(input);
    let version = read_version(&mut input)?;
    let (mut offset, mut unpacked, mut callees) = (HEADER_LEN, 0, Callees::default());
    trace.complete = false;
    while !trace.complete {
        let chunk = match Chunk::read_from(&mut input) {
            Ok(chunk) => chunk,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => break,
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                let text =
                    format!("The file is damaged at byte {offset}, and only what comes before was read.");
                trace.info.notice(text, "Copy the file again.");
                break;
            }
            Err(error) => return Err(error.into()),
        };
        let (kind, length) = (chunk.kind(), chunk.file_len());
        unpacked += chunk.payload_len();
        if unpacked > FREE_BYTES + MOST_GROWTH * (offset + length) {
            return Err(ReadError::TooDense);
        }
        let older = version_1::decoder(kind).filter(|_| version == 1);
        let decoder = older.or_else(|| records::decoder(kind)).or_else(|| definitions::decoder(kind));
        if decoder.is_some() || kind == STACKS {
            let decoded = chunk.payload().ok().and_then(|bytes| {
                let payload = Payload { bytes: &bytes, version };
                match decoder {
                    Some(decode) => decode(payload, trace),
                    None => callees.decode(payload, trace),
                }
            });
            decoded.ok_or_else(|| ReadError::Malformed { kind: kind.escape_ascii().to_string(), offset })?;
        } else if kind == DONE {
            trace.complete = true;
        } else {
            trace.attachments.push(chunk);
        }
        offset += length;
    }
    Ok(())
}

fn read_version(input: &mut impl Read) -> Result<u32, ReadError> {
    let mut header = Vec::new();
    input.take(HEADER_LEN).read_to_end(&mut header)?;
    let version =
        header.strip_prefix(&MAGIC).and_then(|rest| rest.try_into().ok()).ok_or(ReadError::NotSift)?;
    match u32::from_le_bytes(version) {
        version @ 1..=VERSION => Ok(version),
        version => Err(ReadError::Version(version)),
    }
}
