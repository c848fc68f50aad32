//! What the agent is to trace.

use super::wire::{Put, Reader};
use super::{Patterns, file_name};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// How many levels of each value to record. 0 records none.
    pub value_depth: u32,
    pub follow_pointers: bool,
    pub transitions: Transitions,
    pub modules: ModuleFilter,
    /// If there are any, only the methods that fit one are traced.
    pub methods: Patterns,
    /// Only processes whose executable's path contains this text are traced.
    pub target_process: String,
    pub answers_questions: bool,
}

/// Which crossings between managed and native code are recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transitions {
    #[default]
    None,
    OfTracedModules,
    All,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModuleFilter {
    pub blacklist: Vec<ModulePattern>,
    /// Overrides both blacklists.
    pub whitelist: Vec<ModulePattern>,
    pub ignore_default_blacklist: bool,
    /// Leaves out all that the whitelist does not have.
    pub only_whitelist: bool,
}

/// `*`, `*part of a path*` or a module's name, in lower case.
#[derive(Clone, Debug, PartialEq)]
pub struct ModulePattern(String);

impl std::str::FromStr for ModulePattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pattern = Self(normal_path(text.trim()));
        let valid = match pattern.part_of_path() {
            Some(part) => !part.contains('*'),
            None => !pattern.0.is_empty() && !pattern.0.contains(['*', '/']),
        };
        valid.then_some(pattern).ok_or("give a module's name, '*part of its path*', or '*' for all")
    }
}

impl ModulePattern {
    fn part_of_path(&self) -> Option<&str> {
        if self.0 == "*" { Some("") } else { self.0.strip_prefix('*')?.strip_suffix('*') }
    }

    fn matches(&self, path: &str) -> bool {
        match self.part_of_path() {
            Some(part) => path.contains(part),
            None => file_name(path) == self.0 || stem(path) == self.0,
        }
    }
}

fn normal_path(path: &str) -> String {
    path.to_lowercase().replace('\\', "/")
}

fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.strip_suffix(".dll").or_else(|| name.strip_suffix(".exe")).unwrap_or(name)
}

fn folder(path: &str) -> &str {
    &path[..path.len() - file_name(path).len()]
}

impl ModuleFilter {
    /// `path` is a bare name for a module that was not loaded from a file. No blacklist excludes those.
    pub fn traces(&self, path: &str, core_library_path: &str) -> bool {
        let path = normal_path(path);
        let listed = |patterns: &[ModulePattern]| patterns.iter().any(|pattern| pattern.matches(&path));
        let by_default =
            !self.ignore_default_blacklist && is_framework(&path, &normal_path(core_library_path));
        let is_blacklisted = by_default || (path.contains('/') && listed(&self.blacklist));
        listed(&self.whitelist) || !(self.only_whitelist || is_blacklisted)
    }
}

fn is_framework(path: &str, core_library_path: &str) -> bool {
    const NAMES: [&str; 11] = [
        "mscorlib",
        "system",
        "system.core",
        "system.configuration",
        "system.xml",
        "system.private.corelib",
        "microsoft.visualstudio.telemetry",
        "newtonsoft.json",
        "presentationframework",
        "presentationcore",
        "windowsbase",
    ];
    const FOLDERS: [&str; 2] = ["/shared/microsoft.netcore.app/", "dotnet/sdk/"];
    const PREFIXES: [&str; 4] = ["system.", "microsoft.win32.", "microsoft.csharp", "microsoft.visualbasic"];
    let name = stem(path);
    // A self-contained program, such as PowerShell, keeps the framework among its own files.
    let carried = folder(path) == folder(core_library_path)
        && PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        && name != "system.management.automation";
    carried || NAMES.contains(&name) || FOLDERS.iter().any(|folder| path.contains(folder))
}

impl Settings {
    /// As hexadecimal digits, which need no quotes in any shell.
    pub fn encode(&self) -> String {
        let flags = [
            self.follow_pointers,
            self.answers_questions,
            self.modules.ignore_default_blacklist,
            self.modules.only_whitelist,
        ];
        let mut bytes = flags.map(u8::from).to_vec();
        bytes.push(self.transitions as u8);
        bytes.number(self.value_depth);
        bytes.text(&self.target_process);
        bytes.list(&self.methods.0, |bytes, pattern| bytes.text(pattern));
        for patterns in [&self.modules.blacklist, &self.modules.whitelist] {
            bytes.list(patterns, |bytes, pattern| bytes.text(&pattern.0));
        }
        bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub fn decode(digits: &str) -> Option<Self> {
        let bytes =
            (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
        let bytes = bytes.collect::<Option<Vec<u8>>>()?;
        let mut input = Reader(&bytes);
        let [follow_pointers, answers_questions, ignore_default_blacklist, only_whitelist] =
            input.array()?.map(|flag| flag != 0);
        let choices = [Transitions::None, Transitions::OfTracedModules, Transitions::All];
        let transitions = *choices.get(input.byte()? as usize)?;
        let (value_depth, target_process) = (input.number()?, input.text()?);
        let methods = Patterns(input.list(Reader::text)?);
        let mut patterns = || input.list(|input| input.text().map(ModulePattern));
        let modules = ModuleFilter {
            blacklist: patterns()?,
            whitelist: patterns()?,
            ignore_default_blacklist,
            only_whitelist,
        };
        Some(Self {
            value_depth,
            follow_pointers,
            transitions,
            modules,
            methods,
            target_process,
            answers_questions,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CORE: &str = "/opt/pwsh/System.Private.CoreLib.dll";

    fn filter(blacklist: &[&str], whitelist: &[&str]) -> ModuleFilter {
        let parse = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
        ModuleFilter { blacklist: parse(blacklist), whitelist: parse(whitelist), ..Default::default() }
    }

    #[test]
    fn the_framework_is_left_out_wherever_it_lives() {
        let default = filter(&[], &[]);
        assert!(!default.traces(r"C:\dotnet\shared\Microsoft.NETCore.App\8.0.1\System.Linq.dll", CORE));
        assert!(!default.traces("/opt/pwsh/System.Linq.dll", CORE));
        assert!(default.traces("/opt/pwsh/System.Management.Automation.dll", CORE));
        assert!(default.traces("/app/System.Reactive.dll", CORE));
    }

    #[test]
    fn the_whitelist_overrides_both_blacklists() {
        let only = filter(&["*"], &["App", "system.linq.DLL", r"*\Plugins\*"]);
        for traced in
            ["/a/app.dll", r"C:\a\App.exe", "/opt/pwsh/System.Linq.dll", "/a/plugins/x.dll", "Emitted"]
        {
            assert!(only.traces(traced, CORE), "{traced}");
        }
        assert!(!only.traces("/a/App.Core.dll", CORE));
    }

    #[test]
    fn a_star_elsewhere_than_at_both_ends_is_refused() {
        for pattern in ["App*", "*App", "A*p", "*A*p*", "", "/a/App.dll"] {
            assert!(pattern.parse::<ModulePattern>().is_err(), "{pattern}");
        }
    }
}
