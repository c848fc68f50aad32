//! The program that `tracesift demo` profiles: three small jobs of different cost.

use std::hint::black_box;
use std::time::{Duration, Instant};

#[inline(never)]
pub fn work_for(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        black_box(study_numbers(black_box(60_000)));
        black_box(draw_fractal(black_box(110)));
    }
}

#[inline(never)]
fn study_numbers(limit: u32) -> u32 {
    count_primes(limit) + fibonacci(black_box(27))
}

#[inline(never)]
fn count_primes(limit: u32) -> u32 {
    let (mut primes, mut number) = (0, 2);
    while number < limit {
        let mut divisor = 2;
        while divisor * divisor <= number && number % divisor != 0 {
            divisor += 1;
        }
        if divisor * divisor > number {
            primes += 1;
        }
        number += 1;
    }
    primes
}

#[inline(never)]
fn fibonacci(n: u32) -> u32 {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

#[inline(never)]
fn draw_fractal(size: u32) -> u32 {
    let scale = 3.0 / f64::from(size);
    let mut ink = 0;
    for row in 0..size {
        for column in 0..size {
            ink += escape_time(f64::from(column) * scale - 2.0, f64::from(row) * scale - 1.5);
        }
    }
    ink
}

/// Has no frame of its own: the profile finds it through the debug information.
#[inline(always)]
fn escape_time(left: f64, top: f64) -> u32 {
    let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
    while steps < 120 && x * x + y * y < 4.0 {
        (x, y) = (x * x - y * y + left, 2.0 * x * y + top);
        steps += 1;
    }
    steps
}
