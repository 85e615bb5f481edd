//! Pysolate's built-in capabilities, one module each.
//!
//! Invariant: a capability treats its arguments as hostile, and nothing that it returns holds a Host secret.

mod common;
pub mod files;
pub mod git;
pub mod http;
pub mod mail;
pub mod mcp;
