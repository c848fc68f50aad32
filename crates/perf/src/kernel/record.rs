//! The records in a ring, as `linux/perf_event.h` lays them out. Each is a whole number of words.

use perf_event_open_sys::bindings as sys;
use tracesift_unwind::{Architecture, Registers};

use super::event::Attributes;

/// The length of the record with this first word.
pub fn words(header: u64) -> usize {
    (header >> 48) as usize / 8
}

/// Takes the first record off a run, if it is whole.
pub fn take<'a>(run: &mut &'a [u64]) -> Option<&'a [u64]> {
    let length = words(*run.first()?);
    (length > 0).then(|| run.split_off(..length))?
}

fn halves(word: u64) -> (u32, u32) {
    (word as u32, (word >> 32) as u32)
}

fn text(words: &[u64]) -> &[u8] {
    bytemuck::cast_slice::<_, u8>(words).split(|&byte| byte == 0).next().unwrap_or_default()
}

/// Which event wrote a record, while which thread ran, and when.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub id: u64,
    pub pid: u32,
    pub tid: u32,
    pub time_ns: u64,
}

#[derive(Debug)]
pub enum Record<'a> {
    /// What [`Sample::parse`] reads, once the event's attributes are known.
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
    /// The ids of the new thread. Its parent is the record's origin.
    Forked {
        pid: u32,
        tid: u32,
    },
    Exited,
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
    /// Zero for memory that is no file.
    Inode(u64),
}

pub fn parse(record: &[u64]) -> Option<(Origin, Record<'_>)> {
    let (&header, body) = record.split_first()?;
    let (kind, misc) = halves(header);
    let flag = |bit: u32| misc & bit != 0;
    let origin = |id, ids, time_ns| Origin { id, pid: halves(ids).0, tid: halves(ids).1, time_ns };
    if kind == sys::PERF_RECORD_SAMPLE {
        let (&[id, ids, time_ns], body) = body.split_first_chunk()?;
        let in_kernel = misc & sys::PERF_RECORD_MISC_CPUMODE_MASK == sys::PERF_RECORD_MISC_KERNEL;
        return Some((origin(id, ids, time_ns), Record::Sample { in_kernel, body }));
    }
    let (body, &[ids, time_ns, id]) = body.split_last_chunk()?;
    let record = match (kind, body) {
        (sys::PERF_RECORD_MMAP2, &[ids, start, length, offset, _, inode, _, _, ref path @ ..]) => {
            let file = match bytemuck::cast_slice::<_, u8>(&body[4..7]) {
                [length, _, _, _, id @ ..] if flag(sys::PERF_RECORD_MISC_MMAP_BUILD_ID) => {
                    FileKey::BuildId(id.get(..usize::from(*length))?)
                }
                _ => FileKey::Inode(inode),
            };
            let (pid, end) = (halves(ids).0, start.checked_add(length)?);
            Record::Mapped(Mapped { pid, start, end, offset, file, path: text(path) })
        }
        (sys::PERF_RECORD_COMM, &[ids, ref name @ ..]) => {
            let (pid, tid) = halves(ids);
            Record::Named { pid, tid, name: text(name), exec: flag(sys::PERF_RECORD_MISC_COMM_EXEC) }
        }
        (sys::PERF_RECORD_FORK, &[pids, tids, _]) => {
            Record::Forked { pid: halves(pids).0, tid: halves(tids).0 }
        }
        (sys::PERF_RECORD_EXIT, _) => Record::Exited,
        (sys::PERF_RECORD_SWITCH | sys::PERF_RECORD_SWITCH_CPU_WIDE, _) => {
            if flag(sys::PERF_RECORD_MISC_SWITCH_OUT) {
                Record::SwitchedOut { preempted: flag(sys::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) }
            } else {
                Record::SwitchedIn
            }
        }
        (sys::PERF_RECORD_LOST, &[_, count]) | (sys::PERF_RECORD_LOST_SAMPLES, &[count]) => {
            Record::Lost { count }
        }
        (sys::PERF_RECORD_THROTTLE, _) => Record::Throttled,
        _ => Record::Other,
    };
    Some((origin(id, ids, time_ns), record))
}

/// The parts of a sample. Those that the event does not ask for are empty.
#[derive(Default)]
pub struct Sample<'a> {
    pub address: u64,
    /// The value and the id of each counter in the event's group.
    pub counters: &'a [u64],
    pub kernel_chain: &'a [u64],
    pub user_chain: &'a [u64],
    pub raw: &'a [u8],
    pub registers: Option<UserRegisters<'a>>,
    /// From the user stack pointer upward.
    pub stack: &'a [u8],
}

impl<'a> Sample<'a> {
    #[inline]
    pub fn parse(mut body: &'a [u64], attributes: &Attributes) -> Option<Self> {
        let word = |body: &mut &[u64]| body.split_off_first().copied();
        let mut sample = Self::default();
        if attributes.samples(sys::PERF_SAMPLE_ADDR) {
            sample.address = word(&mut body)?;
        }
        if attributes.samples(sys::PERF_SAMPLE_PERIOD) {
            word(&mut body)?;
        }
        if attributes.samples(sys::PERF_SAMPLE_READ) {
            let count = word(&mut body)? as usize;
            sample.counters = body.split_off(..count.checked_mul(2)?)?;
        }
        if attributes.samples(sys::PERF_SAMPLE_CALLCHAIN) {
            let count = word(&mut body)? as usize;
            let mut halves = body.split_off(..count)?.splitn(2, |&entry| entry == sys::PERF_CONTEXT_USER);
            sample.kernel_chain =
                halves.next()?.strip_prefix(&[sys::PERF_CONTEXT_KERNEL]).unwrap_or_default();
            sample.user_chain = halves.next().unwrap_or_default();
        }
        if attributes.samples(sys::PERF_SAMPLE_RAW) {
            let length = halves(*body.first()?).0 as usize;
            sample.raw = &bytemuck::cast_slice(body.split_off(..(4 + length).div_ceil(8))?)[4..4 + length];
        }
        if attributes.samples(sys::PERF_SAMPLE_REGS_USER) {
            let abi = word(&mut body)?;
            if abi != u64::from(sys::PERF_SAMPLE_REGS_ABI_NONE) {
                let values = body.split_off(..USER_REGISTERS.count_ones() as usize)?;
                sample.registers =
                    Some(UserRegisters { wide: abi == u64::from(sys::PERF_SAMPLE_REGS_ABI_64), values });
            }
        }
        if attributes.samples(sys::PERF_SAMPLE_STACK_USER) {
            let room = word(&mut body)? as usize;
            if room > 0 {
                let bytes: &[u8] = bytemuck::cast_slice(body.split_off(..room / 8)?);
                sample.stack = bytes.get(..word(&mut body)? as usize)?;
            }
        }
        Some(sample)
    }
}

/// On x86-64: ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15. On aarch64: x0 to x30, sp and pc.
pub const USER_REGISTERS: u64 = if cfg!(target_arch = "aarch64") { (1 << 33) - 1 } else { 0xff_01ff };

#[derive(Clone, Copy)]
pub struct UserRegisters<'a> {
    wide: bool,
    values: &'a [u64],
}

impl UserRegisters<'_> {
    #[inline]
    pub fn for_unwinding(self) -> Registers {
        // The DWARF number of each value, in the kernel's order. The instruction pointer gets a spare one.
        const PC: u8 = 32;
        const AARCH64: &[u8] = &{
            let (mut numbers, mut at) = ([0; 33], 0);
            while at < numbers.len() {
                numbers[at] = at as u8;
                at += 1;
            }
            numbers
        };
        let (architecture, numbers): (_, &[u8]) = match (cfg!(target_arch = "aarch64"), self.wide) {
            (true, true) => (Architecture::Aarch64, AARCH64),
            // Arm's 32-bit tables are not read, so such a stack is only its instruction pointer.
            (true, false) => return Registers::new(Architecture::Aarch64, self.values[usize::from(PC)]),
            (false, true) => {
                (Architecture::X86_64, &[0, 3, 2, 1, 4, 5, 6, 7, PC, 8, 9, 10, 11, 12, 13, 14, 15])
            }
            (false, false) => (Architecture::X86, &[0, 3, 1, 2, 6, 7, 5, 4, PC]),
        };
        let mut registers = Registers::new(architecture, 0);
        numbers.iter().zip(self.values).for_each(|(&number, &value)| registers.set(number, value));
        registers.pc = registers.get(PC).unwrap_or_default();
        registers
    }
}
