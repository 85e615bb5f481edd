//! The crate's tests, and the files that they stage. Files written by numpy are checked in `tests/prepared`.

mod claims;
mod header;
mod staging;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use tempfile::TempDir;

use crate::{Budget, Claimant, Header, ObjectId, Objects, Occurrence, Prepared, PreparedObject, Source, Stamp};

const PATH: &str = "/workspace/input.npy";
const PROGRAM: &[u8] = b"import numpy as np\na = np.load('input.npy')\n";
const ROOM: (usize, u64) = (8, 64 << 20);

fn npy(text: &str, body: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(text.len() as u16 + 1).to_le_bytes()[..], text.as_bytes(), b"\n", body].concat()
}

fn array(body: &[u8]) -> Vec<u8> {
    npy(&format!("{{'descr': '|u1', 'fortran_order': False, 'shape': ({},), }}", body.len()), body)
}

/// One run, with one file.
struct Fixture {
    objects: Arc<Objects>,
    host: Arc<Budget>,
    path: PathBuf,
    call: Occurrence,
    _folder: TempDir,
}

impl Fixture {
    fn new(body: &[u8]) -> Self {
        let (folder, host, bytes) = (tempfile::tempdir().unwrap(), Budget::new(ROOM.0, ROOM.1), array(body));
        let path = folder.path().join("input.npy");
        fs::write(&path, &bytes).unwrap();
        let Header { schema, offset } = Header::decode(&bytes, bytes.len() as u64).unwrap();
        let call = Occurrence { line: 2, path: PATH.into(), schema, offset: offset as u64 };
        Self { objects: Objects::new(u64::MAX, host.clone(), Instant::now), host, path, call, _folder: folder }
    }

    fn open(&self) -> Option<File> {
        File::open(&self.path).ok()
    }

    fn plan(&self) -> ObjectId {
        self.objects.plan(&Prepared::new(PATH).unwrap(), 2, PROGRAM).unwrap()
    }

    /// Stages the file, seals the source, and gives the token.
    fn seal(&self, file: Option<impl Source>) -> (Claimant, u64) {
        let id = self.plan();
        self.objects.stage(id, |_| file);
        let claimant = self.objects.seal(&[PROGRAM, b"print(a)\n"].concat()).unwrap();
        let token = claimant.token(id).unwrap();
        (claimant, token)
    }

    fn last(&self) -> PreparedObject {
        self.objects.report(Instant::now()).pop().unwrap()
    }

    fn is_freed(&self) -> bool {
        *self.host.free() == ROOM
    }
}

/// A real file that calls `on_read` with its position before each read.
struct Watched<F> {
    file: File,
    position: usize,
    on_read: F,
    settled: bool,
    /// Its times never change, as within one tick of a coarse clock.
    frozen: bool,
}

fn watched<F: FnMut(usize)>(file: Option<File>, on_read: F) -> Option<Watched<F>> {
    file.map(|file| Watched { file, position: 0, on_read, settled: false, frozen: false })
}

impl<F: FnMut(usize)> Read for Watched<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (self.on_read)(self.position);
        self.file.read(buffer).inspect(|count| self.position += count)
    }
}

impl<F: FnMut(usize)> Source for Watched<F> {
    fn stamp(&self) -> io::Result<Stamp> {
        self.file
            .stamp()
            .map(|stamp| if self.frozen { Stamp { modified: (0, 0), changed: (0, 0), ..stamp } } else { stamp })
    }

    fn settle(&self, _: &Stamp) -> bool {
        self.settled
    }
}
