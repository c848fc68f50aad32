//! What this machine lets this user record.

use perf_event_open_sys::bindings as sys;

use crate::kernel::event::{Attributes, Event, Subject};
use crate::kernel::settings;
use crate::{Error, bpf};

#[derive(Clone, Debug)]
pub struct Capabilities {
    /// `kernel.perf_event_paranoid`.
    pub paranoid: i32,
    pub max_rate_hz: u32,
    /// Samples in the kernel, and with them the stacks of waits.
    pub kernel_frames: bool,
    /// `/proc/kallsyms` shows its addresses.
    pub kernel_names: bool,
    /// BPF may copy the stacks that are deeper than the kernel's own 64 KB copy.
    pub deep_stacks: bool,
    pub whole_machine: bool,
    pub hardware_counters: bool,
    /// The bytes that all sample buffers may take together; `None` for no limit.
    pub buffer_limit: Option<u64>,
}

/// Tries each ability. Fails if nothing can be recorded at all.
pub fn capabilities() -> Result<Capabilities, Error> {
    let cpus = settings::online_cpus()?;
    let opens = |attributes: Attributes, subject| Event::open(&attributes, subject, cpus[0], None);
    opens(Attributes::dummy(), Subject::own()).map_err(Error::of_first_event)?;
    let cycles = Attributes::new(sys::PERF_TYPE_HARDWARE, sys::PERF_COUNT_HW_CPU_CYCLES.into());
    Ok(Capabilities {
        paranoid: settings::paranoid(),
        max_rate_hz: settings::max_rate_hz(),
        kernel_frames: settings::may_see_kernel(cpus[0]),
        kernel_names: settings::kernel_text_address().is_some(),
        deep_stacks: bpf::Copier::load(&cpus, bpf::KERNEL_COPY_BYTES, false).is_ok(),
        whole_machine: opens(Attributes::dummy(), Subject::Machine).is_ok(),
        hardware_counters: opens(cycles, Subject::own()).is_ok(),
        buffer_limit: settings::lockable_bytes(cpus.len()),
    })
}
