//! The process that runs a background recording.

use std::collections::VecDeque;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::thread::Scope;
use std::time::Instant;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use tracesift_trace::Notice;

use super::{About, ENDING, KIND, Message, State, Status, TRACE};
use crate::output::{Output, cannot_write};
use crate::session::{Call, Caller, Sessions, Starter, Taken, detach};
use crate::{Destination, Recording, Request, Stop, TargetProcess};

const ENDING_BYTES: usize = 4096;

/// What the host reports once it is recording.
#[derive(Debug, Serialize, Deserialize)]
pub struct Started {
    pub targets: Vec<TargetProcess>,
    pub warnings: Vec<String>,
    pub notices: Vec<Notice>,
    pub dumps: Vec<String>,
}

/// Starts a recording in another process, and returns once it is recording. Paths must be absolute.
pub fn start(name: &str, request: Request, destination: Destination) -> Result<Started> {
    let sessions = Sessions::open(KIND)?;
    detach(|starter| host(&sessions, name, request, destination, starter))?.greeting()
}

fn host(
    sessions: &Sessions,
    name: &str,
    request: Request,
    destination: Destination,
    starter: &mut Starter,
) -> Result<()> {
    let mut host = sessions.claim(name).map_err(|error| match error.downcast_ref() {
        Some(Taken::Running(_)) => {
            anyhow!("{name:?} is already recording; stop it, or choose another --name")
        }
        Some(Taken::Ended(_)) => {
            anyhow!("{name:?} has ended but is not saved; `stop` saves it, `cancel` discards it")
        }
        None => error,
    })?;
    let folder = host.folder().to_owned();
    let (subject, loop_bytes, plan) = (request.subject(), request.loop_bytes, request.plan.clone());
    let mut recording =
        Recording::start(request, &Destination::file(folder.join(TRACE), destination.format))?;
    // The room for it is taken now, so that it can also tell of a full disk.
    let ending = folder.join(ENDING);
    fs::write(&ending, [b' '; ENDING_BYTES]).map_err(|cause| cannot_write(&ending, cause))?;
    let sampled = plan.counters.sampled.iter().map(|counter| counter.name.clone());
    let calls = host.serve(&About {
        recorder_pid: std::process::id(),
        subject,
        lead: recording.lead().clone(),
        destination,
        loop_bytes,
        collectors: plan.collectors.iter().map(|collector| collector.name.clone()).collect(),
        providers: plan.session_providers().iter().map(|provider| provider.source.to_string()).collect(),
        counters: sampled.chain(plan.counters.gathered.iter().cloned()).collect(),
        system_keywords: plan.system_keywords,
    })?;
    let dumps = recording.dumps.iter().map(|path| path.display().to_string()).collect();
    let mut notices = recording.notices().to_vec();
    let is_warned_of = |remedy: &str| recording.warnings.iter().any(|warning| warning.ends_with(remedy));
    notices.retain(|notice| notice.remedy.is_empty() || !is_warned_of(&notice.remedy));
    starter.release(&Started {
        notices,
        targets: recording.targets(),
        warnings: recording.warnings.clone(),
        dumps,
    });
    // The folder that `start` ran in must be free to be removed or unmounted.
    let _ = std::env::set_current_dir(folder.ancestors().last().unwrap_or(&folder));

    std::thread::scope(|snapshots| {
        let mut due = VecDeque::new();
        let stop = 'recording: loop {
            if let Some(stop) = recording.step() {
                break stop;
            }
            for Call { request, mut caller } in calls.try_iter() {
                match request {
                    Message::Stop => break 'recording Stop::Asked,
                    Message::Cancel => return Ok(()),
                    Message::Snapshot(name) => due.push_back((recording.prepare_snapshot(), name, caller)),
                    Message::Status => {
                        let (progress, targets) = (recording.progress(), recording.targets());
                        caller.reply(Ok(Status {
                            state: State::Recording,
                            progress,
                            targets,
                            ..Status::default()
                        }));
                    }
                }
            }
            while let Some((_, name, caller)) = due.pop_front_if(|(time, ..)| *time <= Instant::now()) {
                snapshot(&mut recording, folder.join(name), caller, snapshots);
            }
        };
        finish(recording, stop, &ending)
    })
}

fn snapshot<'scope>(
    recording: &mut Recording,
    path: PathBuf,
    mut caller: Caller,
    threads: &'scope Scope<'scope, '_>,
) {
    let snapshot = recording.snapshot();
    threads.spawn(move || {
        let save = || {
            let ((snapshot, progress), mut output) = (snapshot?, Output::at(&path)?);
            snapshot.save(output.file()).map_err(|cause| cannot_write(&path, cause))?;
            output.keep()?;
            Ok(progress)
        };
        caller.reply(save());
    });
}

fn finish(recording: Recording, stop: Stop, ending: &Path) -> Result<()> {
    let finished = recording.finish();
    let error = finished.saved.err().map(|error| format!("{error:#}"));
    let status = Status {
        state: State::Ended(stop),
        progress: finished.progress,
        targets: Vec::new(),
        notices: finished.notices,
        error,
    };
    Ok(fs::File::options().write(true).open(ending)?.write_all(&serde_json::to_vec(&status)?)?)
}
