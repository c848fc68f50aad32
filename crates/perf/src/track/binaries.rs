//! Finds the file behind a mapping while that is still possible, and holds it open.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracesift_symbols::ImageId;
use tracesift_trace::{Builder, Module, ModuleId, ModuleIdentity, ModuleKind};
use tracesift_unwind::{Unwinder, build_id, pe_code_bias};

use super::bundles::Bundles;
use crate::kernel::{checked, procfs};
use crate::records::{FileKey, Mapped, VDSO, is_memory};

#[derive(Default)]
pub struct Binaries {
    pub files: FxHashMap<ModuleId, Arc<File>>,
    /// For each precompiled .NET assembly, what turns its offsets into the addresses of its frames.
    biases: FxHashMap<ModuleId, u64>,
    bundles: Bundles,
    /// That of 64-bit processes, which is the same in all.
    vdso: Option<ModuleId>,
}

impl Binaries {
    /// The module of a mapping, and the address in it of the mapping's start. `None` if it is no ELF or PE
    /// file, and so holds code that a runtime made. `parent_pid` may still see the same files when the
    /// process itself has gone.
    pub fn place(
        &mut self,
        builder: &mut Builder,
        unwinder: &mut Unwinder,
        mapped: &Mapped,
        parent_pid: Option<u32>,
    ) -> Option<(ModuleId, u64)> {
        let module = self.module(builder, unwinder, mapped, parent_pid)?;
        let (module, start) = self.bundled(builder, unwinder, module, mapped).unwrap_or((module, 0));
        Some((
            module,
            mapped.offset.wrapping_sub(start).wrapping_add(self.biases.get(&module).copied().unwrap_or(0)),
        ))
    }

    /// The assembly inside a program that a mapping holds, and where it starts in the program's file.
    fn bundled(
        &mut self,
        builder: &mut Builder,
        unwinder: &mut Unwinder,
        program: ModuleId,
        mapped: &Mapped,
    ) -> Option<(ModuleId, u64)> {
        let file = Arc::clone(self.files.get(&program)?);
        let found = self.bundles.find(program, &file, mapped)?.clone();
        let start = found.place.start;
        if let Some(module) = found.module {
            return Some((module, start));
        }
        let (path, copy) = (
            format!("{}/{}", builder.trace.modules[program].path, found.path),
            self.bundles.copy(&file, found.place)?,
        );
        let module = self.add_assembly(builder, unwinder, path.as_bytes(), copy)?;
        self.bundles.find(program, &file, mapped)?.module = Some(module);
        Some((module, start))
    }

    fn add_assembly(
        &mut self,
        builder: &mut Builder,
        unwinder: &mut Unwinder,
        path: &[u8],
        file: File,
    ) -> Option<ModuleId> {
        let (bias, identity) = (pe_code_bias(&file)?, ImageId::read(&file)?.into());
        let module = builder.module(Module { identity, ..Module::new(ModuleKind::Pe, path) });
        hold(&mut self.files, unwinder, module, file);
        self.biases.insert(module, bias);
        Some(module)
    }

    fn module(
        &mut self,
        builder: &mut Builder,
        unwinder: &mut Unwinder,
        mapped: &Mapped,
        parent_pid: Option<u32>,
    ) -> Option<ModuleId> {
        let path = tracesift_procfs::undeleted(mapped.path);
        let mut add = |files: &mut FxHashMap<_, _>, builder: &mut Builder, identity, file: Option<File>| {
            let module = builder.module(Module { identity, ..Module::elf(path) });
            file.into_iter().for_each(|file| hold(files, unwinder, module, file));
            module
        };
        if path == VDSO {
            let is_wide = mapped.start > u32::MAX.into();
            if let Some(vdso) = self.vdso.filter(|_| is_wide) {
                return Some(vdso);
            }
            let file = copy_of_vdso(mapped, is_wide);
            let identity =
                file.as_ref().and_then(build_id).map_or(ModuleIdentity::None, ModuleIdentity::BuildId);
            let module = add(&mut self.files, builder, identity, file);
            self.vdso = self.vdso.or(is_wide.then_some(module));
            return Some(module);
        }
        let open = |is_it: &dyn Fn(&File) -> bool| {
            places(mapped, path, parent_pid).iter().filter_map(|place| open_regular(place)).find(is_it)
        };
        match mapped.file {
            FileKey::BuildId(id) => {
                let identity = ModuleIdentity::BuildId(id.to_vec());
                let module = add(&mut self.files, builder, identity.clone(), None);
                if !self.files.contains_key(&module) {
                    add(
                        &mut self.files,
                        builder,
                        identity,
                        open(&|file| build_id(file).as_deref() == Some(id)),
                    );
                }
                Some(module)
            }
            FileKey::Inode(0) => None,
            FileKey::Inode(inode) => {
                match open(&|file| file.metadata().is_ok_and(|found| found.ino() == inode)) {
                    Some(file) if is_elf(&file) => {
                        Some(add(&mut self.files, builder, identity_of(&file), Some(file)))
                    }
                    Some(file) => self.add_assembly(builder, unwinder, path, file),
                    None if is_memory(path) => None,
                    None => Some(add(&mut self.files, builder, ModuleIdentity::None, None)),
                }
            }
        }
    }
}

fn hold(files: &mut FxHashMap<ModuleId, Arc<File>>, unwinder: &mut Unwinder, module: ModuleId, file: File) {
    files.entry(module).or_insert_with(|| {
        let file = Arc::new(file);
        unwinder.add_binary(module, Arc::clone(&file));
        file
    });
}

/// The paths that may lead to a mapped file. The process may have another root, and the file may be deleted.
fn places(mapped: &Mapped, path: &[u8], parent_pid: Option<u32>) -> Vec<PathBuf> {
    let Mapped { pid, start, end, .. } = mapped;
    let under = |root: String| PathBuf::from(OsStr::from_bytes(&[root.as_bytes(), path].concat()));
    let mut places = vec![under(String::new()), under(format!("/proc/{pid}/root"))];
    places.extend(
        [format!("/proc/{pid}/exe"), format!("/proc/{pid}/map_files/{start:x}-{end:x}")].map(PathBuf::from),
    );
    places.extend(parent_pid.map(|pid| under(format!("/proc/{pid}/root"))));
    places
}

/// Opening a device or a pipe could act on it or block, so the file is looked at first.
pub fn open_regular(path: &Path) -> Option<File> {
    let handle = OpenOptions::new().read(true).custom_flags(libc::O_PATH).open(path).ok()?;
    handle.metadata().ok()?.is_file().then(|| File::open(procfs::own_descriptor(&handle)).ok())?
}

fn is_elf(file: &File) -> bool {
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, 0).is_ok() && magic == *b"\x7fELF"
}

pub fn identity_of(file: &File) -> ModuleIdentity {
    let stamp = || {
        let found = file.metadata().ok()?;
        let modified_unix_ns = found.mtime().checked_mul(1_000_000_000)?.checked_add(found.mtime_nsec())?;
        Some(ModuleIdentity::FileStamp { size: found.len(), modified_unix_ns })
    };
    build_id(file).map(ModuleIdentity::BuildId).or_else(stamp).unwrap_or_default()
}

/// The kernel's library has no file, so it gets one in memory.
pub fn copy_of_vdso(mapped: &Mapped, is_like_ours: bool) -> Option<File> {
    const MOST_BYTES: u64 = 1 << 20;
    // SAFETY: the call has no preconditions.
    let ours = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) };
    let (pid, address) = if is_like_ours { (std::process::id(), ours) } else { (mapped.pid, mapped.start) };
    let mut bytes = vec![0; (mapped.end - mapped.start).min(MOST_BYTES) as usize];
    let length = procfs::read_memory(pid, address, &mut bytes);
    file_in_memory().filter(|mut file| length > 0 && file.write_all(&bytes[..length]).is_ok())
}

pub fn file_in_memory() -> Option<File> {
    // SAFETY: the name is a constant string, and the new descriptor gets one owner.
    Some(unsafe { File::from_raw_fd(checked(libc::memfd_create(c"copy".as_ptr(), libc::MFD_CLOEXEC)).ok()?) })
}
