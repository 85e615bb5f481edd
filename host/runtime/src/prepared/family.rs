//! One immutable array, and many runs that each have it as their own.
//!
//! Invariant: members share the array's first contents and the family's bounds, and nothing else.

use std::fmt;
use std::sync::{Arc, Mutex};

use pysolate_prepared::{Header, NpyError, Schema};
use serde::Serialize;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::dataset::{Dataset, View};
use super::pages::Pages;
use crate::{Run, lock};

/// The global that holds the array in a member.
const DATASET: &str = "dataset";

/// An array for many runs. Each member finds it in the global `dataset`, as a writable numpy array of its own.
/// Cloning a family is cheap, and the clones share its bounds.
///
/// ```no_run
/// # use pysolate::{Family, FamilyOptions, Runtime};
/// # async fn example(runtime: Runtime) -> Result<(), Box<dyn std::error::Error>> {
/// let family = Family::from_npy(&std::fs::read("input.npy")?, FamilyOptions::default())?;
/// let doubled = family.member(runtime.run("dataset *= 2\nfloat(dataset.sum())"))?.await?;
/// let original = family.member(runtime.run("float(dataset.sum())"))?.await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Family(Arc<Shared>);

struct Shared {
    /// The array, until the family is closed, and how many members it has had.
    roll: Mutex<(Option<Arc<Dataset>>, usize)>,
    max_members: usize,
    turns: Arc<Semaphore>,
}

/// A family's bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FamilyOptions {
    /// How many members it may ever have. The default is 65,536.
    pub max_members: usize,
    /// How many may run at once, and at least one; the rest wait their turn. The default is 64.
    pub max_active: usize,
    /// The default is to share pages, where the system can.
    pub sharing: Sharing,
}

impl Default for FamilyOptions {
    fn default() -> Self {
        Self { max_members: 1 << 16, max_active: 64, sharing: Sharing::CopyOnWrite }
    }
}

/// How a member gets its family's array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Sharing {
    /// It shares the family's physical pages, and gets its own copy of each that it writes to.
    CopyOnWrite,
    /// It gets its own copy of all of them.
    Copy,
}

/// Why there can be no such family, or no such member.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FamilyError {
    /// The bytes are not one plain numeric array.
    #[error("the array cannot be used: {0}")]
    Array(#[from] NpyError),
    /// The family has had this many members.
    #[error("the family has had all of its {0} members; raise max_members, or make another family")]
    Full(usize),
    /// The family is closed.
    #[error("the family is closed; make another")]
    Closed,
    /// The run has a family already, or a tool that hides the array.
    #[error("the run already has a global named `{DATASET}`; give it one family, and no tool of that name")]
    NameTaken,
}

/// A run's place in a family.
pub(crate) struct Member {
    pub view: View,
    turns: Arc<Semaphore>,
}

impl Family {
    /// A family for the array whose items are `body`, in the schema's order. The bytes are copied, once.
    pub fn new(schema: Schema, body: &[u8], options: FamilyOptions) -> Result<Self, FamilyError> {
        let (found, needed) = (body.len() as u64, schema.bytes()?);
        if found != needed {
            return Err(NpyError::Length { found, needed }.into());
        }
        let dataset = Dataset { schema, pages: Pages::new(body, options.sharing == Sharing::CopyOnWrite) };
        Ok(Self(Arc::new(Shared {
            roll: (Some(dataset.into()), 0).into(),
            max_members: options.max_members,
            turns: Semaphore::new(options.max_active.clamp(1, Semaphore::MAX_PERMITS)).into(),
        })))
    }

    /// A family for the array in the bytes of an NPY file.
    pub fn from_npy(file: &[u8], options: FamilyOptions) -> Result<Self, FamilyError> {
        let Header { schema, offset, .. } = Header::decode(file, file.len() as u64)?;
        Self::new(schema, &file[offset..], options)
    }

    /// Makes a run a member. It keeps its own source, limits, tools and mounts, which may be any runtime's.
    pub fn member(&self, mut run: Run) -> Result<Run, FamilyError> {
        let tools = run.settings.tenant.broker.tools();
        if run.settings.member.is_some() || !tools.members(DATASET).is_empty() {
            return Err(FamilyError::NameTaken);
        }
        let (dataset, members) = &mut *lock(&self.0.roll);
        let dataset = dataset.clone().ok_or(FamilyError::Closed)?;
        if *members == self.0.max_members {
            return Err(FamilyError::Full(*members));
        }
        *members += 1;
        run.settings.member = Some(Member { view: View::new(dataset), turns: self.0.turns.clone() });
        Ok(run)
    }

    /// Admits no more members. Those that it has still run, and the array is freed when the last of them ends.
    pub fn close(&self) {
        lock(&self.0.roll).0 = None;
    }
}

impl Member {
    /// Waits until the member may be active.
    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.turns.acquire().await.ok()
    }
}

impl fmt::Debug for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Family").field("members", &lock(&self.0.roll).1).finish_non_exhaustive()
    }
}
