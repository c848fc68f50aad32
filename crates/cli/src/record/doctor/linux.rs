//! What Linux allows this user.

use tracesift_perf::Capabilities;

use super::Check;
use crate::terminal::units;

/// Below this for each CPU, fast rates copy less of each stack and lose samples sooner.
const AMPLE_BUFFER_BYTES: u64 = 2 << 20;

pub fn checks() -> Vec<Check> {
    let allowed = match tracesift_perf::capabilities() {
        Ok(allowed) => allowed,
        Err(error) => return vec![Check::failed("Sampling", error)],
    };
    let Capabilities { paranoid, max_rate_hz, .. } = allowed;
    let either = |name, is_allowed, yes, no, remedy| {
        if is_allowed { Check::ok(name, yes) } else { Check::limited(name, no, remedy) }
    };
    vec![
        Check::ok("Sampling", format!("up to {max_rate_hz} Hz; perf_event_paranoid is {paranoid}")),
        kernel(&allowed),
        either(
            "Deep stacks",
            allowed.deep_stacks,
            "BPF copies the stacks that pass 64 KB",
            "a stack past 64 KB is whole only with frame pointers",
            "record with sudo, on a kernel with BPF and BTF",
        ),
        either(
            "Whole machine",
            allowed.whole_machine,
            "--all and other users' processes can be recorded",
            "only this user's processes can be recorded",
            "record with sudo",
        ),
        either(
            "CPU counters",
            allowed.hardware_counters,
            "`tracesift counters` lists them",
            "none in hardware; sampling does not need them",
            "in a virtual machine, turn its virtual PMU on",
        ),
        buffers(allowed.buffer_limit),
    ]
}

fn kernel(allowed: &Capabilities) -> Check {
    const NAME: &str = "Kernel frames";
    match (allowed.kernel_frames, allowed.kernel_names) {
        (true, true) => Check::ok(NAME, "recorded with names, and so are the stacks of waits"),
        (true, false) => Check::limited(
            NAME,
            "recorded without names",
            "record with sudo, or run `sudo sysctl kernel.kptr_restrict=0`",
        ),
        (false, _) => Check::limited(
            NAME,
            "user frames only, and waits have no stacks",
            "record with sudo, or run `sudo sysctl kernel.perf_event_paranoid=1`",
        ),
    }
}

fn buffers(limit: Option<u64>) -> Check {
    const NAME: &str = "Buffers";
    let Some(bytes) = limit else { return Check::ok(NAME, "no limit on locked memory") };
    let cpus = tracesift_parallel::cores() as u64;
    let detail = format!("{} of locked memory", units::bytes(bytes));
    if bytes / cpus >= AMPLE_BUFFER_BYTES {
        Check::ok(NAME, detail)
    } else {
        Check::limited(NAME, detail + ", which is little for rates above 1000 Hz", "raise `ulimit -l`")
    }
}
