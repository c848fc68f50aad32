//! Copies what perf_event cannot, where the recorder may use BPF.
//!
//! The kernel's own copy of a stack ends at 64 KB or at the first page that was never touched, and takes
//! its whole size in the ring however shallow the stack is. Instead, a program runs before each sample and
//! writes just the pages from the stack pointer to the stack's top into the same ring, as pieces. Others
//! write the paths that a system call is given in the same way.

mod assembler;
mod btf;
mod mark;
mod paths;
mod piece;
mod stack;
mod syscall;

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use perf_event_open_sys::bindings as sys;
use tracesift_unwind::Piece;

use self::mark::Mark;
use crate::kernel::drain::PieceReader;
use crate::kernel::event::{Attributes, Event, Subject};
use crate::kernel::ring::Ring;
use crate::records::{Origin, Record};

/// The most that the kernel copies by itself.
pub const KERNEL_COPY_BYTES: u32 = 65_528;

pub struct Copier {
    stack_program: OwnedFd,
    /// The event through which the programs write on each CPU, with its id, by CPU number.
    outputs: Vec<Option<(Event, u64)>>,
    /// Its entries go when it is closed.
    output_map: OwnedFd,
    mark: Option<Mark>,
    takes_everyone: bool,
}

impl Copier {
    /// Fails without the rights for BPF, and before Linux 5.17.
    pub fn load(cpus: &[u16], most_bytes: u32, takes_everyone: bool) -> io::Result<Self> {
        let cpu_slots = cpus.iter().max().map_or(0, |&last| u32::from(last) + 1);
        let output_map = syscall::create_map(syscall::PERF_EVENT_ARRAY, 4, cpu_slots)?;
        let mut attributes = Attributes::software(sys::PERF_COUNT_SW_BPF_OUTPUT);
        attributes.sample_type |= u64::from(sys::PERF_SAMPLE_RAW);
        attributes.sample_period = 1;
        attributes.read_format = sys::PERF_FORMAT_LOST.into();
        attributes.include_kernel(true);
        attributes.set_disabled(0);
        let (mut outputs, mut id): (Vec<_>, _) = ((0..cpu_slots).map(|_| None).collect(), 0);
        for &cpu in cpus {
            let event = Event::open_with_fallback(attributes.clone(), Subject::Machine, cpu, None)?;
            syscall::set_entry(output_map.as_fd(), cpu.into(), event.as_fd().as_raw_fd() as u32)?;
            id = event.id()?;
            outputs[usize::from(cpu)] = Some((event, id));
        }

        let (layout, mark) = btf::with_kernel_types(|types| {
            Some((
                stack::KernelLayout::read(types)?,
                (!takes_everyone).then(|| Mark::new(types, id)).flatten(),
            ))
        })?;
        let scratch = piece::new_scratch()?;
        let (code, callback) =
            stack::assemble(&layout, mark.as_ref(), scratch.as_fd(), output_map.as_fd(), most_bytes);
        let stack_program = syscall::load_program(syscall::FOR_SAMPLES, &code, Some(callback))?;
        Ok(Self { stack_program, outputs, output_map, mark, takes_everyone })
    }

    pub fn stack_program(&self) -> BorrowedFd<'_> {
        self.stack_program.as_fd()
    }

    /// What the targets' events must carry in `sig_data`, if the programs can tell targets by it.
    pub fn mark(&self) -> Option<u64> {
        self.mark.as_ref().map(Mark::value)
    }

    /// Has a system call's tracepoint copy the paths that the pointers at these offsets lead to.
    pub fn copy_paths(&self, tracepoint: &Event, offsets: &[usize]) -> io::Result<()> {
        // Such a program runs for every process of the machine.
        if self.mark.is_none() && !self.takes_everyone {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let scratch = piece::new_scratch()?;
        let code = paths::assemble(self.mark.as_ref(), scratch.as_fd(), self.output_map.as_fd(), offsets);
        tracepoint.set_program(syscall::load_program(syscall::FOR_TRACEPOINTS, &code, None)?.as_fd())
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.outputs.iter().flatten().map(|(event, _)| event)
    }

    /// `rings` are those of the CPUs that it was loaded for.
    pub fn write_to(&self, rings: &[Ring]) -> io::Result<()> {
        self.events().zip(rings).try_for_each(|(event, ring)| event.write_to(&ring.owner))
    }
}

impl PieceReader for Option<Copier> {
    #[inline]
    fn piece<'a>(&self, cpu: u16, origin: &Origin, record: &Record<'a>) -> Option<Piece<'a>> {
        let (_, id) = self.as_ref()?.outputs.get(usize::from(cpu))?.as_ref()?;
        let Record::Sample { body, .. } = record else { return None };
        // The size of the raw data shares a word with the piece's length.
        let [sizes, address, words @ ..] = (*id == origin.id).then_some(*body)? else { return None };
        Some(Piece { address: *address, bytes: bytemuck::cast_slice(words).get(..(sizes >> 32) as usize)? })
    }
}

/// Parts the pieces before a record into paths, whose addresses are inverted, and a stack. A sample can
/// come between a path and its call.
#[inline]
pub fn paths_and_stack<'a, 'b>(pieces: &'a [Piece<'b>]) -> (&'a [Piece<'b>], &'a [Piece<'b>]) {
    pieces.split_at(pieces.iter().take_while(|piece| piece.address >> 63 == 1).count())
}
