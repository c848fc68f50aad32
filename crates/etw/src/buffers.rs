//! Sizes the kernel's buffers. ETW cannot add any while it logs a sample, so they must be there first.

use tracesift_plan::{Buffers, Plan};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pool {
    pub buffer_kb: u32,
    pub least: u32,
    pub most: u32,
}

/// A sample and the two halves of a stack of some 50 frames.
const SAMPLE_BYTES: u64 = 512;
/// What a busy processor logs a second for switches and wake-ups with their stacks.
const SWITCH_BYTES_A_SECOND: u64 = 4 << 20;
/// A guess for anything else that the plan turns on.
const OTHER_BYTES_A_SECOND: u64 = 1 << 20;
/// How long the consumer may stall without a loss.
const SECONDS_HELD: u64 = 3;
/// For the list of every process, thread and image with which a session starts.
const RUNDOWN_BYTES: u64 = 8 << 20;

impl Pool {
    pub fn for_plan(plan: &Plan, rate_hz: u32, cpus: u32, memory_bytes: u64) -> Self {
        let has_more =
            !(plan.providers.is_empty() && plan.system_keywords.is_empty() && plan.counters.is_empty());
        let per_cpu = u64::from(rate_hz) * SAMPLE_BYTES
            + u64::from(plan.records_switches()) * SWITCH_BYTES_A_SECOND
            + u64::from(has_more) * OTHER_BYTES_A_SECOND;
        // Each processor then fills some eight buffers a second.
        let buffer_kb = (per_cpu / 8 / 1024).next_power_of_two().clamp(64, 1024);
        let asked_kb = plan.collectors.iter().filter_map(|collector| collector.buffer_size_kb).max();
        let buffer_kb = buffer_kb.max(asked_kb.unwrap_or(0).into()).min(16 << 10);

        let asked = plan.collectors.iter().map(|collector| match collector.buffers {
            Some(Buffers::Count(count)) => {
                u64::from(count) * u64::from(collector.buffer_size_kb.unwrap_or(64)) * 1024
            }
            // A share of memory sizes WPR's ring for a whole recording. These buffers are only a queue.
            Some(Buffers::Share { .. }) | None => 0,
        });
        let needed = RUNDOWN_BYTES + per_cpu * u64::from(cpus) * SECONDS_HELD;
        // The pool cannot be paged out.
        let bytes = needed.max(asked.max().unwrap_or(0)).min(memory_bytes / 32);
        let least = (bytes.div_ceil(buffer_kb * 1024) as u32).max(2 * cpus + 2);
        Self { buffer_kb: buffer_kb as u32, least, most: 2 * least }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(pool: Pool) -> u64 {
        u64::from(pool.least) * u64::from(pool.buffer_kb) * 1024
    }

    #[test]
    fn the_pool_grows_with_rate_and_processors_up_to_a_share_of_memory() {
        let size = |cswitch, rate_hz, cpus, gigabytes: u64| {
            bytes(Pool::for_plan(&Plan { cswitch, ..Plan::default() }, rate_hz, cpus, gigabytes << 30))
        };
        let usual = size(false, 1000, 8, 16);
        assert!((16 << 20..32 << 20).contains(&usual));
        assert!(size(false, 8000, 8, 16) > 4 * usual && size(false, 1000, 64, 16) > 4 * usual);
        assert!(size(true, 1000, 8, 16) > 4 * usual);
        assert_eq!(size(true, 8000, 64, 8), 256 << 20);
    }
}
