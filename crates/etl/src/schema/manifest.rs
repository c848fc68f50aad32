//! The XML manifest that an EventSource logs.

use roxmltree::Node;
use rustc_hash::FxHashMap;
use tracesift_plan::Guid;

use super::layout::{Extent, Field, Layout, MAX_DEPTH, Type};
use super::{Described, event_name};

/// In the order of their numbers, from 1.
const TYPES: &str = "UnicodeString AnsiString Int8 UInt8 Int16 UInt16 Int32 UInt32 Int64 UInt64 Float Double \
                     Boolean Binary GUID Pointer FILETIME SYSTEMTIME SID HexInt32 HexInt64";

pub(super) fn parse(xml: &[u8]) -> Vec<Described> {
    let xml = String::from_utf8_lossy(xml);
    let Ok(document) = tracesift_plan::xml::parse(xml.trim_end_matches('\0'), MAX_DEPTH) else {
        return Vec::new();
    };
    named(document.root(), "provider").filter_map(provider).collect()
}

fn named<'a, 'x>(within: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    within.descendants().filter(move |node| node.tag_name().name() == name)
}

fn provider(node: Node<'_, '_>) -> Option<Described> {
    let templates: FxHashMap<&str, Vec<Field>> = named(node, "template")
        .filter_map(|template| Some((template.attribute("tid")?, fields(template))))
        .collect();
    let event = |event: Node<'_, '_>| {
        let text = |name| event.attribute(name).unwrap_or_default();
        let id = text("value").parse().ok()?;
        let task = event.attribute("task").unwrap_or(text("symbol"));
        let fields = templates.get(text("template")).cloned().unwrap_or_default();
        Some((
            id,
            text("version").parse().unwrap_or(0),
            Layout { name: event_name(id, task, text("opcode")), fields },
        ))
    };
    Some(Described {
        guid: Guid::parse(node.attribute("guid")?)?,
        name: node.attribute("name")?.to_owned(),
        events: named(node, "event").filter_map(event).collect(),
    })
}

fn fields(parent: Node<'_, '_>) -> Vec<Field> {
    let field = |node: Node<'_, '_>| {
        let name = node.attribute("name")?.to_owned();
        let extent = |attribute| {
            node.attribute(attribute)
                .map(|text| text.parse().map_or_else(|_| Extent::Field(text.to_owned()), Extent::Fixed))
        };
        let field = if node.tag_name().name() == "struct" {
            Field::new(name, Type::Struct(fields(node)))
        } else {
            let stored = node.attribute("inType").and_then(|name| name.strip_prefix("win:"));
            let number =
                TYPES.split(' ').position(|known| Some(known) == stored).map_or(0, |index| index + 1);
            Field::numbered(name, number as u16)
        };
        Some(Field { count: extent("count"), length: extent("length"), ..field })
    };
    parent.children().filter_map(field).collect()
}
