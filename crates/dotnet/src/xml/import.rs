//! Reads what `Export-DbgProfilerStackTrace` writes.

use std::io::{BufRead, BufReader};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use quick_xml::events::{BytesStart, Event};
use rustc_hash::FxHashMap;
use tracesift_dotnet_agent::protocol::Definition;
use tracesift_trace::{Process, ProcessId, Thread, Trace};

use super::values::Decoder;
use crate::store::{ThreadWriter, names_chunk};
use crate::{Method, MethodKind, Outcome};

const GZIP: [u8; 2] = [0x1f, 0x8b];

// A little gzip can hold any amount of XML, so whatever takes memory has a limit.
const MAX_TAG_MB: u64 = 64;
const MAX_DEPTH: usize = 1_000_000;
const MAX_THREADS: usize = 1_000_000;
const MAX_NAME_MB: usize = 256;

/// Whether a file that starts with these bytes may be an export: it is XML, or compressed with gzip.
pub fn is_export(start: &[u8]) -> bool {
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    start.starts_with(&GZIP) || is_utf16(start) || text.trim_ascii_start().starts_with(b"<")
}

fn is_utf16(start: &[u8]) -> bool {
    matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

/// Turns an export, plain or compressed, into a trace in which every call takes no time.
pub fn import(mut input: impl BufRead) -> Result<Trace> {
    if input.fill_buf()?.starts_with(&GZIP) {
        return parse(BufReader::new(flate2::bufread::GzDecoder::new(input)));
    }
    parse(input)
}

struct Importer {
    trace: Trace,
    process: ProcessId,
    decoder: Decoder,
    by_function: FxHashMap<u64, Method>,
    /// A function gets an id for each kind of frame that it is in.
    ids: FxHashMap<(u64, MethodKind), u32>,
    /// About how much memory the methods and types take.
    name_bytes: usize,
    writer: Option<ThreadWriter>,
    /// The results of the frames that are open.
    results: Vec<Option<Vec<u8>>>,
}

fn parse(mut input: impl BufRead) -> Result<Trace> {
    ensure!(!is_utf16(input.fill_buf()?), "it is in UTF-16; save it as UTF-8, as DebugTools does");
    let mut trace = Trace::default();
    trace.info.source = "DebugTools".into();
    trace
        .info
        .notice("DebugTools' export has no times.", "Record with `tracesift dotnet trace` to get them.");
    let process = trace.processes.push(Process { name: "imported".into(), ..Process::default() });
    let (decoder, by_function, ids) = Default::default();
    let mut importer = Importer {
        trace,
        process,
        decoder,
        by_function,
        ids,
        name_bytes: 0,
        writer: None,
        results: Vec::new(),
    };

    let mut reader = quick_xml::Reader::from_reader(input.take(0));
    reader.config_mut().expand_empty_elements = true;
    let (mut buffer, mut depth) = (Vec::new(), 0);
    loop {
        buffer.clear();
        reader.get_mut().set_limit(MAX_TAG_MB << 20);
        let event = reader.read_event_into(&mut buffer);
        ensure!(reader.get_ref().limit() > 0, "it has a tag of over {MAX_TAG_MB} MB, which no export has");
        importer.check_limits(depth)?;
        let outcome = match event {
            Ok(Event::Start(element)) => {
                depth += 1;
                importer.start(&element, depth)
            }
            Ok(Event::End(_)) if depth == 1 => return importer.finish(),
            Ok(Event::End(_)) => {
                depth -= 1;
                importer.end()
            }
            Ok(Event::Eof) => bail!("it ends before </Root>; export or copy it again"),
            other => other.map(drop).map_err(Into::into),
        };
        outcome
            .with_context(|| format!("it is not a DebugTools export at byte {}", reader.buffer_position()))?;
    }
}

fn optional(element: &BytesStart, name: &str) -> Result<Option<String>> {
    let value = |attribute: quick_xml::events::attributes::Attribute| {
        Ok(attribute.normalized_value(quick_xml::XmlVersion::Explicit1_0)?.into_owned())
    };
    element.try_get_attribute(name)?.map(value).transpose()
}

fn number(element: &BytesStart, name: &str, radix: u32) -> Result<u64> {
    let text = optional(element, name)?.with_context(|| format!("{name} is missing"))?;
    let number = u64::from_str_radix(text.trim(), radix).ok();
    number.with_context(|| format!("{name}={text:?} is not a number"))
}

impl Importer {
    fn check_limits(&self, depth: usize) -> Result<()> {
        let remedy = "export fewer frames";
        ensure!(depth <= MAX_DEPTH, "its frames nest over {MAX_DEPTH} deep; {remedy}");
        ensure!(self.trace.threads.len() <= MAX_THREADS, "it has over {MAX_THREADS} threads; {remedy}");
        ensure!(self.name_bytes <= MAX_NAME_MB << 20, "it has over {MAX_NAME_MB} MB of names; {remedy}");
        Ok(())
    }

    fn start(&mut self, element: &BytesStart, depth: usize) -> Result<()> {
        let text = |name| Ok::<_, anyhow::Error>(optional(element, name)?.unwrap_or_default());
        match (element.name().as_ref(), depth) {
            ("Root", 1) | ("Methods" | "Frames", 2) => {}
            ("MethodInfo" | "MethodInfoDetailed", 3) => {
                let method = Method {
                    module_path: text("ModulePath")?,
                    type_name: text("TypeName")?,
                    name: text("MethodName")?,
                    // Overloads differ only by their token, which a plain export lacks.
                    token: number(element, "Token", 16)
                        .map_or(self.by_function.len() as u32, |token| token as u32),
                    ..Method::default()
                };
                self.name_bytes += element.len() + size_of::<Method>();
                self.by_function.insert(number(element, "FunctionID", 16)?, method);
            }
            ("RootFrame", 3) => {
                self.start_thread(number(element, "ThreadId", 10)? as u32, text("ThreadName")?)?
            }
            ("MethodFrame" | "MethodFrameDetailed", 3..) => {
                self.frame(element, MethodKind::Managed, depth)?
            }
            ("UnmanagedTransitionFrame", 3..) => {
                let (name, kinds) =
                    (text("Kind")?, [MethodKind::ManagedToUnmanaged, MethodKind::UnmanagedToManaged]);
                let kind =
                    kinds.into_iter().find(|kind| kind.name() == name).context("Kind is not M2U or U2M")?;
                self.frame(element, kind, depth)?;
            }
            (name, _) => bail!("<{name}> does not belong here"),
        }
        Ok(())
    }

    fn start_thread(&mut self, tid: u32, name: String) -> Result<()> {
        self.flush()?;
        let thread =
            self.trace.threads.push(Thread { tid, process: self.process, name, start_ns: 0, end_ns: None });
        self.writer = Some(ThreadWriter::new(thread, 0));
        Ok(())
    }

    fn frame(&mut self, element: &BytesStart, kind: MethodKind, depth: usize) -> Result<()> {
        // Frames that were piped to the export have no root.
        if depth == 3 && self.writer.as_ref().is_none_or(|writer| self.trace.threads[writer.thread].tid != 0)
        {
            self.start_thread(0, String::new())?;
        }
        let function = number(element, "FunctionID", 16)?;
        let method =
            self.by_function.get(&function).with_context(|| format!("no method has the id {function:X}"))?;
        let next = self.ids.len() as u32;
        let id = *self.ids.entry((function, kind)).or_insert_with(|| {
            Definition::Method(Method { kind, ..method.clone() }).write(&mut self.decoder.definitions);
            next
        });
        let bytes = |name| {
            let decode =
                |text: String| BASE64_STANDARD.decode(text).with_context(|| format!("{name} is not base64"));
            optional(element, name)?.map(decode).transpose()
        };
        let arguments = bytes("Enter")?.map(|bytes| self.decoder.arguments(&bytes));
        let result = bytes("Leave")?.map(|bytes| self.decoder.result(&bytes));
        // A frame with arguments and no result never returned.
        self.results.push(result.or_else(|| arguments.is_none().then(Vec::new)));
        let writer = self.writer.as_mut().context("a frame is outside <Frames>")?;
        writer.skip_to(number(element, "Sequence", 10)?.min(u64::MAX / 2));
        writer.enter(0, id, &arguments.unwrap_or_default());
        self.flush_if_full()
    }

    fn end(&mut self) -> Result<()> {
        if let Some((result, writer)) = self.results.pop().zip(self.writer.as_mut()) {
            let outcome = if result.is_some() { Outcome::Returned } else { Outcome::Unfinished };
            writer.leave(0, outcome, &result.unwrap_or_default());
        }
        self.flush_if_full()
    }

    fn flush_if_full(&mut self) -> Result<()> {
        if self.writer.as_ref().is_some_and(ThreadWriter::is_full) { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.name_bytes += self.decoder.definitions.len();
        self.trace
            .attachments
            .push(names_chunk(self.process, &std::mem::take(&mut self.decoder.definitions))?);
        Ok(self.writer.as_mut().map_or(Ok(()), |writer| writer.flush(&mut self.trace.attachments))?)
    }

    fn finish(mut self) -> Result<Trace> {
        self.flush()?;
        Ok(self.trace)
    }
}

#[test]
fn an_endless_tag_is_refused() {
    use std::io::Read;
    let endless = b"<Root a='".chain(std::io::repeat(b'x'));
    assert!(import(BufReader::new(endless)).unwrap_err().to_string().contains("over 64 MB"));
}
