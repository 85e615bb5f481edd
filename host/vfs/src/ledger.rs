//! Remembers how much of each real file this run has paid for.
//!
//! Invariant: a file costs the net growth that this run caused, and the names that this run gave it, until the
//! Host can free it. Deleting what was there before earns nothing.

use std::collections::BTreeMap;

use crate::errno::Result;
use crate::host::{self, FileId};
use crate::quota::Budget;
use crate::types::{Kind, Stat};

#[derive(Default)]
pub(crate) struct Ledger(BTreeMap<FileId, Account>);

#[derive(Default, PartialEq)]
struct Account {
    /// Negative once the run has shrunk the file, which it may then regrow for free.
    growth: i128,
    names: u64,
    opens: usize,
    unlinked: bool,
}

fn cost(growth: i128) -> u64 {
    growth.clamp(0, u64::MAX.into()) as u64
}

impl Ledger {
    pub(crate) fn opened(&mut self, id: FileId) {
        self.0.entry(id).or_default().opens += 1;
    }

    pub(crate) fn closed(&mut self, id: FileId, budget: &mut Budget) {
        self.0.entry(id).and_modify(|account| account.opens -= 1);
        self.settle(id, budget);
    }

    /// Charges or refunds an open file's change of length. Shrinking never fails.
    pub(crate) fn resize(&mut self, id: FileId, from: u64, to: u64, budget: &mut Budget) -> Result<()> {
        let account = self.0.entry(id).or_default();
        let growth = account.growth + i128::from(to) - i128::from(from);
        let (paid, due) = (cost(account.growth), cost(growth));
        budget.take(due.saturating_sub(paid), 0)?;
        budget.give(paid.saturating_sub(due), 0);
        account.growth = growth;
        Ok(())
    }

    /// Records a name whose entry is already charged.
    pub(crate) fn named(&mut self, id: FileId) {
        self.0.entry(id).or_default().names += 1;
    }

    /// Records the removal of a name, given the file's metadata from just before.
    pub(crate) fn unnamed(&mut self, before: &Stat, budget: &mut Budget) {
        let id = host::id(before);
        let Some(account) = self.0.get_mut(&id) else { return };
        if before.kind == Kind::Directory || before.links <= 1 {
            account.unlinked = true;
        } else if account.names > 0 {
            account.names -= 1;
            budget.give(0, 1);
        }
        self.settle(id, budget);
    }

    fn settle(&mut self, id: FileId, budget: &mut Budget) {
        let Some(account) = self.0.get(&id) else { return };
        if (account.unlinked && account.opens == 0) || *account == Account::default() {
            budget.give(cost(account.growth), account.names);
            self.0.remove(&id);
        }
    }
}
