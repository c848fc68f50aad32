//! From stacks of addresses to trees of functions.

mod answer;
mod functions;
mod graph;
mod kept;
mod lines;
mod lookup;
mod rows;
mod slots;
mod weights;

pub use answer::Answer;
pub use functions::{FunctionId, Functions, ModuleId, Site};
pub(crate) use graph::Graph;
pub use kept::{Record, Records, ShapedStack, StackCursor};
pub use lines::{LineHits, Lines, Neighbours};
pub use rows::{Limits, Open, Row};
pub(crate) use slots::Slots;
pub(crate) use weights::{Weights, kept_stacks};
