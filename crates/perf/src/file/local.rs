//! What this machine can add to a file that it recorded itself.
//!
//! Perf leaves the build ids out when it compresses or writes to a pipe, and never names the kernel's boot.

pub use self::system::*;

/// How the recorded kernel is related to the running one.
#[derive(Default)]
pub struct RunningKernel {
    pub boot_id: String,
    /// So the names of its image apply.
    pub is_same_build: bool,
    /// So those of its loaded modules do too.
    pub is_same_boot: bool,
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs;
    use std::io::Read;
    use std::os::unix::fs::MetadataExt;
    use std::time::{Duration, SystemTime};

    use tracesift_trace::{Module, ModuleIdentity};

    use super::RunningKernel;
    use crate::file::description::Description;
    use crate::kernel::settings::{self, kernel_value};
    use crate::records::{Mapped, VDSO};
    use crate::track::binaries::{copy_of_vdso, identity_of, open_regular};

    fn is_from_here(description: &Description) -> bool {
        description.info.host == kernel_value("hostname")
            && description.kernel_release == kernel_value("osrelease")
    }

    fn uptime() -> Option<Duration> {
        Duration::try_from_secs_f64(fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?)
            .ok()
    }

    fn is_from_this_boot(description: &Description, written: Option<SystemTime>) -> bool {
        let booted = || SystemTime::now().checked_sub(uptime()?);
        is_from_here(description) && written.zip(booted()).is_some_and(|(written, booted)| written >= booted)
    }

    /// `text` is where the recorded kernel's code began.
    pub fn running_kernel(
        description: &Description,
        written: Option<SystemTime>,
        build_id: Option<&[u8]>,
        text: u64,
    ) -> RunningKernel {
        let is_in_notes = |id: &[u8]| {
            fs::read("/sys/kernel/notes").is_ok_and(|notes| notes.windows(id.len()).any(|bytes| bytes == id))
        };
        let has_same_id = build_id.filter(|id| !id.is_empty()).map(is_in_notes);
        let is_same_boot = has_same_id != Some(false)
            && is_from_this_boot(description, written)
            && settings::kernel_text_address() == Some(text);
        RunningKernel {
            boot_id: kernel_value("random/boot_id"),
            is_same_build: has_same_id.unwrap_or(is_same_boot),
            is_same_boot,
        }
    }

    /// The names that a process of this boot listed for its code.
    pub fn perf_map(description: &Description, written: Option<SystemTime>, pid: u32) -> Option<Vec<u8>> {
        const MAX_BYTES: u64 = 1 << 30;
        is_from_this_boot(description, written).then_some(())?;
        let (file, mut text) = (tracesift_runtimes::perf_map_left_by(pid, uptime()?)?, Vec::new());
        file.take(MAX_BYTES).read_to_end(&mut text).ok().map(|_| text)
    }

    /// The identity of the file at a mapping's path, if that is still the inode which was mapped.
    pub fn identity(
        description: &Description,
        written: Option<SystemTime>,
        mapped: &Mapped,
        inode: u64,
    ) -> Option<ModuleIdentity> {
        let file = if mapped.path == VDSO {
            (mapped.start > u32::MAX.into() && is_from_this_boot(description, written))
                .then(|| copy_of_vdso(mapped, true))?
        } else {
            let is_unchanged = |found: fs::Metadata| {
                let changed =
                    SystemTime::UNIX_EPOCH + Duration::new(found.ctime() as u64, found.ctime_nsec() as u32);
                // perf's own cache links to the binaries that it sees, which counts as a change.
                let touched = found.created().and_then(|created| Ok(created.max(found.modified()?)));
                found.ino() == inode && Some(touched.unwrap_or(changed)) <= written
            };
            let path = Module::elf(mapped.path).os_path();
            (inode != 0 && path.metadata().is_ok_and(is_unchanged)).then(|| open_regular(&path))?
        };
        Some(identity_of(&file?))
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::time::SystemTime;

    use tracesift_trace::ModuleIdentity;

    use super::RunningKernel;
    use crate::file::description::Description;
    use crate::records::Mapped;

    pub fn running_kernel(_: &Description, _: Option<SystemTime>, _: Option<&[u8]>, _: u64) -> RunningKernel {
        RunningKernel::default()
    }

    pub fn perf_map(_: &Description, _: Option<SystemTime>, _: u32) -> Option<Vec<u8>> {
        None
    }

    pub fn identity(_: &Description, _: Option<SystemTime>, _: &Mapped, _: u64) -> Option<ModuleIdentity> {
        None
    }
}
