//! The logfile header: the first record of every trace, with its clock.

use crate::bytes::Payload;
use crate::decode::hook;
use crate::record::Record;

pub(crate) const MODE_CIRCULAR: u32 = 0x2;
pub(crate) const MODE_COMPRESSED: u32 = 0x0400_0000;

const FILETIME_HZ: u64 = 10_000_000;
const UNIX_EPOCH_FILETIME: i64 = 116_444_736_000_000_000;

/// `TRACE_LOGFILE_HEADER`. Dates are FILETIMEs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// The tick that `start_time` corresponds to.
    pub first_tick: u64,
    pub buffer_size: u32,
    pub os_major: u8,
    pub os_minor: u8,
    pub os_build: u32,
    pub processors: u32,
    /// Zero in a file whose logger never stopped.
    pub end_time: u64,
    pub timer_resolution: u32,
    pub mode: u32,
    pub buffers_written: u32,
    pub pointer_size: u32,
    pub events_lost: u32,
    pub cpu_mhz: u32,
    /// A `TIME_ZONE_INFORMATION`, or empty for UTC.
    pub time_zone: Vec<u8>,
    pub boot_time: u64,
    pub perf_frequency: u64,
    pub start_time: u64,
    /// 1 for the performance counter, 2 for system time, 3 for CPU cycles.
    pub clock_type: u32,
    pub buffers_lost: u32,
}

const TIME_ZONE_LEN: usize = 172;

impl Header {
    pub fn parse(record: &Record<'_>) -> Option<Self> {
        record.hook().filter(|&hook| hook == hook::HEADER)?;
        let mut fields = record.payload();
        Some(Self {
            first_tick: record.time,
            buffer_size: fields.u32()?,
            os_major: fields.u8()?,
            os_minor: fields.u8()?,
            os_build: fields.skip(2)?.u32()?,
            processors: fields.u32()?,
            end_time: fields.u64()?,
            timer_resolution: fields.u32()?,
            mode: fields.skip(4)?.u32()?,
            buffers_written: fields.u32()?,
            pointer_size: fields.skip(4)?.u32()?,
            events_lost: fields.u32()?,
            cpu_mhz: fields.u32()?,
            time_zone: fields.skip_pointers(2)?.take(TIME_ZONE_LEN)?.to_vec(),
            boot_time: fields.skip(4)?.u64()?,
            perf_frequency: fields.u64()?,
            start_time: fields.u64()?,
            clock_type: fields.u32()?,
            buffers_lost: fields.u32()?,
        })
    }

    /// The size of the pointers in the header's own record.
    pub(crate) fn own_pointer_size(&self) -> usize {
        if self.pointer_size == 4 { 4 } else { 8 }
    }

    /// The record's payload, with the names that a merged file has.
    pub(crate) fn payload(&self) -> Vec<u8> {
        let format = if self.mode & MODE_COMPRESSED != 0 { [2, 0] } else { [1, 5] };
        let mut time_zone = self.time_zone.clone();
        time_zone.resize(TIME_ZONE_LEN, 0);
        let payload =
            Payload::default().u32(self.buffer_size).bytes(&[self.os_major, self.os_minor]).bytes(&format);
        let payload =
            payload.u32(self.os_build).u32(self.processors).u64(self.end_time).u32(self.timer_resolution);
        let payload = payload.u32(0).u32(self.mode).u32(self.buffers_written).u32(1).u32(self.pointer_size);
        let payload = payload.u32(self.events_lost).u32(self.cpu_mhz).zeros(2 * self.own_pointer_size());
        let payload = payload.bytes(&time_zone).zeros(4).u64(self.boot_time).u64(self.perf_frequency);
        let payload = payload.u64(self.start_time).u32(self.clock_type).u32(self.buffers_lost);
        payload.wide("Relogger").wide("[multiple files]").0
    }

    pub fn clock(&self) -> Clock {
        let hz = match self.clock_type {
            2 => FILETIME_HZ,
            3 => u64::from(self.cpu_mhz) * 1_000_000,
            _ => self.perf_frequency,
        };
        let hz = if hz == 0 { FILETIME_HZ } else { hz };
        let scale = (1_000_000_000_u128 << 64).div_ceil(hz.into());
        Clock { first_tick: self.first_tick, hz, whole_ns: (scale >> 64) as u64, fraction_ns: scale as u64 }
    }

    pub fn started_unix_ns(&self) -> i64 {
        (self.start_time as i64).saturating_sub(UNIX_EPOCH_FILETIME).saturating_mul(100)
    }

    /// How long the logger ran, if it stopped.
    pub fn duration_ns(&self) -> Option<u64> {
        self.end_time.checked_sub(self.start_time)?.checked_mul(100)
    }

    /// The date of a tick.
    pub fn filetime(&self, tick: u64) -> u64 {
        self.start_time.saturating_add(self.clock().ns(tick) / 100)
    }
}

/// Turns ticks into nanoseconds from the start of the trace.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    first_tick: u64,
    hz: u64,
    /// A tick's length in 64.64 fixed point, which spares a division for each record.
    whole_ns: u64,
    fraction_ns: u64,
}

impl Clock {
    #[inline]
    pub fn ns(&self, tick: u64) -> u64 {
        self.span_ns(tick.saturating_sub(self.first_tick))
    }

    #[inline]
    pub fn span_ns(&self, ticks: u64) -> u64 {
        let fraction = (u128::from(ticks) * u128::from(self.fraction_ns)) >> 64;
        ticks.saturating_mul(self.whole_ns).saturating_add(fraction as u64)
    }

    /// The first tick that is not before `ns`.
    pub fn tick(&self, ns: u64) -> u64 {
        let ticks = (u128::from(ns) * u128::from(self.hz)).div_ceil(1_000_000_000);
        self.first_tick.saturating_add(ticks.try_into().unwrap_or(u64::MAX))
    }

    pub fn hz(&self) -> u64 {
        self.hz
    }
}
