use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use tempfile::TempDir;
use tracesift_symbols::{ImageId, Symbolizer};
use tracesift_testkit::succeed;
use tracesift_trace::{Frame, Module, ModuleIdentity, ModuleKind, Trace};

/// A folder with copies of the test programs.
pub struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("shapes.cpp"), include_str!("programs/shapes.cpp")).unwrap();
        std::fs::write(folder.path().join("library.cpp"), include_str!("programs/library.cpp")).unwrap();
        Self(folder)
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> &Self {
        succeed(Command::new("sh").args(["-ec", script]).current_dir(self.0.path()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}

/// A function, a file name and a line.
pub type Place = (String, String, u64);

/// A module and some addresses in it, as a recording would hold them.
pub struct Recorded {
    pub trace: Trace,
    /// The virtual address of each frame.
    pub addresses: Vec<u64>,
}

impl Recorded {
    /// Every `step`th byte of the functions in an ELF file's symbol table.
    pub fn functions(path: &Path, step: usize) -> Self {
        let contents = std::fs::read(path).unwrap();
        let file = object::File::parse(&*contents).unwrap();
        let functions = file.symbols().chain(file.dynamic_symbols()).filter(|s| s.kind() == SymbolKind::Text);
        let addresses: BTreeSet<u64> = functions.flat_map(|s| s.address()..s.address() + s.size()).collect();
        Self::at(path, addresses.into_iter().step_by(step).collect())
    }

    pub fn section(path: &Path, name: &str) -> Self {
        let contents = std::fs::read(path).unwrap();
        let file = object::File::parse(&*contents).unwrap();
        let section = file.section_by_name(name).unwrap();
        Self::at(path, (section.address()..section.address() + section.size()).collect())
    }

    pub fn at(path: &Path, addresses: Vec<u64>) -> Self {
        let contents = std::fs::read(path).unwrap();
        let file = object::File::parse(&*contents).unwrap();
        let image = ImageId::read(&std::fs::File::open(path).unwrap());
        let kind = if image.is_some() { ModuleKind::Pe } else { ModuleKind::Elf };
        let mut module = Module::new(kind, path.as_os_str().as_encoded_bytes());
        module.identity = match (image, file.build_id().unwrap()) {
            (Some(image), _) => image.into(),
            (None, Some(id)) => ModuleIdentity::BuildId(id.to_vec()),
            (None, None) => {
                let modified = path.metadata().unwrap().modified().unwrap();
                let modified_unix_ns =
                    modified.duration_since(std::time::UNIX_EPOCH).unwrap().as_nanos() as i64;
                ModuleIdentity::FileStamp { size: contents.len() as u64, modified_unix_ns }
            }
        };
        let mut trace = Trace::default();
        let module = trace.modules.push(module);
        for &address in &addresses {
            let in_file = file.sections().find_map(|section| {
                let (start, size) =
                    section.file_range().filter(|_| section.kind() == object::SectionKind::Text)?;
                address
                    .checked_sub(section.address())
                    .filter(|&inside| inside < size)
                    .map(|inside| start + inside)
            });
            let address = if kind == ModuleKind::Pe {
                address - file.relative_address_base()
            } else {
                in_file.unwrap()
            };
            trace.frames.intern(Frame { module, address });
        }
        Self { trace, addresses }
    }

    pub fn module(&mut self) -> &mut Module {
        let id = self.trace.modules.iter().last().unwrap().0;
        self.trace.modules.edit(id)
    }

    /// Names a copy of the trace.
    pub fn named(&self, folders: &[PathBuf]) -> Vec<Vec<Place>> {
        let mut trace = self.trace.clone();
        Symbolizer { folders: folders.to_vec(), ..Default::default() }.name_frames(&mut trace);
        places(&trace)
    }

    /// What `llvm-symbolizer` makes of the addresses.
    pub fn reference(&self, path: &Path) -> Vec<Vec<Place>> {
        let mut input = tempfile::NamedTempFile::new().unwrap();
        let lines: String = self.addresses.iter().map(|address| format!("{address:#x}\n")).collect();
        std::io::Write::write_all(&mut input, lines.as_bytes()).unwrap();
        let mut command = Command::new("llvm-symbolizer");
        command.args(["--output-style=JSON", "--obj"]).arg(path).env_remove("DEBUGINFOD_URLS");
        let output = succeed(command.stdin(input.reopen().unwrap())).stdout;
        let place = |at: &serde_json::Value| {
            let text = |key: &str| at[key].as_str().unwrap();
            (text("FunctionName").to_owned(), file_name(text("FileName")), at["Line"].as_u64().unwrap())
        };
        let answers = serde_json::Deserializer::from_slice(&output).into_iter::<serde_json::Value>();
        answers
            .map(|answer| answer.unwrap()["Symbol"].as_array().unwrap().iter().rev().map(place).collect())
            .collect()
    }
}

pub fn places(trace: &Trace) -> Vec<Vec<Place>> {
    let place = |at: &tracesift_trace::Location| {
        let function = trace.strings[trace.symbols.functions[at.function].name].clone();
        (function, file_name(&trace.strings[at.file]), at.line.into())
    };
    trace
        .frames
        .iter()
        .skip(1)
        .map(|(frame, _)| trace.symbols.of(frame).iter().map(place).collect())
        .collect()
}

fn file_name(path: &str) -> String {
    path.rsplit(['/', '\\']).next().unwrap().to_owned()
}

pub fn functions(chains: &[Vec<Place>]) -> BTreeSet<&str> {
    chains.iter().flatten().map(|place| place.0.as_str()).collect()
}

pub fn has_lines(chains: &[Vec<Place>]) -> bool {
    chains.iter().flatten().any(|place| place.2 > 0)
}

/// Wherever the reference has a line, the inlined calls, their files and their lines are the same.
#[track_caller]
pub fn assert_same_lines(ours: &[Vec<Place>], reference: &[Vec<Place>]) {
    assert_eq!(ours.len(), reference.len());
    let lines =
        |chain: &[Place]| chain.iter().map(|(_, file, line)| (file.clone(), *line)).collect::<Vec<_>>();
    let compared: Vec<_> = ours.iter().zip(reference).filter(|(_, reference)| reference[0].2 > 0).collect();
    assert!(compared.iter().any(|(_, reference)| reference.len() > 1), "nothing was inlined");
    let wrong: Vec<_> = compared.iter().filter(|(ours, reference)| lines(ours) != lines(reference)).collect();
    assert!(wrong.is_empty(), "{} of {} differ, as in {:#?}", wrong.len(), compared.len(), wrong[0]);
}

/// Each function's own name, without scopes or template arguments, is part of the reference's name for it.
#[track_caller]
pub fn assert_same_functions(ours: &[Vec<Place>], reference: &[Vec<Place>]) {
    let pairs = ours.iter().zip(reference).filter(|(_, reference)| reference[0].2 > 0);
    for (ours, reference) in pairs.flat_map(|(ours, reference)| ours.iter().zip(reference)) {
        let mut depth = 0;
        let outside_brackets = |&letter: &char| {
            depth += i32::from(letter == '<') - i32::from(letter == '>');
            depth == 0 && letter != '>'
        };
        let plain: String = ours.0.chars().filter(outside_brackets).collect();
        let own = plain.rsplit("::").next().unwrap();
        assert!(reference.0.contains(own), "{ours:?} is not {reference:?}");
    }
}
