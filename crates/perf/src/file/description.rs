//! What a file says about its events, its binaries and the machine that recorded it.

use rustc_hash::FxHashMap;
use tracesift_trace::Info;

use super::ReadError;
use super::bytes::Bytes;
use super::event::Event;
use crate::records::{self, Family, Format, Origin, Record, halves, kind, part};

/// Six times as many as a kernel has tracepoints.
pub const MAX_EVENTS: usize = 1 << 14;
/// The longest real ones, which list every flag that they print, have a few tens of kilobytes.
const MAX_FORMAT_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Description {
    pub events: Vec<Event>,
    by_id: FxHashMap<u64, usize>,
    /// The layouts of tracepoints by their ids, each with its system and name.
    pub tracepoints: FxHashMap<u64, (String, String, Format)>,
    /// By path.
    pub build_ids: FxHashMap<Vec<u8>, Vec<u8>>,
    pub info: Info,
    pub kernel_release: String,
    pub family: Family,
    /// What turns the records' times into dates, if the recorder was given a clock.
    pub clock_offset_ns: Option<i64>,
}

impl Description {
    pub fn add_event(&mut self, attributes: &[u8], ids: &[u8]) -> Result<(), ReadError> {
        if self.events.len() == MAX_EVENTS {
            return Err(ReadError::TooManyEvents);
        }
        self.by_id.extend(ids.as_chunks().0.iter().map(|&id| (u64::from_le_bytes(id), self.events.len())));
        self.events.push(Event::parse(attributes));
        Ok(())
    }

    pub fn event_with_id(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// A record of the kernel's, with the index of its event.
    #[inline]
    pub fn parse<'a>(&self, record: &'a [u64]) -> Option<(usize, Origin, Record<'a>)> {
        let is_sample = halves(record[0]).0 == kind::SAMPLE;
        // Perf sees to it that all events have their ids in the same place.
        let parts = self.events.first()?.origin_parts(is_sample);
        let count = |wanted: u64| (parts & wanted).count_ones() as usize;
        let id = match (count(part::IDENTIFIER), is_sample) {
            _ if self.events.len() == 1 || count(part::IDENTIFIER | part::ID) == 0 => &0,
            (0, true) => record.get(1 + count(part::IP | part::TID | part::TIME | part::ADDR))?,
            (0, false) => record.iter().nth_back(count(part::CPU | part::STREAM_ID))?,
            (_, true) => record.get(1)?,
            (_, false) => record.last()?,
        };
        // What perf makes up for the processes that were there before has id zero.
        let index = if *id == 0 { 0 } else { self.event_with_id(*id)? };
        let (origin, record) = records::parse(record, self.events[index].origin_parts(is_sample))?;
        Some((index, origin, record))
    }

    /// `None` for a record that has no time.
    #[inline]
    pub fn time_of(&self, record: &[u64]) -> Option<u64> {
        Some(self.parse(record)?.1.time_ns).filter(|&time_ns| time_ns != 0)
    }

    /// Takes one of perf's own records, and the bytes that follow it.
    pub fn observe(&mut self, record: &[u64], attachment: &[u8]) -> Result<(), ReadError> {
        const ATTRIBUTES: u32 = 64;
        const BUILD_ID: u32 = 67;
        const EVENT_UPDATE: u32 = 78;
        const FEATURE: u32 = 80;
        const UPDATE_OF_NAME: u64 = 2;
        let bytes = |from: usize| bytemuck::cast_slice::<_, u8>(&record[from..]);
        match (halves(record[0]).0, &record[1..]) {
            (ATTRIBUTES, &[kind_and_length, ..]) => {
                let parts = bytes(1).split_at_checked(halves(kind_and_length).1 as usize);
                return parts
                    .map_or(Err(ReadError::NoHeader), |(attributes, ids)| self.add_event(attributes, ids));
            }
            (super::stream::TRACING_DATA, _) => _ = self.add_tracepoints(Bytes(attachment)),
            (BUILD_ID, _) => _ = self.add_build_id(&mut Bytes(bytes(0))),
            (EVENT_UPDATE, &[UPDATE_OF_NAME, id, ..]) => {
                if let Some(index) = self.event_with_id(id) {
                    self.events[index].name =
                        String::from_utf8_lossy(Bytes(bytes(3)).terminated()).into_owned();
                }
            }
            (FEATURE, &[feature, ..]) => _ = self.add_feature(feature, bytes(2)),
            _ => {}
        }
        Ok(())
    }

    /// The numbers are those of perf's `HEADER_*`. A damaged feature gives what comes before its fault.
    pub fn add_feature(&mut self, feature: u64, content: &[u8]) -> Option<()> {
        let mut input = Bytes(content);
        match feature {
            1 => self.add_tracepoints(input)?,
            2 => while self.add_build_id(&mut input).is_some() {},
            3 => self.info.host = input.string()?,
            4 => {
                self.kernel_release = input.string()?;
                self.info.os = format!("Linux {}", self.kernel_release);
            }
            6 => {
                self.info.architecture = input.string()?;
                self.family = match &*self.info.architecture {
                    "x86_64" | "i386" | "i486" | "i586" | "i686" => Family::X86,
                    "aarch64" | "arm64" => Family::Aarch64,
                    _ => Family::Other,
                };
            }
            7 => self.info.cpus = halves(input.u64()?).1,
            11 => {
                self.info.command =
                    (0..input.u32()?).map_while(|_| input.string()).collect::<Vec<_>>().join(" ")
            }
            12 => {
                let (count, attributes_len) = halves(input.u64()?);
                for event in self.events.iter_mut().take(count as usize) {
                    input.take(attributes_len)?;
                    let ids = input.u32()?;
                    event.name = input.string()?;
                    input.take(8 * u64::from(ids))?;
                }
            }
            29 => {
                let (_, date_ns, clock_ns) = (input.u64()?, input.u64()?, input.u64()?);
                self.clock_offset_ns = Some(date_ns.wrapping_sub(clock_ns) as i64);
            }
            _ => {}
        }
        Some(())
    }

    fn add_build_id(&mut self, input: &mut Bytes<'_>) -> Option<()> {
        const STATES_LENGTH: u64 = 1 << 47;
        let header = input.u64()?;
        let mut entry = Bytes(input.take((header >> 48).checked_sub(8)?)?);
        let (_pid, padded) = (entry.u32()?, entry.take(24)?);
        let length = match header & STATES_LENGTH {
            0 => 20 - 4 * padded[..20].rchunks(4).take_while(|word| *word == [0; 4]).count(),
            _ => usize::from(padded[20]).min(20),
        };
        if length > 0 {
            self.build_ids.insert(entry.terminated().to_vec(), padded[..length].to_vec());
        }
        Some(())
    }

    /// The copies of tracefs' `format` files, in the container that trace-cmd uses too.
    fn add_tracepoints(&mut self, mut input: Bytes<'_>) -> Option<()> {
        let _magic_and_version = input.terminated();
        let _byte_order_and_sizes = input.take(6)?;
        for _page_and_event_header in 0..2 {
            input.terminated();
            input.block()?;
        }
        for _event_of_ftrace in 0..input.u32()? {
            input.block()?;
        }
        for _ in 0..input.u32()? {
            let system = String::from_utf8_lossy(Some(input.terminated()).filter(|name| name.len() < 256)?);
            for _ in 0..input.u32()? {
                let text =
                    String::from_utf8_lossy(input.block().filter(|text| text.len() <= MAX_FORMAT_BYTES)?);
                let name = text.lines().next()?.strip_prefix("name: ")?;
                let format = Format::parse(&text)?;
                self.tracepoints.insert(format.id, (system.to_string(), name.to_owned(), format));
            }
        }
        Some(())
    }
}
