//! The providers that the user asked for, as EventPipe knows them.

use tracesift_plan::{Provider, Source, known};
use tracesift_trace::{Info, Trace};

use super::VERBOSE;
use crate::channel::SessionProvider;

pub struct Wanted(Vec<(SessionProvider, Provider)>);

impl Wanted {
    pub fn new(providers: &[Provider], info: &mut Info) -> Self {
        let mut wanted = Vec::new();
        for provider in providers.iter().filter(|provider| !provider.capture_only) {
            let guid = provider.source.guid();
            let guid =
                guid.map(|guid| if guid == known::DOTNET_PSEUDO { known::DOTNET_RUNTIME } else { guid });
            // EventPipe goes by names alone, and minds their letter case.
            let name = match (guid.and_then(known::name_of), &provider.source) {
                (Some(name), _) => name,
                (None, Source::Hashed(name) | Source::Registered(name)) => name,
                (None, source) => {
                    let text = format!(
                        "{source} was not recorded: on Linux, .NET knows its providers only by name."
                    );
                    info.notice(text, "Give the EventSource's name.");
                    continue;
                }
            };
            let (keywords, level) = (provider.keywords, provider.level.min(VERBOSE));
            wanted.push((SessionProvider { name: name.into(), keywords, level }, provider.clone()));
        }
        Self(wanted)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn for_session(&self) -> Vec<SessionProvider> {
        self.0.iter().map(|(provider, _)| provider.clone()).collect()
    }

    pub fn has_stacks(&self) -> bool {
        self.0.iter().any(|(_, provider)| provider.stack)
    }

    /// Whether an event is kept with its stack, or without; `None` if it is not wanted.
    pub fn keeps_stack(&self, provider: &str, id: u16, name: &str) -> Option<bool> {
        let (_, Provider { stack, filters, .. }) = self.0.iter().find(|(known, _)| known.name == provider)?;
        let passes = |ids: &Option<tracesift_plan::Filter<u16>>,
                      names: &Option<tracesift_plan::Filter<String>>| {
            ids.as_ref().is_none_or(|filter| filter.passes(&id))
                && names
                    .as_ref()
                    .is_none_or(|filter| filter.values.iter().any(|known| known == name) == filter.filter_in)
        };
        passes(&filters.event_ids, &filters.event_names)
            .then(|| *stack && passes(&filters.stack_ids, &filters.stack_names))
    }

    /// No runtime says that it lacks a provider, so a misspelled name shows only by its silence.
    pub fn note_silent(&self, trace: &mut Trace) {
        let is_silent = |name: &&str| trace.event_types.rows().iter().all(|kind| kind.provider != *name);
        let silent: Vec<&str> =
            self.0.iter().map(|(provider, _)| &*provider.name).filter(is_silent).collect();
        if !silent.is_empty() {
            trace.info.notice(
                format!(
                    "No events came from {}. On Linux, only a .NET program has such providers.",
                    silent.join(", ")
                ),
                "Check the name with its letter case, the keywords and the level.",
            );
        }
    }
}
