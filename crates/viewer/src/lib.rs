//! The viewer: a page, and a JSON API over the query engine, served on loopback.

mod api;
mod browser;
mod http;
mod page;
mod server;

pub use api::Api;
pub use browser::open_browser;
pub use server::Server;
