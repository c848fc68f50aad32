//! The diagnostics channel of a running .NET process: a socket on Linux, a named pipe on Windows.
//!
//! Each command takes a connection of its own.

mod error;
mod message;
#[cfg_attr(windows, path = "pipe.rs")]
#[cfg_attr(not(windows), path = "socket.rs")]
mod transport;

use std::io::{self, Write};
use std::time::Duration;

pub use self::error::{Error, Problem};
use self::message::Message;
pub use self::transport::Connection;

/// How long a runtime may take to answer. One that is stopped, or under a debugger, never does.
const PATIENCE: Duration = Duration::from_secs(20);

const STOP_SESSION: [u8; 2] = [2, 1];
const START_SESSION: [u8; 2] = [2, 3];
/// Since .NET 8.
const START_SESSION_WITH_STACK_CHOICE: [u8; 2] = [2, 4];
const ATTACH_PROFILER: [u8; 2] = [3, 1];

#[derive(Debug)]
pub struct Channel {
    pid: u32,
    address: transport::Address,
}

/// What an EventPipe session records.
#[derive(Clone, Debug, Default)]
pub struct SessionSettings {
    pub providers: Vec<SessionProvider>,
    /// The most that the runtime keeps for a reader that falls behind.
    pub buffer_megabytes: u32,
    /// Whether the runtime lists its modules and methods when the session stops.
    pub rundown: bool,
    pub stacks: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionProvider {
    pub name: String,
    pub keywords: u64,
    pub level: u8,
}

#[derive(Clone, Copy, Debug)]
pub struct SessionId(u64);

impl Channel {
    /// Finds the channel of a process, also in a container. On Windows, only the first command shows
    /// whether it has one.
    pub fn open(pid: u32) -> Result<Self, Error> {
        transport::Address::find(pid)
            .map(|address| Self { pid, address })
            .map_err(|problem| Error { pid, problem })
    }

    /// Has the runtime load a profiler. `class_id` is a GUID as it lies in memory, and `library` a path
    /// that the process can open. The profiler's `InitializeForAttach` gets `data`.
    pub fn attach_profiler(&self, class_id: [u8; 16], library: &str, data: &[u8]) -> Result<(), Error> {
        let timeout_ms = PATIENCE.as_millis() as u32 / 2;
        let message = Message::new(ATTACH_PROFILER).u32(timeout_ms).raw(&class_id).text(library);
        match self.ask(message.u32(data.len() as u32).raw(data))?.0 as u32 {
            0 => Ok(()),
            code => Err(Error { pid: self.pid, problem: Problem::Refused(code) }),
        }
    }

    /// Starts a session. The connection then carries a .nettrace stream, which must be read without pause.
    pub fn start_session(&self, settings: &SessionSettings) -> Result<(SessionId, Connection), Error> {
        const NETTRACE: u32 = 1;
        let message = |command, choices: &[u8]| {
            let start = Message::new(command).u32(settings.buffer_megabytes).u32(NETTRACE).raw(choices);
            settings.providers.iter().fold(start.u32(settings.providers.len() as u32), |message, provider| {
                message.u64(provider.keywords).u32(provider.level.into()).text(&provider.name).text("")
            })
        };
        let choices = [settings.rundown, settings.stacks].map(u8::from);
        let (id, stream) = match self.ask(message(START_SESSION_WITH_STACK_CHOICE, &choices)) {
            Err(Error { problem: Problem::Refused(error::UNKNOWN_COMMAND), .. }) => {
                self.ask(message(START_SESSION, &choices[..1]))
            }
            answer => answer,
        }?;
        Ok((SessionId(id), stream))
    }

    /// Returns once the runtime has written the rest of the session's stream, so another thread must read it.
    pub fn stop_session(&self, session: SessionId) -> Result<(), Error> {
        self.ask(Message::new(STOP_SESSION).u64(session.0)).map(drop)
    }

    /// Sends a command, and gives the number that answers it.
    fn ask(&self, message: Message) -> Result<(u64, Connection), Error> {
        let exchange = || {
            let bytes = message.finish()?;
            let mut connection = self.address.connect()?;
            connection.write_all(&bytes)?;
            let answer = transport::within(&mut connection, PATIENCE, message::read_answer)?;
            Ok((answer.map_err(Problem::Refused)?, connection))
        };
        exchange().map_err(|problem| Error { pid: self.pid, problem })
    }
}

impl From<io::Error> for Problem {
    fn from(cause: io::Error) -> Self {
        use io::ErrorKind::*;
        match cause.kind() {
            TimedOut | WouldBlock => Self::Silent,
            UnexpectedEof | BrokenPipe | ConnectionReset => Self::HungUp,
            _ => Self::Io(cause),
        }
    }
}
