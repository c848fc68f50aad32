//! How much of a change lies on all of a program alike.
//!
//! The same work can take 40% more CPU time when its core is shared or its clock is lower. That slows every
//! part of a program, where a regression leaves some large part as it was.

use rustc_hash::FxHashMap;
use tracesift_trace::Trace;

/// A part of the program shows the machine's speed if it has this share.
const LARGE_SHARE: f64 = 0.25;
/// Past this share in one function there is no other part to compare it with.
const DOMINANT_SHARE: f64 = 0.8;
const DEVIATIONS: f64 = 2.5;

/// Amounts before and after.
pub(super) type Pair = [f64; 2];

/// The drift to allow. Where the command or a binary has changed, that is the likelier cause of a large one.
pub(super) fn usual_percent([before, after]: [&Trace; 2]) -> f64 {
    let mut builds: FxHashMap<&str, Vec<_>> = FxHashMap::default();
    for module in before.modules.rows().iter().filter(|module| !module.kernel) {
        builds.entry(module.name()).or_default().push(&module.identity);
    }
    let is_rebuilt = |module: &tracesift_trace::Module| {
        builds.get(module.name()).is_some_and(|old| !old.contains(&&module.identity))
    };
    if before.info.command != after.info.command || after.modules.rows().iter().any(is_rebuilt) {
        10.0
    } else {
        50.0
    }
}

/// The factor by which all of the program changed. `grains` are the amounts of one record.
pub(super) fn drift(whole: Pair, own: &[Pair], totals: &[Pair], grains: Pair, most: f64) -> f64 {
    let share = |part: &Pair| (part[0] + part[1]) / (whole[0] + whole[1]);
    if whole.contains(&0.0) || own.iter().any(|own| share(own) > DOMINANT_SHARE) {
        return 1.0;
    }
    let (shorter, longer) = if whole[0] <= whole[1] { (0, 1) } else { (1, 0) };
    let has_lagged = |part: &Pair| {
        let variance = share(part) * (1.0 - share(part)) * (grains[0] / whole[0] + grains[1] / whole[1]);
        part[shorter] / whole[shorter] - part[longer] / whole[longer] > DEVIATIONS * variance.sqrt()
    };
    let parts = totals.iter().flat_map(|&total| [total, [whole[0] - total[0], whole[1] - total[1]]]);
    let lagging = parts.filter(|part| part[shorter] >= LARGE_SHARE * whole[shorter] && has_lagged(part));
    let least = lagging.chain([whole]).map(|part| part[longer] / part[shorter]).fold(f64::MAX, f64::min);
    // More than a machine explains is the program's own doing, all of it.
    let factor = if least > 1.0 + most { 1.0 } else { least.max(1.0) };
    if longer == 1 { factor } else { factor.recip() }
}
