//! A family's array, and one guest's view of it.

use std::sync::{Arc, OnceLock};

use pysolate_prepared::Schema;
use serde::Serialize;

use super::Sharing;
use super::pages::Pages;

/// It never changes.
pub(crate) struct Dataset {
    pub(super) schema: Schema,
    pub(super) pages: Pages,
}

/// One guest's right to a dataset.
#[derive(Clone)]
pub(crate) struct View {
    pub(super) dataset: Arc<Dataset>,
    pub(super) report: Arc<OnceLock<DatasetReport>>,
}

/// How a family's array reached a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DatasetReport {
    /// Whether any of its pages were shared.
    pub sharing: Sharing,
    /// What was copied before the program started.
    pub bytes_copied: u64,
    /// What was shared until the program wrote to it.
    pub bytes_shared: u64,
}

impl View {
    pub(super) fn new(dataset: Arc<Dataset>) -> Self {
        Self { dataset, report: Arc::default() }
    }

    /// A scout's view, which stays out of the report.
    pub fn for_scout(&self) -> Self {
        Self::new(self.dataset.clone())
    }

    pub fn report(&self) -> Option<DatasetReport> {
        self.report.get().copied()
    }

    pub(super) fn delivered(&self, shared: usize) {
        let sharing = if shared > 0 { Sharing::CopyOnWrite } else { Sharing::Copy };
        let bytes_copied = (self.dataset.pages.len() - shared) as u64;
        self.report.get_or_init(|| DatasetReport { sharing, bytes_copied, bytes_shared: shared as u64 });
    }
}
