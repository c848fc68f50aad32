//! File and disk operations, and the records that name their files.

use crate::bytes::{Fields, Wide};
use crate::record::Record;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IoKind<'a> {
    Open(Wide<'a>),
    Read,
    Write,
    Close,
    Other,
    /// Logged when it is over.
    Disk {
        write: bool,
        ticks: u64,
    },
    /// The disk read behind it has a record of its own.
    HardFault,
}

#[derive(Clone, Copy, Debug)]
pub struct Io<'a> {
    pub kind: IoKind<'a>,
    pub tid: u32,
    /// Names the request until its end record; 0 if none will come.
    pub irp: u64,
    /// One opening of the file, or 0.
    pub object: u64,
    /// The file, as name records give it, or 0.
    pub key: u64,
    pub bytes: u32,
}

impl<'a> Io<'a> {
    pub(super) fn parse(record: &Record<'a>, hook: u16) -> Option<Self> {
        let (mut fields, recent) = (record.payload(), record.kernel_version() >= 3);
        let mut io =
            Self { kind: IoKind::Other, tid: record.context().1, irp: 0, object: 0, key: 0, bytes: 0 };
        match hook {
            0x010A | 0x010B => {
                (io.bytes, io.key) = (fields.skip(8)?.u32()?, fields.skip(12)?.pointer()?);
                io.kind = IoKind::Disk { write: hook == 0x010B, ticks: fields.skip_pointers(1)?.u64()? };
                io.tid = if recent { fields.u32()? } else { io.tid };
            }
            0x0220 => {
                io.key = fields.skip(16)?.skip_pointers(1)?.pointer()?;
                (io.kind, io.tid, io.bytes) = (IoKind::HardFault, fields.u32()?, fields.u32()?);
            }
            _ => io.parse_file_operation(hook as u8, recent, fields)?,
        }
        Some(io)
    }

    /// Before Windows 8 the thread id follows the request, and is as wide as a pointer.
    fn parse_file_operation(&mut self, opcode: u8, recent: bool, mut fields: Fields<'a>) -> Option<()> {
        let transfers = matches!(opcode, 67 | 68);
        self.irp = fields.skip(if transfers { 8 } else { 0 })?.pointer()?;
        if !recent {
            self.tid = fields.pointer()? as u32;
        }
        self.object = fields.pointer()?;
        if opcode != 64 {
            self.key = fields.pointer()?;
        }
        if recent {
            self.tid = fields.skip_pointers(usize::from(matches!(opcode, 69..=71 | 74 | 75)))?.u32()?;
        }
        if transfers {
            self.bytes = fields.u32()?;
        }
        self.kind = match opcode {
            64 => IoKind::Open(fields.skip(12)?.wide()),
            66 => IoKind::Close,
            67 => IoKind::Read,
            68 => IoKind::Write,
            _ => IoKind::Other,
        };
        Some(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamePhase {
    /// The key means this file from now on.
    Begins,
    /// It has meant this file, and still does.
    Holds,
    /// It has meant this file until now.
    Ends,
}

#[derive(Clone, Copy, Debug)]
pub struct FileName<'a> {
    pub phase: NamePhase,
    pub key: u64,
    path: Fields<'a>,
}

impl<'a> FileName<'a> {
    pub(super) fn parse(hook: u16, mut fields: Fields<'a>) -> Option<Self> {
        let phase = match hook {
            0x0420 => NamePhase::Begins,
            0x0423 => NamePhase::Ends,
            _ => NamePhase::Holds,
        };
        Some(Self { phase, key: fields.pointer()?, path: fields })
    }

    pub fn path(&self) -> Wide<'a> {
        { self.path }.wide()
    }
}
