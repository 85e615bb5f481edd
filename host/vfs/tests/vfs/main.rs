//! Tests of the public API, in one binary so that they link once.
//!
//! Invariant: every real file a test touches lies in a temporary folder that the test made.

mod changes;
mod commit;
mod confinement;
#[cfg(target_os = "linux")]
mod differential;
mod files;
#[cfg(target_os = "linux")]
mod model;
mod mounts;
mod quotas;
mod scale;
mod support;
