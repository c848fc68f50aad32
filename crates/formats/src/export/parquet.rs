//! Parquet tables for queries over many recordings. `docs/export.md` gives their columns.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use parquet::basic::{Compression, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use tracesift_query::{
    Engine, EventFilter, FieldsJson, FunctionId, Query, Record, Selection, StackCursor, WaitPart, Weight,
};
use tracesift_trace::{Id, Module, ModuleIdentity, ModuleKind, ThreadId, Trace};

use crate::copy::recording_id;

/// A group of rows is held in memory, with a name for each of its frames.
const FRAMES_A_GROUP: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParquetTable {
    Samples,
    Waits,
    Events,
}

impl ParquetTable {
    pub const ALL: [Self; 3] = [Self::Samples, Self::Waits, Self::Events];

    /// The table that holds the records of a weight.
    pub fn for_weight(weight: Weight) -> Self {
        match weight {
            Weight::Metric(_) => Self::Samples,
            Weight::Wait(_) => Self::Waits,
            Weight::Events(_) => Self::Events,
        }
    }

    fn name(self) -> &'static str {
        ["samples", "waits", "events"][self as usize]
    }

    /// The columns of text that only this table has.
    fn own_columns(self) -> &'static [&'static str] {
        [&["metric"][..], &["state"], &["provider", "name", "fields"]][self as usize]
    }
}

/// Where a recording's table lies in a data set. The same recording always gets the same path, whatever
/// its file is called and whichever names it has gained, so that it is never counted twice.
pub fn parquet_path(trace: &Trace, table: ParquetTable) -> PathBuf {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    let host: String = trace
        .info
        .host
        .chars()
        .take(100)
        .map(|character| if is_plain(character) { character } else { '_' })
        .collect();
    let day = jiff::Timestamp::from_nanosecond(trace.info.started_unix_ns.into())
        .unwrap_or_default()
        .strftime("%Y-%m-%d");
    let host = if host.is_empty() { "unknown" } else { &host };
    [
        table.name(),
        &format!("host={host}"),
        &format!("day={day}"),
        &format!("{}.parquet", recording_id(trace)),
    ]
    .iter()
    .collect()
}

/// The samples are those of every counter, as `metric` tells them apart.
pub fn parquet(
    engine: &Engine,
    query: &Query,
    table: ParquetTable,
    out: &mut (dyn Write + Send),
) -> io::Result<()> {
    // The kind of a failed write decides the remedy, and whether a closed pipe ends quietly.
    write_table(engine, query, table, out).map_err(|error| match error {
        ParquetError::External(cause) => {
            cause.downcast::<io::Error>().map_or_else(io::Error::other, |cause| *cause)
        }
        other => io::Error::other(other),
    })
}

fn write_table(
    engine: &Engine,
    query: &Query,
    table: ParquetTable,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let mut writer = Writer::new(engine, table, out)?;
    let weighed = |weight| {
        engine.records(&Query { selection: Selection { weight, ..query.selection.clone() }, ..query.clone() })
    };
    let mut add_all = |weight, label: &str| {
        let (records, own) = (weighed(weight), [text(label)]);
        let (mut written, mut cursor) = (Ok(()), records.cursor());
        records.for_each(|record| {
            if written.is_ok() {
                written = writer.add(&mut cursor, record, &own);
            }
        });
        written
    };
    let trace = engine.trace();
    match table {
        ParquetTable::Samples => {
            trace.metrics.iter().try_for_each(|(id, metric)| add_all(Weight::Metric(id), &metric.name))?
        }
        ParquetTable::Waits => {
            add_all(Weight::Wait(WaitPart::Blocked), "blocked")?;
            add_all(Weight::Wait(WaitPart::Runnable), "runnable")?;
        }
        ParquetTable::Events => {
            let records = engine.records(query);
            let mut cursor = records.cursor();
            for index in
                engine.events(&EventFilter { selection: query.selection.clone(), ..EventFilter::default() })
            {
                let event = &trace.events.rows[index];
                let Some(record) = records.record(event.time_ns, event.thread, event.stack, 1) else {
                    continue;
                };
                let (kind, fields) = (
                    &trace.event_types[event.kind],
                    serde_json::to_string(&FieldsJson(trace, event)).map_err(io::Error::from)?,
                );
                writer.add(
                    &mut cursor,
                    record,
                    &[&kind.provider, &kind.name, &fields].map(|cell| text(cell)),
                )?;
            }
        }
    }
    writer.flush()?;
    writer.file.close()?;
    Ok(())
}

const NUMBERS: [&str; 5] = ["time_unix_ns", "pid", "tid", "weight", "interval_ns"];
const TEXTS: [&str; 6] = ["recording", "process", "build_id", "thread", "function", "module"];

/// Even an empty one gets memory. The dictionary compares each value, and a vector `memcmp` of no bytes at a
/// dangling address takes a hundred times as long.
fn text(text: &str) -> ByteArray {
    let mut bytes = Vec::with_capacity(text.len() + 1);
    bytes.extend_from_slice(text.as_bytes());
    bytes.into()
}

struct Writer<'a> {
    engine: &'a Engine,
    file: SerializedFileWriter<&'a mut (dyn Write + Send)>,
    /// Each function's name and module.
    functions: Vec<[ByteArray; 2]>,
    /// The first four of [`TEXTS`] for each thread.
    threads: Vec<[ByteArray; 4]>,
    numbers: [Vec<i64>; NUMBERS.len()],
    texts: Vec<Vec<ByteArray>>,
    frames: Vec<ByteArray>,
    /// Parquet's repetition level of each frame: 0 starts a row.
    continues: Vec<i16>,
}

impl<'a> Writer<'a> {
    fn new(engine: &'a Engine, table: ParquetTable, out: &'a mut (dyn Write + Send)) -> Result<Self> {
        let numbers = NUMBERS.iter().map(|name| format!("required int64 {name};"));
        let texts =
            TEXTS.iter().chain(table.own_columns()).map(|name| format!("required binary {name} (UTF8);"));
        let frames =
            "required group frames (LIST) { repeated group list { required binary element (UTF8); } }";
        let schema = parse_message_type(&format!(
            "message row {{ {} {frames} }}",
            numbers.chain(texts).collect::<String>()
        ))?;
        // The least and the greatest frame would help no query, and are slow to find.
        let frame = ["frames", "list", "element"].map(String::from).to_vec().into();
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_column_statistics_enabled(frame, EnabledStatistics::None)
            .build();
        let (trace, names) = (engine.trace(), engine.functions());
        let (recording, builds) = (recording_id(trace), build_ids(trace));
        let thread = |(id, thread): (ThreadId, &tracesift_trace::Thread)| {
            let (process, build) =
                (&trace.processes[thread.process].name, builds[thread.process.index()].as_deref());
            [&*recording, process, build.unwrap_or_default(), &trace.threads[id].name].map(text)
        };
        Ok(Self {
            engine,
            file: SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?,
            functions: names.ids().map(|id| [names.name(id), names.module_name_of(id)].map(text)).collect(),
            threads: trace.threads.iter().map(thread).collect(),
            numbers: Default::default(),
            texts: vec![Vec::new(); TEXTS.len() + table.own_columns().len()],
            frames: Vec::new(),
            continues: Vec::new(),
        })
    }

    fn add(&mut self, cursor: &mut StackCursor<FunctionId>, record: Record, own: &[ByteArray]) -> Result<()> {
        let trace = self.engine.trace();
        let thread = &trace.threads[record.thread];
        let time = trace.info.started_unix_ns.saturating_add_unsigned(record.time_ns);
        let numbers = [
            time,
            trace.processes[thread.process].pid.into(),
            thread.tid.into(),
            record.weight.try_into().unwrap_or(i64::MAX),
            trace.info.sample_interval_ns.try_into().unwrap_or(i64::MAX),
        ];
        self.numbers.iter_mut().zip(numbers).for_each(|(column, number)| column.push(number));
        for (depth, function) in
            cursor.move_to(record.stack, |site, _| site.function).iter().rev().enumerate()
        {
            let names = &self.functions[function.index()];
            if depth == 0 {
                let texts = self.threads[record.thread.index()].iter().chain(names).chain(own);
                self.texts.iter_mut().zip(texts).for_each(|(column, text)| column.push(text.clone()));
            }
            self.frames.push(names[0].clone());
            self.continues.push((depth > 0).into());
        }
        if self.frames.len() >= FRAMES_A_GROUP { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if self.frames.is_empty() {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        let (mut numbers, mut texts) = (self.numbers.iter_mut(), self.texts.iter_mut());
        while let Some(mut column) = group.next_column()? {
            if let Some(values) = numbers.next() {
                column.typed::<Int64Type>().write_batch(values, None, None)?;
                values.clear();
            } else if let Some(values) = texts.next() {
                column.typed::<ByteArrayType>().write_batch(values, None, None)?;
                values.clear();
            } else {
                let is_there = vec![1; self.frames.len()];
                column.typed::<ByteArrayType>().write_batch(
                    &self.frames,
                    Some(&is_there),
                    Some(&self.continues),
                )?;
                self.frames.clear();
                self.continues.clear();
            }
            column.close()?;
        }
        group.close().map(drop)
    }
}

/// For each process, the build of the last executable that is on its stacks.
fn build_ids(trace: &Trace) -> Vec<Option<String>> {
    let is_executable = |module: &Module| match module.kind {
        ModuleKind::Elf => {
            !module.name().contains(".so")
                && module.identity != ModuleIdentity::None
                && !module.path.starts_with('[')
        }
        _ => !module.kernel && module.name().to_lowercase().ends_with(".exe"),
    };
    let is_executable: Vec<bool> = trace.modules.rows().iter().map(is_executable).collect();
    let mut of_stack = vec![None];
    for node in &trace.stacks.nodes()[1..] {
        let own = Some(trace.frames[node.frame].module).filter(|module| is_executable[module.index()]);
        of_stack.push(of_stack[node.parent.index()].or(own));
    }
    let mut found = vec![None; trace.processes.len()];
    for sample in trace.samples.iter().rev() {
        let found = &mut found[trace.threads[sample.thread].process.index()];
        *found = found.or_else(|| of_stack[sample.stack.index()]);
    }
    found.into_iter().map(|module| tracesift_symbols::build_key(&trace.modules[module?].identity)).collect()
}
