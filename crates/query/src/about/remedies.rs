//! How to get the frames, names and lines that a module lacks.

use tracesift_trace::{Module, ModuleId, ModuleKind, Trace};

/// Whether a module came with the system, so that its user does not build it.
pub(super) fn is_installed(module: &Module) -> bool {
    let folders = ["/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib", "/bin/", "/sbin/"];
    folders.iter().any(|folder| module.path.starts_with(folder))
        || is_dotnet_runtime(module)
        || is_assembly(module)
            && ["System.", "Microsoft."].iter().any(|start| module.name().starts_with(start))
}

fn is_dotnet_runtime(module: &Module) -> bool {
    ["libcoreclr.", "libclrjit.", "libhostfxr.", "libhostpolicy."]
        .iter()
        .any(|start| module.name().starts_with(start))
}

/// On Linux only .NET loads PE files.
fn is_assembly(module: &Module) -> bool {
    module.kind == ModuleKind::Pe && module.path.starts_with('/')
}

const DOTNET_SYMBOLS: &str =
    "Fetch the runtime's .dbg files with dotnet-symbol, and pass their folder with --symbols.";

pub(super) fn truncation_remedy(trace: &Trace) -> &'static str {
    if trace.modules.iter().any(|(id, module)| id != ModuleId::UNKNOWN && module.kind == ModuleKind::Elf) {
        "For very deep stacks and code without unwind tables, build with -fno-omit-frame-pointer."
    } else {
        "The system that recorded them gave no more; look at them in the from-sample tree."
    }
}

pub(super) fn names_remedy(module: &Module) -> &'static str {
    match module.kind {
        ModuleKind::Pe => "Pass the folder of their .pdb files, or a symbol server, with --symbols.",
        ModuleKind::Elf if is_dotnet_runtime(module) => DOTNET_SYMBOLS,
        ModuleKind::LinuxKernel => "Record as root to get the kernel's names.",
        ModuleKind::Elf if is_installed(module) => {
            "Install their debug packages, then run `tracesift symbolize` on the file."
        }
        ModuleKind::Elf => {
            "Build with -g and do not strip, or pass the folder of their debug files with --symbols."
        }
        ModuleKind::Jit | ModuleKind::Unknown => "",
    }
}

pub(super) fn lines_remedy(module: &Module) -> &'static str {
    match module.kind {
        ModuleKind::LinuxKernel => "The kernel gives only the names of its functions.",
        ModuleKind::Jit => {
            "Its runtime gave no lines. .NET needs the portable .pdb beside the assembly, and Node.js --perf-prof."
        }
        ModuleKind::Unknown => "No module was known at this address.",
        ModuleKind::Elf if is_dotnet_runtime(module) => DOTNET_SYMBOLS,
        ModuleKind::Pe if is_assembly(module) => {
            "Keep the assembly's portable .pdb beside it while recording."
        }
        ModuleKind::Pe => {
            "Compile with /Zi, link with /DEBUG, and pass the folder of the .pdb with --symbols."
        }
        ModuleKind::Elf if is_installed(module) => {
            "Install the debug package, then run `tracesift symbolize` on the file."
        }
        ModuleKind::Elf => "Compile with -g; for Cargo, set debug = \"line-tables-only\" in the profile.",
    }
}
