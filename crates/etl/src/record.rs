//! One record as it lies in a file, under any of ETW's headers.

use tracesift_plan::Guid;

use crate::bytes::{Fields, at};

/// The pid or tid of a record that has none.
pub const NO_ID: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    System,
    Compact,
    /// A kernel record with no pid or tid.
    PerfInfo,
    Classic,
    Instance,
    Event,
    /// A WPP message.
    Message,
}

/// A record's bytes, which are known to hold its whole header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub(crate) bytes: &'a [u8],
    /// In ticks of the trace's clock.
    pub time: u64,
    pub cpu: u16,
    pub kind: Kind,
}

/// What identifies and classifies a provider's event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Descriptor {
    pub provider: Guid,
    /// The event id; for a classic event its opcode, and for a WPP message its number.
    pub id: u16,
    pub version: u8,
    pub level: u8,
    pub keywords: u64,
}

/// Types of the extended items of an event.
pub mod item {
    pub const STACK_32: u16 = 5;
    pub const STACK_64: u16 = 6;
    pub const COUNTERS: u16 = 8;
    pub const SCHEMA: u16 = 11;
    pub const TRAITS: u16 = 12;
}

const MESSAGE_GUID: u8 = 0x02;
const MESSAGE_TIME: u8 = 0x18;
const MESSAGE_IDS: u8 = 0x20;

/// Where the GUID, the time, the ids and the payload of a WPP message begin.
fn message_offsets(flags: u8) -> [usize; 4] {
    let length = |mask: u8, length: usize| if flags & mask != 0 { length } else { 0 };
    let guid = 8 + length(0x01, 4);
    let time = guid + if flags & 0x04 != 0 { 4 } else { length(MESSAGE_GUID, 16) };
    let ids = time + length(MESSAGE_TIME, 8);
    [guid, time, ids, ids + length(MESSAGE_IDS, 8)]
}

impl<'a> Record<'a> {
    /// Reads the record at the start of `bytes`. One without a time of its own gets `previous_time`.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8], cpu: u16, previous_time: u64) -> Option<Self> {
        let start: &[u8; 8] = bytes.first_chunk()?;
        let with = |kind, size_at, least, time_at| {
            let size = usize::from(u16::from_le_bytes(at(start, size_at)));
            let bytes = bytes.get(..size).filter(|_| size >= least)?;
            let time = if time_at == 0 { previous_time } else { u64::from_le_bytes(at(bytes, time_at)) };
            Some(Self { bytes, time, cpu, kind })
        };
        // Where the next record starts is known sooner after a predicted branch than after a table.
        if u16::from_le_bytes(at(start, 2)) | 1 == 0xC011 {
            return with(Kind::PerfInfo, 4, 16, 8);
        }
        match (start[3], start[2]) {
            (0xC0, 0x01 | 0x02) => with(Kind::System, 4, 32, 16),
            (0xC0, 0x12 | 0x13) => with(Kind::Event, 0, 80, 16),
            (0xC0, 0x0A | 0x14) => with(Kind::Classic, 0, 48, 16),
            (0xC0, 0x03 | 0x04) => with(Kind::Compact, 4, 24, 16),
            (0xC0, 0x0B | 0x15) => with(Kind::Instance, 0, 72, 16),
            (0x90, _) => {
                let [_, time_at, _, payload_at] = message_offsets(start[6]);
                with(Kind::Message, 0, payload_at, if start[6] & MESSAGE_TIME != 0 { time_at } else { 0 })
            }
            _ => None,
        }
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The room that the record takes in a buffer.
    #[inline]
    pub fn padded_len(&self) -> usize {
        self.bytes.len().next_multiple_of(8)
    }

    /// For a kernel record, its group in the high byte and its opcode in the low one.
    #[inline]
    pub fn hook(&self) -> Option<u16> {
        let kernel = matches!(self.kind, Kind::System | Kind::Compact | Kind::PerfInfo);
        kernel.then(|| u16::from_le_bytes(at(self.bytes, 6)))
    }

    /// The version of a kernel record's layout.
    #[inline]
    pub fn kernel_version(&self) -> u8 {
        self.bytes[0]
    }

    #[inline]
    pub fn pointer_size(&self) -> usize {
        let narrow = match self.kind {
            Kind::Message => self.bytes[6] & 0x40 != 0,
            _ => matches!(self.bytes[2], 0x01 | 0x03 | 0x0A | 0x0B | 0x10 | 0x12),
        };
        if narrow { 4 } else { 8 }
    }

    /// The pid and tid in whose context the record was logged, or [`NO_ID`].
    #[inline]
    pub fn context(&self) -> (u32, u32) {
        let offset = match self.kind {
            Kind::PerfInfo => return (NO_ID, NO_ID),
            Kind::Message if self.bytes[6] & MESSAGE_IDS == 0 => return (NO_ID, NO_ID),
            Kind::Message => message_offsets(self.bytes[6])[2],
            _ => 8,
        };
        (u32::from_le_bytes(at(self.bytes, offset + 4)), u32::from_le_bytes(at(self.bytes, offset)))
    }

    /// All zero for a kernel record.
    #[inline(always)]
    pub fn descriptor(&self) -> Descriptor {
        let bytes = self.bytes;
        match self.kind {
            Kind::Event => Descriptor {
                provider: Guid(at(bytes, 24)),
                id: u16::from_le_bytes(at(bytes, 40)),
                version: bytes[42],
                level: bytes[44],
                keywords: u64::from_le_bytes(at(bytes, 48)),
            },
            Kind::Classic | Kind::Instance => {
                let provider = Guid(at(bytes, 24));
                Descriptor { provider, id: bytes[4].into(), version: bytes[6], level: bytes[5], keywords: 0 }
            }
            Kind::Message => {
                let [guid_at, time_at, ..] = message_offsets(bytes[6]);
                let provider = Fields::new(&bytes[guid_at..time_at]).guid().unwrap_or_default();
                Descriptor { provider, id: u16::from_le_bytes(at(bytes, 4)), ..Descriptor::default() }
            }
            _ => Descriptor::default(),
        }
    }

    /// Whether the payload is one UTF-16 string, as `EventWriteString` logs it.
    pub(crate) fn is_string_only(&self) -> bool {
        self.kind == Kind::Event && self.bytes[4] & 0x04 != 0
    }

    #[inline]
    fn header_len(&self) -> usize {
        match self.kind {
            Kind::PerfInfo => 16,
            Kind::Compact => 24,
            Kind::System => 32,
            Kind::Classic => 48,
            Kind::Instance => 72,
            Kind::Event => 80,
            Kind::Message => message_offsets(self.bytes[6])[3],
        }
    }

    /// The CPU counters that were read with a kernel record.
    #[inline]
    pub fn counters(&self) -> &'a [[u8; 8]] {
        let count = if self.hook().is_some() { usize::from(self.bytes[1] & 7) } else { 0 };
        self.bytes[self.header_len()..].as_chunks().0.get(..count).unwrap_or_default()
    }

    /// The type and data of each extended item.
    pub fn items(&self) -> Items<'a> {
        let more = self.kind == Kind::Event && self.bytes[4] & 1 != 0;
        Items { rest: &self.bytes[self.header_len()..], more }
    }

    pub fn item(&self, wanted: u16) -> Option<&'a [u8]> {
        self.items().find(|&(kind, _)| kind == wanted).map(|(_, data)| data)
    }

    fn after_items(&self) -> &'a [u8] {
        let mut items = self.items();
        items.by_ref().for_each(drop);
        items.rest
    }

    #[inline(always)]
    pub fn payload(&self) -> Fields<'a> {
        let rest = if self.hook().is_some() {
            let extra_words = (self.bytes[1] & 7) + (self.bytes[1] >> 7);
            self.bytes.get(self.header_len() + 8 * usize::from(extra_words)..).unwrap_or_default()
        } else {
            self.after_items()
        };
        Fields { rest, pointer_size: self.pointer_size() }
    }
}

pub struct Items<'a> {
    rest: &'a [u8],
    more: bool,
}

impl<'a> Iterator for Items<'a> {
    type Item = (u16, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        if !std::mem::take(&mut self.more) {
            return None;
        }
        let mut fields = Fields::new(std::mem::take(&mut self.rest));
        let (kind, link, length) = (fields.skip(2)?.u16()?, fields.u16()?, usize::from(fields.u16()?));
        let data = fields.take(length)?;
        self.rest = fields.rest.get(length.next_multiple_of(8) - length..).unwrap_or_default();
        self.more = link & 1 != 0;
        Some((kind, data))
    }
}

/// A copy of one kernel record, kept until it is known to be needed.
#[derive(Debug, Default)]
pub(crate) struct Held(Vec<u8>);

impl Held {
    pub(crate) fn hold(&mut self, record: &Record<'_>) {
        self.0.clear();
        self.0.extend_from_slice(record.bytes);
    }

    /// Emits the copy once, at the time and on the processor of `now`, which keeps the output in order.
    pub(crate) fn release(&mut self, now: &Record<'_>, emit: &mut impl FnMut(&Record<'_>)) {
        if let Some(kind) = Record::parse(&self.0, 0, 0).map(|record| record.kind) {
            let time_at = if kind == Kind::PerfInfo { 8 } else { 16 };
            self.0[time_at..time_at + 8].copy_from_slice(&now.time.to_le_bytes());
            emit(&Record { bytes: &self.0, kind, ..*now });
            self.0.clear();
        }
    }
}

/// Copies of records, in the order in which they came.
#[derive(Debug, Default)]
pub struct Records {
    bytes: Vec<u8>,
}

impl Records {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes) }
    }

    pub fn push(&mut self, record: &Record<'_>) {
        self.bytes.extend_from_slice(&record.time.to_le_bytes());
        self.bytes.extend_from_slice(&record.cpu.to_le_bytes());
        self.bytes.extend_from_slice(record.bytes);
    }

    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        let mut fields = Fields::new(&self.bytes);
        std::iter::from_fn(move || {
            let (time, cpu) = (fields.u64()?, fields.u16()?);
            let record = Record::parse(fields.rest, cpu, time)?;
            fields.skip(record.bytes.len())?;
            Some(record)
        })
    }

    pub(crate) fn remove_first(&mut self, count: usize) {
        let length: usize = self.iter().take(count).map(|record| 10 + record.bytes.len()).sum();
        self.bytes.drain(..length);
    }
}
