//! What the readers of one set of tools share.

use std::path::{Path, PathBuf};

use pysolate_tools::Env;

use crate::error::Fault;
use crate::table::{Entry, Table};

pub(crate) struct Shared<'a> {
    /// Where relative paths start.
    pub folder: &'a Path,
    pub env: Env<'a>,
    /// The variables whose values each request supplies.
    pub request_secrets: &'a [String],
    /// The folders that file tools can write to.
    pub writable: Vec<PathBuf>,
    #[cfg(feature = "http")]
    pub http: pysolate_tools::http::HttpTools,
}

impl<'a> Shared<'a> {
    pub fn new(folder: &'a Path, env: Env<'a>, request_secrets: &'a [String]) -> Self {
        Self {
            folder,
            env,
            request_secrets,
            writable: Vec::new(),
            #[cfg(feature = "http")]
            http: pysolate_tools::http::HttpTools::new(request_secrets),
        }
    }

    /// A table's `path`.
    pub fn path<'t>(&self, table: &Table<'t>) -> Result<(Entry<'t>, PathBuf), Fault> {
        let entry = table.require("path", "data")?;
        match entry.text()? {
            "" => Err(entry.fault(("\"path\" is empty", "name a folder, or write \".\" for this file's own"))),
            path => Ok((entry, self.folder.join(path))),
        }
    }
}
