//! Has .NET runtimes name the code that they compile, which no file on disk can.

use tracesift_plan::{Guid, Provider, Source, known};
use windows_sys::Win32::System::Diagnostics::Etw::{CONTROLTRACE_HANDLE, MAX_EVENT_FILTER_PID_COUNT};

use crate::Error;
use crate::providers::Resolved;

const MODULES_AND_METHODS: u64 = 0x18;
const LIST_AT_START: u64 = 0x40;
/// The level of the method events that carry names.
const VERBOSE: u8 = 5;

fn provider(guid: Guid, keywords: u64) -> Resolved {
    let settings = Provider { keywords, level: VERBOSE, ..Provider::new(Source::Guid(guid)) };
    // Any suspended .NET app on the machine would delay each recording, and a rundown covers the gap.
    Resolved { label: "the names of .NET methods".into(), guid, settings, pids: Vec::new(), patience_ms: 0 }
}

/// Widens a session's providers to tell of each method that is compiled from now on.
pub fn name_new_methods(providers: &mut Vec<Resolved>) {
    match providers.iter_mut().find(|provider| provider.guid == known::DOTNET_RUNTIME) {
        Some(Resolved { settings, .. }) => {
            settings.keywords |= MODULES_AND_METHODS;
            settings.level = settings.level.max(VERBOSE);
        }
        None => providers.push(provider(known::DOTNET_RUNTIME, MODULES_AND_METHODS)),
    }
}

/// Has these processes, or all, list the methods that they have compiled already.
pub fn name_old_methods(session: CONTROLTRACE_HANDLE, pids: Option<&[u32]>) -> Result<(), Error> {
    let groups =
        pids.map_or(vec![&[][..]], |pids| pids.chunks(MAX_EVENT_FILTER_PID_COUNT as usize).collect());
    let rundown = provider(known::DOTNET_RUNDOWN, MODULES_AND_METHODS | LIST_AT_START);
    groups.into_iter().try_for_each(|pids| Resolved { pids: pids.to_vec(), ..rundown.clone() }.pulse(session))
}
