//! Reads a file as every command but `serve` does.

use std::path::Path;

use crate::config::Config;
use crate::error::ConfigError;
use crate::service::proofread;
use crate::source::{self, File};

impl Config {
    /// Reads a configuration file, taking `${NAME}` from the process's environment.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let path = path.as_ref();
        Self::parse(&source::read(path)?, path, source::variable)
    }

    /// Reads `text` as if it were the file at `path`, taking `${NAME}` from `env`.
    pub fn parse(
        text: &str,
        path: impl AsRef<Path>,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        File::parse(text, path.as_ref(), &env, |file| proofread(&file.root).and_then(|()| Self::read(file)))
    }
}
