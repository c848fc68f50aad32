//! As much of COM as the runtime needs.

pub type Status = i32;
pub const OK: Status = 0;

#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub struct Guid(u32, u16, u16, [u8; 8]);

impl Guid {
    /// From the digits in the order in which they are written.
    pub const fn new(digits: u128) -> Self {
        Self(
            (digits >> 96) as u32,
            (digits >> 80) as u16,
            (digits >> 64) as u16,
            (digits as u64).to_be_bytes(),
        )
    }
}

/// An object of the runtime. The agent never releases one.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Interface(pub *const *const usize);

// SAFETY: the runtime's profiling and metadata objects may be called from any thread.
unsafe impl Send for Interface {}
// SAFETY: as above.
unsafe impl Sync for Interface {}

/// Calls the method in a slot of an [`Interface`], and gives what it returns.
macro_rules! status {
    ($interface:expr, $slot:literal $(, $argument:expr)*) => {{
        let this: $crate::clr::Interface = $interface;
        // SAFETY: each use passes the arguments that the slot's declaration lists, and ids that the
        // runtime gave out and has not withdrawn.
        unsafe {
            let method: unsafe extern "system" fn(
                $crate::clr::Interface $(, $crate::clr::com::status!(@type $argument))*
            ) -> i32 = std::mem::transmute(*(*this.0).add($slot));
            method(this $(, $argument)*)
        }
    }};
    (@type $argument:expr) => { _ };
}
pub(super) use status;

/// As `status!`, but gives `Some(())` if the method succeeds.
macro_rules! call {
    ($($all:tt)*) => { ($crate::clr::com::status!($($all)*) >= 0).then_some(()) };
}
pub(super) use call;

/// An optional pointer argument that is left out.
pub const ABSENT: usize = 0;

impl Interface {
    pub const NULL: Self = Self(std::ptr::null());

    pub fn query(self, id: Guid) -> Option<Self> {
        let mut result = Self::NULL;
        call!(self, 0, &raw const id, &raw mut result)?;
        Some(result)
    }
}

/// # Safety
/// `start` is null, or leads to `length` items that outlast their use.
pub unsafe fn items<'a, T>(start: *const T, length: u32) -> &'a [T] {
    // SAFETY: the caller vouches for the range.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, length as usize) } }
}

/// Runs a method that fills a buffer (pointer, capacity) and tells the length it needs.
pub(super) fn filled<T: Clone + Default>(
    capacity: usize,
    mut fill: impl FnMut(*mut T, u32, *mut u32) -> Option<()>,
) -> Option<Vec<T>> {
    let mut buffer = vec![T::default(); capacity];
    let mut length = 0;
    let mut outcome = fill(buffer.as_mut_ptr(), capacity as u32, &raw mut length);
    if length as usize > capacity {
        buffer.resize(length as usize, T::default());
        outcome = fill(buffer.as_mut_ptr(), length, &raw mut length);
    }
    buffer.truncate(length as usize);
    outcome.map(|()| buffer)
}

pub(super) fn text(fill: impl FnMut(*mut u16, u32, *mut u32) -> Option<()>) -> Option<String> {
    let units = filled(256, fill)?;
    Some(String::from_utf16_lossy(units.split(|&unit| unit == 0).next()?))
}
