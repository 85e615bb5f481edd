//! A session's records: each is a head, which holds a state, or a lease.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use object_store::Result;
use object_store::path::Path;
use pysolate_state::{Digest, Sink, State};
use serde::{Deserialize, Serialize};

use super::objects::{Key, Objects};
use crate::refusal::Refusal;

/// A listing tells a record's kind by its size.
const LEASE: u64 = 16;
const TAKEOVER: u64 = 17;

/// Since 1970.
pub(super) fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Head,
    Lease,
    /// A lease that follows one which ran out. It stays, so that the earlier holder can never write under its number.
    Takeover,
}

/// By their numbers; and the notes of effects, each with the number of the head that it follows.
#[derive(Default)]
pub(super) struct Records(pub BTreeMap<u64, Kind>, pub BTreeMap<Path, u64>);

impl Records {
    pub async fn list(objects: &Objects, key: &Key) -> Result<Self> {
        let mut records = Self::default();
        // A folder's listing can miss both a head that is being deleted and the one that replaced it.
        for _ in 0..3 {
            let listed = objects.quick.list_with_delimiter(Some(&key.prefix())).await?.objects;
            let kind = |size| match size {
                ..=LEASE => Kind::Lease,
                TAKEOVER => Kind::Takeover,
                _ => Kind::Head,
            };
            let number = |name: &str| name.parse().ok().filter(|number| *number < u64::MAX / 2);
            let follows = |path: &Path| number(path.filename()?.strip_prefix("note-")?.split('-').next()?);
            records.1 = listed.iter().filter_map(|it| Some((it.location.clone(), follows(&it.location)?))).collect();
            records.0 =
                listed.iter().filter_map(|it| Some((number(it.location.filename()?)?, kind(it.size)))).collect();
            if records.head().is_some() {
                break;
            }
        }
        Ok(records)
    }

    pub fn head(&self) -> Option<u64> {
        self.0.iter().rfind(|(_, kind)| **kind == Kind::Head).map(|(number, _)| *number)
    }

    /// The notes that the head has not taken in.
    pub fn notes(&self) -> Vec<Path> {
        let head = self.head();
        self.1.iter().filter(|(_, follows)| Some(**follows) == head).map(|(path, _)| path.clone()).collect()
    }

    pub fn last(&self) -> Option<u64> {
        self.0.last_key_value().map(|(number, _)| *number)
    }
}

/// A lease that ends at this time, or has been given up if that is zero.
pub(super) fn lease(kind: Kind, until: Duration) -> Bytes {
    let fields = [until.as_millis() as u64, fastrand::u64(..)].map(u64::to_le_bytes);
    fields.into_iter().flatten().chain((kind == Kind::Takeover).then_some(0)).collect()
}

pub(super) fn end_of(lease: &[u8]) -> Duration {
    Duration::from_millis(lease.first_chunk().map_or(1, |until| u64::from_le_bytes(*until)))
}

/// What a head says beside its state's manifest.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Head {
    /// Since 1970.
    pub expires: Duration,
    /// Tells two writers' heads apart.
    pub nonce: u64,
    /// For each, the number in its name and its size.
    pub blobs: HashMap<Digest, (u64, u64)>,
}

pub(super) fn damaged() -> Refusal {
    Refusal::SessionUnusable("the session cannot be used: it is damaged in the store; start a new one".into())
}

impl Head {
    pub fn encode(&self, manifest: &[u8]) -> Bytes {
        let mut object = postcard::to_extend(self, State::FIRST_LINE.to_vec()).expect("a head is plain data");
        object.extend(manifest);
        object.extend(*blake3::hash(&object).as_bytes());
        object.into()
    }

    /// It gives the manifest too.
    pub fn decode(object: &Bytes) -> Result<(Self, Bytes), Refusal> {
        State::after_first_line(object).map_err(pysolate::Error::Session)?;
        let sealed = object.split_last_chunk::<32>().filter(|(body, seal)| blake3::hash(body) == **seal);
        let body = sealed.and_then(|(body, _)| body.strip_prefix(State::FIRST_LINE)).ok_or_else(damaged)?;
        let (head, manifest) = postcard::take_from_bytes(body).map_err(|_| damaged())?;
        Ok((head, object.slice_ref(manifest)))
    }

    pub fn blob_bytes(&self) -> u64 {
        self.blobs.values().fold(0, |sum, (_, size)| sum.saturating_add(*size))
    }
}

/// Makes the next head's list of blobs, and gathers those that the store lacks.
pub(super) struct Gatherer<'a> {
    pub before: &'a Head,
    pub number: u64,
    pub next: Head,
    pub new: Vec<(Digest, Bytes)>,
}

impl Sink for Gatherer<'_> {
    fn has(&mut self, digest: &Digest) -> bool {
        self.next.blobs.extend(self.before.blobs.get_key_value(digest));
        self.next.blobs.contains_key(digest)
    }

    fn put(&mut self, digest: Digest, blob: Bytes) {
        self.next.blobs.insert(digest, (self.number, blob.len() as u64));
        self.new.push((digest, blob));
    }
}
