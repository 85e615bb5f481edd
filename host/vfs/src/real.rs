//! Finds the real file behind a guest path, for the Host's own reading.
//!
//! Invariant: the program cannot tell. No handle is made and no quota is touched.

use std::fs::File;

use rustix::fs::OFlags;

use crate::host::HostFile;
use crate::types::Kind;
use crate::upper::Body;
use crate::vfs::Vfs;
use crate::walk::{Follow, Found};

impl Vfs {
    /// Opens, for reading, the real file whose contents the program would read at this absolute path.
    /// There is none for a file in `/tmp`, or for one that the program has changed in an overlay.
    pub fn real_file(&self, path: &str) -> Option<File> {
        let mut spot = self.resolve(self.root(), path, Follow::Always).ok()?;
        let opened = match spot.existing().ok().filter(|found| found.kind() == Kind::File)? {
            Found::Node(id, _) => {
                let origin = self.upper[id].origin.as_ref().filter(|_| matches!(self.upper[id].body, Body::Lower))?;
                HostFile::read_only(self.volumes[origin.volume].folder()?, &origin.path)
            }
            _ => HostFile::open(&*self.real_dir(&mut spot.parent).ok()?, &spot.name, OFlags::RDONLY),
        };
        opened.ok().map(|real| real.file)
    }
}
