//! Reads and writes the packed little-endian fields of a payload.

use tracesift_plan::Guid;

/// UTF-16 text without its terminator. It is converted only when it is needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wide<'a>(pub &'a [u8]);

impl Wide<'_> {
    pub fn text(self) -> String {
        let units = self.0.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit));
        if units.clone().fold(0, |bits, unit| bits | unit) < 0x80 {
            return String::from_utf8(units.map(|unit| unit as u8).collect()).expect("ASCII is UTF-8");
        }
        char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }
}

/// A cursor over a payload. Every read is checked, and gives `None` past the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fields<'a> {
    pub rest: &'a [u8],
    pub pointer_size: usize,
}

macro_rules! integers {
    ($($type:ident)*) => {$(
        #[inline]
        pub fn $type(&mut self) -> Option<$type> {
            self.array().map($type::from_le_bytes)
        }
    )*};
}

impl<'a> Fields<'a> {
    /// A cursor over bytes that hold no pointers.
    pub fn new(rest: &'a [u8]) -> Self {
        Self { rest, pointer_size: 8 }
    }

    integers!(u8 u16 u32 u64);

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*first)
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    #[inline]
    pub fn skip(&mut self, length: usize) -> Option<&mut Self> {
        self.take(length)?;
        Some(self)
    }

    #[inline]
    pub fn skip_pointers(&mut self, count: usize) -> Option<&mut Self> {
        self.skip(count * self.pointer_size)
    }

    #[inline]
    pub fn pointer(&mut self) -> Option<u64> {
        if self.pointer_size == 8 { self.u64() } else { self.u32().map(u64::from) }
    }

    #[inline]
    pub fn varint(&mut self) -> Option<u64> {
        let mut cursor = tracesift_trace::varint::Cursor(self.rest);
        let number = cursor.number();
        self.rest = cursor.0;
        number
    }

    pub fn guid(&mut self) -> Option<Guid> {
        self.array().map(Guid)
    }

    /// UTF-16 up to a NUL or the end of the payload.
    pub fn wide(&mut self) -> Wide<'a> {
        // The test of a block has no branch, so it becomes a few vector instructions.
        let units = self.rest.as_chunks::<2>().0;
        let nuls = |block: &[[u8; 2]; 16]| block.iter().fold(false, |any, &unit| any | (unit == [0; 2]));
        let skipped = 16 * units.as_chunks().0.iter().take_while(|block| !nuls(block)).count();
        let length = skipped + units[skipped..].iter().take_while(|&&unit| unit != [0; 2]).count();
        Wide(self.terminated(2 * length, 2))
    }

    /// Bytes up to a NUL or the end of the payload.
    pub fn narrow(&mut self) -> &'a [u8] {
        self.terminated(self.rest.iter().position(|&byte| byte == 0).unwrap_or(self.rest.len()), 1)
    }

    fn terminated(&mut self, length: usize, terminator: usize) -> &'a [u8] {
        let (text, rest) = self.rest.split_at(length);
        self.rest = rest.get(terminator..).unwrap_or_default();
        text
    }

    pub fn sid(&mut self) -> Option<&'a [u8]> {
        self.take(8 + 4 * usize::from(*self.rest.get(1)?))
    }

    /// The SID behind a `TOKEN_USER`; empty if the kernel logged none.
    pub fn token_user(&mut self) -> Option<&'a [u8]> {
        if self.rest.starts_with(&[0; 4]) {
            return self.skip(4).map(|_| &[][..]);
        }
        self.skip_pointers(2)?.sid()
    }
}

/// Builds a payload, field by field.
#[derive(Clone, Debug, Default)]
pub struct Payload(pub Vec<u8>);

impl Payload {
    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn zeros(mut self, count: usize) -> Self {
        self.0.resize(self.0.len() + count, 0);
        self
    }

    pub fn u16(self, value: u16) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    pub fn u32(self, value: u32) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    pub fn u64(self, value: u64) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    /// UTF-16 and a NUL.
    pub fn wide(self, text: &str) -> Self {
        text.encode_utf16().fold(self, Self::u16).u16(0)
    }

    /// UTF-8 and a NUL.
    pub fn narrow(self, text: &str) -> Self {
        self.bytes(text.as_bytes()).zeros(1)
    }
}

/// The bytes at an offset that the caller knows to be in range.
#[inline]
pub(crate) fn at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    bytes[offset..offset + N].try_into().expect("a slice of the array's length")
}
