//! Makes records: from the parts that a live session delivers, and those that merging would add.

use tracesift_plan::{Guid, system};

use crate::bytes::{Payload, at};
use crate::decode::{IMAGE_ID, hook};
use crate::record::{Descriptor, NO_ID, Record, item};

/// When, where and in whose context a record is logged.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub time: u64,
    pub cpu: u16,
    pub pid: u32,
    pub tid: u32,
    pub pointer_size: usize,
}

impl Origin {
    pub fn of(record: &Record<'_>) -> Self {
        let (pid, tid) = record.context();
        Self { time: record.time, cpu: record.cpu, pid, tid, pointer_size: record.pointer_size() }
    }

    fn pick(&self, narrow: u8, wide: u8) -> u8 {
        if self.pointer_size == 4 { narrow } else { wide }
    }

    fn pointer(&self, payload: Payload, value: u64) -> Payload {
        payload.bytes(&value.to_le_bytes()[..self.pointer_size.min(8)])
    }
}

/// Holds one record at a time, and allocates only when it is made. Its methods give `None` for a
/// record that is longer than a header can say.
#[derive(Debug)]
pub struct Composer(Vec<u8>);

impl Default for Composer {
    fn default() -> Self {
        Self(Vec::with_capacity(1 << 17))
    }
}

impl Composer {
    /// Rebuilds a record from an `EVENT_RECORD`: its `EVENT_HEADER`, with the raw time stamp; the type
    /// and data of each extended item; and its user data.
    pub fn delivered<'i>(
        &mut self,
        header: &[u8; 80],
        cpu: u16,
        items: impl IntoIterator<Item = (u16, &'i [u8])>,
        payload: &[u8],
    ) -> Option<Record<'_>> {
        const NARROW: u16 = 0x20;
        const CLASSIC: u16 = 0x100;
        let flags = u16::from_le_bytes(at(header, 4));
        let origin = Origin {
            time: u64::from_le_bytes(at(header, 16)),
            cpu,
            pid: u32::from_le_bytes(at(header, 12)),
            tid: u32::from_le_bytes(at(header, 8)),
            pointer_size: if flags & NARROW != 0 { 4 } else { 8 },
        };
        let (provider, version, level, opcode) = (Guid(at(header, 24)), header[42], header[44], header[45]);
        if flags & CLASSIC == 0 {
            return self.with_event_header(origin, header, items, payload);
        }
        let Some(group) = system::group_of(provider) else {
            return self.classic(
                origin,
                Descriptor { provider, id: opcode.into(), version, level, keywords: 0 },
                payload,
            );
        };
        // Files keep an image load in the process group, though consumers get it under the image GUID.
        let hook = if (group, opcode) == (0x14, 10) {
            hook::IMAGE_LOAD
        } else {
            u16::from_be_bytes([group, opcode])
        };
        let counters = items.into_iter().find(|&(kind, _)| kind == item::COUNTERS).map(|(_, data)| data);
        self.counted(origin, hook, version, counters.unwrap_or_default().as_chunks().0, payload)
    }

    /// A kernel record. One whose pid and tid are [`NO_ID`] gets the short header.
    pub fn kernel(&mut self, origin: Origin, hook: u16, version: u8, payload: &[u8]) -> Option<Record<'_>> {
        self.counted(origin, hook, version, &[], payload)
    }

    /// A kernel record with the values of up to seven CPU counters.
    pub fn counted(
        &mut self,
        origin: Origin,
        hook: u16,
        version: u8,
        counters: &[[u8; 8]],
        payload: &[u8],
    ) -> Option<Record<'_>> {
        let counters = &counters[..counters.len().min(7)];
        let anonymous = (origin.pid, origin.tid) == (NO_ID, NO_ID);
        let kind = if anonymous { origin.pick(0x10, 0x11) } else { origin.pick(0x01, 0x02) };
        let [opcode, group] = hook.to_le_bytes();
        self.begin([version, counters.len() as u8, kind, 0xC0, 0, 0, opcode, group]);
        if anonymous {
            self.0.extend_from_slice(&origin.time.to_le_bytes());
        } else {
            self.context(origin);
            self.0.extend_from_slice(&[0; 8]);
        }
        self.0.extend_from_slice(counters.as_flattened());
        self.end(origin, 4, payload)
    }

    /// A record of a classic provider. The descriptor's id is its opcode.
    pub fn classic(&mut self, origin: Origin, descriptor: Descriptor, payload: &[u8]) -> Option<Record<'_>> {
        let Descriptor { provider, id, version, level, .. } = descriptor;
        self.begin([0, 0, origin.pick(0x0A, 0x14), 0xC0, id as u8, level, version, 0]);
        self.context(origin);
        self.0.extend_from_slice(&provider.0);
        self.0.extend_from_slice(&[0; 8]);
        self.end(origin, 0, payload)
    }

    /// A record of a manifest or TraceLogging provider.
    pub fn event(
        &mut self,
        origin: Origin,
        descriptor: Descriptor,
        items: &[(u16, &[u8])],
        payload: &[u8],
    ) -> Option<Record<'_>> {
        let mut header = [0; 80];
        header[24..40].copy_from_slice(&descriptor.provider.0);
        header[40..42].copy_from_slice(&descriptor.id.to_le_bytes());
        (header[42], header[44]) = (descriptor.version, descriptor.level);
        header[48..56].copy_from_slice(&descriptor.keywords.to_le_bytes());
        self.with_event_header(origin, &header, items.iter().copied(), payload)
    }

    /// The ImageID record that goes before an image's record. `origin` is that record's, with the image's pid.
    pub fn image_id(
        &mut self,
        origin: Origin,
        base: u64,
        size: u32,
        link_time: u32,
        name: &str,
    ) -> Option<Record<'_>> {
        let place = origin.pointer(origin.pointer(Payload::default(), base), size.into());
        self.identity(origin, 0, place.u32(origin.pid).u32(link_time).wide(name))
    }

    /// The record that names an image's PDB. It follows [`Composer::image_id`].
    pub fn pdb_id(
        &mut self,
        origin: Origin,
        base: u64,
        guid: Guid,
        age: u32,
        path: &str,
    ) -> Option<Record<'_>> {
        let place = origin.pointer(Payload::default(), base).u32(origin.pid);
        self.identity(origin, 36, place.bytes(&guid.0).u32(age).narrow(path))
    }

    fn identity(&mut self, origin: Origin, id: u16, payload: Payload) -> Option<Record<'_>> {
        self.classic(
            origin,
            Descriptor { provider: IMAGE_ID, id, version: 2, ..Descriptor::default() },
            &payload.0,
        )
    }

    fn with_event_header<'i>(
        &mut self,
        origin: Origin,
        header: &[u8; 80],
        items: impl IntoIterator<Item = (u16, &'i [u8])>,
        payload: &[u8],
    ) -> Option<Record<'_>> {
        let mut items = items.into_iter().peekable();
        // The pointer-size and processor-index flags exist only for consumers.
        let flags = header[4] & !0x61 | u8::from(items.peek().is_some());
        self.begin([0, 0, origin.pick(0x12, 0x13), 0xC0, flags, 0, header[6], header[7]]);
        self.context(origin);
        self.0.extend_from_slice(&header[24..]);
        while let Some((kind, data)) = items.next() {
            let length = (8 + data.len()).next_multiple_of(8);
            let end = self.0.len() + length;
            for field in [length as u16, kind, items.peek().is_some().into(), data.len() as u16] {
                self.0.extend_from_slice(&field.to_le_bytes());
            }
            self.0.extend_from_slice(data);
            self.0.resize(end, 0);
        }
        self.end(origin, 0, payload)
    }

    fn begin(&mut self, start: [u8; 8]) {
        self.0.clear();
        self.0.extend_from_slice(&start);
    }

    fn context(&mut self, origin: Origin) {
        self.0.extend_from_slice(&origin.tid.to_le_bytes());
        self.0.extend_from_slice(&origin.pid.to_le_bytes());
        self.0.extend_from_slice(&origin.time.to_le_bytes());
    }

    fn end(&mut self, origin: Origin, size_at: usize, payload: &[u8]) -> Option<Record<'_>> {
        let size = u16::try_from(self.0.len() + payload.len()).ok()?;
        self.0.extend_from_slice(payload);
        self.0[size_at..size_at + 2].copy_from_slice(&size.to_le_bytes());
        Record::parse(&self.0, origin.cpu, origin.time)
    }
}
