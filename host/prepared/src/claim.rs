//! The one way that a body leaves its object.
//!
//! Invariant: a claim succeeds at most once. One that is refused for its token or its occurrence changes nothing.

use std::hash::BuildHasher;
use std::sync::Arc;

use crate::objects::Object;
use crate::stage::{Rejection, Staged};
use crate::{ObjectId, ObjectState, Objects, Schema, Source, normalise};

/// Small enough to stay in the processor's cache.
const COMPARED_AT_ONCE: usize = 128 << 10;

/// The right to claim a run's objects. The seal makes one, for the run's one real guest.
pub struct Claimant(pub(crate) Arc<Objects>);

/// A call of `np.load`, as the guest tells it once numpy has read the file's header.
#[derive(Clone, Debug)]
pub struct Occurrence {
    /// Its line in the program.
    pub line: u32,
    /// The absolute path that it opened.
    pub path: String,
    /// What numpy found in the header.
    pub schema: Schema,
    /// Where numpy would read the body from.
    pub offset: u64,
}

/// Why a claim gives nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// No sealed object of this run has the token: it is forged, foreign, used or too late.
    Token,
    /// The token's object is for another call.
    Occurrence,
    /// The path no longer leads to the bytes that were staged. This rejects the object.
    Changed,
}

/// A claimed object's bytes. Dropping it frees them.
pub struct Body {
    objects: Arc<Objects>,
    id: ObjectId,
    staged: Arc<Staged>,
}

impl Claimant {
    /// The objects that a call at this line, of this absolute path, may yet claim.
    pub fn find(&self, line: u32, path: &str) -> Vec<ObjectId> {
        let (path, table) = (normalise(path), self.0.table());
        let open = |object: &Object| !object.state.is_final() && object.is_for(line, &path);
        table.objects.iter().enumerate().filter(|(_, object)| open(object)).map(|(at, _)| ObjectId(at)).collect()
    }

    /// A sealed object's token: a hash, under this run's secret key, of all that the object is bound to.
    pub fn token(&self, id: ObjectId) -> Option<u64> {
        self.token_of(id, &self.0.table().objects[id.0])
    }

    fn token_of(&self, id: ObjectId, object: &Object) -> Option<u64> {
        let Staged { header, digest, stamp, .. } = &**object.staged.as_ref()?;
        Some(self.0.key.hash_one((id, &object.contract, header, digest, stamp)))
    }

    /// Takes an object's body. `file` is what the occurrence's path leads to in the run's own files, now.
    ///
    /// It blocks, since the contents are compared unless the file's stamp can vouch for them.
    pub fn claim(&self, token: u64, call: &Occurrence, file: Option<impl Source>) -> Result<Body, Refusal> {
        let (id, staged) = self.admit(&self.0.table().objects, token, call)?;
        let unchanged = file.is_some_and(|file| self.is_unchanged(id, &staged, file));

        let objects = &mut self.0.table().objects;
        // Another claim, or the end of the run, may have come first.
        self.admit(objects, token, call)?;
        if !unchanged {
            self.0.reject(&mut objects[id.0], Rejection::Changed);
            return Err(Refusal::Changed);
        }
        self.0.apply(&mut objects[id.0], ObjectState::Claimed);
        Ok(Body { objects: self.0.clone(), id, staged })
    }

    fn admit(&self, objects: &[Object], token: u64, call: &Occurrence) -> Result<(ObjectId, Arc<Staged>), Refusal> {
        let mut numbered = objects.iter().enumerate().map(|(at, object)| (ObjectId(at), object));
        let (id, object) =
            numbered.find(|(id, object)| self.token_of(*id, object) == Some(token)).ok_or(Refusal::Token)?;
        let same = |staged: &Arc<Staged>| {
            object.is_for(call.line, &normalise(&call.path))
                && (&staged.header.schema, staged.header.offset as u64) == (&call.schema, call.offset)
        };
        Ok((id, object.staged.clone().filter(same).ok_or(Refusal::Occurrence)?))
    }

    fn is_unchanged(&self, id: ObjectId, staged: &Staged, mut file: impl Source) -> bool {
        if file.stamp().ok() != Some(staged.stamp) {
            return false;
        }
        staged.settled || {
            let mut buffer = vec![0; COMPARED_AT_ONCE];
            staged.bytes.chunks(COMPARED_AT_ONCE).all(|piece| {
                let (now, wanted) = (&mut buffer[..piece.len()], !self.0.table().objects[id.0].state.is_final());
                wanted && file.read_exact(now).is_ok() && now == piece
            })
        }
    }
}

impl Object {
    fn is_for(&self, line: u32, normal_path: &str) -> bool {
        self.contract.line == line && self.contract.declaration.path() == normal_path
    }
}

impl Body {
    /// Fills `target`, if it is exactly as long as the body.
    pub fn copy_to(self, target: &mut [u8]) -> bool {
        let body = &self.staged.bytes[self.staged.header.offset..];
        let fits = target.len() == body.len();
        if fits {
            target.copy_from_slice(body);
            self.objects.table().objects[self.id.0].bytes_copied = body.len() as u64;
        }
        fits
    }
}
