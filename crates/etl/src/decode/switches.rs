//! Context switches, one by one and in compact batches.

use crate::bytes::Fields;

/// Whether a thread in this `KTHREAD_STATE` could run: ready, running, standby or deferred ready.
fn is_runnable(state: u8) -> bool {
    matches!(state, 1 | 2 | 3 | 7)
}

#[derive(Clone, Copy, Debug)]
pub struct Switch {
    pub new_tid: u32,
    pub old_tid: u32,
    pub old_runnable: bool,
}

impl Switch {
    #[inline]
    pub(super) fn parse(mut fields: Fields<'_>) -> Option<Self> {
        Some(Self {
            new_tid: fields.u32()?,
            old_tid: fields.u32()?,
            old_runnable: is_runnable(fields.skip(6)?.u8()?),
        })
    }
}

/// A thread leaves a processor. It had entered at the departure before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Departure {
    pub time: u64,
    pub tid: u32,
    /// The wait reason, or the number of wait reasons plus the state.
    state_or_reason: u8,
}

impl Departure {
    pub fn is_runnable(&self, os_build: u32) -> bool {
        // `MaximumWaitReason`, which grows with Windows.
        let reasons = match os_build {
            ..9200 => 37,
            9200..17763 => 39,
            17763..22000 => 40,
            22000..26100 => 42,
            26100.. => 43,
        };
        self.state_or_reason.checked_sub(reasons).is_some_and(is_runnable)
    }
}

/// The departures from one processor since its last batch.
#[derive(Clone, Copy, Debug)]
pub struct SwitchBatch<'a> {
    time: u64,
    tids: &'a [[u8; 4]],
    packets: Fields<'a>,
}

impl<'a> SwitchBatch<'a> {
    pub(super) fn parse(mut fields: Fields<'a>) -> Option<Self> {
        Some(Self { time: fields.u64()?, tids: fields.take(64)?.as_chunks().0, packets: *fields.skip(16)? })
    }
}

impl Iterator for SwitchBatch<'_> {
    type Item = Departure;

    fn next(&mut self) -> Option<Departure> {
        let packets = &mut self.packets;
        let (delta, thread) = match packets.rest.first()? & 3 {
            0 => (u32::from(packets.u16()? >> 2), None),
            1 => (packets.u32()? >> 2, None),
            2 => packets.u32().map(|bits| (bits >> 15, Some((bits >> 2, bits >> 9))))?,
            _ => (packets.u32()? >> 2, Some(packets.u32().map(|bits| (bits, bits >> 4))?)),
        };
        self.time = self.time.saturating_add(delta.into());
        let (tid, state_or_reason) = thread.map_or((0, 0), |(index, state)| {
            (u32::from_le_bytes(self.tids[index as usize & 15]), state as u8 & 63)
        });
        Some(Departure { time: self.time, tid, state_or_reason })
    }
}
