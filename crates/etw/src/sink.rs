//! Where the kept events go: into an .etl file as they are, or into the rows of a trace.

use std::fs::File;

use tracesift_etl::{Converter, Events, Header, Record, Writer};
use tracesift_trace::{Builder, Loss};

use crate::Error;

pub struct EtlOutput {
    /// Empty, and open for writing.
    pub file: File,
    pub compressed: bool,
}

pub enum Sink {
    Etl(Box<Writer<File>>),
    Trace {
        converter: Box<Converter>,
        /// How many lost events the trace has been told of, and when last.
        told: Loss,
    },
}

impl Sink {
    pub fn new(output: Option<EtlOutput>, header: &Header) -> Result<Self, Error> {
        Ok(match output {
            Some(EtlOutput { file, compressed }) => {
                Self::Etl(Box::new(Writer::new(file, header, compressed).map_err(Error::Output)?))
            }
            None => Self::Trace {
                converter: Box::new(Converter::new(header, Events::Recorded)),
                told: Loss { start_ns: 0, end_ns: 0, count: 0 },
            },
        })
    }

    pub fn push(&mut self, record: &Record, builder: &mut Builder) {
        match self {
            Self::Etl(writer) => writer.push(record),
            Self::Trace { converter, .. } => converter.push(record, builder),
        }
    }

    pub fn etl_bytes(&self) -> Option<u64> {
        if let Self::Etl(writer) = self { Some(writer.bytes()) } else { None }
    }

    /// Passes on what has been pushed, with the losses so far, so that a kill loses little.
    pub fn flush(&mut self, header: &Header, now_ns: u64, builder: &mut Builder) -> Result<(), Error> {
        match self {
            Self::Etl(writer) => {
                copy_totals(header, &mut writer.header);
                // In a plain file, each partly filled buffer would take its whole size.
                let is_compressed = writer.header.mode & COMPRESSED_MODE != 0;
                if is_compressed { writer.flush_all() } else { writer.flush() }.map_err(Error::Output)
            }
            Self::Trace { converter, told } => {
                converter.flush(builder);
                let count = u64::from(header.events_lost).saturating_sub(told.count);
                if count > 0 {
                    builder.trace.losses.push(Loss { start_ns: told.end_ns, end_ns: now_ns, count });
                }
                (told.end_ns, told.count) = (now_ns, told.count + count);
                Ok(())
            }
        }
    }

    pub fn finish(self, header: &Header, builder: &mut Builder) -> Result<(), Error> {
        match self {
            Self::Etl(mut writer) => {
                copy_totals(header, &mut writer.header);
                writer.finish().map(drop).map_err(Error::Output)
            }
            Self::Trace { converter, told } => {
                let earlier = builder.trace.losses.len();
                converter.finish(header, builder);
                // The converter adds one row for the whole recording's total.
                let total =
                    builder.trace.losses.split_off(earlier).pop().filter(|total| total.count > told.count);
                builder
                    .trace
                    .losses
                    .extend(total.map(|total| Loss { count: total.count - told.count, ..total }));
                Ok(())
            }
        }
    }
}

const COMPRESSED_MODE: u32 = 0x0400_0000;

fn copy_totals(from: &Header, to: &mut Header) {
    (to.events_lost, to.buffers_lost, to.end_time) = (from.events_lost, from.buffers_lost, from.end_time);
}
