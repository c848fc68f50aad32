//! Cuts the data of a file into records, and expands the compressed ones.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use zstd::stream::raw::{Decoder, Operation};

use super::ReadError;
use crate::records::halves;

pub const TRACING_DATA: u32 = 66;
const PROCESSOR_TRACE: u32 = 71;
const COMPRESSED: u32 = 81;
const COMPRESSED_AND_PADDED: u32 = 83;

/// Copies of one stack, the most compressible data that perf writes, come to a third of this.
pub const MAX_EXPANSION: u64 = 4096;
const EXPANSION_ALLOWANCE: u64 = 16 << 20;
const BUFFER_BYTES: usize = 1 << 17;
const HEADER_BYTES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Whole,
    Cut,
    Damaged,
}

/// Room for the longest record. Those of perf itself need not be whole words, so none is read in place.
struct Words(Vec<u64>);

impl Words {
    fn new() -> Self {
        Self(vec![0; 1 << 13])
    }

    /// The next record, padded with zeros, and its length in bytes.
    fn read(&mut self, input: &mut impl Read) -> io::Result<(&[u64], usize)> {
        input.read_exact(bytemuck::bytes_of_mut(&mut self.0[0]))?;
        let length = Some((self.0[0] >> 48) as usize)
            .filter(|&length| length >= HEADER_BYTES)
            .ok_or(ErrorKind::InvalidData)?;
        let record = &mut self.0[..length.div_ceil(8)];
        let (body, padding) =
            bytemuck::cast_slice_mut(record)[HEADER_BYTES..].split_at_mut(length - HEADER_BYTES);
        padding.fill(0);
        input.read_exact(body)?;
        Ok((record, length))
    }
}

/// All compressed records form one zstd stream, and a record inside it may span two of them.
struct Expander {
    decoder: Decoder<'static>,
    buffer: Vec<u8>,
    filled: usize,
    words: Words,
    bytes_left: u64,
}

impl Expander {
    fn new() -> io::Result<Self> {
        let (decoder, buffer) = (Decoder::new()?, vec![0; 2 * BUFFER_BYTES]);
        Ok(Self { decoder, buffer, filled: 0, words: Words::new(), bytes_left: EXPANSION_ALLOWANCE })
    }

    fn expand(&mut self, mut packed: &[u8], visit: &mut impl Visit) -> Result<(), ReadError> {
        self.bytes_left += packed.len() as u64 * MAX_EXPANSION;
        loop {
            let step = self.decoder.run_on_buffers(packed, &mut self.buffer[self.filled..]);
            let step = step.map_err(|_| io::Error::from(ErrorKind::InvalidData))?;
            if step.bytes_read + step.bytes_written == 0 {
                return Ok(());
            }
            self.bytes_left =
                self.bytes_left.checked_sub(step.bytes_written as u64).ok_or(ReadError::ExpandsTooFar)?;
            (packed, self.filled) = (&packed[step.bytes_read..], self.filled + step.bytes_written);
            let mut rest = &self.buffer[..self.filled];
            while rest
                .first_chunk()
                .is_some_and(|&header| (u64::from_le_bytes(header) >> 48) as usize <= rest.len())
            {
                visit(self.words.read(&mut rest)?.0, &[])?;
            }
            let unread = self.filled - rest.len()..self.filled;
            self.filled = unread.len();
            self.buffer.copy_within(unread, 0);
        }
    }
}

/// Takes a record, which has at least its header, and the bytes that belong to it but follow it.
pub trait Visit: FnMut(&[u64], &[u8]) -> Result<(), ReadError> {}

impl<F: FnMut(&[u64], &[u8]) -> Result<(), ReadError>> Visit for F {}

pub fn for_each(input: impl Read, data_bytes: Option<u64>, visit: impl Visit) -> Result<Ending, ReadError> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, input.take(data_bytes.unwrap_or(u64::MAX)));
    match read_all(&mut input, visit) {
        Ok(()) if data_bytes.is_some() && input.get_ref().limit() > 0 => Ok(Ending::Cut),
        Ok(()) => Ok(Ending::Whole),
        Err(ReadError::Io(error)) if error.kind() == ErrorKind::UnexpectedEof => Ok(Ending::Cut),
        Err(ReadError::Io(error)) if error.kind() == ErrorKind::InvalidData => Ok(Ending::Damaged),
        Err(error) => Err(error),
    }
}

fn read_all(input: &mut impl BufRead, mut visit: impl Visit) -> Result<(), ReadError> {
    let (mut words, mut expander) = (Words::new(), None);
    while !input.fill_buf()?.is_empty() {
        let (record, length) = words.read(input)?;
        let body = &bytemuck::cast_slice(record)[HEADER_BYTES..length];
        let mut attachment = Vec::new();
        let (kind, stated_bytes) = (halves(record[0]).0, record.get(1).copied().unwrap_or(0));
        let packed = match kind {
            TRACING_DATA => copy(input, halves(stated_bytes).0.into(), &mut attachment).map(|()| None)?,
            PROCESSOR_TRACE => copy(input, stated_bytes, &mut io::sink()).map(|()| None)?,
            COMPRESSED => Some(body),
            COMPRESSED_AND_PADDED => body.get(8..).and_then(|rest| rest.get(..stated_bytes as usize)),
            _ => None,
        };
        visit(record, &attachment)?;
        if let Some(packed) = packed {
            let started = expander.take().map_or_else(Expander::new, Ok)?;
            expander.insert(started).expand(packed, &mut visit)?;
        }
    }
    if expander.is_some_and(|expander| expander.filled > 0) {
        Err(io::Error::from(ErrorKind::UnexpectedEof).into())
    } else {
        Ok(())
    }
}

fn copy(input: &mut impl Read, length: u64, output: &mut impl io::Write) -> io::Result<()> {
    if io::copy(&mut input.take(length), output)? == length {
        Ok(())
    } else {
        Err(ErrorKind::UnexpectedEof.into())
    }
}
