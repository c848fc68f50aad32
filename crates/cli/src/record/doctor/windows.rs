//! What Windows allows this user.

use super::Check;

pub fn checks() -> Vec<Check> {
    let allowed = match tracesift_etw::capabilities() {
        Ok(allowed) => allowed,
        Err(error) => return vec![Check::failed("Sampling", error)],
    };
    let counters = match &allowed.counters[..] {
        [] => {
            Check::limited("CPU counters", "none", "turn Hyper-V off, or a virtual machine's virtual PMU on")
        }
        counters => Check::ok("CPU counters", counters.join(", ")),
    };
    let sampling =
        format!("ETW on Windows {}; the machine's rate is {} Hz", allowed.windows_version, allowed.rate_hz);
    vec![Check::ok("Sampling", sampling), counters]
}
