//! The large parts of a state, each known by its digest, so that a store need not be given one twice.

use std::sync::OnceLock;

use bytes::Bytes;
use pysolate_contract::Problem;

/// A blob's BLAKE3 digest.
pub type Digest = [u8; 32];

/// Takes a state's blobs.
pub trait Sink {
    /// Whether it has this one already. It is asked for each blob that the state needs.
    fn has(&mut self, digest: &Digest) -> bool;

    /// Takes one that it does not have.
    fn put(&mut self, digest: Digest, blob: Bytes);
}

/// Bytes that are stored as they are.
pub struct Blob {
    /// Those.
    pub bytes: Bytes,
    /// Their digest.
    pub digest: Digest,
}

impl Blob {
    /// It computes the digest.
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { digest: blake3::hash(&bytes).into(), bytes }
    }
}

/// A blob's digest, once that has been needed.
#[derive(Default)]
pub(crate) struct Name(OnceLock<Digest>);

impl Name {
    pub fn known(digest: Digest) -> Self {
        Self(digest.into())
    }

    /// Makes the blob only if the sink may lack it.
    pub fn store(&self, sink: &mut dyn Sink, make: impl FnOnce() -> Bytes) -> Digest {
        if let Some(digest) = self.0.get().filter(|digest| sink.has(digest)) {
            return *digest;
        }
        let blob = make();
        // A blob that was read may have been compressed in another way.
        let digest = *blake3::hash(&blob).as_bytes();
        self.0.get_or_init(|| digest);
        if !sink.has(&digest) {
            sink.put(digest, blob);
        }
        digest
    }
}

pub(crate) fn damaged(part: &str) -> Problem {
    (format!("it is damaged in {part}"), "use an earlier copy, or start a new session").into()
}

/// Fills `place` from an LZ4 block of exactly its size.
pub(crate) fn inflate(block: &[u8], place: &mut [u8]) -> Option<()> {
    (lz4_flex::block::decompress_into(block, place).ok()? == place.len()).then_some(())
}
