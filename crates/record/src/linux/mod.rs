//! The calls into Linux.

pub mod account;
pub mod background;
pub mod channel;
pub mod launch;
pub mod links;
pub mod minidump;
pub mod process;
pub mod signals;
pub mod source;
pub mod user;
pub mod wait;

use tracesift_perf::checked;
