//! Processes, threads and images.

use super::{Decoded, Owner, is_kernel_address};
use crate::bytes::{Fields, Wide};
use crate::record::Record;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Start,
    End,
    /// It exists, as a list made at the start or the end of the trace says.
    Rundown,
    /// A listed process that has exited.
    Defunct,
}

impl Phase {
    fn of(hook: u16) -> Self {
        match hook & 0xFF {
            1 | 10 => Self::Start,
            2 => Self::End,
            39 => Self::Defunct,
            _ => Self::Rundown,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Process<'a> {
    pub phase: Phase,
    pub pid: u32,
    pub parent_pid: u32,
    /// In the machine's ANSI code page.
    image_name: &'a [u8],
    pub command_line: Wide<'a>,
}

impl<'a> Process<'a> {
    pub(super) fn parse(hook: u16, version: u8, mut fields: Fields<'a>) -> Option<Self> {
        let (pid, parent_pid) = (fields.skip_pointers(1)?.u32()?, fields.u32()?);
        fields
            .skip(8)?
            .skip_pointers(usize::from(version >= 3))?
            .skip(if version >= 4 { 4 } else { 0 })?
            .token_user()?;
        Some(Self {
            phase: Phase::of(hook),
            pid,
            parent_pid,
            image_name: fields.narrow(),
            command_line: fields.wide(),
        })
    }

    /// The executable's file name.
    pub fn name(&self) -> std::borrow::Cow<'a, str> {
        let name = String::from_utf8_lossy(self.image_name);
        if self.image_name.iter().all(|&byte| byte.is_ascii() && byte != b'?') {
            return name;
        }
        // The trace does not give the code page, but the command line has the name in UTF-16.
        let line = self.command_line.text();
        match Some(program_name(&line)).filter(|file| !file.is_ascii()) {
            Some(file) if file.contains('.') => file.to_owned().into(),
            Some(file) => format!("{file}.exe").into(),
            None => name,
        }
    }
}

/// The file name in the first word of a command line.
pub fn program_name(command_line: &str) -> &str {
    let (rest, end) = command_line.strip_prefix('"').map_or((command_line, ' '), |rest| (rest, '"'));
    rest.split(end).next().and_then(|program| program.rsplit(['\\', '/']).next()).unwrap_or_default()
}

#[derive(Clone, Copy, Debug)]
pub struct Thread<'a> {
    pub phase: Phase,
    pub pid: u32,
    pub tid: u32,
    pub name: Wide<'a>,
}

impl<'a> Thread<'a> {
    pub(super) fn parse(hook: u16, version: u8, mut fields: Fields<'a>) -> Option<Self> {
        let (pid, tid) = (fields.u32()?, fields.u32()?);
        let tail = fields.skip_pointers(7).and_then(|fields| fields.skip(8)).filter(|_| version >= 3);
        Some(Self { phase: Phase::of(hook), pid, tid, name: tail.map(Fields::wide).unwrap_or_default() })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    pub phase: Phase,
    /// 0 for an image in the kernel, which every process sees.
    pub pid: u32,
    pub base: u64,
    pub size: u64,
    pub checksum: u32,
    /// Zero in the rundown of a user image.
    pub link_time: u32,
    path: Fields<'a>,
}

impl<'a> Image<'a> {
    pub fn path(&self) -> Wide<'a> {
        { self.path }.wide()
    }

    pub(super) fn parse(hook: u16, version: u8, mut fields: Fields<'a>) -> Option<Self> {
        let (base, size, pid) = (fields.pointer()?, fields.pointer()?, fields.u32()?);
        let (mut checksum, mut link_time) = (0, 0);
        if version >= 2 {
            (checksum, link_time) = (fields.u32()?, fields.u32()?);
            fields.skip(4)?.skip_pointers(1)?.skip(16)?;
        }
        let pid = image_owner(pid, base, &fields);
        Some(Self { phase: Phase::of(hook), pid, base, size, checksum, link_time, path: fields })
    }
}

fn image_owner(pid: u32, base: u64, fields: &Fields<'_>) -> u32 {
    if is_kernel_address(base, fields.pointer_size) { 0 } else { pid }
}

#[derive(Clone, Copy, Debug)]
pub enum ImageId<'a> {
    File {
        size: u32,
        link_time: u32,
    },
    Pdb {
        guid: [u8; 16],
        age: u32,
        /// [`Fields::narrow`] reads it.
        path: Fields<'a>,
    },
    /// A part of the identity that names no symbols of native code.
    Other,
}

impl<'a> ImageId<'a> {
    pub(super) fn parse(record: &Record<'a>, opcode: u16) -> Option<Decoded<'a>> {
        let mut fields = record.payload();
        let base = fields.pointer()?;
        let (pid, id) = match opcode {
            0 => {
                let (size, pid) = (fields.pointer()? as u32, fields.u32()?);
                (pid, Self::File { size, link_time: fields.u32()? })
            }
            36 => (fields.u32()?, Self::Pdb { guid: fields.array()?, age: fields.u32()?, path: fields }),
            32 | 34 | 37..=40 => (fields.u32()?, Self::Other),
            // The version strings, which have no base.
            64 => return Some(Decoded::ImageId { pid: record.context().0, base: 0, id: Self::Other }),
            _ => return Some(Decoded::Other(Owner::Unknown)),
        };
        Some(Decoded::ImageId { pid: image_owner(pid, base, &fields), base, id })
    }
}

/// Tells which process records begin a new lifetime of their pid.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lifetimes(rustc_hash::FxHashMap<u32, (u32, Phase)>);

impl Lifetimes {
    pub(crate) fn is_known(&self, pid: u32) -> bool {
        self.0.contains_key(&pid)
    }

    /// Whether the record is the first of a process.
    pub(crate) fn begins(&mut self, pid: u32, parent_pid: u32, phase: Phase) -> bool {
        self.0.insert(pid, (parent_pid, phase)).is_none_or(|(earlier_parent, earlier_phase)| {
            // A process that is being created can be listed just before its start is logged.
            earlier_parent != parent_pid || phase == Phase::Start && earlier_phase != Phase::Rundown
        })
    }
}
