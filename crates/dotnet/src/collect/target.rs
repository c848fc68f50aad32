//! Refuses a target that the agent cannot trace, before it starts.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use object::read::pe::PeFile32;
use object::{FileKind, LittleEndian, ReadCache, pe};
use tracesift_dotnet_agent::protocol::CLASS_ID;

/// Checks the program, and the environment that it would inherit.
pub fn check_target(program: &Path) -> Result<()> {
    let variable = |name: &str| std::env::var(name).unwrap_or_default().trim().to_owned();
    for family in ["CORECLR", "COR"] {
        let (switch, profiler) =
            (format!("{family}_ENABLE_PROFILING"), variable(&format!("{family}_PROFILER")));
        ensure!(
            ["", "0"].contains(&variable(&switch).as_str()) || ["", CLASS_ID].contains(&profiler.as_str()),
            "another .NET profiler, {profiler}, is set up in {family}_PROFILER, and a process takes only one; \
             unset {switch} to trace calls"
        );
    }
    for name in ["DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_Profiler", "COMPlus_EnableDiagnostics"]
    {
        ensure!(
            variable(name) != "0",
            "{name}=0 keeps profilers out of .NET processes; unset it to trace calls"
        );
    }
    if locate(program).is_some_and(|path| is_32_bit(&path).unwrap_or(false)) {
        bail!("{program:?} is a 32-bit program, and only 64-bit ones can be traced; build it for x64");
    }
    Ok(())
}

fn locate(program: &Path) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let is_bare = program.components().count() == 1;
    let here = (cfg!(windows) || !is_bare).then(PathBuf::new);
    let folders = here.into_iter().chain(std::env::split_paths(&search_path).filter(|_| is_bare));
    let names = [program.to_owned(), program.with_added_extension(std::env::consts::EXE_EXTENSION)];
    folders.flat_map(|folder| names.clone().map(|name| folder.join(name))).find(|path| path.is_file())
}

fn is_32_bit(path: &Path) -> Option<bool> {
    let data = ReadCache::new(File::open(path).ok()?);
    match FileKind::parse(&data).ok()? {
        FileKind::Elf32 => Some(true),
        FileKind::Pe32 => {
            // A managed program for any processor has 32-bit headers too.
            let image = PeFile32::parse(&data).ok()?;
            let Some(managed) = image.data_directory(pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR) else {
                return Some(true);
            };
            let header = managed.data(&data, &image.section_table()).ok()?;
            let flags =
                object::from_bytes::<object::U32<LittleEndian>>(header.get(16..)?).ok()?.0.get(LittleEndian);
            const IL_ONLY: u32 = 1;
            const NEEDS_32_BITS: u32 = 2;
            Some(flags & (IL_ONLY | NEEDS_32_BITS) != IL_ONLY)
        }
        _ => Some(false),
    }
}
