//! One perf event: its attributes and its file descriptor.

use std::fs::File;
use std::io::{self, Read};
use std::ops::{Deref, DerefMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};

use perf_event_open_sys::{bindings as sys, ioctls};

use super::checked;
use crate::records::{Family, LIVE_PARTS, Layout};

/// On x86-64: ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15. On aarch64: x0 to x30, sp and pc.
pub const USER_REGISTERS: u64 = if cfg!(target_arch = "aarch64") { (1 << 33) - 1 } else { 0xff_01ff };

#[derive(Clone)]
pub struct Attributes {
    raw: sys::perf_event_attr,
}

impl Deref for Attributes {
    type Target = sys::perf_event_attr;

    fn deref(&self) -> &Self::Target {
        &self.raw
    }
}

impl DerefMut for Attributes {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.raw
    }
}

impl Attributes {
    /// A disabled event in user mode, whose records all carry what [`Origin`](crate::records::Origin) reads.
    pub fn new(kind: u32, config: u64) -> Self {
        let mut raw = sys::perf_event_attr {
            type_: kind,
            size: size_of::<sys::perf_event_attr>() as u32,
            config,
            sample_type: LIVE_PARTS,
            clockid: libc::CLOCK_MONOTONIC,
            ..Default::default()
        };
        raw.set_use_clockid(1);
        raw.set_sample_id_all(1);
        raw.set_disabled(1);
        let mut attributes = Self { raw };
        attributes.include_kernel(false);
        attributes
    }

    pub fn software(config: u32) -> Self {
        Self::new(sys::PERF_TYPE_SOFTWARE, config.into())
    }

    /// An event that counts nothing. It carries the records that are asked for by flags.
    pub fn dummy() -> Self {
        Self::software(sys::PERF_COUNT_SW_DUMMY)
    }

    pub fn include_kernel(&mut self, include: bool) {
        self.set_exclude_kernel((!include).into());
        self.set_exclude_hv((!include).into());
    }

    #[inline]
    pub fn layout(&self) -> Layout {
        let sys::perf_event_attr { sample_type, read_format, branch_sample_type, sample_regs_user, .. } =
            self.raw;
        let family = if cfg!(target_arch = "aarch64") { Family::Aarch64 } else { Family::X86 };
        Layout { sample_type, read_format, branch_sample_type, sample_regs_user, family }
    }

    /// Gives up the newest optional feature, for an older kernel. Returns false if none is left.
    fn drop_newest_feature(&mut self) -> bool {
        let lost = u64::from(sys::PERF_FORMAT_LOST);
        if self.read_format & lost != 0 {
            self.read_format &= !lost;
        } else if self.inherit_thread() != 0 {
            self.set_inherit_thread(0);
        } else if self.build_id() != 0 {
            self.set_build_id(0);
        } else {
            return false;
        }
        true
    }
}

/// Whose activity an event sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Thread(u32),
    Machine,
}

impl Subject {
    /// The recorder's main thread, which outlives every event.
    pub fn own() -> Self {
        Self::Thread(std::process::id())
    }
}

pub struct Event(File);

impl AsFd for Event {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Event {
    pub fn open(
        attributes: &Attributes,
        subject: Subject,
        cpu: u16,
        leader: Option<&Self>,
    ) -> io::Result<Self> {
        let mut raw = attributes.raw;
        let pid = match subject {
            Subject::Thread(tid) => {
                i32::try_from(tid).map_err(|_| io::Error::from_raw_os_error(libc::ESRCH))?
            }
            Subject::Machine => -1,
        };
        let (leader, flags) =
            (leader.map_or(-1, |leader| leader.0.as_raw_fd()), sys::PERF_FLAG_FD_CLOEXEC.into());
        // SAFETY: `raw` is whole, gives its own size and points to nothing.
        let fd = checked(unsafe {
            perf_event_open_sys::perf_event_open(&mut raw, pid, cpu.into(), leader, flags)
        })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Self(unsafe { File::from_raw_fd(fd) }))
    }

    /// Opens an event without the optional features that this kernel lacks.
    pub fn open_with_fallback(
        mut attributes: Attributes,
        subject: Subject,
        cpu: u16,
        leader: Option<&Self>,
    ) -> io::Result<Self> {
        loop {
            match Self::open(&attributes, subject, cpu, leader) {
                Err(error)
                    if error.raw_os_error() == Some(libc::EINVAL) && attributes.drop_newest_feature() => {}
                outcome => return outcome,
            }
        }
    }

    /// The id in the records of this event, and of the copies that children inherit.
    pub fn id(&self) -> io::Result<u64> {
        let mut id = 0;
        // SAFETY: the call writes one u64.
        checked(unsafe { ioctls::ID(self.0.as_raw_fd(), &mut id) }).map(|_| id)
    }

    /// Sends the records to the ring of another event on the same CPU.
    pub fn write_to(&self, owner: &Self) -> io::Result<()> {
        // SAFETY: the call takes no pointer.
        checked(unsafe { ioctls::SET_OUTPUT(self.0.as_raw_fd(), owner.0.as_raw_fd()) }).map(drop)
    }

    /// Runs a BPF program before each sample.
    pub fn set_program(&self, program: BorrowedFd) -> io::Result<()> {
        // SAFETY: the call takes no pointer.
        checked(unsafe { ioctls::SET_BPF(self.0.as_raw_fd(), program.as_raw_fd() as u32) }).map(drop)
    }

    /// Starts or stops the event and its inherited copies.
    pub fn set_enabled(&self, enabled: bool) -> io::Result<()> {
        let request = if enabled { ioctls::ENABLE } else { ioctls::DISABLE };
        // SAFETY: neither call takes a pointer.
        checked(unsafe { request(self.0.as_raw_fd(), 0) }).map(drop)
    }

    /// The words that the event's `read_format` asks for.
    pub fn read(&self) -> io::Result<Vec<u64>> {
        let mut words = [0u64; 128];
        let length = (&self.0).read(bytemuck::cast_slice_mut(&mut words))?;
        Ok(words[..length / 8].to_vec())
    }

    /// The records that had no room, for an event whose only read format is `PERF_FORMAT_LOST`.
    pub fn lost(&self) -> Option<u64> {
        self.read().ok()?.get(1).copied()
    }
}
