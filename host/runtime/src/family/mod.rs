//! One immutable array, and many runs that each have it as their own.
//!
//! Invariant: members share the array's first contents and the family's bounds, and nothing else.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_prepared::{Header, NpyError, Schema};
use pysolate_sandbox::{ArraySchema, Dataset};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::context::{Context, Launch};
use crate::error::Error;
use crate::extension::{Attached, Extension};
use crate::package::Package;
use crate::result::{DatasetReport, RunResult, Sharing};
use crate::run::Run;

/// The global that holds the array in a member.
const DATASET: &str = "dataset";

/// An array for many runs. Each member finds it in the global `dataset`, as a writable numpy array of its own.
/// Cloning a family is cheap, and the clones share its bounds.
///
/// ```ignore
/// let family = Family::from_npy(&std::fs::read("input.npy")?, FamilyOptions::default())?;
/// let doubled = family.member(runtime.run("dataset *= 2\nfloat(dataset.sum())"))?.await?;
/// let original = family.member(runtime.run("float(dataset.sum())"))?.await?;
/// ```
#[derive(Clone)]
pub struct Family(Arc<Shared>);

struct Shared {
    /// The array, until the family is closed, and how many members it has had.
    members: Mutex<(Option<Arc<Dataset>>, usize)>,
    max_members: usize,
    active: Arc<Semaphore>,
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
struct Member {
    dataset: Arc<Dataset>,
    active: Arc<Semaphore>,
    permit: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Family {
    /// A family for the array whose items are `body`, in the schema's order. The bytes are copied, once.
    pub fn new(schema: Schema, body: &[u8], options: FamilyOptions) -> Result<Self, FamilyError> {
        let (found, needed) = (body.len() as u64, schema.bytes()?);
        if found != needed {
            return Err(NpyError::Length { found, needed }.into());
        }
        let schema =
            ArraySchema { dtype: schema.dtype.to_string(), shape: schema.shape, fortran_order: schema.fortran_order };
        let dataset = Dataset::new(schema, body, options.sharing == Sharing::CopyOnWrite);
        Ok(Self(Arc::new(Shared {
            members: (Some(dataset.into()), 0).into(),
            max_members: options.max_members,
            active: Semaphore::new(options.max_active.clamp(1, Semaphore::MAX_PERMITS)).into(),
        })))
    }

    /// A family for the array in the bytes of an NPY file.
    pub fn from_npy(file: &[u8], options: FamilyOptions) -> Result<Self, FamilyError> {
        let Header { schema, offset, .. } = Header::decode(file, file.len() as u64)?;
        Self::new(schema, &file[offset..], options)
    }

    /// Makes a run a member. It keeps its own source, limits, tools and mounts, which may be any runtime's.
    pub fn member(&self, mut run: Run) -> Result<Run, FamilyError> {
        if run.take_request::<Option<Member>>().is_some()
            || !run.options.tenant.broker.tools().members(DATASET).is_empty()
        {
            return Err(FamilyError::NameTaken);
        }
        let (dataset, members) = &mut *self.0.members.lock();
        let dataset = dataset.clone().ok_or(FamilyError::Closed)?;
        if *members == self.0.max_members {
            return Err(FamilyError::Full(*members));
        }
        *members += 1;
        run.request(|member| {
            *member = Some(Member { dataset, active: self.0.active.clone(), permit: Mutex::default() })
        });
        Ok(run)
    }

    /// Admits no more members. Those that it has still run, and the array is freed when the last of them ends.
    pub fn close(&self) {
        self.0.members.lock().0 = None;
    }
}

pub(crate) fn attach(run: &mut Run) -> Attached {
    match run.take_request::<Option<Member>>().flatten() {
        Some(_) if run.options.cell.is_some() => {
            Err(Error::Session(("it cannot hold a family's array", "load the array from a file").into()))
        }
        Some(_) if run.options.playback.observed => {
            Err(Error::Recording(("it cannot hold a family's array", "load the array from a file").into()))
        }
        member => Ok(member.map(|member| Box::new(member) as _)),
    }
}

#[async_trait::async_trait]
impl Extension for Member {
    /// The array needs numpy, whatever the program imports.
    async fn sealed(&self, run: &Context, launch: &mut Launch) {
        let images = &run.options.tenant.images;
        launch.package.get_or_insert_with(|| images.nearest(Package::Numpy).unwrap_or(Package::Numpy));
        launch.dataset = Some(self.dataset.clone());
        let permit = self.active.clone().acquire_owned().await.ok();
        *self.permit.lock() = permit;
    }

    async fn ended(&self, _: &Context, _: &RunResult) {
        self.permit.lock().take();
    }

    fn report(&self, run: &Context, result: &mut RunResult) -> Result<(), Error> {
        result.dataset = run.usage.shared_bytes.get().map(|&shared| DatasetReport {
            sharing: if shared > 0 { Sharing::CopyOnWrite } else { Sharing::Copy },
            bytes_copied: (self.dataset.size - shared) as u64,
            bytes_shared: shared as u64,
        });
        Ok(())
    }
}

impl fmt::Debug for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Family").field("members", &self.0.members.lock().1).finish_non_exhaustive()
    }
}
