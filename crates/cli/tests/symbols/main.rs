//! Adding names to a recording: from folders, and from servers on loopback.
#![cfg(target_os = "linux")]

mod command;
mod servers;

use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;
use tracesift_symbols::ImageId;
use tracesift_testkit::succeed;
use tracesift_trace::{Builder, Frame, Module, ModuleIdentity, ModuleKind, Sample, StackId, sift};

/// A developer's folder `build`, and beside it `customer.sift`, which has one sample in `answer`.
struct Case(TempDir);

const BUILD_ID: &str = "0102030405060708090a0b0c0d0e0f1011121314";

impl Case {
    fn new(build: &str) -> Self {
        let case = Self(TempDir::new().unwrap());
        case.sh(&format!(
            "mkdir build; cd build; printf '\\nint answer(void) {{ return 42; }}' >app.c; {build}"
        ));
        case
    }

    fn elf() -> Self {
        let case = Self::new(&format!(
            "gcc -g -nostdlib -shared -Wl,--build-id=0x{BUILD_ID},-z,separate-code app.c -o app"
        ));
        case.record([Module {
            identity: ModuleIdentity::BuildId((1..=20).collect()),
            ..Module::elf(b"/customer/app")
        }]);
        case
    }

    fn windows() -> Self {
        let case = Self::new(
            "clang --target=x86_64-pc-windows-msvc -g -gcodeview -c app.c -o app.obj
             lld-link /dll /noentry /nodefaultlib /debug /export:answer app.obj",
        );
        let identity = ImageId::read(&File::open(case.path("build/app.dll")).unwrap()).unwrap();
        let pdb =
            identity.pdb.map(|pdb| tracesift_symbols::PdbId { path: r"C:\build\app.pdb".into(), ..pdb });
        let identity = ImageId { pdb, ..identity }.into();
        case.record([Module { identity, ..Module::new(ModuleKind::Pe, br"C:\customer\app.dll") }]);
        case
    }

    fn record(&self, modules: impl IntoIterator<Item = Module>) {
        let mut builder = Builder::default();
        let process = builder.process_started(0, 1, None, "app");
        let thread = builder.thread_started(0, process, 1);
        for module in modules {
            let module = builder.module(module);
            // Both linkers put the only function on the second page.
            let frame = builder.trace.frames.intern(Frame { module, address: 0x1000 });
            let stack = builder.trace.stacks.child(StackId::EMPTY, frame);
            builder.trace.samples.push(Sample::cpu(1, thread, 0, stack));
        }
        sift::write(File::create(self.path("customer.sift")).unwrap(), &builder.finish(2)).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.path(""));
        command
    }

    #[track_caller]
    fn sh(&self, script: &str) {
        succeed(self.command("sh").args(["-ec", script]));
    }

    fn tracesift(&self) -> Command {
        self.command(env!("CARGO_BIN_EXE_tracesift"))
    }

    fn symbolize(&self, options: &[&str]) -> Command {
        let mut command = self.tracesift();
        command.args(["symbolize", "customer.sift"]).args(options);
        command
    }

    /// The sample's function and line, as the file has them now.
    fn stored_name(&self) -> Option<(String, u32)> {
        let trace = sift::read(File::open(self.path("customer.sift")).unwrap()).unwrap();
        assert!(trace.complete && trace.samples.len() == 1);
        let at = *trace.symbols.of(trace.stacks.frames(trace.samples[0].stack).next()?).first()?;
        Some((trace.strings[trace.symbols.functions[at.function].name].clone(), at.line))
    }
}

fn answer() -> Option<(String, u32)> {
    Some(("answer".into(), 2))
}

fn messages(output: Output) -> String {
    String::from_utf8(output.stderr).unwrap()
}
