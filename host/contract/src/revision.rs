//! Compares two definitions of one tool, for a reload.

use std::sync::Arc;

use crate::{Contract, Temporal, ToolDef};

/// How a tool differs from the one of the same name that it replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Revision {
    /// Plans and results stay good. Only its description, timeout or concurrency may differ.
    Same,
    /// Nothing from before may be reused, but a program under way can go on calling it.
    Compatible,
    /// A program under way would call it wrongly, or misjudge its effects.
    Incompatible,
}

impl ToolDef {
    /// How this differs from `old`.
    #[doc(hidden)]
    pub fn revises(&self, old: &Self) -> Revision {
        let (ours, theirs) = (&self.contract, &old.contract);
        let same_work = Arc::ptr_eq(&self.tool, &old.tool) || self.identity.is_some() && self.identity == old.identity;
        if !self.binds_like(old) {
            Revision::Incompatible
        } else if same_work && self.plans_like(old) {
            Revision::Same
        } else if (ours.effect, &ours.footprint, ours.total) == (theirs.effect, &theirs.footprint, theirs.total)
            && (ours.approval, ours.ends_run) == (theirs.approval, theirs.ends_run)
            && ![ours.temporal, theirs.temporal].contains(&Temporal::Snapshot)
        {
            Revision::Compatible
        } else {
            Revision::Incompatible
        }
    }

    /// Whether the planner would treat the two alike.
    #[doc(hidden)]
    pub fn plans_like(&self, other: &Self) -> bool {
        let concurrency = self.contract.concurrency;
        self.binds_like(other) && self.contract == Contract { concurrency, ..other.contract.clone() }
    }

    /// Whether the two take the same arguments.
    #[doc(hidden)]
    pub fn binds_like(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|tool| tool.schema.as_ref().map(|schema| schema.as_value()));
        self.params == other.params && ours == theirs
    }
}
