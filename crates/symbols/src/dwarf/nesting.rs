//! Qualifies a C++ name by the entries around it. GCC gives no mangled name to a function that is private
//! to its unit, and a bare `operator()` would stand for every lambda in the program.

use gimli::{AttributeValue, DebuggingInformationEntry, UnitOffset, UnitRef};

use super::sections::Reader;

/// Ends a cycle of references in a damaged file.
const DEEPEST: usize = 64;

/// The namespaces, types and functions of a unit that hold other entries, in order.
#[derive(Default)]
pub struct Nesting(Vec<Container>);

struct Container {
    start: UnitOffset,
    end: usize,
    parent: Option<usize>,
}

impl Nesting {
    pub fn read(unit: UnitRef<Reader>) -> gimli::Result<Self> {
        let language = unit.entry(unit.header.root_offset())?.attr_value(gimli::DW_AT_language);
        if let Some(AttributeValue::Language(language)) = language
            && !matches!(
                language,
                gimli::DW_LANG_C_plus_plus
                    | gimli::DW_LANG_C_plus_plus_03
                    | gimli::DW_LANG_C_plus_plus_11
                    | gimli::DW_LANG_C_plus_plus_14
                    | gimli::DW_LANG_C_plus_plus_17
                    | gimli::DW_LANG_C_plus_plus_20
            )
        {
            return Ok(Self::default());
        }
        let mut containers = Vec::<Container>::new();
        let mut open = Vec::<(usize, isize)>::new();
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let (start, depth) = (entries.next_offset(), entries.next_depth());
            if let Some((closed, _)) = open.pop_if(|&mut (_, open_depth)| open_depth >= depth) {
                containers[closed].end = start.0;
            }
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            entries.skip_attributes(abbreviation.attributes())?;
            let qualifies = matches!(
                abbreviation.tag(),
                gimli::DW_TAG_namespace
                    | gimli::DW_TAG_class_type
                    | gimli::DW_TAG_structure_type
                    | gimli::DW_TAG_union_type
                    | gimli::DW_TAG_subprogram
            );
            if qualifies && abbreviation.has_children() {
                let parent = open.last().map(|&(parent, _)| parent);
                open.push((containers.len(), depth));
                containers.push(Container { start, end: usize::MAX, parent });
            }
        }
        Ok(Self(containers))
    }

    pub fn qualified(&self, unit: UnitRef<Reader>, mut entry: UnitOffset, name: &str) -> String {
        let mut parts = vec![name.to_owned()];
        while parts.len() < DEEPEST
            && let Some(container) = self.declaration_around(unit, entry)
        {
            let own = container.attr_value(gimli::DW_AT_name).and_then(|own| unit.attr_string(own).ok());
            parts.push(match own {
                Some(own) => own.to_string_lossy().into_owned(),
                None if container.tag() == gimli::DW_TAG_namespace => "(anonymous namespace)".to_owned(),
                None if name.starts_with("operator()") => "{lambda}".to_owned(),
                None => "{unnamed}".to_owned(),
            });
            entry = container.offset();
        }
        parts.reverse();
        parts.join("::")
    }

    /// The innermost container of `entry`, at the place where that was declared.
    fn declaration_around<'a>(
        &self,
        unit: UnitRef<Reader<'a>>,
        entry: UnitOffset,
    ) -> Option<DebuggingInformationEntry<Reader<'a>>> {
        let before = self.0[..self.0.partition_point(|container| container.start < entry)].last();
        let mut outwards = std::iter::successors(before, |container| Some(&self.0[container.parent?]));
        let container = unit.entry(outwards.find(|container| entry.0 < container.end)?.start).ok()?;
        match container.attr_value(gimli::DW_AT_specification) {
            Some(AttributeValue::UnitRef(declaration)) => unit.entry(declaration).ok(),
            _ => Some(container),
        }
    }
}
