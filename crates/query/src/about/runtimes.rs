//! What a language's runtime needs to be told before it names the code that it makes.

use tracesift_trace::{Module, ModuleKind};

/// The names of a runtime's modules, less their versions and extensions, and its remedy.
const SWITCHES: [(&[&str], &str); 8] = [
    (
        &["node", "nodejs", "libnode"],
        "Start Node.js with --perf-basic-prof, or with --perf-prof for lines too.",
    ),
    (&["deno"], "Start Deno with --v8-flags=--perf-basic-prof."),
    (
        &["libjvm"],
        "Start Java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer.",
    ),
    (&["libcoreclr"], "Leave .NET's diagnostics on; for perf, also set DOTNET_PerfMapEnabled=1."),
    (&["coreclr", "clr"], "Record .NET with tracesift, or with the CLR's JIT events and rundown."),
    (&["ruby", "libruby"], "Start Ruby with --yjit-perf."),
    (&["beam"], "Start Erlang with +JPperf true."),
    (&["wasmtime", "libwasmtime"], "Start Wasmtime with --profile=perfmap."),
];

pub(super) const ANY_RUNTIME: &str =
    "If a runtime made this code, have it write a perf map or a jitdump file.";

/// CPython's interpreter, whose frames say nothing of the Python functions that it runs.
pub(super) const PYTHON_INTERPRETER: &str = "_PyEval_EvalFrameDefault";
pub(super) const PYTHON_SWITCH: &str =
    "Start Python 3.12 or later with -X perf, or with PYTHONPERFSUPPORT=1.";

/// The remedy, if the module is a runtime.
pub(super) fn switch_of(module: &Module) -> Option<&'static str> {
    let name = module.name().to_lowercase();
    let stem = name.split(['.', '-']).next()?.trim_end_matches(|digit: char| digit.is_ascii_digit());
    SWITCHES.iter().find(|(stems, _)| stems.contains(&stem)).map(|&(_, switch)| switch)
}

/// Whether the module is memory that no file lies behind.
pub(super) fn is_made_at_run_time(module: &Module) -> bool {
    matches!(module.kind, ModuleKind::Jit | ModuleKind::Unknown)
        || ["//anon", "[anon", "/memfd:"].iter().any(|start| module.path.starts_with(start))
}
