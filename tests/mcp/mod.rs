//! MCP, as a client and as a server, against real peers.

mod faults;
mod http;
mod library;
mod lifetime;
mod listing;
mod published;
mod server;
pub mod support;
mod values;
