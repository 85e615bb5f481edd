//! A state as one postcard value, which names its blobs.
//!
//! Invariant: postcard is positional, so any change to these types needs a new version with a reader for the old.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use pysolate_contract::Problem;
use pysolate_vfs::Snapshot;
use serde::{Deserialize, Serialize, Serializer};

use crate::blob::{Digest, Name, Sink, damaged};
use crate::history::{Batch, History};
use crate::memory::StoredMemory;
use crate::state::{Clocks, Interpreter, State, address};

/// No count or clock comes near this.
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
    batches: Vec<Digest>,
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

#[derive(Serialize, Deserialize)]
enum Contents {
    Inline(Vec<u8>),
    Blob(Digest),
}

/// Bytes that are copied at once, where serde would take them one by one.
#[derive(Serialize, Deserialize)]
struct Raw<'a>(#[serde(serialize_with = "at_once")] &'a [u8]);

fn at_once<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

struct Shared(Arc<Vec<u8>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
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
        let Ok(files) = self.files.try_map(|contents| {
            Ok::<_, Infallible>(match self.names.get(&address(contents)) {
                Some(name) => Contents::Blob(name.store(sink, || Bytes::from_owner(Shared(contents.clone())))),
                None => Contents::Inline(contents.to_vec()),
            })
        });
        let Self { cells, guest, clocks, tools, history: History { ref batches, ref tail, lost_at }, .. } = *self;
        let batches = batches.iter().map(|batch| batch.name.store(sink, || batch.packed.clone())).collect();
        let (package, needs, tail) = (self.package.clone(), self.needs.clone(), Raw(tail));
        let manifest = Manifest { cells, guest, package, needs, clocks, memory, files, tools, batches, tail, lost_at };
        postcard::to_stdvec(&manifest).expect("a manifest is plain data of known length")
    }

    /// Reads what [`store`](Self::store) gave. The caller has checked each blob against its digest.
    pub fn load(manifest: &[u8], blobs: &HashMap<Digest, Bytes>) -> Result<Self, Problem> {
        let Ok((Manifest { cells, guest, package, needs, clocks, memory, files, tools, batches, tail, lost_at }, [])) =
            postcard::take_from_bytes(manifest)
        else {
            return Err(damaged("its manifest"));
        };
        if cells.max(clocks.monotonic).max(clocks.processor) >= MAX_COUNT || !files.is_sound() {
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
        let batch = |digest: &Digest| Ok(Arc::new(Batch { packed: copy(digest)?, name: Name::known(*digest) }));
        let batches = Arc::new(batches.iter().map(batch).collect::<Result<_, Problem>>()?);

        let mut large = HashMap::new();
        let files = files.try_map(|contents| match contents {
            Contents::Inline(contents) => Ok(Arc::new(contents.clone())),
            Contents::Blob(digest) => {
                blob(digest).map(|blob| large.entry(*digest).or_insert_with(|| Arc::new(blob.to_vec())).clone())
            }
        })?;
        let names = large.iter().map(|(digest, contents)| (address(contents), Name::known(*digest).into())).collect();
        let (history, files, names) =
            (History { batches, tail: tail.0.into(), lost_at }, files.into(), Arc::new(names));
        Ok(Self { cells, guest, package, needs, interpreter, clocks, history, tools, files, names })
    }
}
