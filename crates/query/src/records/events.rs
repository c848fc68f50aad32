//! Lists events.

use std::fmt::Write;
use std::ops::Range;

use tracesift_parallel::cores;
use tracesift_trace::Id;

use super::FieldText;
use super::weigh::indexes_during;
use crate::{Engine, Selection};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EventFilter {
    /// Its weight plays no part.
    pub selection: Selection,
    /// Indexes in [`Census::event_kinds`](crate::Census). `None` is every kind.
    pub kinds: Option<Vec<usize>>,
    /// Text that the event's name or its fields must hold, in any letter case.
    pub search: String,
}

/// Fewer events are searched sooner than a thread starts.
const LEAST_SHARE: usize = 1 << 12;

impl Engine {
    /// All of [`Engine::events`], searched on every core.
    pub fn all_events(&self, filter: &EventFilter) -> Vec<usize> {
        let all = self.event_indexes(filter);
        let share = all.len().div_ceil(cores()).max(LEAST_SHARE);
        let parts = Vec::from_iter(all.clone().step_by(share).map(|start| start..all.end.min(start + share)));
        let search = |part: &Range<usize>| Vec::from_iter(self.events_among(part.clone(), filter));
        tracesift_parallel::map(cores(), &parts, search).concat()
    }

    /// The indexes of the events that pass a filter, in time order.
    pub fn events(&self, filter: &EventFilter) -> impl Iterator<Item = usize> {
        self.events_among(self.event_indexes(filter), filter)
    }

    fn event_indexes(&self, filter: &EventFilter) -> Range<usize> {
        indexes_during(&self.trace().events.rows, &filter.selection.time_ns, |event| event.time_ns)
    }

    fn events_among(&self, indexes: Range<usize>, filter: &EventFilter) -> impl Iterator<Item = usize> {
        let (trace, census) = (self.trace(), self.census());
        let chosen = self.thread_mask(&filter.selection);
        let search = filter.search.trim().to_lowercase();
        let mut wanted = vec![filter.kinds.is_none(); census.event_kinds.len()];
        for &kind in filter.kinds.iter().flatten() {
            wanted[kind] = true;
        }
        let named: Vec<bool> =
            census.event_kinds.iter().map(|kind| kind.full_name().to_lowercase().contains(&search)).collect();
        let mut text = String::new();
        indexes.filter(move |&index| {
            let event = &trace.events.rows[index];
            let kind = census.kind_of_type[event.kind.index()];
            let mut fields_match = || {
                text.clear();
                write!(text, "{}", FieldText(trace, event)).expect("a string takes any text");
                if text.is_ascii() {
                    text.make_ascii_lowercase();
                } else {
                    text = text.to_lowercase();
                }
                text.contains(&search)
            };
            wanted[kind] && chosen[event.thread.index()] && (named[kind] || fields_match())
        })
    }
}
