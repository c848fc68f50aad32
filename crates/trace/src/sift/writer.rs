//! Appends a trace to a file as it grows.

use std::io::{self, Write};

use super::definitions::Written;
use super::{Chunk, DONE, MAGIC, VERSION, encode_records};
use crate::Trace;

/// Writes one growing trace. After an error the file opens up to its last whole chunk, and the writer
/// must not be used again.
pub struct Writer<W> {
    out: W,
    written: Written,
    bytes: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        let header = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        out.write_all(&header)?;
        Ok(Self { out, written: Written::new(), bytes: header.len() as u64 })
    }

    /// Goes on with a file that holds all the definitions of this trace. Only new bytes are counted.
    pub fn resume(out: W, trace: &Trace) -> io::Result<Self> {
        let mut written = Written::new();
        written.encode_new(trace)?;
        Ok(Self { out, written, bytes: 0 })
    }

    /// The size of the file so far.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Writes the definitions that are new, then moves the records out of the trace into the file.
    pub fn flush(&mut self, trace: &mut Trace) -> io::Result<()> {
        self.append(trace)?;
        trace.clear_records();
        self.out.flush()
    }

    /// Writes the definitions that are new or changed since the last call.
    pub fn definitions(&mut self, trace: &Trace) -> io::Result<()> {
        let chunks = self.written.encode_new(trace)?;
        self.chunks(&chunks)
    }

    /// Writes ready chunks, whose definitions must be in the file already.
    pub fn chunks<'a>(&mut self, chunks: impl IntoIterator<Item = &'a Chunk>) -> io::Result<()> {
        for chunk in chunks {
            chunk.write_to(&mut self.out)?;
            self.bytes += chunk.file_len();
        }
        Ok(())
    }

    /// Writes the rest of the trace and, if that is complete, the mark that says so.
    pub fn finish(mut self, trace: &Trace) -> io::Result<W> {
        self.append(trace)?;
        if trace.complete {
            self.chunks([&Chunk::new(DONE, &[])?])?;
        }
        self.out.flush()?;
        Ok(self.out)
    }

    fn append(&mut self, trace: &Trace) -> io::Result<()> {
        self.definitions(trace)?;
        self.chunks(&encode_records(trace)?)?;
        self.chunks(&trace.attachments)
    }
}

/// Writes a whole trace.
pub fn write<W: Write>(out: W, trace: &Trace) -> io::Result<W> {
    Writer::new(out)?.finish(trace)
}
