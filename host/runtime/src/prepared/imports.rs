//! The Host's side of the `arrays` imports.
//!
//! Invariant: nothing that the guest passes is trusted. It only selects among what its own run was given.

use std::sync::Arc;

use pysolate_prepared::{Body, Occurrence, Schema};
use pysolate_vfs::MAX_PATH;

use super::Lane;
use super::dataset::View;
use super::pages::Loan;
use crate::guest::HostState;
use crate::guest::pysolate::guest::arrays;

/// What one guest may take, and what it has taken. By default, nothing.
#[derive(Default)]
pub(crate) struct Arrays {
    lane: Option<Lane>,
    dataset: Option<View>,
    pub(super) taken: Option<Taken>,
    pub loan: Arc<Loan>,
}

/// A body that waits for a place in the guest's memory.
pub(super) enum Taken {
    Claimed(Body),
    Dataset(View),
}

impl Arrays {
    pub fn new(lane: Option<Lane>, dataset: Option<View>) -> Self {
        Self { lane, dataset, ..Self::default() }
    }

    fn lane(&self, path: &str) -> Option<&Lane> {
        self.lane.as_ref().filter(|_| path.len() <= MAX_PATH)
    }
}

impl arrays::Host for HostState {
    async fn offer(&mut self, line: u32, path: String) -> Option<u64> {
        self.arrays.lane(&path)?.offer(line, &path).await
    }

    async fn claim(&mut self, token: u64, occurrence: arrays::Occurrence) -> bool {
        let arrays::Occurrence { line, path, schema, offset } = occurrence;
        let (Some(lane), Ok(dtype)) = (self.arrays.lane(&path), schema.dtype.parse()) else { return false };
        let call = Occurrence { line, path, schema: Schema::new(dtype, schema.shape, schema.fortran_order), offset };
        let Some(body) = lane.claim(token, call, &self.files).await else { return false };
        self.arrays.taken = Some(Taken::Claimed(body));
        true
    }

    fn dataset(&mut self) -> Option<(arrays::Schema, u32)> {
        let view = self.arrays.dataset.take()?;
        let (Schema { dtype, shape, fortran_order, .. }, size) =
            (view.dataset.schema.clone(), view.dataset.pages.len());
        self.arrays.taken = Some(Taken::Dataset(view));
        Some((arrays::Schema { dtype: dtype.to_string(), shape, fortran_order }, size as u32))
    }
}
