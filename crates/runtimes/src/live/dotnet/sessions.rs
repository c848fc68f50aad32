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
/// The runtime sends what it has ten times a second, and that may show that no rundown is needed. One
/// would hold its start up for as long.
const FIRST_WORD: Duration = Duration::from_millis(250);
const PIECE_BYTES: usize = 64 << 10;
/// Past this many pieces, events wait in the runtime, which counts what it must drop.
const MAX_WAITING: usize = 256;

pub enum News {
    /// A piece of the stream of the session with this index.
    Bytes(usize, Vec<u8>),
    Closed(usize),
    Failed(Error),
}

pub struct Plan {
    pub pid: u32,
    /// The last is the rundown, which is stopped at once. The others last until they are told to stop.
    pub sessions: Vec<SessionSettings>,
}

/// The news ends once every stream has. To send is to call off the rundown, and to drop the sender stops
/// the sessions.
pub fn start(plan: Plan) -> (Receiver<News>, Sender<()>) {
    let ((news, received), (orders, ordered)) = (mpsc::sync_channel(MAX_WAITING), mpsc::channel());
    let (pid, failed) = (plan.pid, news.clone());
    let work = move || run(&plan, &news, &ordered).or_else(|error| news.send(News::Failed(error)));
    if let Err(cause) = thread::Builder::new().spawn(work) {
        let _ = failed.send(News::Failed(Error { pid, problem: Problem::Io(cause) }));
    }
    (received, orders)
}

fn run(plan: &Plan, news: &SyncSender<News>, ordered: &Receiver<()>) -> Result<(), Error> {
    let channel = open_when_ready(plan.pid, ordered)?;
    let begin = |index: usize| {
        let ((id, stream), news) = (channel.start_session(&plan.sessions[index])?, news.clone());
        let reader = thread::Builder::new().spawn(move || forward(index, stream, &news));
        reader.map(|_| id).map_err(|cause| Error { pid: plan.pid, problem: Problem::Io(cause) })
    };
    let rundown = plan.sessions.len() - 1;
    let lasting = (0..rundown).map(begin).collect::<Result<Vec<_>, _>>()?;
    // Where these fail, the streams that are cut or missing tell what that cost.
    if has_assemblies(plan.pid) || ordered.recv_timeout(FIRST_WORD).is_err() {
        let _ = begin(rundown).and_then(|id| channel.stop_session(id));
    }
    while ordered.recv().is_ok() {}
    lasting.into_iter().for_each(|id| _ = channel.stop_session(id));
    Ok(())
}

/// Whether managed code may have run already. A single-file program does not show it.
fn has_assemblies(pid: u32) -> bool {
    let maps = std::fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    maps.split(|&byte| byte == b'\n').any(|line| line.ends_with(b".dll"))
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
