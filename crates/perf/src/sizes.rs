//! How large the rings and the stack copies are.

use tracesift_plan::Plan;

use crate::bpf::KERNEL_COPY_BYTES;

/// The size of each CPU's sample ring, where that much may be locked.
pub fn ring_bytes(plan: &Plan, rate_hz: u32, cpus: usize) -> usize {
    const ALL_RINGS: usize = 256 << 20;
    let only_timer =
        *plan == Plan { rate_hz: plan.rate_hz, stack_cache: plan.stack_cache, ..Plan::default() };
    let wanted = if only_timer && rate_hz <= 2000 { 8 << 20 } else { 16 << 20 };
    (ALL_RINGS / cpus.next_power_of_two()).clamp(2 << 20, wanted)
}

/// A sample takes this much of the ring however shallow its stack is. It is the most that leaves the
/// recorder a few milliseconds to get a CPU.
pub fn kernel_copy_bytes(ring_bytes: usize, rate_hz: u32) -> u32 {
    const HELD_MS: usize = 3;
    let samples = (rate_hz as usize * HELD_MS).div_ceil(1000).max(4);
    (ring_bytes / samples / 1024 * 1024).clamp(8 << 10, KERNEL_COPY_BYTES as usize) as u32
}

/// The deepest stack that BPF copies. The target pays for the copy, so it is held to a gigabyte a second.
pub fn deep_copy_bytes(ring_bytes: usize, rate_hz: u32) -> u32 {
    ((1 << 30) / rate_hz).min(ring_bytes as u32 / 4).max(KERNEL_COPY_BYTES)
}
