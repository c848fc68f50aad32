//! Spends 60%, 30% and 10% of its time in three functions, on any system.

use std::hint::black_box;

#[inline(always)]
fn work(turns: u64) {
    (0..turns).fold(1_u64, |state, turn| black_box(state.wrapping_mul(31) ^ turn));
}

#[inline(never)]
fn sixty() {
    work(6_000_000);
}

#[inline(never)]
fn thirty() {
    work(3_000_000);
}

#[inline(never)]
fn ten() {
    work(1_000_000);
}

fn main() {
    let start = std::time::Instant::now();
    while start.elapsed().as_secs() < 6 {
        sixty();
        thirty();
        ten();
    }
}
