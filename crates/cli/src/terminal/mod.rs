//! Text for a terminal: tables, colour, progress, and making foreign text safe to print.

mod output;
mod progress;
mod table;
mod text;

pub use output::{Output, print_json, style, warn};
pub use progress::Progress;
pub use table::{Cell, Column, Table};
pub use text::harmless;
pub use tracesift_query::units;
