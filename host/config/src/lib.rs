//! Pysolate's configuration file: limits, mounts, tools and tenants.
//!
//! Internal to Pysolate: any release may change it. The stable interface is the `pysolate` crate.
//!
//! Invariant: loading opens the folders, reads the variables and checks the tools, but makes no connection and starts
//! no program. The tools of MCP servers, and of OpenAPI documents at URLs, are missing until [`Config::connect`], and a
//! configuration says so.

#![cfg_attr(
    not(all(feature = "files", feature = "git", feature = "mail", feature = "mcp", feature = "openapi")),
    allow(unused, reason = "each kind of tool uses part of what they share")
)]

mod adjust;
mod config;
mod contract;
mod document;
mod embedded;
mod error;
#[cfg(feature = "http")]
mod http;
mod identity;
mod kinds;
mod limits;
mod load;
#[cfg_attr(not(feature = "mcp"), path = "no_mcp.rs")]
mod mcp;
mod mounts;
#[cfg(feature = "openapi")]
mod openapi;
mod prepared;
mod sections;
mod service;
mod shared;
mod source;
mod spelling;
mod table;
#[cfg(test)]
mod tests;
mod types;

pub use config::Config;
pub use contract::{AUTHORITY, EFFECT, FAILURE, KEYS as TOOL_KEYS, SHARE, SPECULATION, TEMPORAL};
pub use embedded::{adjust_limits, adjust_tool, client_tools, prepared_files};
pub use error::ConfigError;
pub use mcp::Servers;
pub use service::{LogLevel, Quota, Rate, ServiceConfig, ServiceOptions, SessionQuota, SessionStore, TenantConfig};
