//! What the fuzz targets share.

pub mod seeds;
pub mod sift;

use std::hint::black_box;

use tracesift_query::{Engine, FieldText, Grouping, Limits, Query, Selection};
use tracesift_trace::Trace;

/// Asks what the reading commands do, since a reader must give only traces that can be queried.
pub fn query(trace: Trace) {
    let Ok(engine) = Engine::checked(trace) else { return };
    black_box((engine.facts(), engine.gaps(&Selection::default())));
    for choice in engine.census().weights.iter().take(3) {
        let query = Query {
            selection: Selection { weight: choice.weight, ..Selection::default() },
            ..Query::default()
        };
        black_box(engine.answer(&query).rows(&[], Limits { rows: 100, ..Limits::NONE }));
        black_box([Grouping::Function, Grouping::Thread, Grouping::File].map(|by| engine.sheet(&query, by)));
    }
    for event in &engine.trace().events.rows {
        black_box(FieldText(engine.trace(), event).to_string());
    }
}
