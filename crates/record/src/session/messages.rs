//! What travels between processes: one JSON value a line. A reply is a value or an error's text.

use std::io::{BufRead, BufReader, Read, Write};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) fn send(sink: &mut impl Write, message: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(sink.write_all(&line)?)
}

/// The next message, or nothing if the other side is gone.
pub(super) fn receive<T: DeserializeOwned>(source: &mut impl BufRead) -> Result<Option<T>> {
    let mut line = Vec::new();
    if source.read_until(b'\n', &mut line).is_err() || !line.ends_with(b"\n") {
        return Ok(None);
    }
    Ok(Some(serde_json::from_slice(&line)?))
}

/// The host's end of a call. Dropping it ends the replies.
pub struct Caller(Box<dyn Write + Send>);

impl Caller {
    pub(super) fn new(sink: impl Write + Send + 'static) -> Self {
        Self(Box::new(sink))
    }

    /// Returns whether the caller is still there. Blocks while it does not read.
    pub fn reply<T: Serialize>(&mut self, reply: Result<T>) -> bool {
        send(&mut self.0, &reply.map_err(|error| format!("{error:#}"))).is_ok()
    }
}

/// The caller's end of a call.
pub struct Replies(BufReader<Box<dyn Read + Send>>);

impl Replies {
    pub(super) fn new(source: impl Read + Send + 'static) -> Self {
        Self(BufReader::new(Box::new(source)))
    }

    /// Waits for the next reply. Gives nothing once the host has ended the call.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        receive::<Result<T, String>>(&mut self.0)?.transpose().map_err(anyhow::Error::msg)
    }
}
