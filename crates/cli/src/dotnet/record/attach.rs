//! Reaching a process that is already running.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use tracesift_dotnet::collect::{Attachment, CLASS_ID_BYTES, LeftAlone, Refusal};
use tracesift_record::Target;
use tracesift_record::process::{self, Process};
use tracesift_record::session::home;
use tracesift_runtimes::channel::{self, Channel, Problem};
use tracesift_trace::Info;

use crate::terminal::{units, warn};

/// How many of those left alone a trace names, since every view shows its notices.
const NAMES_IN_NOTICE: usize = 5;

/// The one process that the user means.
pub fn find(target: &Target) -> Result<Process> {
    let name = match target {
        Target::Pid(pid) => {
            return process::find(*pid).with_context(|| format!("no running process has the id {pid}"));
        }
        Target::Name(name) => name,
        Target::WholeMachine => bail!("calls are traced in one process at a time; give its id or name"),
    };
    let mut found = process::list(|pid| pid != std::process::id())?;
    found.retain(|process| process.is_named(name));
    if found.len() > 1 {
        let pids: Vec<String> = found.iter().map(|process| process.pid.to_string()).collect();
        bail!("several processes are named {name:?} ({}); choose one by its id", pids.join(", "));
    }
    found.pop().with_context(|| {
        format!("no running process is named {name:?}; one started as `dotnet app.dll` is named \"dotnet\"")
    })
}

pub fn attach(process: &Process) -> Result<Attachment> {
    #[cfg(unix)]
    check_owner(process.pid)?;
    Attachment::new(&home()?, &format!("{}-{}", process.pid, process.started), |agent, data| {
        let attached = Channel::open(process.pid)?.attach_profiler(CLASS_ID_BYTES, agent, data);
        attached.map_err(|error| explain(error, agent))
    })
}

/// Root too is refused: the agent shares memory and files with tracesift, which that user could then write.
#[cfg(unix)]
fn check_owner(pid: u32) -> Result<()> {
    use std::os::unix::fs::MetadataExt;
    let owner = |pid| std::fs::metadata(format!("/proc/{pid}")).map(|folder| folder.uid()).ok();
    match owner(pid) {
        Some(uid) if Some(uid) != owner(std::process::id()) => bail!(
            "process {pid} belongs to another user; trace it as that user, with `sudo -Hu '#{uid}' tracesift …`"
        ),
        _ => Ok(()),
    }
}

fn explain(error: channel::Error, agent: &str) -> anyhow::Error {
    const HAS_PROFILER: u32 = 0x8013_136a;
    const CANNOT_LOAD: u32 = 0x8007_007e;
    let Problem::Refused(code) = error.problem else { return error.into() };
    let problem = match code {
        HAS_PROFILER => {
            "has a profiler already, and takes only one; if tracesift started it, use --session or \
             --global, and if it attached before, use the same build and TRACESIFT_HOME"
                .into()
        }
        CANNOT_LOAD => format!(
            "cannot load {agent:?}; if it is in a container, run tracesift in there, and else set TRACESIFT_HOME \
             to a folder that it can use"
        ),
        _ if code == Refusal::OldRuntime as u32 => {
            "runs on a .NET before 8, which cannot be attached to; start it with `tracesift dotnet start`"
                .into()
        }
        _ if code == Refusal::NoRejit as u32 => {
            "may not have its methods compiled anew; start it without DOTNET_ProfAPI_RejitOnAttach=0".into()
        }
        _ if code == Refusal::NoChannel as u32 => {
            "cannot write to tracesift's folder; set TRACESIFT_HOME to one that it can".into()
        }
        _ => return error.into(),
    };
    anyhow!("process {} {problem}", error.pid)
}

/// Lists what is not traced though it was chosen, and notes it in the trace.
pub fn report(left_alone: &[LeftAlone], info: &mut Info) {
    let mut by_reason = BTreeMap::<&str, Vec<&str>>::new();
    left_alone.iter().for_each(|it| by_reason.entry(&it.reason).or_default().push(&it.name));
    for (reason, mut names) in by_reason {
        names.dedup();
        warn(format!("left alone, as {reason}: {}", names.join(", ")));
        let more = names.len().saturating_sub(NAMES_IN_NOTICE);
        let rest = if more > 0 { format!(" and {} more", units::count(more as u64)) } else { String::new() };
        let text = format!("Not traced, as {reason}: {}{rest}.", names[..names.len() - more].join(", "));
        info.notice(text, "Have `tracesift dotnet trace` or `dotnet start` launch the program.");
    }
}
