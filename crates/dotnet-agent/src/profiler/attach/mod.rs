//! Traces a process that was already running.
//!
//! The runtime refuses hooks then, so `rewriter` has the chosen methods compiled anew, with the calls to
//! `probes` that `instrument` adds. It never lets go of the agent again, which waits between recordings.

mod instrument;
mod probes;
mod rewriter;

use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

pub use rewriter::Rewriter;

use super::{Agent, Means, questions};
use crate::clr::{ClassId, Info, lock};
use crate::protocol::{Refusal, Settings, file, is_locked};
use crate::values::Origin;

/// A lookup takes microseconds, unless it needs the collection that the asking probe holds up.
const LOOKUP_TIME: Duration = Duration::from_secs(1);

struct Lookup {
    origin: Origin,
    arguments: Vec<ClassId>,
    reply: Sender<Option<ClassId>>,
}

pub fn start(info: Info, folder: &Path) -> Result<(), Refusal> {
    info.core_version().filter(|&version| version >= 8).ok_or(Refusal::OldRuntime)?;
    info.set_event_mask(rewriter::IDLE_MASK).ok_or(Refusal::NoRejit)?;
    let agent = Agent::join(info, folder, Settings::default(), Means::Probes(Rewriter::default()));
    let agent = agent.ok_or(Refusal::NoChannel)?;

    let core_library = info.loaded_modules().and_then(|modules| agent.modules.get(*modules.first()?));
    core_library.ok_or(Refusal::OldRuntime)?;

    // The agent has missed the loading of most classes, and a probe may not ask the runtime for one.
    let (sender, lookups) = channel();
    lock(&agent.types).loaded.ask_with(Box::new(move |origin, arguments| {
        let (reply, answer) = channel();
        sender.send(Lookup { origin, arguments, reply }).ok()?;
        answer.recv_timeout(LOOKUP_TIME).ok()?
    }));
    super::spawn(move || serve(agent, &lookups)).ok_or(Refusal::NoChannel)
}

fn serve(agent: &'static Agent, lookups: &Receiver<Lookup>) {
    let Some(rewriter) = agent.rewriter() else { return };
    questions::serve(agent, |pause| {
        let until = Instant::now() + pause;
        while let Some(left) = until.checked_duration_since(Instant::now())
            && let Ok(Lookup { origin, arguments, reply }) = lookups.recv_timeout(left)
        {
            let _ = reply.send(agent.info.load_class(origin, &arguments));
        }
        if rewriter.is_active() && !is_locked(&agent.channel.common_path(file::ATTACHER)) {
            let _ = rewriter.end(agent);
        }
    });
    let _ = rewriter.end(agent);
}
