//! Reads where a service keeps its sessions, and how many a tenant may have.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pysolate_tools::Env;

use crate::error::Fault;
use crate::table::{Entry, Table};

/// Where a service keeps its sessions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SessionStore {
    /// The folder that the file names.
    Folder(PathBuf),
    /// A URL of the form `s3://bucket/prefix`.
    S3(String),
    /// The file names none. This is the user's own folder for them, unless there is none that is safe.
    Default(Option<PathBuf>),
}

/// What one tenant may keep. Each field's name is its key, under `[service]` for all and in a tenant's table for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionQuota {
    /// Sessions at once.
    pub max_sessions: u64,
    /// What they take in the store, together.
    pub session_bytes: u64,
    /// How long one lasts after its last change.
    pub session_expiry: Duration,
}

impl Default for SessionQuota {
    fn default() -> Self {
        Self { max_sessions: 100_000, session_bytes: 16 << 30, session_expiry: Duration::from_secs(7 * 86_400) }
    }
}

impl SessionQuota {
    pub(super) fn with(mut self, table: &Table<'_>) -> Result<Self, Fault> {
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
        table.set("max_sessions", &mut self.max_sessions, Entry::count)?;
        table.set("session_bytes", &mut self.session_bytes, Entry::size)?;
        table.set("session_expiry", &mut self.session_expiry, |entry| Ok(entry.timeout()?.min(CENTURY)))?;
        Ok(self)
    }
}

impl SessionStore {
    pub(super) fn of_user(env: Env<'_>) -> Self {
        let folder = |name| env(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let base = folder("XDG_STATE_HOME").or_else(|| Some(folder("HOME")?.join(".local/state")));
        Self::Default(base.map(|base| base.join("pysolate/sessions")))
    }

    /// A relative path starts at `beside`.
    pub(super) fn parse(entry: Entry<'_>, text: String, beside: &Path) -> Result<Self, Fault> {
        let fix = "write a folder, or a URL like \"s3://bucket/prefix\"";
        match text.split_once("://") {
            Some(("s3", rest)) if !rest.is_empty() && !rest.contains(['@', '?']) => Ok(Self::S3(text)),
            None if !text.is_empty() => Ok(Self::Folder(beside.join(text))),
            _ => Err(entry.fault(("sessions cannot be kept there", fix))),
        }
    }

    /// Its folder, with no link in as much of it as exists.
    pub(super) fn real_folder(&self) -> Option<PathBuf> {
        let (Self::Folder(folder) | Self::Default(Some(folder))) = self else { return None };
        let folder = std::path::absolute(folder).ok()?;
        folder.ancestors().find_map(|base| Some(base.canonicalize().ok()?.join(folder.strip_prefix(base).ok()?)))
    }
}
