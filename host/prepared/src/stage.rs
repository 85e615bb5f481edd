//! Takes an object from planned to sealed.
//!
//! Invariant: memory is sized by the file's real length, after the budgets have granted it. A read stops within one
//! piece of its object's end.

use std::io::{self, Read};
use std::sync::Arc;

use crate::budget::Share;
use crate::{Header, NpyError, ObjectId, ObjectState, Objects, Prepared, Source, Stamp};

const PIECE: u64 = 2 << 20;
/// numpy reads a larger file sooner than more than half of it can be staged, hashed and copied.
const LARGE: u64 = 32 << 20;

/// A file's bytes, and what is known of them. They never change.
pub(crate) struct Staged {
    pub bytes: Vec<u8>,
    pub header: Header,
    pub digest: blake3::Hash,
    pub stamp: Stamp,
    /// Any later write changes the stamp.
    pub settled: bool,
    _shares: [Share; 2],
}

/// Why an object is left to `np.load`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Rejection {
    #[error("no mount has a regular file that can be read at this path")]
    Missing,
    #[error("the file could not be read: {0}")]
    Unreadable(io::ErrorKind),
    #[error(transparent)]
    Format(#[from] NpyError),
    #[error("the file does not fit its `{0}` under [[prepared]]")]
    Pin(&'static str),
    #[error("the run's staged files would pass its memory limit; raise that (--memory)")]
    RunFull,
    #[error("the Host has no room for another staged file")]
    HostFull,
    #[error("the file changed while it was read")]
    ChangedInRead,
    #[error("the file changed before the call")]
    Changed,
    #[error("the sealed source does not extend the one that showed the call")]
    SourceChanged,
    #[error("the program reached the call before half of this large file was read")]
    Overtaken,
    /// The object has ended already, so this is never reported.
    #[error("it is no longer wanted")]
    Unwanted,
}

impl From<io::Error> for Rejection {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error.kind())
    }
}

impl Objects {
    /// Reads, verifies, decodes and seals an object, or else rejects it. It blocks. `open` is given its path.
    pub fn stage<S: Source>(&self, id: ObjectId, open: impl FnOnce(&str) -> Option<S>) {
        let staged = self.read(id, open);
        let object = &mut self.table().objects[id.0];
        match staged {
            Ok(staged) if self.apply(object, ObjectState::Sealed) => {
                object.facts = Some((staged.header.schema.clone(), staged.digest));
                object.staged = Some(Arc::new(staged));
            }
            Ok(_) | Err(Rejection::Unwanted) => {}
            Err(rejection) => self.reject(object, rejection),
        }
    }

    /// Notes that the program is waiting for an object.
    pub fn hurry(&self, id: ObjectId) {
        self.table().objects[id.0].is_awaited = true;
    }

    fn read<S: Source>(&self, id: ObjectId, open: impl FnOnce(&str) -> Option<S>) -> Result<Staged, Rejection> {
        let step = |next| require(self.apply(&mut self.table().objects[id.0], next), Rejection::Unwanted);
        step(ObjectState::ReadIssued)?;
        let pins = self.table().objects[id.0].contract.declaration.clone();
        let mut file = open(pins.path()).ok_or(Rejection::Missing)?;
        let stamp = file.stamp()?;
        require(pins.max_bytes.is_none_or(|most| stamp.len <= most), Rejection::Pin("max_bytes"))?;
        let settled = file.settle(&stamp);

        // A look at the header saves reading a file that will not be staged.
        let mut bytes = Vec::new();
        (&mut file).take(stamp.len.min(Header::MAX_BYTES as u64)).read_to_end(&mut bytes)?;
        check_schema(&Header::decode(&bytes, stamp.len)?, &pins)?;
        let shares = [
            self.run_budget.take(stamp.len).ok_or(Rejection::RunFull)?,
            self.host_budget.take(stamp.len).ok_or(Rejection::HostFull)?,
        ];
        bytes.try_reserve_exact(stamp.len as usize - bytes.len()).map_err(|_| Rejection::HostFull)?;

        // numpy's own read takes more of the guest's memory.
        let may_give_way = stamp.len > LARGE && stamp.len <= self.bytes / 2;
        let mut hasher = blake3::Hasher::new();
        hasher.update(&bytes);
        while let left @ 1.. = stamp.len - bytes.len() as u64 {
            require(!self.table().objects[id.0].state.is_final(), Rejection::Unwanted)?;
            require(
                !(may_give_way && left > stamp.len / 2 && self.table().objects[id.0].is_awaited),
                Rejection::Overtaken,
            )?;
            let count = (&mut file).take(left.min(PIECE)).read_to_end(&mut bytes)?;
            require(count > 0, Rejection::ChangedInRead)?;
            hasher.update(&bytes[bytes.len() - count..]);
        }
        let digest = hasher.finalize();
        require(file.stamp()? == stamp, Rejection::ChangedInRead)?;
        require(pins.blake3.is_none_or(|pin| digest == pin), Rejection::Pin("blake3"))?;
        step(ObjectState::SourceVerified)?;

        let header = Header::decode(&bytes, bytes.len() as u64)?;
        step(ObjectState::TypedStaging)?;
        check_schema(&header, &pins)?;
        Ok(Staged { bytes, header, digest, stamp, settled, _shares: shares })
    }
}

fn check_schema(Header { schema, .. }: &Header, pins: &Prepared) -> Result<(), Rejection> {
    require(pins.dtype.is_none_or(|dtype| dtype == schema.dtype), Rejection::Pin("dtype"))?;
    require(pins.shape.as_ref().is_none_or(|shape| *shape == schema.shape), Rejection::Pin("shape"))
}

fn require(holds: bool, rejection: Rejection) -> Result<(), Rejection> {
    if holds { Ok(()) } else { Err(rejection) }
}
