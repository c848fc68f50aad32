//! Places in the small caches that keep only the latest value for each.

pub(super) type Slot = u8;

pub(super) const SLOTS: usize = 1 << Slot::BITS;

#[inline]
pub(super) fn slot_of(key: u64) -> Slot {
    (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - Slot::BITS)) as Slot
}
