//! The real binary, as a user runs it.

mod abi;
mod bad_input;
#[cfg(target_os = "linux")]
mod cache;
mod conformance;
mod files;
mod like_python;
mod limits;
mod notices;
mod outputs;
mod prompts;
mod real_folders;
mod recording;
mod reports;
pub mod server;
pub mod support;
mod tools;
mod tracebacks;
mod tutorial;
mod watch;
