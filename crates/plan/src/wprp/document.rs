//! A .wprp file as a tree, with its definitions by id. Names are matched in any letter case.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::ProfileError;

/// Real files nest eight deep.
const MAX_DEPTH: usize = 64;

/// Elements that are read, or that tune what only WPR does.
const KNOWN_ELEMENTS: &str = "Profiles Profile Collectors SystemCollector EventCollector HeapEventCollector \
    SystemCollectorId EventCollectorId HeapEventCollectorId BufferSize Buffers StackCaching MaximumFileSize \
    FileMax FlushTimer SystemProvider SystemProviderId EventProvider EventProviderId EventProviders \
    HeapEventProvider HeapEventProviderId HeapEventProviders HeapProcessIds HeapProcessId Keywords Keyword \
    CustomKeyword Stacks Stack CustomStack PoolTags PoolTag CaptureStateOnStart CaptureStateOnSave \
    CaptureStateOnDemand EventFilters StackFilters EventId EventNameFilters StackEventNameFilters EventName \
    StackKeywordLevelFilter HardwareCounter HardwareCounterId Counters Counter Events Event SampledCounters \
    SampledCounter";
/// Elements whose content does not matter here.
const SKIPPED_ELEMENTS: &str = "TraceMergeProperties OnOffTransitionConfigurations ProblemCategories";
const KNOWN_ATTRIBUTES: &str = "Id Name Base Value Operation Description DetailLevel LoggingMode Default Level \
    Stack NonPagedMemory CaptureStateOnly Strict SID TSID EventKey ProcessExeFilter FilterIn Timeout Interval \
    BucketCount CacheSize PercentageOfTotalMemory MaximumBufferSpace MinimumRundownSpace FileMode FileName \
    Private ProcessPrivate Secure Realtime Internal ExcludeInPrivate EnableSilos ContainerId Version Author \
    Copyright Comments Company Team Tag";

fn listed(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known.eq_ignore_ascii_case(word))
}

#[derive(Debug)]
pub(super) struct Element {
    pub name: String,
    attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    file: Arc<str>,
    line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Set,
    Add,
    Remove,
}

impl Element {
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &Element> {
        self.children.iter().filter(move |child| child.is(name))
    }

    /// An attribute that is there and not blank.
    pub fn get(&self, name: &str) -> Option<&str> {
        let found = self.attributes.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn require(&self, name: &str) -> Result<&str, ProfileError> {
        self.get(name).ok_or_else(|| self.error(format!("<{}> needs a {name} attribute", self.name)))
    }

    pub fn parsed<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, ProfileError> {
        let invalid = |text: &str| {
            self.error(format!("{name}=\"{}\" in <{}> must be {expected}", text.escape_debug(), self.name))
        };
        self.get(name).map(|text| parse(text).ok_or_else(|| invalid(text))).transpose()
    }

    pub fn number<T: TryFrom<u64>>(&self, name: &str) -> Result<Option<T>, ProfileError> {
        let expected = format!("a decimal or 0x number of up to {} bits", 8 * size_of::<T>());
        self.parsed(name, &expected, |text| crate::number(text)?.try_into().ok())
    }

    /// The `Value` attribute, which must be a number.
    pub fn value<T: TryFrom<u64>>(&self) -> Result<T, ProfileError> {
        self.number("Value")?.ok_or_else(|| self.error(format!("<{}> needs a Value attribute", self.name)))
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, ProfileError> {
        self.parsed(name, "true or false", |text| {
            [("true 1", true), ("false 0", false)]
                .into_iter()
                .find(|row| listed(row.0, text))
                .map(|row| row.1)
        })
    }

    pub fn operation(&self) -> Result<Operation, ProfileError> {
        let operations =
            [("Set", Operation::Set), ("Add Union", Operation::Add), ("Remove", Operation::Remove)];
        let parse = |text: &str| operations.into_iter().find(|row| listed(row.0, text)).map(|row| row.1);
        Ok(self.parsed("Operation", "Set, Add or Remove", parse)?.unwrap_or(Operation::Set))
    }

    pub fn is_beside(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file)
    }

    pub fn error(&self, problem: String) -> ProfileError {
        ProfileError::Invalid { file: self.file.to_string(), line: self.line, problem }
    }

    pub fn warning(&self, text: String) -> String {
        self.error(text).to_string()
    }
}

/// One variant of a profile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ProfileEntry {
    pub id: String,
    pub name: String,
    /// `Verbose` or `Light`.
    pub detail_level: String,
    /// `File` or `Memory`.
    pub logging_mode: String,
    pub description: String,
    #[serde(skip)]
    pub(super) is_default: bool,
}

#[derive(Debug)]
pub struct Document {
    pub(super) root: Element,
    /// The children of `<Profiles>`.
    definitions: Vec<Element>,
    /// By element name and id, in lower case.
    by_id: HashMap<(String, String), usize>,
    /// What the file has that is not understood.
    pub warnings: Vec<String>,
}

impl Document {
    pub fn open(path: &Path) -> Result<Self, ProfileError> {
        let file = path.display().to_string();
        match crate::read_text(path) {
            Ok(text) => Self::parse(&file, &text),
            Err(cause) => Err(ProfileError::Unreadable { file, cause }),
        }
    }

    pub fn parse(file: &str, text: &str) -> Result<Self, ProfileError> {
        // XML allows nothing before its declaration, but editors leave blank lines there.
        let xml = text.trim_start();
        let skipped_lines = text[..text.len() - xml.len()].matches('\n').count() as u32;
        let invalid = |line, problem| ProfileError::Invalid {
            file: file.to_owned(),
            line: line + skipped_lines,
            problem,
        };
        if xml.contains('\0') {
            return Err(invalid(
                1,
                "this is not text in UTF-8, or in UTF-16 with a byte order mark; save it as one of those"
                    .to_owned(),
            ));
        }
        let tree = crate::xml::parse(xml, MAX_DEPTH)
            .map_err(|(line, cause)| invalid(line, format!("this is not well-formed XML: {cause}")))?;
        let line_starts = xml.match_indices('\n').map(|(offset, _)| offset).collect();
        let mut loader =
            Loader { file: file.into(), line_starts, first_line: 1 + skipped_lines, warnings: Vec::new() };
        let mut root = loader.element(tree.root_element());
        if !root.is("WindowsPerformanceRecorder") {
            return Err(root.error(format!(
                "a .wprp file starts with <WindowsPerformanceRecorder>, not <{}>",
                root.name
            )));
        }
        let groups = root.children.extract_if(.., |child| child.is("Profiles"));
        let definitions: Vec<Element> = groups.flat_map(|group| group.children).collect();
        let mut by_id = HashMap::new();
        for (index, definition) in definitions.iter().enumerate() {
            let key = (definition.name.to_lowercase(), definition.require("Id")?.to_lowercase());
            if *by_id.entry(key).or_insert(index) != index {
                loader.warnings.push(definition.warning(format!(
                    "`{}` is defined again; the first definition counts",
                    definition.require("Id")?
                )));
            }
        }
        Ok(Self { root, definitions, by_id, warnings: loader.warnings })
    }

    pub fn file(&self) -> &str {
        &self.root.file
    }

    pub(super) fn definition(&self, kind: &str, id: &str) -> Option<&Element> {
        self.by_id.get(&(kind.to_lowercase(), id.to_lowercase())).map(|&index| &self.definitions[index])
    }

    /// Every variant of every profile, in the file's order.
    pub fn profiles(&self) -> Vec<ProfileEntry> {
        let entry = |profile: &Element| {
            let id = profile.get("Id").unwrap_or_default();
            let mut parts = id.rsplitn(3, '.');
            let mut part = |attribute| {
                let from_id = parts.next();
                profile.get(attribute).or(from_id).unwrap_or(id).to_owned()
            };
            ProfileEntry {
                id: id.to_owned(),
                logging_mode: part("LoggingMode"),
                detail_level: part("DetailLevel"),
                name: part("Name"),
                description: profile.get("Description").unwrap_or_default().to_owned(),
                is_default: matches!(profile.flag("Default"), Ok(Some(true))),
            }
        };
        self.definitions.iter().filter(|element| element.is("Profile")).map(entry).collect()
    }
}

struct Loader {
    file: Arc<str>,
    line_starts: Vec<usize>,
    first_line: u32,
    warnings: Vec<String>,
}

impl Loader {
    fn element(&mut self, node: roxmltree::Node<'_, '_>) -> Element {
        let line =
            self.first_line + self.line_starts.partition_point(|&offset| offset < node.range().start) as u32;
        let own = node.attributes().filter(|attribute| attribute.namespace().is_none());
        let attributes =
            own.map(|attribute| (attribute.name().to_owned(), attribute.value().to_owned())).collect();
        let name = node.tag_name().name().to_owned();
        let mut element =
            Element { name, attributes, children: Vec::new(), file: Arc::clone(&self.file), line };
        for (name, _) in element.attributes.iter().filter(|(name, _)| !listed(KNOWN_ATTRIBUTES, name)) {
            self.warnings.push(element.warning(format!(
                "the attribute {name} of <{}> is not supported, and is ignored",
                element.name
            )));
        }
        for child in node
            .children()
            .filter(|child| child.is_element() && !listed(SKIPPED_ELEMENTS, child.tag_name().name()))
        {
            let warnings_before = self.warnings.len();
            let child = self.element(child);
            if listed(KNOWN_ELEMENTS, &child.name) {
                element.children.push(child);
            } else {
                self.warnings.truncate(warnings_before);
                self.warnings
                    .push(child.warning(format!("<{}> is not supported, and is ignored", child.name)));
            }
        }
        element
    }
}
