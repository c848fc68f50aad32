//! Gets the agent into a process, and its events into a trace.

mod attachment;
mod channel;
mod collector;
mod install;
mod member;
mod target;
mod timebase;

pub use attachment::Attachment;
pub use channel::Channel;
pub use collector::{Collector, Entered, Totals};
pub use install::{environment, install};
pub use target::check_target;
pub use tracesift_dotnet_agent::protocol::{CLASS_ID_BYTES, LeftAlone, Refusal, Rewritten};
