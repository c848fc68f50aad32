//! Turns the agent's clock ticks into nanoseconds since the start of the recording.

use std::time::{Duration, Instant};

use tracesift_dotnet_agent::protocol::clock::Clock;

/// Long enough for an error of a few parts in a million.
const MEASURING_TIME: Duration = Duration::from_millis(20);

pub struct Timebase {
    clock: Clock,
    origin: (Instant, u64),
    scale: Option<Scale>,
}

#[derive(Clone, Copy)]
pub struct Scale {
    origin_ticks: u64,
    /// With 32 binary places.
    ns_per_tick: u64,
}

impl Scale {
    #[inline(always)]
    pub fn ns(self, ticks: u64) -> u64 {
        ((u128::from(ticks.saturating_sub(self.origin_ticks)) * u128::from(self.ns_per_tick)) >> 32) as u64
    }
}

impl Timebase {
    pub fn start() -> Self {
        let clock = Clock::best();
        Self { clock, origin: read_both(clock), scale: None }
    }

    /// Measured at the first use, over the time since the start.
    pub fn scale(&mut self) -> Scale {
        *self.scale.get_or_insert_with(|| {
            std::thread::sleep(MEASURING_TIME.saturating_sub(self.origin.0.elapsed()));
            let (now, ticks) = read_both(self.clock);
            let elapsed_ticks = u128::from(ticks.saturating_sub(self.origin.1).max(1));
            let ns_per_tick = (((now - self.origin.0).as_nanos() << 32) / elapsed_ticks) as u64;
            Scale { origin_ticks: self.origin.1, ns_per_tick }
        })
    }

    pub fn now_ns(&mut self) -> u64 {
        let ticks = self.clock.ticks();
        self.scale().ns(ticks)
    }
}

/// Reads both clocks several times, and keeps the pair that was least interrupted.
fn read_both(clock: Clock) -> (Instant, u64) {
    let attempts = [(); 8].map(|()| {
        let (before, now, after) = (clock.ticks(), Instant::now(), clock.ticks());
        (after.abs_diff(before), now, before.midpoint(after))
    });
    let (_, now, ticks) = attempts.into_iter().fold(attempts[0], std::cmp::min);
    (now, ticks)
}
