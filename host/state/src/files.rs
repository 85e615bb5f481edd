//! A state's files, with the digests of the large ones.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use pysolate_contract::Problem;
use pysolate_vfs::Snapshot;
use serde::{Deserialize, Serialize};

use crate::blob::{Digest, Name, Sink, damaged};

/// Roughly what a file system's entry takes.
const ENTRY: usize = 256;
/// A file of this size is a blob of its own.
const LARGE_FILE: usize = 4 << 10;

/// `/tmp`, overlays and open files. Cloning it is cheap.
#[derive(Clone, Default)]
pub struct Files {
    snapshot: Arc<Snapshot>,
    /// For each large file, by the address of its contents, which `snapshot` keeps alive.
    names: Arc<HashMap<usize, Arc<Name>>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Contents {
    Inline(Vec<u8>),
    Blob(Digest),
}

/// The large files that have been read from one saved state.
pub(crate) type Loaded = HashMap<Digest, Arc<Vec<u8>>>;

struct Shared(Arc<Vec<u8>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

fn address(contents: &Arc<Vec<u8>>) -> usize {
    Arc::as_ptr(contents).addr()
}

impl std::ops::Deref for Files {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}

impl Files {
    /// The files that follow these. One that has not changed keeps its digest.
    #[must_use]
    pub fn succeed(&self, snapshot: Snapshot) -> Self {
        let large = snapshot.contents().filter(|contents| contents.len() >= LARGE_FILE).map(address);
        let names = Arc::new(large.map(|at| (at, self.names.get(&at).cloned().unwrap_or_default())).collect());
        Self { snapshot: snapshot.into(), names }
    }

    pub(crate) fn weight(&self) -> usize {
        self.contents().map(|contents| contents.len()).sum::<usize>() + self.entries() * ENTRY
    }

    pub(crate) fn store(&self, sink: &mut dyn Sink) -> Snapshot<Contents> {
        let Ok(stored) = self.try_map(|contents| {
            Ok::<_, Infallible>(match self.names.get(&address(contents)) {
                Some(name) => Contents::Blob(name.store(sink, || Bytes::from_owner(Shared(contents.clone())))),
                None => Contents::Inline(contents.to_vec()),
            })
        });
        stored
    }

    pub(crate) fn load(
        stored: &Snapshot<Contents>,
        blobs: &HashMap<Digest, Bytes>,
        large: &mut Loaded,
    ) -> Result<Self, Problem> {
        let mut names = HashMap::new();
        let snapshot =
            Some(stored).filter(|it| it.is_sound()).ok_or_else(|| damaged("its manifest"))?.try_map(|contents| {
                match contents {
                    Contents::Inline(contents) => Ok(Arc::new(contents.clone())),
                    Contents::Blob(digest) => {
                        let blob = blobs.get(digest).ok_or_else(|| damaged("a part that is missing"))?;
                        let contents = large.entry(*digest).or_insert_with(|| Arc::new(blob.to_vec())).clone();
                        names.insert(address(&contents), Name::known(*digest).into());
                        Ok::<_, Problem>(contents)
                    }
                }
            })?;
        Ok(Self { snapshot: snapshot.into(), names: names.into() })
    }
}
