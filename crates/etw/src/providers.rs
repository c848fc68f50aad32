//! Turns the plan's providers on in a session.

use tracesift_plan::{Filter, Filters, Guid, Plan, Provider, Source};
use tracesift_trace::Info;
use windows_sys::Win32::System::Diagnostics::Etw::*;

use crate::catalog::{RegisteredProvider, provider_keywords, registered_providers};
use crate::error::{Call, Error};
use crate::session::windows_guid;
use crate::system::wide;
use crate::tolerate;

/// How long processes get to log their state. .NET lists every method before it answers.
const CAPTURE_TIMEOUT_MS: u32 = 30_000;
/// Waiting makes sure that an attached target is logging before the recording is said to run.
const ENABLE_TIMEOUT_MS: u32 = 5000;

/// A provider whose GUID and keyword bits are known.
#[derive(Clone)]
pub struct Resolved {
    /// As the user wrote it.
    pub label: String,
    pub guid: Guid,
    pub settings: Provider,
    /// The only processes in which to enable it. Empty for all.
    pub pids: Vec<u32>,
    /// How long to wait for the processes that hold it to start logging.
    pub patience_ms: u32,
}

/// Looks up what the plan gives only by name. What a profile can do without is skipped, with a notice.
pub fn resolve(plan: &Plan, info: &mut Info) -> Result<Vec<Resolved>, Error> {
    let mut registered = None;
    let mut resolved = Vec::<Resolved>::new();
    for provider in plan.session_providers() {
        let Some(new) = tolerate(provider.strict, info, resolve_one(provider, &mut registered))? else {
            continue;
        };
        match resolved.iter_mut().find(|known| known.guid == new.guid) {
            // A second call for one provider would replace the first.
            Some(known) => _ = known.settings.merge(new.settings),
            None => resolved.push(new),
        }
    }
    Ok(resolved)
}

fn resolve_one(
    mut provider: Provider,
    registered: &mut Option<Vec<RegisteredProvider>>,
) -> Result<Resolved, Error> {
    let label = provider.source.to_string();
    let guid = match provider.source.guid() {
        Some(guid) => guid,
        None if provider.source.is_linux() => return Err(Error::LinuxSource(label)),
        None => {
            let all = match registered {
                Some(all) => all,
                None => registered.insert(registered_providers()?),
            };
            let found = all.iter().find(|known| known.name.eq_ignore_ascii_case(&label));
            found.ok_or_else(|| Error::UnknownProvider(label.clone()))?.guid
        }
    };
    if !provider.keyword_names.is_empty() {
        let keywords = provider_keywords(guid)?;
        let mut mask = if provider.keywords == u64::MAX { 0 } else { provider.keywords };
        for name in std::mem::take(&mut provider.keyword_names) {
            let keyword = keywords.iter().find(|keyword| keyword.name.eq_ignore_ascii_case(&name));
            mask |= keyword.ok_or(Error::UnknownKeyword { provider: label.clone(), keyword: name })?.mask;
        }
        provider.keywords = mask;
    }
    provider.source = Source::Guid(guid);
    Ok(Resolved { label, guid, settings: provider, pids: Vec::new(), patience_ms: ENABLE_TIMEOUT_MS })
}

impl Resolved {
    pub fn start(&self, session: CONTROLTRACE_HANDLE) -> Result<(), Error> {
        if !self.settings.capture_only {
            self.control(
                session,
                EVENT_CONTROL_CODE_ENABLE_PROVIDER,
                self.settings.keywords,
                self.patience_ms,
            )?;
        }
        self.capture(session, self.settings.capture_on_start)
    }

    /// Turns the provider on and off again, for one that logs its state as it is enabled.
    pub fn pulse(&self, session: CONTROLTRACE_HANDLE) -> Result<(), Error> {
        let enabled = self.control(
            session,
            EVENT_CONTROL_CODE_ENABLE_PROVIDER,
            self.settings.keywords,
            CAPTURE_TIMEOUT_MS,
        );
        enabled.and(self.control(session, EVENT_CONTROL_CODE_DISABLE_PROVIDER, 0, 0))
    }

    /// Asks the provider to log its present state, if there are keywords for that.
    pub fn capture(&self, session: CONTROLTRACE_HANDLE, keywords: Option<u64>) -> Result<(), Error> {
        let Some(keywords) = keywords else { return Ok(()) };
        let (usual, only_for_this) = (self.settings.keywords, self.settings.capture_only);
        // The state's events reach the session only under keywords that are enabled.
        let widens = only_for_this || keywords & !usual != 0;
        if widens {
            self.control(session, EVENT_CONTROL_CODE_ENABLE_PROVIDER, usual | keywords, CAPTURE_TIMEOUT_MS)?;
        }
        let captured = self.control(session, EVENT_CONTROL_CODE_CAPTURE_STATE, keywords, CAPTURE_TIMEOUT_MS);
        if widens {
            let back = if only_for_this {
                EVENT_CONTROL_CODE_DISABLE_PROVIDER
            } else {
                EVENT_CONTROL_CODE_ENABLE_PROVIDER
            };
            self.control(session, back, usual, 0)?;
        }
        captured
    }

    fn control(
        &self,
        session: CONTROLTRACE_HANDLE,
        action: u32,
        keywords: u64,
        timeout_ms: u32,
    ) -> Result<(), Error> {
        let Provider { level, stack, filters, .. } = &self.settings;
        let mut filters = encoded(filters);
        if !self.pids.is_empty() {
            filters
                .push((EVENT_FILTER_TYPE_PID, self.pids.iter().flat_map(|pid| pid.to_le_bytes()).collect()));
        }
        let describe = |(kind, bytes): &(u32, Vec<u8>)| EVENT_FILTER_DESCRIPTOR {
            Ptr: bytes.as_ptr() as u64,
            Size: bytes.len() as u32,
            Type: *kind,
        };
        let mut descriptors: Vec<_> = filters.iter().map(describe).collect();
        let parameters = ENABLE_TRACE_PARAMETERS {
            Version: ENABLE_TRACE_PARAMETERS_VERSION_2,
            EnableProperty: if *stack { EVENT_ENABLE_PROPERTY_STACK_TRACE } else { 0 },
            EnableFilterDesc: if descriptors.is_empty() {
                std::ptr::null_mut()
            } else {
                descriptors.as_mut_ptr()
            },
            FilterDescCount: descriptors.len() as u32,
            ..Default::default()
        };
        let guid = windows_guid(self.guid);
        // SAFETY: the descriptors, and the bytes they point to, have the stated sizes and outlive the call.
        let code =
            unsafe { EnableTraceEx2(session, &guid, action, *level, keywords, 0, timeout_ms, &parameters) };
        Call::Enable(self.label.clone()).check(code)
    }
}

/// Each filter's type, and its structure with the array at its end.
fn encoded(filters: &Filters) -> Vec<(u32, Vec<u8>)> {
    let ids = |filter: &Filter<u16>| {
        let words = [filter.filter_in.into(), filter.values.len() as u16]
            .into_iter()
            .chain(filter.values.iter().copied());
        words.flat_map(u16::to_le_bytes).collect::<Vec<u8>>()
    };
    let head = |any_keyword: u64, level: u8, filter_in: bool| {
        [&any_keyword.to_le_bytes()[..], &[0; 8], &[level, filter_in.into()]].concat()
    };
    let names = |filter: &Filter<String>| {
        let mut bytes = head(0, 0, filter.filter_in);
        bytes.extend((filter.values.len() as u16).to_le_bytes());
        bytes.extend(filter.values.iter().flat_map(|name| name.bytes().chain([0])));
        bytes
    };
    let level = |(level, filter): &(u8, Filter<u64>)| {
        let mut bytes = head(filter.values.iter().fold(0, |all, mask| all | mask), *level, filter.filter_in);
        bytes.resize(size_of::<EVENT_FILTER_LEVEL_KW>(), 0);
        bytes
    };
    let executables = |list: &String| wide(list).into_iter().flat_map(u16::to_le_bytes).collect();
    let all = [
        (EVENT_FILTER_TYPE_EVENT_ID, filters.event_ids.as_ref().map(ids)),
        (EVENT_FILTER_TYPE_EVENT_NAME, filters.event_names.as_ref().map(names)),
        (EVENT_FILTER_TYPE_STACKWALK, filters.stack_ids.as_ref().map(ids)),
        (EVENT_FILTER_TYPE_STACKWALK_NAME, filters.stack_names.as_ref().map(names)),
        (EVENT_FILTER_TYPE_STACKWALK_LEVEL_KW, filters.stack_level.as_ref().map(level)),
        (EVENT_FILTER_TYPE_EXECUTABLE_NAME, filters.executables.as_ref().map(executables)),
    ];
    all.into_iter().filter_map(|(kind, bytes)| Some((kind, bytes?))).collect()
}
