//! Pysolate's built-in capabilities, each in a module behind a feature of its name.
//!
//! Invariant: a capability treats its arguments as hostile, and nothing that it returns holds a Host secret.

#![cfg_attr(
    not(all(feature = "files", feature = "git", feature = "mail", feature = "mcp", feature = "openapi")),
    allow(dead_code, reason = "each kind of tool uses part of what they share")
)]

mod common;
#[cfg(feature = "files")]
pub mod files;
#[cfg(feature = "git")]
pub mod git;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "mail")]
pub mod mail;
#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "openapi")]
pub mod openapi;
mod variables;

pub use common::KeyError;
pub use variables::{Env, expand, is_name};
