//! The bytes of a command and of its answer.

use std::io::{self, Read};

const MAGIC: &[u8; 14] = b"DOTNET_IPC_V1\0";
/// The magic, the size of the whole message, the command, and two bytes of zero.
const HEADER_BYTES: usize = 20;
const DONE: [u8; 2] = [0xFF, 0];
const FAILED: [u8; 2] = [0xFF, 0xFF];

pub(super) struct Message(Vec<u8>);

impl Message {
    pub fn new(command: [u8; 2]) -> Self {
        Self([&MAGIC[..], &[0; 2], &command, &[0; 2]].concat())
    }

    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn u32(self, number: u32) -> Self {
        self.raw(&number.to_le_bytes())
    }

    pub fn u64(self, number: u64) -> Self {
        self.raw(&number.to_le_bytes())
    }

    /// A count of UTF-16 units with the closing zero. An empty text has not even that.
    pub fn text(self, text: &str) -> Self {
        let units = text.encode_utf16().chain((!text.is_empty()).then_some(0));
        let bytes: Vec<u8> = units.flat_map(u16::to_le_bytes).collect();
        self.u32(bytes.len() as u32 / 2).raw(&bytes)
    }

    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        let size = u16::try_from(self.0.len()).map_err(|_| io::Error::other("the command is over 64 KB"))?;
        self.0[MAGIC.len()..][..2].copy_from_slice(&size.to_le_bytes());
        Ok(self.0)
    }
}

/// The number that an answer holds, or the HRESULT of a failure.
pub(super) fn read_answer(input: &mut dyn Read) -> io::Result<Result<u64, u32>> {
    let mut header = [0; HEADER_BYTES];
    input.read_exact(&mut header)?;
    let [magic @ .., size_low, size_high, set, command, _, _] = header;
    let length = usize::from(u16::from_le_bytes([size_low, size_high])).wrapping_sub(HEADER_BYTES);
    let mut number = [0; 8];
    if magic != *MAGIC || length > number.len() || ![DONE, FAILED].contains(&[set, command]) {
        return Err(io::Error::other("the answer is not that of a .NET runtime"));
    }
    input.read_exact(&mut number[..length])?;
    let number = u64::from_le_bytes(number);
    Ok(if [set, command] == DONE { Ok(number) } else { Err(number as u32) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_holds_its_size_and_counted_texts() {
        let bytes = Message::new([2, 1]).text("é").text("").finish().unwrap();
        assert_eq!(bytes, b"DOTNET_IPC_V1\0\x20\0\x02\x01\0\0\x02\0\0\0\xe9\0\0\0\0\0\0\0");
        assert!(Message::new([2, 1]).raw(&[0; 1 << 16]).finish().is_err());
    }

    #[test]
    fn an_answer_is_a_number_or_a_failure() {
        let read = |message: Message| read_answer(&mut &message.finish().unwrap()[..]).ok();
        assert_eq!(read(Message::new(DONE).u64(1 << 40)), Some(Ok(1 << 40)));
        assert_eq!(read(Message::new(FAILED).u32(0x8013_1385)), Some(Err(0x8013_1385)));
        assert_eq!(read(Message::new([1, 2]).u32(0)), None);
        assert_eq!(read(Message::new(DONE).raw(&[0; 9])), None);
    }
}
