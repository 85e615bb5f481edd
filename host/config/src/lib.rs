//! Pysolate's configuration file: limits, mounts and tools.

mod limits;
mod units;

use std::path::Path;

pub use limits::Limits;
use pysolate_contract::ToolDef;
use pysolate_vfs::Mount;
pub use units::{UnitError, format_size, parse_duration, parse_size};

/// What runs are given. The default has no mounts and no tools.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// The resources that one run may use.
    pub limits: Limits,
    /// The folders that a program sees.
    pub mounts: Vec<Mount>,
    /// The tools that it may call, in the file's order.
    pub tools: Vec<ToolDef>,
}

/// Why a configuration file cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl Config {
    /// Reads a configuration file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Err(ConfigError(format!("{}:1: this build reads no configuration; omit --config", path.as_ref().display())))
    }
}
