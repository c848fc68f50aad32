//! One program of one process that makes code at run time, and where its names come from.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracesift_trace::{Builder, FrameId, ProcessId};

use super::Clock;
use super::dotnet::{Dotnet, Wanted};
use super::tail::{Format, Tail};
use crate::code::{CodeMap, Load};
use crate::target::Target;

/// The file in which a runtime lists its code.
enum Listing {
    /// Not looked for until the process has a frame to name.
    Unseen,
    Open(Tail),
    Failed,
}

pub struct Program {
    pub process: ProcessId,
    pub code: CodeMap,
    /// Frames from the samples since the last update.
    pub new_frames: Vec<FrameId>,
    pub dotnet: Option<Dotnet>,
    pub has_ended: bool,
    pub has_forked: bool,
    target: Arc<Target>,
    jitdump: Option<PathBuf>,
    listing: Listing,
}

impl Program {
    pub fn new(process: ProcessId, target: Target) -> Self {
        Self {
            process,
            code: CodeMap::default(),
            new_frames: Vec::new(),
            dotnet: None,
            has_ended: false,
            has_forked: false,
            target: Arc::new(target),
            jitdump: None,
            listing: Listing::Unseen,
        }
    }

    /// Its .NET runtime, which is connected to if it is new.
    pub fn dotnet(&mut self, wanted: &Arc<Wanted>, clock: Clock) -> &mut Dotnet {
        self.dotnet.get_or_insert_with(|| Dotnet::connect(&self.target, self.process, wanted, clock))
    }

    /// A jitdump has times and lines, so it takes the place of a perf map.
    pub fn found_jitdump(&mut self, path: &Path) {
        if self.jitdump.replace(path.into()).is_none() {
            self.listing = Listing::Unseen;
        }
    }

    /// Names what can be named, once the samples up to `time_ns` are in the trace.
    pub fn update(&mut self, builder: &mut Builder, time_ns: u64, clock: Clock) {
        self.new_frames.drain(..).for_each(|frame| self.code.add_frame(builder, frame, time_ns));
        let mut loads = Vec::new();
        self.dotnet.iter_mut().for_each(|dotnet| dotnet.update(builder, &mut loads));
        if self.dotnet.as_ref().is_none_or(Dotnet::has_failed)
            && let Err(cause) = self.read_listing(clock, &mut loads)
        {
            self.give_up(builder, &cause);
        }
        let due_ns = if self.has_ended { u64::MAX } else { time_ns };
        if let Err(cause) = self.code.load(builder, loads, due_ns) {
            self.give_up(builder, &cause);
        }
        if let Some(dotnet) = self.dotnet.as_ref().filter(|_| !matches!(self.listing, Listing::Failed)) {
            let before_ns = dotnet.methods_known_before_ns().min(due_ns);
            self.code.name_the_rest(builder, before_ns, |address| {
                dotnet.owns(address).then_some("[runtime stub]")
            });
        }
    }

    /// Whether a later update may still bring something, if the process adds nothing.
    pub fn is_behind(&self) -> bool {
        matches!(&self.listing, Listing::Open(tail) if tail.is_behind())
            || self.dotnet.as_ref().is_some_and(Dotnet::is_open)
    }

    fn listing_path(&self) -> PathBuf {
        self.jitdump.clone().unwrap_or_else(|| self.target.perf_map())
    }

    fn read_listing(&mut self, clock: Clock, loads: &mut Vec<Load>) -> std::io::Result<()> {
        if matches!(self.listing, Listing::Unseen) && (self.code.has_frames() || self.has_forked) {
            let format =
                if self.jitdump.is_some() { Format::Jitdump(<_>::default()) } else { Format::PerfMap };
            self.listing = Tail::open(&self.target, &self.listing_path(), format, clock)?
                .map_or(Listing::Unseen, Listing::Open);
        }
        let Listing::Open(tail) = &mut self.listing else { return Ok(()) };
        tail.read(clock, loads)?;
        if self.has_ended && tail.is_cut() {
            return Err(std::io::Error::other("the runtime has not written all of it"));
        }
        Ok(())
    }

    /// Names what is known by now, and waits no longer.
    pub fn abandon(&mut self, builder: &mut Builder, time_ns: u64, clock: Clock) {
        self.dotnet.iter_mut().for_each(|dotnet| dotnet.abandon(builder));
        if matches!(&self.listing, Listing::Open(tail) if tail.is_behind()) {
            self.give_up(builder, &"it keeps growing");
        }
        self.update(builder, time_ns, clock);
    }

    fn give_up(&mut self, builder: &mut Builder, cause: &dyn Display) {
        self.listing = Listing::Failed;
        let (pid, has_dotnet) =
            (self.target.pid, self.dotnet.as_ref().is_some_and(|dotnet| !dotnet.has_failed()));
        let source =
            if has_dotnet { "its .NET event stream".into() } else { format!("{:?}", self.listing_path()) };
        builder.trace.info.notice(
            format!(
                "Code that process {pid} compiled lacks names, as {source} was not read to its end: {cause}."
            ),
            if self.jitdump.is_some() {
                "Record until the program exits by itself, or have it write a perf map."
            } else {
                ""
            },
        );
    }
}
