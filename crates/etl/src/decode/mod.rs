//! Says what a record means. The filter and the converter both work from this, and it never allocates.

mod clr;
mod io;
mod stacks;
mod switches;
mod tasks;

use tracesift_plan::{Guid, known};

pub use clr::{ClrModule, Method};
pub use io::{FileName, Io, IoKind, NamePhase};
pub use stacks::{Addresses, Walk, WalkFrames, is_kernel_address};
pub use switches::{Departure, Switch, SwitchBatch};
pub(crate) use tasks::Lifetimes;
pub use tasks::{Image, ImageId, Phase, Process, Thread, program_name};

use crate::bytes::{Fields, Wide};
use crate::record::{Descriptor, Kind, NO_ID, Record};

/// The identity records that merging puts before each image record.
pub const IMAGE_ID: Guid = Guid::from_u128(0xb3e675d7_2554_4f18_830b_2762732560de);
/// The build, the system folders and the volumes, which merging adds.
pub const SYSTEM_INFO: Guid = Guid::from_u128(0x9b79ee91_b5fd_41c0_a243_4248e266e9d0);
/// TDH's descriptions of events (opcode 32) and value maps (33), which merging adds.
pub const SCHEMAS: Guid = Guid::from_u128(0xbbccf6c1_6cd1_48c4_80ff_839482e37671);
/// What a real-time session reports when it has lost something.
pub const LOST_EVENT: Guid = Guid::from_u128(0x6a399ae0_4bc6_4de9_870b_3657f8947e7e);

/// The event in which an EventSource logs its manifest.
pub(crate) const MANIFEST_EVENT: u16 = 65534;

/// Kernel records, by group and opcode.
pub mod hook {
    pub const HEADER: u16 = 0x0000;
    pub const PROCESS_START: u16 = 0x0301;
    pub const IMAGE_LOAD: u16 = 0x030A;
    pub const THREAD_START: u16 = 0x0501;
    pub const SWITCH: u16 = 0x0524;
    pub const SWITCH_BATCH: u16 = 0x0525;
    pub const READY_THREAD: u16 = 0x0532;
    pub const CPU_CONFIG: u16 = 0x0B0A;
    pub const SAMPLE: u16 = 0x0F2E;
    pub const COUNTER_SAMPLE: u16 = 0x0F2F;
    /// A u32 count, then the name of each gathered counter.
    pub const COUNTER_NAMES: u16 = 0x0F30;
    /// The u32 source, its new and old interval, and from version 3 its name.
    pub const SAMPLING_START: u16 = 0x0F49;
    pub const STACK: u16 = 0x1820;
}

/// Whose activity a record tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Thread(u32),
    Process(u32),
    /// The thread that the processor was running.
    Running,
    /// It describes the machine or the trace, and nothing of any process.
    Machine,
    /// It belongs to no process, or may describe others than the one that logged it.
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub enum Decoded<'a> {
    /// `source` is 0 for the timer.
    Sample {
        address: u64,
        tid: u32,
        source: u16,
    },
    /// The timer's interval is in units of 100 ns, and a counter's in events.
    Interval {
        source: u32,
        interval: u32,
        name: Wide<'a>,
    },
    CounterNames(Fields<'a>),
    Walk(Walk<'a>),
    StackDefinition {
        key: u64,
        frames: Addresses<'a>,
    },
    Switch(Switch),
    SwitchBatch(SwitchBatch<'a>),
    Ready {
        tid: u32,
        by_interrupt: bool,
    },
    Process(Process<'a>),
    Thread(Thread<'a>),
    ThreadName {
        pid: u32,
        tid: u32,
        name: Wide<'a>,
    },
    Image(Image<'a>),
    ImageId {
        pid: u32,
        base: u64,
        id: ImageId<'a>,
    },
    Io(Io<'a>),
    IoEnd {
        irp: u64,
        bytes: u64,
        failed: bool,
    },
    FileName(FileName<'a>),
    /// A device path, and the drive that stands for it.
    Volume {
        device: Wide<'a>,
        drive: Wide<'a>,
    },
    WindowsFolder(Wide<'a>),
    /// A description of one of this provider's events or value maps.
    Schema(Guid),
    Loss,
    /// An event of a provider, logged in the context of its process.
    Provider(Descriptor),
    Other(Owner),
}

impl Decoded<'_> {
    pub(crate) const INTERRUPT: Self = Self::Other(Owner::Unknown);
}

/// A record whose payload is too short for its kind is [`Owner::Unknown`]'s.
#[inline(always)]
pub fn decode<'a>(record: &Record<'a>) -> Decoded<'a> {
    match decode_frequent(record) {
        Some(Frequent::Sample { address, tid }) => Decoded::Sample { address, tid, source: 0 },
        Some(Frequent::Walk(walk)) => Decoded::Walk(walk),
        Some(Frequent::Switch(switch)) => Decoded::Switch(switch),
        Some(Frequent::Interrupt) => Decoded::INTERRUPT,
        None => decode_rare(record),
    }
}

/// Nearly all records are of these few kinds. Inlined, they never pass through memory.
pub(crate) enum Frequent<'a> {
    Sample {
        address: u64,
        tid: u32,
    },
    Walk(Walk<'a>),
    Switch(Switch),
    /// Or a deferred procedure call.
    Interrupt,
}

#[inline(always)]
pub(crate) fn decode_frequent<'a>(record: &Record<'a>) -> Option<Frequent<'a>> {
    Some(match record.hook()? {
        hook::SAMPLE => {
            let mut fields = record.payload();
            Frequent::Sample { address: fields.pointer()?, tid: fields.u32()? }
        }
        hook @ (hook::STACK | 0x1825 | 0x1826) => Frequent::Walk(Walk::parse(hook, record.payload())?),
        hook::SWITCH => Frequent::Switch(Switch::parse(record.payload())?),
        0x0F32 | 0x0F42..=0x0F45 => Frequent::Interrupt,
        _ => return None,
    })
}

/// For a record that [`decode_frequent`] does not take.
#[inline(always)]
pub(crate) fn decode_rare<'a>(record: &Record<'a>) -> Decoded<'a> {
    match record.hook() {
        Some(hook) => kernel(record, hook),
        None => provider(record),
    }
    .unwrap_or(Decoded::Other(Owner::Unknown))
}

fn kernel<'a>(record: &Record<'a>, hook: u16) -> Option<Decoded<'a>> {
    let (mut fields, version) = (record.payload(), record.kernel_version());
    Some(match hook {
        hook::COUNTER_SAMPLE => {
            Decoded::Sample { address: fields.pointer()?, tid: fields.u32()?, source: fields.u16()? }
        }
        0x1823 | 0x1824 => Decoded::StackDefinition { key: fields.pointer()?, frames: Addresses(fields) },
        hook::SWITCH_BATCH => Decoded::SwitchBatch(SwitchBatch::parse(fields)?),
        hook::READY_THREAD => {
            Decoded::Ready { tid: fields.u32()?, by_interrupt: fields.skip(2)?.u8()? & 1 != 0 }
        }
        0x0301..=0x0304 | 0x0327 => Decoded::Process(Process::parse(hook, version, fields)?),
        0x0501..=0x0504 => Decoded::Thread(Thread::parse(hook, version, fields)?),
        0x0548 => Decoded::ThreadName { pid: fields.u32()?, tid: fields.u32()?, name: fields.wide() },
        hook::IMAGE_LOAD | 0x140A | 0x1402..=0x1404 => Decoded::Image(Image::parse(hook, version, fields)?),
        0x0F48..=0x0F4A => {
            Decoded::Interval { source: fields.u32()?, interval: fields.u32()?, name: fields.skip(4)?.wide() }
        }
        hook::COUNTER_NAMES => Decoded::CounterNames(*fields.skip(4)?),
        0x0400 | 0x0420 | 0x0423 | 0x0424 => Decoded::FileName(FileName::parse(hook, fields)?),
        0x044C => Decoded::IoEnd {
            irp: fields.pointer()?,
            bytes: fields.pointer()?,
            failed: fields.u32()? >> 30 == 3,
        },
        0x010A | 0x010B | 0x0220 | 0x0440..=0x044D => Decoded::Io(Io::parse(record, hook)?),
        _ => Decoded::Other(kernel_owner(record, hook, fields)?),
    })
}

/// Only records that are known to tell of one process's own doings get an owner: rundowns, such as those
/// of services and handles, list the whole machine in the context of whoever stops the trace.
#[inline]
fn kernel_owner(record: &Record<'_>, hook: u16, mut fields: Fields<'_>) -> Option<Owner> {
    Some(match hook.to_be_bytes() {
        [0x00, 1..=255] | [0x0B, 10..=12 | 14 | 16 | 24..=28] | [0x14, 33 | 34] => Owner::Machine,
        [0x03, 11 | 32 | 33] | [0x06, 10..=16 | 18 | 26..=32 | 34] | [0x08, 10 | 11 | 26 | 27] => {
            Owner::Process(fields.u32()?)
        }
        [0x02, 98 | 99] => Owner::Process(fields.skip_pointers(2)?.u32()?),
        [0x04, 37 | 38] => Owner::Process(fields.skip_pointers(3)?.skip(16)?.u32()?),
        [0x01, 12 | 13 | 15] if record.kernel_version() >= 3 => {
            Owner::Thread(fields.skip_pointers(1)?.u32()?)
        }
        [0x01, 12 | 13 | 15]
        | [0x02, 10..=15 | 101..=104 | 118..=121 | 130]
        | [0x04, 79..=81 | 96..=101]
        | [0x05, 43 | 48..=52 | 62 | 63]
        | [0x09, 10..=23 | 26..=29 | 36..=40]
        | [0x0E, 32..=35]
        | [0x0F, 51 | 52 | 82 | 83]
        | [0x10, 32..=36]
        | [0x11, 32..=34]
        | [0x16 | 0x17 | 0x1A | 0x1C, _] => match record.context() {
            (_, NO_ID) => Owner::Running,
            (_, tid) => Owner::Thread(tid),
        },
        _ => Owner::Unknown,
    })
}

#[inline(always)]
fn provider<'a>(record: &Record<'a>) -> Option<Decoded<'a>> {
    let descriptor = record.descriptor();
    if record.kind != Kind::Classic {
        return Some(if descriptor.provider == LOST_EVENT {
            Decoded::Loss
        } else {
            Decoded::Provider(descriptor)
        });
    }
    classic(record, descriptor)
}

fn classic<'a>(record: &Record<'a>, descriptor: Descriptor) -> Option<Decoded<'a>> {
    let mut fields = record.payload();
    // A pattern would compare a GUID byte by byte.
    let is = |provider| descriptor.provider == provider;
    Some(match descriptor.id {
        opcode if is(IMAGE_ID) => ImageId::parse(record, opcode)?,
        33 if is(SYSTEM_INFO) => Decoded::WindowsFolder([fields.wide(), fields.wide()][1]),
        35 if is(SYSTEM_INFO) => Decoded::Volume { device: fields.wide(), drive: fields.wide() },
        32 | 34 | 37 if is(SYSTEM_INFO) => Decoded::Other(Owner::Machine),
        _ if is(SYSTEM_INFO) => Decoded::Other(Owner::Unknown),
        _ if is(SCHEMAS) => Decoded::Schema(fields.guid()?),
        _ if is(LOST_EVENT) => Decoded::Loss,
        _ => Decoded::Provider(descriptor),
    })
}

/// What an event of the .NET runtime says about code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClrEvent {
    Method(Phase),
    Module,
    /// The stack of the thread's previous runtime event.
    Stack,
}

impl ClrEvent {
    #[inline(always)]
    pub fn of(descriptor: &Descriptor) -> Option<Self> {
        let is = |provider| descriptor.provider == provider;
        Some(match descriptor.id {
            143 if is(known::DOTNET_RUNTIME) => Self::Method(Phase::Start),
            144 if is(known::DOTNET_RUNTIME) => Self::Method(Phase::End),
            143 | 144 if is(known::DOTNET_RUNDOWN) => Self::Method(Phase::Rundown),
            152 | 153 if is(known::DOTNET_RUNTIME) => Self::Module,
            153 | 154 if is(known::DOTNET_RUNDOWN) => Self::Module,
            82 if is(known::DOTNET_RUNTIME) => Self::Stack,
            _ => return None,
        })
    }
}
