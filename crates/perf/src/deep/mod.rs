//! Copies whole stacks with BPF, where the recorder may use it.
//!
//! The kernel's own copy ends at 64 KB or at the first page that was never touched, and takes its whole
//! size in the ring however shallow the stack is. Instead, a program runs before each sample and writes
//! just the pages from the stack pointer to the stack's top into the same ring.

mod assembler;
mod btf;
mod program;
mod syscall;

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use perf_event_open_sys::bindings as sys;
use tracesift_unwind::Piece;

use crate::kernel::drain::PieceReader;
use crate::kernel::event::{Attributes, Event, Subject};
use crate::kernel::ring::Ring;
use crate::records::{Origin, Record};

/// The most that the kernel copies by itself.
pub const KERNEL_COPY_BYTES: u32 = 65_528;

pub struct StackCopier {
    program: OwnedFd,
    /// The event through which the program writes on each CPU, with its id, by CPU number.
    outputs: Vec<Option<(Event, u64)>>,
    /// Its entries go when it is closed.
    _output_map: OwnedFd,
}

impl StackCopier {
    /// Fails without the rights for BPF, and before Linux 5.17.
    pub fn load(cpus: &[u16], most_bytes: u32) -> io::Result<Self> {
        let cpu_slots = cpus.iter().max().map_or(0, |&last| u32::from(last) + 1);
        let output_map = syscall::create_map(syscall::PERF_EVENT_ARRAY, 4, cpu_slots)?;
        let scratch_map = syscall::create_map(syscall::PER_CPU_ARRAY, program::SCRATCH_BYTES, 1)?;
        let layout = program::KernelLayout::read()?;
        let (code, callback) =
            program::assemble(&layout, scratch_map.as_fd(), output_map.as_fd(), most_bytes);
        let program = syscall::load_program(&code, callback)?;

        let mut attributes = Attributes::software(sys::PERF_COUNT_SW_BPF_OUTPUT);
        attributes.sample_type |= u64::from(sys::PERF_SAMPLE_RAW);
        attributes.sample_period = 1;
        attributes.read_format = sys::PERF_FORMAT_LOST.into();
        attributes.include_kernel(true);
        attributes.set_disabled(0);
        let mut outputs: Vec<_> = (0..cpu_slots).map(|_| None).collect();
        for &cpu in cpus {
            let event = Event::open_with_fallback(attributes.clone(), Subject::Machine, cpu, None)?;
            syscall::set_entry(output_map.as_fd(), cpu.into(), event.as_fd().as_raw_fd() as u32)?;
            let id = event.id()?;
            outputs[usize::from(cpu)] = Some((event, id));
        }
        Ok(Self { program, outputs, _output_map: output_map })
    }

    pub fn program(&self) -> BorrowedFd<'_> {
        self.program.as_fd()
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.outputs.iter().flatten().map(|(event, _)| event)
    }

    /// `rings` are those of the CPUs that it was loaded for.
    pub fn write_to(&self, rings: &[Ring]) -> io::Result<()> {
        self.events().zip(rings).try_for_each(|(event, ring)| event.write_to(&ring.owner))
    }
}

impl PieceReader for Option<StackCopier> {
    #[inline]
    fn piece<'a>(&self, cpu: u16, origin: &Origin, record: &Record<'a>) -> Option<Piece<'a>> {
        let (_, id) = self.as_ref()?.outputs.get(usize::from(cpu))?.as_ref()?;
        let Record::Sample { body, .. } = record else { return None };
        // The size of the raw data shares a word with the piece's length.
        let [sizes, address, words @ ..] = (*id == origin.id).then_some(*body)? else { return None };
        Some(Piece { address: *address, bytes: bytemuck::cast_slice(words).get(..(sizes >> 32) as usize)? })
    }
}
