//! Numbers and text as bytes.

/// Appends to a byte buffer what [`Reader`] reads.
pub trait Put {
    /// Seven bits a byte, lowest first.
    fn number(&mut self, value: impl Into<u64>);
    fn count(&mut self, value: usize);
    fn blob(&mut self, bytes: &[u8]);
    fn text(&mut self, text: &str);
    fn list<T>(&mut self, items: &[T], put: impl Fn(&mut Self, &T));
}

/// Most values are a few bytes, for which calling the C library costs more than the copy.
///
/// # Safety
/// `to` has room for the bytes, and is not among them.
#[inline(always)]
unsafe fn copy(bytes: &[u8], to: *mut u8) {
    let (from, length) = (bytes.as_ptr(), bytes.len());
    // SAFETY: the caller vouches for `to`.
    unsafe {
        match length {
            1 => copy_ends::<1>(from, to, length),
            2..4 => copy_ends::<2>(from, to, length),
            4..8 => copy_ends::<4>(from, to, length),
            8..16 => copy_ends::<8>(from, to, length),
            16..=32 => copy_ends::<16>(from, to, length),
            _ => to.copy_from_nonoverlapping(from, length),
        }
    }
}

#[inline(always)]
unsafe fn copy_ends<const N: usize>(from: *const u8, to: *mut u8, length: usize) {
    // SAFETY: `copy` passes two ranges of `length` bytes, which is at least `N`.
    unsafe {
        to.copy_from_nonoverlapping(from, N);
        to.add(length - N).copy_from_nonoverlapping(from.add(length - N), N);
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn number(&mut self, value: impl Into<u64>) {
        let mut value = value.into();
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline]
    fn count(&mut self, value: usize) {
        self.number(value as u64);
    }

    #[inline]
    fn blob(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.reserve(bytes.len());
        // SAFETY: the room is reserved, and the copy fills it.
        unsafe {
            copy(bytes, self.as_mut_ptr().add(self.len()));
            self.set_len(self.len() + bytes.len());
        }
    }

    fn text(&mut self, text: &str) {
        self.blob(text.as_bytes());
    }

    fn list<T>(&mut self, items: &[T], put: impl Fn(&mut Self, &T)) {
        self.count(items.len());
        for item in items {
            put(self, item);
        }
    }
}

/// The bytes not yet read. Each method gives `None` when they are too few or malformed.
#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    #[inline(always)]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let mut byte = self.byte()?;
        let mut value = u64::from(byte & 0x7f);
        let mut shift = 7;
        while byte >= 0x80 {
            byte = self.byte()?;
            value |= u64::from(byte & 0x7f).checked_shl(shift)?;
            shift += 7;
        }
        value.try_into().ok()
    }

    #[inline]
    pub fn blob(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.bytes(length)
    }

    pub fn text(&mut self) -> Option<String> {
        Some(String::from_utf8_lossy(self.blob()?).into_owned())
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let count: usize = self.number()?;
        (0..count).map(|_| item(self)).collect()
    }
}

#[test]
fn a_blob_of_any_short_length_is_read_back() {
    for length in 0..70 {
        let (blob, mut bytes) = (Vec::from_iter(1..=length), Vec::new());
        bytes.blob(&blob);
        assert_eq!(Reader(&bytes).blob(), Some(&blob[..]));
    }
}
