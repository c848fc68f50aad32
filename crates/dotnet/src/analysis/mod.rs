//! Questions about recorded calls.

mod call_text;
mod chart;
mod filter;
mod methods;
mod profile;
mod select;
mod unique;

pub use crate::store::Span;
pub use call_text::CallText;
pub use chart::{Node, children, path_to, spans};
pub use filter::{Filter, Matcher, NameFilter, ValueFilter};
pub use methods::{MethodTotals, method_totals};
pub use profile::add_profile;
pub use select::{Role, Scope, Selected, Selection};
pub use tracesift_dotnet_agent::protocol::Patterns;
