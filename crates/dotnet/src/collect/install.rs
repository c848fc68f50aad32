//! Unpacks the agent, and says how to make a runtime load it.

use std::ffi::OsString;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tracesift_dotnet_agent::LIBRARY;
use tracesift_dotnet_agent::protocol::{CHANNEL_VARIABLE, CLASS_ID, SETTINGS_VARIABLE, Settings, publish};

use super::Channel;

/// Puts the agent into a folder that only the user can write to, unless it is there. Gives its path.
pub fn install(folder: &Path) -> Result<PathBuf> {
    ensure!(!LIBRARY.is_empty(), "tracing .NET calls needs an x86-64 processor; traces can be read anywhere");
    // Named by its content, since processes may still have an older agent loaded.
    let name = format!("dotnet-agent-{:016x}", rustc_hash::FxBuildHasher.hash_one(LIBRARY));
    let path = folder.join(name).with_extension(std::env::consts::DLL_EXTENSION);
    let is_there = || std::fs::read(&path).is_ok_and(|content| content == LIBRARY);
    if !is_there() {
        let published = publish(&path, LIBRARY).or_else(|error| if is_there() { Ok(()) } else { Err(error) });
        published.with_context(|| format!("cannot unpack the .NET agent to {path:?}"))?;
    }
    Ok(path)
}

/// The variables that make a process, and its children, load the agent and join a channel.
pub fn environment(agent: &Path, channel: &Channel, settings: &Settings) -> Vec<(String, OsString)> {
    let mut variables = Vec::new();
    let families: &[&str] = if cfg!(windows) { &["CORECLR", "COR"] } else { &["CORECLR"] };
    for family in families {
        variables.push((format!("{family}_ENABLE_PROFILING"), "1".into()));
        variables.push((format!("{family}_PROFILER"), CLASS_ID.into()));
        variables.extend(["PATH", "PATH_64"].map(|name| (format!("{family}_PROFILER_{name}"), agent.into())));
    }
    variables.push((CHANNEL_VARIABLE.into(), channel.folder().into()));
    variables.push((SETTINGS_VARIABLE.into(), settings.encode().into()));
    // Left to itself, the JIT turns a last call into a jump, which hides the caller's result, and a
    // recursive one into a loop, which hides the call.
    let options = ["DOTNET_TailCallOpt", "DOTNET_TailCallLoopOpt"].into_iter();
    variables.extend(
        options.filter(|name| std::env::var_os(name).is_none()).map(|name| (name.into(), "0".into())),
    );
    variables
}
