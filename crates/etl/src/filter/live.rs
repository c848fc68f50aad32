//! The filter for a stream that cannot be read twice.

use std::time::Duration;

use tracesift_trace::Targets;

use super::{Filter, Selection, Survey};
use crate::header::{Clock, Header};
use crate::record::{Record, Records};

/// The opening rundown is over once this long has passed without a thread being listed.
const QUIET_NS: u64 = 500_000_000;
const PATIENCE_NS: u64 = LiveFilter::PATIENCE.as_nanos() as u64;
const MAX_HELD_BYTES: usize = 64 << 20;

/// Holds the first records back until the opening rundown is over, and then is a [`Filter`].
#[derive(Debug)]
pub struct LiveFilter {
    filter: Filter,
    clock: Clock,
    opening: Option<Box<Opening>>,
}

#[derive(Debug)]
struct Opening {
    survey: Survey,
    held: Records,
    first_tick: Option<u64>,
}

impl LiveFilter {
    /// How long records are held back if no rundown comes.
    pub const PATIENCE: Duration = Duration::from_secs(3);

    pub fn new(selection: Selection, header: &Header) -> Self {
        // Pages that are never written cost nothing.
        let held = Records::with_capacity(MAX_HELD_BYTES + (1 << 17));
        let opening = Opening { survey: Survey::default(), held, first_tick: None };
        Self {
            filter: Filter::unprepared(selection, header),
            clock: header.clock(),
            opening: Some(Box::new(opening)),
        }
    }

    #[inline]
    pub fn push(&mut self, record: &Record<'_>, emit: &mut impl FnMut(&Record<'_>)) {
        let Some(opening) = &mut self.opening else { return self.filter.push(record, emit) };
        opening.survey.observe(record);
        opening.held.push(record);
        let first = *opening.first_tick.get_or_insert(record.time);
        let (since, limit_ns) =
            opening.survey.last_rundown_tick.map_or((first, PATIENCE_NS), |tick| (tick, QUIET_NS));
        if self.clock.span_ns(record.time.saturating_sub(since)) > limit_ns
            || opening.held.byte_len() > MAX_HELD_BYTES
        {
            self.release(emit);
        }
    }

    /// Stops holding records back. It must be called at the end, in case the stream was short.
    pub fn release(&mut self, emit: &mut impl FnMut(&Record<'_>)) {
        if let Some(opening) = self.opening.take() {
            self.filter.prepare(&opening.survey);
            opening.held.iter().for_each(|record| self.filter.push(&record, emit));
        }
    }

    /// Whether records are still held back, so that [`LiveFilter::targets`] knows no process yet.
    pub fn is_opening(&self) -> bool {
        self.opening.is_some()
    }

    pub fn targets(&mut self) -> &mut Targets {
        &mut self.filter.targets
    }
}
