//! A state as one postcard value, which names its blobs.
//!
//! Invariant: postcard is positional, so any change to these types needs a new version with a reader for the old.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use pysolate_contract::Problem;
use pysolate_vfs::Snapshot;
use serde::{Deserialize, Serialize, Serializer};

use crate::blob::{Blob, Digest, Name, Sink, damaged};
use crate::files::{Contents, Files};
use crate::history::{Batch, History};
use crate::memory::StoredMemory;
use crate::note::Note;
use crate::state::{Clocks, Interpreter, Listing, MAX_LISTINGS, State, Suspension};

/// No count comes near this.
const MAX_COUNT: u64 = 1 << 62;

#[derive(Serialize, Deserialize)]
struct Manifest<'a> {
    cells: u64,
    guest: Digest,
    package: Option<String>,
    needs: Option<String>,
    clocks: Clocks,
    #[serde(borrow)]
    memory: Option<Memory<'a>>,
    files: Snapshot<Contents>,
    tools: Digest,
    history: Records<'a>,
    client_tools: Option<Digest>,
    /// Its history, what it waits for, and its files.
    suspension: Option<(Records<'a>, Raw<'a>, Snapshot<Contents>)>,
    interrupted: Vec<Note>,
    listings: Vec<Listing>,
}

#[derive(Serialize, Deserialize)]
struct Records<'a> {
    batches: Vec<Digest>,
    #[serde(borrow)]
    tail: Raw<'a>,
    lost_at: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct Memory<'a> {
    growth: u64,
    #[serde(borrow)]
    pages: Vec<(u32, Raw<'a>)>,
    segments: Vec<(u32, u32, Vec<Digest>)>,
}

/// Bytes that are copied at once, where serde would take them one by one.
#[derive(Serialize, Deserialize)]
struct Raw<'a>(#[serde(serialize_with = "at_once")] &'a [u8]);

fn at_once<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl History {
    fn store(&self, sink: &mut dyn Sink) -> Records<'_> {
        let batches = self.batches.iter().map(|batch| batch.name.store(sink, || batch.packed.clone())).collect();
        Records { batches, tail: Raw(&self.tail), lost_at: self.lost_at }
    }
}

impl State {
    /// Gives its blobs to `sink`, and returns its manifest.
    pub fn store(&self, sink: &mut dyn Sink) -> Vec<u8> {
        let memory = self.interpreter.as_ref().map(|interpreter| match interpreter {
            Interpreter::Live(memory) => Memory {
                growth: memory.growth() as u64,
                pages: memory.packed_pages().into_iter().map(|(index, page)| (index, Raw(page))).collect(),
                segments: memory.store_segments(sink),
            },
            Interpreter::Stored(memory) => {
                let mut store = |(digest, chunk): &(Digest, Bytes)| Name::known(*digest).store(sink, || chunk.clone());
                let segments = memory.segments.iter();
                Memory {
                    growth: memory.growth,
                    pages: memory.pages.iter().map(|(index, page)| (*index, Raw(page))).collect(),
                    segments: segments
                        .map(|(at, size, all)| (*at, *size, all.iter().map(&mut store).collect()))
                        .collect(),
                }
            }
        });
        let Self { cells, guest, clocks, tools, .. } = *self;
        let manifest = Manifest {
            cells,
            guest,
            package: self.package.clone(),
            needs: self.needs.clone(),
            clocks,
            memory,
            files: self.files.store(sink),
            tools,
            history: self.history.store(sink),
            client_tools: self.client_tools.as_ref().map(|it| Name::known(it.digest).store(sink, || it.bytes.clone())),
            suspension: self
                .suspension
                .as_ref()
                .map(|it| (it.history.store(sink), Raw(&it.waiting), it.files.store(sink))),
            interrupted: self.interrupted.clone(),
            listings: self.listings.to_vec(),
        };
        postcard::to_stdvec(&manifest).expect("a manifest is plain data of known length")
    }

    /// Reads what [`store`](Self::store) gave. The caller has checked each blob against its digest.
    pub fn load(manifest: &[u8], blobs: &HashMap<Digest, Bytes>) -> Result<Self, Problem> {
        let Ok((manifest, [])) = postcard::take_from_bytes::<Manifest<'_>>(manifest) else {
            return Err(damaged("its manifest"));
        };
        let Manifest {
            cells,
            guest,
            package,
            needs,
            clocks,
            memory,
            files,
            tools,
            history,
            client_tools,
            suspension,
            interrupted,
            listings,
        } = manifest;
        if cells >= MAX_COUNT || !clocks.are_plausible() || listings.len() > MAX_LISTINGS {
            return Err(damaged("its manifest"));
        }
        let blob = |digest: &Digest| blobs.get(digest).ok_or_else(|| damaged("a part that is missing"));
        // A copy lets go of the file that the blob was cut from. Each is copied once, however often it is named.
        let mut copies = HashMap::new();
        let mut copy = |digest: &Digest| {
            let blob = blob(digest)?;
            Ok::<_, Problem>(copies.entry(*digest).or_insert_with(|| Bytes::copy_from_slice(blob)).clone())
        };

        let mut stored = |Memory { growth, pages, segments }: Memory<'_>| {
            let pages = pages.into_iter().map(|(index, Raw(page))| (index, Bytes::copy_from_slice(page))).collect();
            let segments = segments.into_iter().map(|(position, size, chunks)| {
                let chunks = chunks.into_iter().map(|digest| Ok((digest, copy(&digest)?)));
                Ok((position, size, chunks.collect::<Result<_, Problem>>()?))
            });
            let segments = segments.collect::<Result<_, Problem>>()?;
            Ok::<_, Problem>(Interpreter::Stored(StoredMemory { growth, pages, segments }.into()))
        };
        let interpreter = memory.map(&mut stored).transpose()?;
        let client_tools =
            client_tools.map(|digest| copy(&digest).map(|bytes| Blob { bytes, digest }.into())).transpose()?;
        let mut records = |Records { batches, tail, lost_at }: Records<'_>| {
            let batch = |digest: &Digest| Ok(Arc::new(Batch { packed: copy(digest)?, name: Name::known(*digest) }));
            let batches = Arc::new(batches.iter().map(batch).collect::<Result<_, Problem>>()?);
            Ok::<_, Problem>(History { batches, tail: tail.0.into(), lost_at })
        };
        let large = &mut HashMap::new();
        let (history, files) = (records(history)?, Files::load(&files, blobs, large)?);
        let suspension = suspension.map(|(history, Raw(waiting), files)| {
            let (history, files) = (records(history)?, Files::load(&files, blobs, large)?);
            Ok::<_, Problem>(Arc::new(Suspension {
                history,
                waiting: Bytes::copy_from_slice(waiting),
                files,
                guest: None,
            }))
        });
        let suspension = suspension.transpose()?;
        Ok(Self {
            cells,
            guest,
            package,
            needs,
            interpreter,
            clocks,
            history,
            tools,
            files,
            client_tools,
            suspension,
            interrupted,
            listings: listings.into(),
        })
    }
}
