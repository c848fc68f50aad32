//! The kernel's records, as `linux/perf_event.h` lays them out in a ring and so in a perf.data file. Each is
//! a whole number of words.

mod registers;
mod sample;
mod tracepoint;
mod user_stack;

pub use self::registers::{Family, UserRegisters};
pub use self::sample::{Layout, Sample, part};
pub use self::tracepoint::{Field, Format};
pub use self::user_stack::{Exec, user_stack};

/// `PERF_RECORD_*`
pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const THROTTLE: u32 = 5;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const LOST_SAMPLES: u32 = 13;
    pub const SWITCH: u32 = 14;
    pub const SWITCH_CPU_WIDE: u32 = 15;
}

/// The length of the record with this first word.
pub fn words(header: u64) -> usize {
    (header >> 48) as usize / 8
}

/// Takes the first record off a run, if it is whole.
pub fn take<'a>(run: &mut &'a [u64]) -> Option<&'a [u64]> {
    let length = words(*run.first()?);
    (length > 0).then(|| run.split_off(..length))?
}

pub fn halves(word: u64) -> (u32, u32) {
    (word as u32, (word >> 32) as u32)
}

/// Whether the record with this first word is of the kernel's own code.
pub fn is_of_kernel(header: u64) -> bool {
    header >> 32 & 7 == 1
}

fn text(words: &[u64]) -> &[u8] {
    bytemuck::cast_slice::<_, u8>(words).split(|&byte| byte == 0).next().unwrap_or_default()
}

/// Which event wrote a record, while which thread ran, and when. What the event does not ask for is zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    pub id: u64,
    pub pid: u32,
    pub tid: u32,
    pub time_ns: u64,
    /// The instruction pointer of a sample.
    pub pc: u64,
}

#[derive(Debug)]
pub enum Record<'a> {
    /// What [`Sample::parse`] reads, once the event's layout is known.
    Sample {
        in_kernel: bool,
        body: &'a [u64],
    },
    Mapped(Mapped<'a>),
    Named {
        pid: u32,
        tid: u32,
        name: &'a [u8],
        exec: bool,
    },
    /// The ids of the new thread, and the pid and tid of its parent.
    Forked {
        pid: u32,
        tid: u32,
        parent: (u32, u32),
    },
    Exited {
        tid: u32,
    },
    SwitchedIn,
    SwitchedOut {
        preempted: bool,
    },
    Lost {
        count: u64,
    },
    Throttled,
    Other,
}

/// An executable mapping.
#[derive(Debug)]
pub struct Mapped<'a> {
    pub pid: u32,
    pub start: u64,
    pub end: u64,
    pub offset: u64,
    pub file: FileKey<'a>,
    pub path: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
pub enum FileKey<'a> {
    BuildId(&'a [u8]),
    /// Zero for memory that is no file, and where the record does not say.
    Inode(u64),
}

pub const VDSO: &[u8] = b"[vdso]";

/// Whether a mapping with this path is memory rather than a file on a disk.
pub fn is_memory(path: &[u8]) -> bool {
    [&b"//anon"[..], b"/memfd:", b"/dev/", b"/SYSV", b"/anon_hugepage", b"["]
        .iter()
        .any(|prefix| path.starts_with(prefix))
}

/// The parts that every record of a live recording carries.
pub const LIVE_PARTS: u64 = part::IDENTIFIER | part::TID | part::TIME;

/// `parts` is the `sample_type` of the record's event. Only a sample has them without `sample_id_all`.
#[inline(always)]
pub fn parse(record: &[u64], parts: u64) -> Option<(Origin, Record<'_>)> {
    let (&header, mut body) = record.split_first()?;
    let (kind, misc) = halves(header);
    if kind == kind::SAMPLE {
        let mut next = |part| if parts & part == 0 { Some(0) } else { body.split_off_first().copied() };
        let (id, pc, (pid, tid), time_ns) =
            (next(part::IDENTIFIER)?, next(part::IP)?, halves(next(part::TID)?), next(part::TIME)?);
        let origin = Origin { id, pid, tid, time_ns, pc };
        return Some((origin, Record::Sample { in_kernel: is_of_kernel(header), body }));
    }
    let mut last = |part| if parts & part == 0 { Some(0) } else { body.split_off_last().copied() };
    let (id, ..) = (last(part::IDENTIFIER)?, last(part::CPU)?, last(part::STREAM_ID)?, last(part::ID)?);
    let (time_ns, (pid, tid)) = (last(part::TIME)?, halves(last(part::TID)?));
    Some((Origin { id, pid, tid, time_ns, pc: 0 }, parse_body(kind, misc, body)?))
}

fn parse_body(kind: u32, misc: u32, body: &[u64]) -> Option<Record<'_>> {
    // Each kind of record has its own use for these two bits.
    let (first_flag, second_flag) = (misc & 1 << 13 != 0, misc & 1 << 14 != 0);
    Some(match (kind, body) {
        (kind::MMAP | kind::MMAP2, &[ids, start, length, offset, ref rest @ ..]) if !first_flag => {
            let (key, path) = rest.split_at_checked(if kind == kind::MMAP { 0 } else { 4 })?;
            let file = match bytemuck::cast_slice::<_, u8>(key) {
                [length, _, _, _, id @ ..] if second_flag => {
                    FileKey::BuildId(id.get(..usize::from(*length))?)
                }
                _ => FileKey::Inode(key.get(1).copied().unwrap_or(0)),
            };
            let (pid, end) = (halves(ids).0, start.saturating_add(length));
            Record::Mapped(Mapped { pid, start, end, offset, file, path: text(path) })
        }
        (kind::COMM, &[ids, ref name @ ..]) => {
            let (pid, tid) = halves(ids);
            Record::Named { pid, tid, name: text(name), exec: first_flag }
        }
        (kind::FORK, &[pids, tids, ..]) => {
            let ((pid, parent_pid), (tid, parent_tid)) = (halves(pids), halves(tids));
            Record::Forked { pid, tid, parent: (parent_pid, parent_tid) }
        }
        (kind::EXIT, &[_, tids, ..]) => Record::Exited { tid: halves(tids).0 },
        (kind::SWITCH | kind::SWITCH_CPU_WIDE, _) if first_flag => {
            Record::SwitchedOut { preempted: second_flag }
        }
        (kind::SWITCH | kind::SWITCH_CPU_WIDE, _) => Record::SwitchedIn,
        (kind::LOST, &[_, count, ..]) | (kind::LOST_SAMPLES, &[count, ..]) => Record::Lost { count },
        (kind::THROTTLE, _) => Record::Throttled,
        _ => Record::Other,
    })
}
