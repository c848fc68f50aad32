//! One recording of all the processes in a channel.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tracesift_dotnet_agent::protocol::{self, Switch, file};
use tracesift_trace::{Info, Loss, ProcessId, ThreadId, Trace, sift};

use super::Channel;
use super::channel::take_turn;
use super::member::{Member, Sink};
use super::timebase::Timebase;
use crate::store::ThreadWriter;
use crate::{Call, Names, Outcome};

/// How often to look for processes that have come or gone.
const ROLL_CALL: Duration = Duration::from_millis(20);
const FLUSH: Duration = Duration::from_secs(1);

pub struct Collector<W> {
    channel: Channel,
    switch: Recording,
    timebase: Timebase,
    file: sift::Writer<W>,
    trace: Trace,
    members: Vec<Member>,
    calls: u64,
    roll_called: Instant,
    flushed: Instant,
}

/// Keeps recording on, and other collectors out.
struct Recording {
    words: Switch,
    number: u32,
    _lock: File,
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.words.recording.store(0, SeqCst);
    }
}

pub struct Totals {
    pub calls: u64,
    pub processes: usize,
    pub threads: usize,
    pub lost_events: u64,
}

/// A call that has just begun.
pub struct Entered<'a> {
    pub process: ProcessId,
    pub thread: ThreadId,
    pub pid: u32,
    pub tid: u32,
    pub names: &'a Names,
    pub call: Call<'a>,
    /// The method that called it.
    pub caller: Option<u32>,
}

impl<'a> Entered<'a> {
    pub(super) fn new(writer: &ThreadWriter, names: &'a Names, trace: &Trace, arguments: &'a [u8]) -> Self {
        let mut running = writer.running();
        let (sequence, method) = running.next_back().map_or((0, 0), |call| (call.sequence, call.method));
        let (depth, start_ns, outcome) = (running.len() as u32, writer.last_time_ns(), Outcome::Unfinished);
        let call =
            Call { sequence, method, outcome, depth, start_ns, end_ns: start_ns, arguments, result: &[] };
        let (row, caller) = (&trace.threads[writer.thread], running.next_back().map(|call| call.method));
        Self {
            process: row.process,
            thread: writer.thread,
            pid: trace.processes[row.process].pid,
            tid: row.tid,
            names,
            call,
            caller,
        }
    }
}

impl<W: Write> Collector<W> {
    /// Turns recording on in every process of the channel, including those that join later.
    pub fn start(channel: &Channel, info: Info, out: W) -> Result<Self> {
        channel.tidy();
        let folder = channel.folder();
        let open = || io::Result::Ok((File::open(folder.join(file::COLLECTOR))?, Switch::open(folder)?));
        let (lock, words) = open().with_context(|| format!("cannot open {folder:?}"))?;
        take_turn(&lock)?;
        let (file, timebase, now) = (sift::Writer::new(out)?, Timebase::start(), Instant::now());
        let number = words.latest.fetch_add(1, SeqCst).wrapping_add(1).max(1);
        words.lost.store(0, SeqCst);
        words.recording.store(number, SeqCst);
        Ok(Self {
            channel: Channel::at(folder.into()),
            switch: Recording { words, number, _lock: lock },
            timebase,
            file,
            trace: Trace { info, ..Trace::default() },
            members: Vec::new(),
            calls: 0,
            roll_called: now,
            flushed: now,
        })
    }

    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// False after [`Channel::end_recording`].
    pub fn is_recording(&self) -> bool {
        self.switch.words.recording.load(SeqCst) == self.switch.number
    }

    /// Stores what has arrived, and shows each new call to `watcher`. Gives how long the caller may sleep.
    pub fn poll(&mut self, watcher: Option<&mut dyn FnMut(Entered)>) -> io::Result<Duration> {
        let roll_call = self.roll_called.elapsed() >= ROLL_CALL;
        let bytes = self.drain(roll_call, watcher)?;
        let flush = self.flushed.elapsed() >= FLUSH;
        if flush {
            self.members.iter_mut().try_for_each(|member| member.flush(&mut self.trace))?;
            self.trace.info.duration_ns = self.timebase.now_ns();
            self.flushed = Instant::now();
        }
        if !self.trace.attachments.is_empty() {
            self.file.flush(&mut self.trace)?;
        }
        Ok(Duration::from_millis(if bytes == 0 { 10 } else { 1 }))
    }

    fn drain(&mut self, roll_call: bool, watcher: Option<&mut dyn FnMut(Entered)>) -> io::Result<usize> {
        let mut dead = Vec::new();
        if roll_call {
            self.roll_called = Instant::now();
            for alive in protocol::members(self.channel.folder()) {
                if !self.members.iter().any(|member| member.alive == alive) {
                    self.members.push(Member::open(&alive, &mut self.trace)?);
                }
                // Asked before draining, so that its last events are read.
                dead.extend(Some(alive).filter(|alive| !protocol::is_locked(alive)));
            }
        }
        if self.members.is_empty() {
            return Ok(0);
        }
        let (recording, scale, now_ns) = (self.switch.number, self.timebase.scale(), self.timebase.now_ns());
        let mut sink = Sink { trace: &mut self.trace, recording, scale, calls: &mut self.calls, watcher };
        let bytes =
            self.members.iter_mut().map(|member| member.drain(&mut sink)).sum::<io::Result<usize>>()?;
        for mut member in self.members.extract_if(.., |member| dead.contains(&member.alive)) {
            member.finish(&mut self.trace, now_ns, true)?;
        }
        dead.iter().for_each(|member| protocol::remove_member(member));
        Ok(bytes)
    }

    /// Turns recording off, and stores the last events.
    pub fn stop(&mut self, mut watcher: Option<&mut dyn FnMut(Entered)>) -> io::Result<Totals> {
        self.switch.words.recording.store(0, SeqCst);
        // The second pass reads a block that the first met before its predecessor was closed.
        for _ in 0..2 {
            self.drain(true, watcher.as_mut().map(|watcher| &mut **watcher as _))?;
        }
        let end_ns = self.timebase.now_ns();
        self.members.iter_mut().try_for_each(|member| member.finish(&mut self.trace, end_ns, false))?;
        self.trace.info.duration_ns = end_ns;
        let lost_events = u64::from(self.switch.words.lost.load(SeqCst));
        if lost_events > 0 {
            self.trace.losses.push(Loss { start_ns: 0, end_ns, count: lost_events });
            let remedy = "Free space on the disk that holds tracesift's folder, or set TRACESIFT_HOME.";
            self.trace.info.notice("Some threads could get no memory to record into.", remedy);
        }
        let (processes, threads) = (self.trace.processes.len(), self.trace.threads.len());
        Ok(Totals { calls: self.calls, processes, threads, lost_events })
    }

    pub fn info(&mut self) -> &mut Info {
        &mut self.trace.info
    }

    /// Completes the file, after [`stop`](Self::stop).
    pub fn finish(self) -> io::Result<()> {
        self.file.finish(&self.trace).map(drop)
    }
}
