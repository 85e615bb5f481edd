//! One run's objects, what each is bound to, and their report.
//!
//! Invariant: every change of state happens under the table's lock, and only a sealed object holds a body.

use std::hash::RandomState;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use schemars::JsonSchema;
use serde::Serialize;

use crate::stage::{Rejection, Staged};
use crate::{Budget, Claimant, ObjectState, Prepared, Schema};

/// The most objects in one run.
pub const MAX_OBJECTS: usize = 64;

/// An object's position in its run's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectId(pub(crate) usize);

/// One run's objects. No other run or tenant can name them.
pub struct Objects {
    /// Makes this run's tokens.
    pub(crate) key: RandomState,
    /// The run's memory limit.
    pub(crate) bytes: u64,
    pub(crate) run_budget: Arc<Budget>,
    pub(crate) host_budget: Arc<Budget>,
    clock: fn() -> Instant,
    table: Mutex<Table>,
}

#[derive(Default)]
pub(crate) struct Table {
    pub objects: Vec<Object>,
    /// The source is sealed or the run is over, so the table takes no more objects and has no other claimant.
    complete: bool,
}

/// What an object is bound to before its file is read.
#[derive(Hash)]
pub(crate) struct Contract {
    pub declaration: Prepared,
    pub line: u32,
    /// The length and digest of the source that showed the call.
    prefix: (usize, blake3::Hash),
}

pub(crate) struct Object {
    pub contract: Contract,
    pub state: ObjectState,
    pub staged: Option<Arc<Staged>>,
    /// What it was sealed with.
    pub facts: Option<(Schema, blake3::Hash)>,
    pub bytes_copied: u64,
    pub is_awaited: bool,
    rejection: Option<Rejection>,
    read: (Instant, Option<Instant>),
    claimed: Option<Instant>,
}

/// What became of an array that was to be read ahead. Times count from the first byte of source.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PreparedObject {
    /// Its declared path.
    pub path: String,
    /// The line of its `np.load`.
    pub line: u32,
    /// How it ended.
    pub state: ObjectState,
    /// Why it was rejected.
    pub reason: Option<String>,
    /// What went into the guest's memory: all of the body after a claim, and else nothing.
    pub bytes_copied: u64,
    /// What it held, if it was sealed.
    pub schema: Option<Schema>,
    /// The digest of its file, if it was sealed.
    pub blake3: Option<String>,
    /// When it was planned.
    pub start_ms: f64,
    /// When it was sealed, or given up before that.
    pub end_ms: f64,
    /// When it was claimed.
    pub claim_ms: Option<f64>,
}

impl Objects {
    /// A table that may hold `bytes`, within the Host's budget.
    pub fn new(bytes: u64, host_budget: Arc<Budget>, clock: fn() -> Instant) -> Arc<Self> {
        let run_budget = Budget::new(MAX_OBJECTS, bytes);
        Arc::new(Self { key: RandomState::new(), bytes, run_budget, host_budget, clock, table: Mutex::default() })
    }

    pub(crate) fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock()
    }

    /// Plans an object for the call at `line` of `source`, the program so far. A full table gives nothing.
    pub fn plan(&self, declaration: &Prepared, line: u32, source: &[u8]) -> Option<ObjectId> {
        let table = &mut *self.table();
        if table.complete || table.objects.len() == MAX_OBJECTS {
            return None;
        }
        table.objects.push(Object {
            contract: Contract { declaration: declaration.clone(), line, prefix: (source.len(), blake3::hash(source)) },
            state: ObjectState::Planned,
            staged: None,
            facts: None,
            bytes_copied: 0,
            is_awaited: false,
            rejection: None,
            read: ((self.clock)(), None),
            claimed: None,
        });
        Some(ObjectId(table.objects.len() - 1))
    }

    /// Gives up an object whose call cannot be reached.
    pub fn orphan(&self, id: ObjectId) {
        self.apply(&mut self.table().objects[id.0], ObjectState::Orphaned);
    }

    /// Rejects each object whose source is not a prefix of the sealed one. Only the first call gives a claimant.
    pub fn seal(self: &Arc<Self>, source: &[u8]) -> Option<Claimant> {
        let table = &mut *self.table();
        if std::mem::replace(&mut table.complete, true) {
            return None;
        }
        for object in &mut table.objects {
            let (len, digest) = object.contract.prefix;
            if source.get(..len).map(blake3::hash) != Some(digest) {
                self.reject(object, Rejection::SourceChanged);
            }
        }
        Some(Claimant(self.clone()))
    }

    /// Ends every object that has not ended, with [`ObjectState::Orphaned`] or [`ObjectState::Cancelled`]. Reads under way stop.
    pub fn close(&self, ending: ObjectState) {
        let table = &mut *self.table();
        table.complete = true;
        table.objects.iter_mut().for_each(|object| _ = self.apply(object, ending));
    }

    /// Every object, in the order of planning.
    pub fn report(&self, began: Instant) -> Vec<PreparedObject> {
        let ms = |at: Instant| at.saturating_duration_since(began).as_micros() as f64 / 1000.0;
        let describe = |object: &Object| PreparedObject {
            path: object.contract.declaration.path().to_owned(),
            line: object.contract.line,
            state: object.state,
            reason: object.rejection.map(|rejection| rejection.to_string()),
            bytes_copied: object.bytes_copied,
            schema: object.facts.as_ref().map(|(schema, _)| schema.clone()),
            blake3: object.facts.as_ref().map(|(_, digest)| digest.to_string()),
            start_ms: ms(object.read.0),
            end_ms: ms(object.read.1.unwrap_or_else(self.clock)),
            claim_ms: object.claimed.map(ms),
        };
        self.table().objects.iter().map(describe).collect()
    }

    /// Says whether the object could move on to `next`. An ending lets go of the body.
    pub(crate) fn apply(&self, object: &mut Object, next: ObjectState) -> bool {
        if !object.state.may_become(next) {
            return false;
        }
        object.state = next;
        if next.is_final() || next == ObjectState::Sealed {
            object.read.1.get_or_insert_with(self.clock);
        }
        if next.is_final() {
            object.claimed = (next == ObjectState::Claimed).then(self.clock);
            object.staged = None;
        }
        true
    }

    pub(crate) fn reject(&self, object: &mut Object, rejection: Rejection) {
        if self.apply(object, ObjectState::Rejected) {
            object.rejection = Some(rejection);
        }
    }
}
