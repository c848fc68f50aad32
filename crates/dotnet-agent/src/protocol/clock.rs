//! A clock that is cheap to read and the same in every process. Its rate is the collector's to measure.

#[derive(Clone, Copy)]
pub struct Clock {
    #[cfg(target_arch = "x86_64")]
    steady_counter: bool,
}

impl Clock {
    /// The processor's time-stamp counter where it runs at a constant rate, else the system's clock.
    pub fn best() -> Self {
        Self {
            #[cfg(target_arch = "x86_64")]
            steady_counter: std::arch::x86_64::__cpuid(0x8000_0007).edx & (1 << 8) != 0,
        }
    }

    #[inline(always)]
    pub fn ticks(self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self.steady_counter {
            // SAFETY: every x86-64 processor has the instruction.
            return unsafe { std::arch::x86_64::_rdtsc() };
        }
        system_ticks()
    }
}

#[cfg(unix)]
#[cold]
fn system_ticks() -> u64 {
    const CLOCK_MONOTONIC: i32 = 1;
    unsafe extern "C" {
        safe fn clock_gettime(clock: i32, time: &mut [u64; 2]) -> i32;
    }
    let mut time = [0; 2];
    clock_gettime(CLOCK_MONOTONIC, &mut time);
    time[0] * 1_000_000_000 + time[1]
}

#[cfg(windows)]
#[cold]
fn system_ticks() -> u64 {
    unsafe extern "system" {
        safe fn QueryPerformanceCounter(count: &mut u64) -> i32;
    }
    let mut count = 0;
    QueryPerformanceCounter(&mut count);
    count
}
