//! What one .NET process tells through EventPipe.
//!
//! One session reports each method as it is compiled, so the names outlive a process that is killed. A second
//! is stopped at once, which makes the runtime list what it compiled before, if the first came late. The user's providers have a
//! third, so that the trace holds just the events that were asked for.

mod methods;
mod sessions;
mod wanted;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError};

use rustc_hash::FxHashMap;
use tracesift_trace::{Builder, Event, ProcessId, StackId};

use self::methods::Methods;
use self::sessions::{News, Plan};
pub use self::wanted::Wanted;
use super::Clock;
use crate::channel::{Error, Problem, SessionProvider, SessionSettings};
use crate::code::Load;
use crate::nettrace::{Decoder, Item};
use crate::target::Target;

const VERBOSE: u8 = 5;
/// The keywords for modules, compiled methods and their IL maps.
const CODE_KEYWORDS: u64 = 0x8 | 0x10 | 0x2_0000;
/// The runtime takes this memory only while its events wait.
const BUFFER_MEGABYTES: u32 = 256;
/// More at once would keep the recorder from its rings.
const PIECES_A_ROUND: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Events,
    NewCode,
    OldCode,
}

struct Stream {
    purpose: Purpose,
    /// `None` once it has ended.
    decoder: Option<Decoder>,
}

pub struct Dotnet {
    streams: Vec<Stream>,
    /// `None` once all has been heard.
    news: Option<Receiver<News>>,
    orders: Option<Sender<()>>,
    has_failed: bool,
    /// The time up to which the runtime has told of its methods, or `None` once some may have been missed.
    told_ns: Option<u64>,
    /// The ends of the runtime's own ranges of code, by their starts.
    memory: BTreeMap<u64, u64>,
    clock: Clock,
    methods: Methods,
    events: Events,
}

/// Stores the events of the user's providers.
struct Events {
    target: Arc<Target>,
    process: ProcessId,
    wanted: Arc<Wanted>,
    /// Our id for each thread of a process in a container.
    tids: FxHashMap<u32, u32>,
}

impl Purpose {
    fn settings(self, wanted: &Wanted) -> SessionSettings {
        let runtime = |keywords, level| {
            vec![SessionProvider { name: "Microsoft-Windows-DotNETRuntime".into(), keywords, level }]
        };
        let providers = match self {
            Self::Events => wanted.for_session(),
            Self::NewCode => runtime(CODE_KEYWORDS, VERBOSE),
            // A session must have a provider.
            Self::OldCode => vec![SessionProvider { name: "Tracesift".into(), keywords: 0, level: 1 }],
        };
        let stacks = self == Self::Events && wanted.has_stacks();
        SessionSettings {
            providers,
            buffer_megabytes: BUFFER_MEGABYTES,
            rundown: self == Self::OldCode,
            stacks,
        }
    }
}

impl Dotnet {
    pub fn connect(target: &Arc<Target>, process: ProcessId, wanted: &Arc<Wanted>, clock: Clock) -> Self {
        let purposes =
            &[Purpose::Events, Purpose::NewCode, Purpose::OldCode][usize::from(wanted.is_empty())..];
        let sessions = purposes.iter().map(|purpose| purpose.settings(wanted)).collect();
        let (news, orders) = sessions::start(Plan { pid: target.pid, sessions });
        let stream = |&purpose| Stream { purpose, decoder: Some(Decoder::since(clock.origin_ns)) };
        let events = Events {
            target: Arc::clone(target),
            process,
            wanted: Arc::clone(wanted),
            tids: FxHashMap::default(),
        };
        Self {
            streams: purposes.iter().map(stream).collect(),
            news: Some(news),
            orders: Some(orders),
            has_failed: false,
            told_ns: Some(0),
            memory: BTreeMap::new(),
            clock,
            methods: Methods::new(Arc::clone(target)),
            events,
        }
    }

    pub fn is_open(&self) -> bool {
        self.news.is_some()
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    pub fn add_memory(&mut self, range: Range<u64>) {
        if !(self.owns(range.start) && self.owns(range.end.saturating_sub(1))) {
            self.memory.insert(range.start, range.end);
        }
    }

    pub fn owns(&self, address: u64) -> bool {
        self.memory.range(..=address).next_back().is_some_and(|(_, &end)| address < end)
    }

    /// Every method that ran before this time has been given as a load.
    pub fn methods_known_before_ns(&self) -> u64 {
        let told_ns = self.told_ns.filter(|_| !self.awaits_rundown());
        told_ns.map_or(0, |told_ns| told_ns.min(self.methods.oldest_waiting_ns()))
    }

    fn awaits_rundown(&self) -> bool {
        self.streams.iter().any(|stream| stream.purpose == Purpose::OldCode && stream.decoder.is_some())
    }

    /// Asks the runtime to send the rest, and end the sessions.
    pub fn stop(&mut self) {
        self.orders = None;
    }

    /// Waits no longer for a runtime that does not end its sessions.
    pub fn abandon(&mut self, builder: &mut Builder) {
        if self.news.take().is_some() {
            self.failed(builder, &Error { pid: self.events.target.pid, problem: Problem::Silent });
        }
    }

    pub fn update(&mut self, builder: &mut Builder, loads: &mut Vec<Load>) {
        for _ in 0..PIECES_A_ROUND {
            match self.news.as_ref().map(Receiver::try_recv) {
                Some(Ok(News::Bytes(index, bytes))) => self.decode(builder, index, &bytes),
                Some(Ok(News::Closed(index))) => self.closed(builder, index),
                Some(Ok(News::Failed(error))) => self.failed(builder, &error),
                Some(Err(TryRecvError::Disconnected)) => {
                    self.news = None;
                    if !self.has_failed {
                        (0..self.streams.len()).for_each(|index| self.closed(builder, index));
                    }
                }
                Some(Err(TryRecvError::Empty)) | None => break,
            }
        }
        // The rundown names the assemblies that were loaded before the sessions began.
        if !self.is_open() {
            self.methods.release(u64::MAX, loads);
        } else if !self.awaits_rundown() || self.has_failed {
            self.methods.release(self.clock.now_ns(), loads);
        }
    }

    fn decode(&mut self, builder: &mut Builder, index: usize, bytes: &[u8]) {
        let Stream { purpose, decoder: Some(decoder) } = &mut self.streams[index] else { return };
        let decoded = decoder.push(bytes, |item| match purpose {
            Purpose::Events => self.events.store(builder, item),
            Purpose::OldCode => self.methods.observe(&item),
            Purpose::NewCode => {
                self.told_ns = self.told_ns.map(|told_ns| told_ns.max(item.time_ns));
                self.methods.observe(&item);
            }
        });
        let losses = decoder.take_losses();
        self.told_ns.take_if(|_| *purpose != Purpose::Events && !losses.is_empty());
        builder.trace.losses.extend(losses);
        let is_from_start = self.methods.is_from_start;
        if decoded.is_err() {
            self.closed(builder, index);
        }
        if is_from_start && self.streams.last_mut().and_then(|rundown| rundown.decoder.take()).is_some() {
            self.orders.iter().for_each(|orders| _ = orders.send(()));
        }
    }

    fn closed(&mut self, builder: &mut Builder, index: usize) {
        let Stream { purpose, decoder } = &mut self.streams[index];
        let Some(is_whole) = decoder.take().map(|decoder| decoder.has_ended()) else { return };
        match (*purpose, is_whole) {
            (Purpose::NewCode, true) => self.told_ns = self.told_ns.map(|_| u64::MAX),
            (Purpose::OldCode, false) => self.told_ns = None,
            _ => {}
        }
        if !is_whole {
            let lacks = match purpose {
                Purpose::Events => "the events of its last tenth of a second may be missing",
                Purpose::NewCode => "methods that it compiled in its last tenth of a second may lack names",
                Purpose::OldCode => "methods that it compiled before it was reached may lack names",
            };
            let name = &builder.trace.processes[self.events.process].name;
            let text =
                format!("The .NET event stream of {name} was cut by the end of the process, so {lacks}.");
            builder.trace.info.notice(text, "");
        }
    }

    fn failed(&mut self, builder: &mut Builder, Error { pid, problem }: &Error) {
        self.has_failed = true;
        let lacks = if self.events.wanted.is_empty() { "" } else { ", and its events are missing" };
        let lacks = format!("so the methods that it compiled may lack names{lacks}.");
        let (first, rest) = problem.remedy().split_at(1);
        let info = &mut builder.trace.info;
        match problem {
            Problem::Ended | Problem::NotDotnet | Problem::HungUp => {
                info.notice(format!("A .NET process ended before its runtime was reached, {lacks}"), "");
            }
            _ => info.notice(
                format!("Process {pid} {problem}, {lacks}"),
                format!("{}{rest}.", first.to_uppercase()),
            ),
        }
    }
}

impl Events {
    fn store(&mut self, builder: &mut Builder, item: Item<'_, '_>) {
        let Item { time_ns, cpu, thread, metadata, stack, payload } = item;
        let schema = &mut metadata.schema;
        let Some(keeps_stack) = self.wanted.keeps_stack(&schema.provider, metadata.id, &schema.layout.name)
        else {
            return;
        };
        let (pid, mut tid) = (self.target.pid, thread.tid);
        if self.target.own_pid != pid {
            if !self.tids.contains_key(&tid) {
                self.tids.extend(self.target.threads());
            }
            // One that has ended can no longer be told.
            tid = *self.tids.entry(tid).or_default();
        }
        let thread = builder.thread(time_ns, pid, tid);
        let stack = stack
            .filter(|_| keeps_stack)
            .map_or(StackId::EMPTY, |stack| stack.resolve(time_ns, self.process, builder));
        schema.add_event(payload, &mut builder.trace, |kind| Event::new(time_ns, thread, cpu, kind, stack));
    }
}
