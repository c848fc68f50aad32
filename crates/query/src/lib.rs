//! Call trees, tables and source lines computed from a trace.
//!
//! An [`Engine`] answers a [`Query`]. The command line, the viewer and the exports all ask this way.
//!
//! ```
//! use tracesift_query::{Engine, Limits, Query, Tree, sketch::Sketch};
//!
//! let mut sketch = Sketch::default();
//! let thread = sketch.thread("app", 1, 1);
//! sketch.samples(thread, "main;parse", 3);
//! sketch.samples(thread, "main;print", 1);
//!
//! let engine = Engine::new(sketch.finish());
//! let answer = engine.answer(&Query { tree: Tree::FromSample, ..Query::default() });
//! let hottest = answer.rows(&[], Limits::NONE)[0];
//! assert_eq!((engine.functions().name(hottest.function), hottest.total), ("parse", 3));
//! ```

mod about;
mod compare;
mod engine;
pub mod names;
mod query;
mod records;
mod sheet;
pub mod sketch;
mod source;
mod stacks;
pub mod units;

pub use about::{Census, EventKind, Gap, WeightChoice};
pub use compare::{Change, Comparison, FunctionChange};
pub use engine::{Engine, Memo};
pub use query::{Error, Query, Selection, Shape, Tree, WaitPart, Weight};
pub use records::{Bins, Detail, EventFilter, FieldText, FieldsJson, Grouping, Slice, ThreadState};
pub use sheet::{Sheet, SheetColumn};
pub use source::{SourceMap, SourceText, Sources};
pub use stacks::{
    Answer, FunctionId, Functions, Limits, LineHits, Lines, ModuleId, Neighbours, Open, Record, Records, Row,
    ShapedStack, Site, StackCursor,
};
pub use units::Unit;
