//! Writes calls for `Import-DbgProfilerStackTrace`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use quick_xml::escape::escape;

use super::values;
use crate::analysis::{Selected, Selection};
use crate::{Calls, ThreadCalls};

/// Deeper elements are indented no further, or deep recursion would make the file grow quadratically.
const MAX_INDENT: usize = 64;

/// Writes a selection, which must be a tree, plainly or compressed. Gives how many calls it held.
pub fn export(calls: &Calls, selection: &Selection, out: impl Write, gzip: bool) -> Result<u64> {
    if !gzip {
        return write(calls, selection, out);
    }
    let mut encoder = flate2::write::GzEncoder::new(out, flate2::Compression::fast());
    let count = write(calls, selection, &mut encoder)?;
    encoder.finish()?;
    Ok(count)
}

fn function_id(thread: &ThreadCalls, method: u32) -> u64 {
    (u64::from(thread.process.0) << 32) + u64::from(method) + 1
}

/// XML has no way to write most control characters.
fn attribute(text: &str) -> String {
    escape(text).replace(
        |character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}'),
        "\u{fffd}",
    )
}

fn write(calls: &Calls, selection: &Selection, out: impl Write) -> Result<u64> {
    let mut out = std::io::BufWriter::new(out);
    let detailed = calls.has_values();
    let mut methods = BTreeMap::new();
    selection.run(calls, |Selected { thread, call, .. }| {
        methods
            .entry(function_id(thread, call.method))
            .or_insert_with(|| thread.names.method(call.method).clone());
        Ok(())
    })?;
    writeln!(out, "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<Root>\n  <Methods>")?;
    for (id, method) in methods {
        let element = if detailed { "MethodInfoDetailed" } else { "MethodInfo" };
        let [name, type_name, path] =
            [&method.name, &method.type_name, &method.module_path].map(|it| attribute(it));
        write!(
            out,
            r#"    <{element} FunctionID="{id:X}" MethodName="{name}" TypeName="{type_name}" ModulePath="{path}""#
        )?;
        if detailed {
            write!(out, r#" Token="{:X}""#, method.token)?;
        }
        writeln!(out, " />")?;
    }
    write!(out, "  </Methods>\n  <Frames>")?;

    let mut tree = Tree { out, open: Vec::new(), is_empty: false };
    let (mut current_thread, mut count) = (None, 0);
    selection.run(calls, |selected| {
        let thread = selected.thread;
        if current_thread.replace(thread.id) != Some(thread.id) {
            write!(tree.start(0, "RootFrame")?, r#" ThreadId="{}""#, thread.tid)?;
            if !thread.name.is_empty() {
                write!(tree.out, r#" ThreadName="{}""#, attribute(&thread.name))?;
            }
        }
        count += 1;
        tree.frame(&selected, detailed)
    })?;
    tree.close_to(0)?;
    writeln!(tree.out, "\n  </Frames>\n</Root>")?;
    tree.out.flush()?;
    Ok(count)
}

struct Tree<W> {
    out: W,
    open: Vec<&'static str>,
    /// The innermost element's start tag still lacks its end.
    is_empty: bool,
}

impl<W: Write> Tree<W> {
    fn frame(&mut self, &Selected { thread, call, level, .. }: &Selected, detailed: bool) -> Result<()> {
        let kind = thread.names.method(call.method).kind;
        let element = match (kind.is_transition(), detailed) {
            (true, _) => "UnmanagedTransitionFrame",
            (false, true) => "MethodFrameDetailed",
            (false, false) => "MethodFrame",
        };
        let out = self.start(level as usize + 1, element)?;
        write!(out, r#" FunctionID="{:X}" Sequence="{}""#, function_id(thread, call.method), call.sequence)?;
        if kind.is_transition() {
            write!(out, r#" Kind="{}""#, kind.name())?;
        } else if detailed {
            let values = call.values(&thread.names);
            let arguments = values::encode_arguments(values.arguments.iter().map(|argument| &argument.value));
            write!(out, r#" Enter="{}""#, BASE64_STANDARD.encode(arguments))?;
            if let Some(result) = &values.result {
                let mut bytes = Vec::new();
                values::encode(result, &mut bytes);
                write!(out, r#" Leave="{}""#, BASE64_STANDARD.encode(bytes))?;
            }
        }
        Ok(())
    }

    fn start(&mut self, level: usize, element: &'static str) -> Result<&mut W> {
        self.close_to(level)?;
        let indent = self.indent();
        let end_of_tag = if std::mem::replace(&mut self.is_empty, true) { ">" } else { "" };
        write!(self.out, "{end_of_tag}\n{:indent$}<{element}", "")?;
        self.open.push(element);
        Ok(&mut self.out)
    }

    fn close_to(&mut self, level: usize) -> Result<()> {
        while self.open.len() > level
            && let Some(element) = self.open.pop()
        {
            if std::mem::take(&mut self.is_empty) {
                write!(self.out, " />")?;
            } else {
                let indent = self.indent();
                write!(self.out, "\n{:indent$}</{element}>", "")?;
            }
        }
        Ok(())
    }

    fn indent(&self) -> usize {
        2 * (2 + self.open.len().min(MAX_INDENT))
    }
}
