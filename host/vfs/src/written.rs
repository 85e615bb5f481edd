//! The files that a cell has written, and the Host's own way in and out of a session's files.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::errno::{Errno, Result};
use crate::types::{Handle, Kind, OpenOptions};
use crate::upper::Body;
use crate::vfs::{Backing, Layer, Open, Vfs};
use crate::walk::{Follow, Found};

/// A file of a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FileEntry {
    /// The absolute guest path.
    pub path: String,
    /// Its size.
    pub bytes: u64,
}

impl Vfs {
    /// The files that this cell has made, changed or renamed, and that are still there, sorted by path.
    pub fn written(&mut self) -> Vec<FileEntry> {
        let paths = self.written.clone().unwrap_or_default();
        let entry = |path: String| {
            let stat = self.stat_at(self.root(), &path, false).ok().filter(|stat| stat.kind == Kind::File)?;
            Some(FileEntry { path, bytes: stat.len })
        };
        paths.into_iter().filter_map(entry).collect()
    }

    /// Takes up what a cell had done before it was suspended: the paths that it had written, and whether any was real.
    pub fn inherit_writes(&mut self, paths: Vec<String>, wrote_to_host: bool) {
        (self.written, self.host_writes) = (Some(paths.into_iter().collect()), wrote_to_host.into());
    }

    /// The contents of a file that is held in memory, by its absolute path.
    pub fn own_file(&self, path: &str) -> Result<Arc<Vec<u8>>> {
        match self.resolve(self.root(), path, Follow::Always)?.existing()? {
            Found::Node(id, _) if let Body::Data(data) = &self.upper[id].body => Ok(data.clone()),
            found if found.is_directory() => Err(Errno::IsDirectory),
            _ => Err(Errno::NoEntry),
        }
    }

    /// Writes a file in `/tmp` or an overlay, and makes its folders. It never changes a real folder.
    pub fn put_own_file(&mut self, path: &str, contents: Vec<u8>) -> Result<()> {
        let is_own = |vfs: &Self, path: &str| {
            let spot = vfs.resolve(vfs.root(), path, Follow::Always)?;
            let layer = vfs.layer(spot.volume());
            Ok::<_, Errno>((spot.found.is_some(), layer == Ok(Layer::Upper)))
        };
        for folder in path.match_indices('/').map(|(end, _)| &path[..end]).filter(|folder| !folder.is_empty()) {
            match is_own(self, folder)? {
                (true, _) => {}
                (false, true) => self.create_dir_at(self.root(), folder)?,
                (false, false) => return Err(Errno::ReadOnly),
            }
        }
        if !is_own(self, path)?.1 {
            return Err(Errno::ReadOnly);
        }
        let options = OpenOptions { write: true, create: true, truncate: true, follow: true, ..Default::default() };
        let file = self.open_at(self.root(), path, options)?;
        let filled = self.fill(file, contents);
        self.close(file);
        filled
    }

    /// Gives an empty file its contents, with no copy.
    fn fill(&mut self, file: Handle, contents: Vec<u8>) -> Result<()> {
        let Backing::Layered(id, _) = self.handles.writable(file, Errno::Io)?.backing else { return Err(Errno::Io) };
        self.budget.take(contents.len() as u64, 0)?;
        let node = &mut self.upper[id];
        (node.stat.len, node.body) = (contents.len() as u64, Body::Data(contents.into()));
        node.touch();
        Ok(())
    }

    pub(crate) fn note_written(&mut self, file: Handle) {
        if let (Some(written), Ok(Open::File(file))) = (&mut self.written, self.handles.get(file))
            && !written.contains(&file.path)
        {
            written.insert(file.path.clone());
        }
    }

    pub(crate) fn note_moved(&mut self, from: &str, to: &str) {
        let Some(written) = &mut self.written else { return };
        // No other character lies between these two.
        let inside: Vec<_> = written.extract_if(format!("{from}/")..format!("{from}0"), |_| true).collect();
        written.remove(from);
        written.extend(inside.iter().map(|path| [to, &path[from.len()..]].concat()).chain([to.to_owned()]));
    }
}
