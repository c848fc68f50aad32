//! Traces and analyses .NET method calls.
//!
//! [`collect`] gets events from the agent in a target process, `store` keeps them in a trace, and
//! [`analysis`] answers questions about them. [`xml`] reads and writes DebugTools' exports.
//!
//! ```no_run
//! use tracesift_dotnet::{Calls, Step};
//!
//! let trace = tracesift_trace::sift::read(std::fs::File::open("calls.sift")?)?;
//! for thread in &Calls::new(&trace)?.threads {
//!     thread.walk(0..u64::MAX, |call, _callers| {
//!         println!("{}", thread.names.method(call.method).full_name());
//!         Step::Into
//!     })?;
//! }
//! # anyhow::Ok(())
//! ```

pub mod analysis;
pub mod collect;
mod names;
mod store;
mod values;
pub mod xml;

pub use analysis::add_profile;
pub use names::Names;
pub use store::{Call, CallRef, Calls, Damaged, Exception, Step, ThreadCalls, has_calls};
pub use tracesift_dotnet_agent::protocol::{
    ExceptionStatus, Method, MethodKind, ModuleFilter, ModulePattern, Outcome, Settings, Transitions, Type,
    tag,
};
pub use values::{Argument, CallValues, Value};
