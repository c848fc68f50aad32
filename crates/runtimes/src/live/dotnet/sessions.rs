//! The threads that start a process's EventPipe sessions and read their streams.
//!
//! A runtime may be slow to answer, or never do, so the recorder's own thread does not talk to it.

use std::io::Read;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use crate::channel::{Channel, Connection, Error, Problem, SessionSettings};

/// How long a runtime may take from being mapped to opening its channel.
const STARTUP: Duration = Duration::from_secs(20);
const PIECE_BYTES: usize = 64 << 10;
/// Past this many pieces, events wait in the runtime, which counts what it must drop.
const MAX_WAITING: usize = 256;

pub enum News {
    /// A piece of the stream of the session with this index.
    Bytes(usize, Vec<u8>),
    Closed(usize),
    Failed(Error),
}

/// The news ends once every stream has. A session with a rundown is stopped at once, and the others when
/// the sender is dropped.
pub fn start(pid: u32, sessions: Vec<SessionSettings>) -> (Receiver<News>, Sender<()>) {
    let ((news, received), (stop, stopped)) = (mpsc::sync_channel(MAX_WAITING), mpsc::channel());
    let failed = news.clone();
    let work = move || run(pid, &sessions, &news, &stopped).or_else(|error| news.send(News::Failed(error)));
    if let Err(cause) = thread::Builder::new().spawn(work) {
        let _ = failed.send(News::Failed(Error { pid, problem: Problem::Io(cause) }));
    }
    (received, stop)
}

fn run(
    pid: u32,
    sessions: &[SessionSettings],
    news: &SyncSender<News>,
    stopped: &Receiver<()>,
) -> Result<(), Error> {
    let channel = open_when_ready(pid, stopped)?;
    let mut lasting = Vec::new();
    for (index, settings) in sessions.iter().enumerate() {
        let ((id, stream), news) = (channel.start_session(settings)?, news.clone());
        let reader = thread::Builder::new().spawn(move || forward(index, stream, &news));
        reader.map_err(|cause| Error { pid, problem: Problem::Io(cause) })?;
        if settings.rundown { channel.stop_session(id)? } else { lasting.push(id) }
    }
    let _ = stopped.recv();
    // This fails where the process has ended, and the streams tell what that cost.
    lasting.into_iter().for_each(|id| _ = channel.stop_session(id));
    Ok(())
}

/// The runtime opens its channel some milliseconds after it is mapped, and long before it runs managed code.
fn open_when_ready(pid: u32, stopped: &Receiver<()>) -> Result<Channel, Error> {
    let started = Instant::now();
    let mut opened = Channel::open(pid);
    while let Err(Error { problem: Problem::Missing(_) | Problem::Stale(_), .. }) = opened
        && started.elapsed() < STARTUP
    {
        let pause = (started.elapsed() / 16).max(Duration::from_millis(1));
        let is_stopped = stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout);
        match Channel::open(pid) {
            // What kept it closed says more than that the process has ended since.
            Err(Error { problem: Problem::Ended | Problem::NotDotnet, .. }) => break,
            newer if is_stopped => return newer,
            newer => opened = newer,
        }
    }
    opened
}

fn forward(index: usize, mut stream: Connection, news: &SyncSender<News>) {
    let mut buffer = vec![0; PIECE_BYTES];
    loop {
        match stream.read(&mut buffer) {
            Ok(length @ 1..) if news.send(News::Bytes(index, buffer[..length].to_vec())).is_ok() => {}
            Err(cause) if cause.kind() == std::io::ErrorKind::Interrupted => {}
            _ => break,
        }
    }
    let _ = news.send(News::Closed(index));
}
