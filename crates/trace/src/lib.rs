//! The trace model of tracesift, its trackers and the .sift file.
//!
//! A source feeds a [`Builder`], which fills a [`Trace`]; [`sift`] stores and loads one.
//!
//! ```
//! use tracesift_trace::{Builder, Mapping, Module, Sample, Space, sift};
//!
//! let mut builder = Builder::default();
//! let process = builder.process_started(0, 42, None, "app");
//! let thread = builder.thread_started(0, process, 42);
//! let module = builder.module(Module::elf(b"/usr/bin/app"));
//! builder.map(0, Space::Process(process), Mapping { start: 0x1000, end: 0x2000, offset: 0, module });
//! let stack = builder.stack(5, process, &[0x1010, 0x1200], false);
//! builder.trace.samples.push(Sample::cpu(5, thread, 0, stack));
//!
//! let file = sift::write(Vec::new(), &builder.finish(10))?;
//! let trace = sift::read(&file[..])?;
//! assert_eq!(trace.stacks.frames(trace.samples[0].stack).count(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod model;
pub mod sift;
mod track;
pub mod varint;

pub use model::*;
pub use track::*;
