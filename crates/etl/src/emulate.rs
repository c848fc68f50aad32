//! Records from a file instead of from the kernel.

use std::io::{self, Seek, Write};

use rustc_hash::FxHashSet;
use tracesift_plan::{Guid, Plan, Source};
use tracesift_trace::{Builder, Targets, Trace};

use crate::decode::hook;
use crate::schema::Schemas;
use crate::{Converter, Damage, Events, Filter, Reader, Record, Selection, Survey, Writer};

/// What to keep of the file. With no pid and no name, that is every process.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub pids: Vec<u32>,
    /// Executables' file names, in any letter case; `.exe` may be left out.
    pub names: Vec<String>,
    pub children: bool,
    pub plan: Plan,
    pub from_ns: Option<u64>,
    pub to_ns: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum EmulateError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it has no process {0}; `tracesift info` lists those that it has")]
    NoProcess(String),
    #[error(
        "it names no provider `{0}`; give the provider's GUID, or `*{0}` for an EventSource or TraceLogging name"
    )]
    NoProvider(String),
    #[error("`{0}` is an event source of Linux, which an .etl cannot hold; leave it out")]
    LinuxSource(String),
    #[error("it ends at {0:.3} s, before the time range begins; give an earlier --from")]
    RangeAfterEnd(f64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub records_read: u64,
    pub records_kept: u64,
    pub samples_kept: u64,
    /// Those that the input's own recording lost.
    pub lost_events: u64,
    /// What the user should be told, such as damage to the input.
    pub warnings: Vec<String>,
}

/// A file that has been searched for the targets, and is ready to be filtered.
pub struct Emulation {
    reader: Reader,
    filter: Filter,
    targets: Vec<(u32, String)>,
    warnings: Vec<String>,
}

impl Emulation {
    pub fn new(reader: Reader, request: &Request) -> Result<Self, EmulateError> {
        let providers = request.plan.session_providers();
        if let Some(linux) = providers.iter().find(|provider| provider.source.is_linux()) {
            return Err(EmulateError::LinuxSource(linux.source.to_string()));
        }
        let by_name: Vec<_> =
            providers.into_iter().filter(|provider| provider.source.guid().is_none()).collect();
        let first_tick = request
            .from_ns
            .filter(|&from_ns| from_ns > 0)
            .map_or(0, |from_ns| reader.header().clock().tick(from_ns));
        let (mut survey, mut schemas) = (Survey::starting_at(first_tick), Schemas::default());
        let mut loggers = FxHashSet::default();
        let telling = move |record: &Record<'_>| {
            (record.hook().is_none() || Survey::needs(record, first_tick)).then_some(())
        };
        let pass = reader.for_each_kept(telling, |record, ()| {
            survey.observe(record);
            if record.hook().is_none() {
                loggers.insert((record.context().0, record.descriptor().provider));
                if !by_name.is_empty() {
                    schemas.observe(record);
                }
            }
        })?;

        let mut selection = Selection::new(request.targets(), &request.plan);
        selection.range_ns = request.from_ns.unwrap_or(0)..=request.to_ns.unwrap_or(u64::MAX);
        let end_ns = reader.header().clock().ns(pass.last_tick);
        if *selection.range_ns.start() > end_ns {
            return Err(EmulateError::RangeAfterEnd(end_ns as f64 / 1e9));
        }
        let mut warnings = Vec::new();
        for provider in by_name {
            let Source::Registered(name) = &provider.source else { continue };
            let hashed =
                Some(Guid::of_name(name)).filter(|guid| loggers.iter().any(|(_, seen)| seen == guid));
            match schemas.provider_named(name).or(hashed) {
                Some(guid) => selection.providers.push((guid, provider)),
                None if provider.strict => return Err(EmulateError::NoProvider(name.clone())),
                None => warnings.push(format!("The trace names no provider `{name}`.")),
            }
        }

        let mut targets = survey.matches(&selection.targets);
        for &pid in &request.pids {
            if targets.iter().all(|target| target.0 != pid) {
                // A trace of providers alone lists no processes.
                let logged = loggers.iter().any(|&(seen, _)| seen == pid);
                targets.push(
                    logged
                        .then(|| (pid, String::new()))
                        .ok_or(EmulateError::NoProcess(format!("with pid {pid}")))?,
                );
            }
        }
        if targets.is_empty() && !request.names.is_empty() {
            return Err(EmulateError::NoProcess(format!("named `{}`", request.names.join("` or `"))));
        }
        Ok(Self { filter: Filter::new(selection, reader.header(), &survey), reader, targets, warnings })
    }

    /// The pid and name of each process that will be kept, oldest first.
    pub fn targets(&self) -> &[(u32, String)] {
        &self.targets
    }

    pub fn write_etl(self, out: impl Write + Seek, compressed: bool) -> io::Result<Summary> {
        let mut writer = Writer::new(out, self.reader.header(), compressed)?;
        let (summary, damage) = self.run(|record| writer.push(record))?;
        let lost = u32::try_from(damage.buffers + damage.missing_buffers).unwrap_or(u32::MAX);
        writer.header.buffers_lost = writer.header.buffers_lost.saturating_add(lost);
        writer.finish()?;
        Ok(summary)
    }

    /// Only the frames of JIT-compiled code have names yet.
    pub fn into_trace(self) -> io::Result<(Trace, Summary)> {
        let header = self.reader.header().clone();
        let mut builder = Builder::default();
        let mut converter = Converter::new(&header, Events::Recorded);
        let (summary, damage) = self.run(|record| converter.push(record, &mut builder))?;
        Ok((converter.into_trace(&header, damage, builder), summary))
    }

    fn run(mut self, mut emit: impl FnMut(&Record<'_>)) -> io::Result<(Summary, Damage)> {
        // The output has a header of its own.
        let (mut records_read, mut records_kept, mut samples_kept) = (0, 1, 0);
        let damage = self.reader.for_each(|record| {
            records_read += 1;
            self.filter.push(record, &mut |kept| {
                records_kept += 1;
                samples_kept += u64::from(kept.hook() == Some(hook::SAMPLE));
                emit(kept);
            });
        })?;
        self.warnings.extend(damage.describe());
        let lost_events = self.reader.header().events_lost.into();
        Ok((
            Summary { records_read, records_kept, samples_kept, lost_events, warnings: self.warnings },
            damage,
        ))
    }
}

impl Request {
    fn targets(&self) -> Targets {
        if self.pids.is_empty() && self.names.is_empty() {
            return Targets::everything();
        }
        let mut targets = Targets::new(self.children);
        self.pids.iter().for_each(|&pid| targets.add_pid(pid));
        self.names
            .iter()
            .flat_map(|name| [name.clone(), format!("{name}.exe")])
            .for_each(|name| targets.add_name(&name));
        targets
    }
}
