//! Tools that read, list and write the files of one folder.
//!
//! Invariant: no path leads out of the folder, nothing waits on a special file, and no error names a Host path.

mod place;
mod read;
mod style;
mod write;

use std::io;
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::Dir;
use pysolate_contract::{Authority, Contract, Effect, Footprint, Temporal, ToolDef};
use serde_json::json;

use self::read::{Reader, View};
use self::write::Writer;
use crate::common::{Declaration, record};

/// Every folder has this one footprint, since any two may overlap, if only through a hard link.
const FOOTPRINT: &str = "files";

/// A folder that programs reach through tools.
#[derive(Debug)]
pub struct Folder {
    dir: Arc<Dir>,
    max_written: Option<u64>,
}

impl Folder {
    /// Opens a folder for reading, with the process's own authority.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self { dir: Dir::open_ambient_dir(path, cap_std::ambient_authority())?.into(), max_written: None })
    }

    /// Lets each run write up to this many bytes.
    #[must_use]
    pub fn writable(self, max_written: u64) -> Self {
        Self { max_written: Some(max_written), ..self }
    }

    /// `NAME.read`, `NAME.read_bytes`, `NAME.list` and, if it is writable, `NAME.write`.
    pub fn tools(&self, name: &str) -> Vec<ToolDef> {
        let mut reading = Contract::read(Temporal::Versioned).budgeted();
        reading.footprint = Footprint::Only(vec![FOOTPRINT.into()]);
        let mut writing = Contract::default().budgeted();
        (writing.effect, writing.authority) = (Effect::PrepareCommit, Authority::Commit);
        writing.footprint = reading.footprint.clone();

        let path = json!({"type": "string", "description": "Relative to the folder, such as \"notes/today.md\"."});
        let text = Declaration {
            doc: "Read a text file. Line endings become \"\\n\". Raises ToolError if there is no such file.".into(),
            params: json!({"path": path}),
            required: 1,
            returns: json!({"type": "string"}),
        };
        let bytes = Declaration {
            doc: "Read a file's exact bytes.".into(),
            params: json!({"path": path}),
            required: 1,
            returns: json!({"type": "bytes"}),
        };
        let entry = json!({
            "name": {"type": "string"},
            "path": {"type": "string", "description": "What read and list take."},
            "kind": {"enum": ["file", "directory", "symlink", "other"]},
            "size": {"type": "integer", "description": "In bytes; 0 unless it is a file."},
        });
        let list = Declaration {
            doc: "List a directory of the folder, sorted by path.".into(),
            params: json!({
                "path": {"type": "string", "default": "."},
                "recursive": {"type": "boolean", "default": false, "description": "Also list all that is below it."},
            }),
            required: 0,
            returns: json!({"type": "array", "items": record("FileEntry", entry)}),
        };
        let write = Declaration {
            doc: "Create or replace a whole file in one step, with any missing directories. Returns its size in bytes."
                .into(),
            params: json!({
                "path": path,
                "content": {"type": ["string", "bytes"], "description": "Text is UTF-8, or as the replaced file was."},
            }),
            required: 2,
            returns: json!({"type": "integer"}),
        };

        let reader = |declaration: Declaration, verb, view| {
            declaration.define(name, verb, reading.clone(), Reader { folder: self.dir.clone(), view })
        };
        let writer = self.max_written.map(|limit| Writer::new(name, self.dir.clone(), limit));
        let mut tools = vec![reader(text, "read", View::Text), reader(bytes, "read_bytes", View::Bytes)];
        tools.extend(writer.map(|writer| write.define(name, "write", writing, writer)));
        // In a stub, a method of this name hides the type `list` from those after it.
        tools.push(reader(list, "list", View::Listing));
        tools
    }
}
