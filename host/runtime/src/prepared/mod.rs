//! Arrays that reach a guest from the Host's memory: staged files, which `np.load` claims, and families' datasets.
//!
//! Invariant: a guest is given a body only after it has taken it, by a valid claim or as its family's member, and
//! then once.

mod dataset;
mod family;
mod imports;
pub mod memory;
mod pages;
mod staging;

pub use self::dataset::DatasetReport;
pub(crate) use self::dataset::View;
pub(crate) use self::family::Member;
pub use self::family::{Family, FamilyError, FamilyOptions, Sharing};
pub(crate) use self::imports::Arrays;
pub(crate) use self::staging::{Declarations, Lane, Stager, explain};
