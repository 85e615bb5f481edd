//! Finds the functions that can run, the globals they can change, and the table they can index.
//!
//! Invariant: whatever is left out cannot be observed. Writes count only in reachable code, because the linker's
//! start-up code, dead since pre-initialisation, still writes every GOT entry.

use std::collections::BTreeSet;

use crate::body::{Reference, Site, sites};
use crate::calls::Calls;
use crate::error::{Result, unsupported};
use crate::outline::{Item, Outline};
use crate::program::{Canonical, FuncId, Origin, Program, TableId};

#[derive(Default)]
pub(crate) struct Reach {
    /// Reachable canonical functions that the merged module can import.
    pub imports: Vec<FuncId>,
    /// Reachable canonical functions that are placed in the table after the merged module is instantiated.
    pub late: Vec<FuncId>,
    /// Reachable code, in the input's order.
    pub code: Vec<(FuncId, Vec<Site>)>,
    /// The functions that the component refers to, under their ids from before stubs are skipped.
    pub exports: BTreeSet<FuncId>,
    /// The exports that the Host calls at times when it may not be called back.
    pub hostless: BTreeSet<FuncId>,
    /// For each global, whether reachable code sets it.
    pub written: Vec<bool>,
    /// The table that is indexed at run time. Any other is only read at constant indices, and is dropped.
    pub table: Option<TableId>,
}

impl Reach {
    pub fn compute(program: &Program, calls: &Calls, outline: &Outline, tick: FuncId) -> Result<Self> {
        let mut reach = Self { written: vec![false; program.globals.len()], ..Self::default() };
        reach.exports.extend(&outline.entry_points);
        for item in &outline.after {
            if let Item::Lift { options, .. } = item {
                reach.hostless.extend(options.funcs());
            }
        }
        let mut pending = [&outline.entry_points[..], &[tick]].concat();
        let mut seen = vec![false; program.funcs.len()];
        while let Some(func) = pending.pop() {
            let func = calls.target(func);
            if seen[func] {
                continue;
            }
            seen[func] = true;
            match &program.funcs[func].origin {
                Origin::Canonical { late: false, .. } => reach.imports.push(func),
                Origin::Canonical { late: true, definition } => {
                    if let Canonical::Lower { options, .. } = definition {
                        reach.exports.extend(options.funcs());
                        reach.hostless.extend(options.funcs());
                        pending.extend(options.funcs());
                    }
                    reach.late.push(func);
                }
                Origin::Defined { scope, body } => {
                    let sites = sites(program, calls, &program.scopes[*scope], body, program.funcs[func].name)?;
                    for site in &sites {
                        reach.follow(program, site.reference, &mut pending)?;
                    }
                    reach.code.push((func, sites));
                }
            }
        }
        reach.imports.sort_unstable();
        reach.late.sort_unstable();
        reach.code.sort_unstable_by_key(|(func, _)| *func);
        Ok(reach)
    }

    fn follow(&mut self, program: &Program, reference: Reference, pending: &mut Vec<FuncId>) -> Result<()> {
        match reference {
            Reference::Call { func, .. } => pending.push(func),
            Reference::GlobalSet(global) => self.written[global] = true,
            Reference::CallIndirect { table, .. } => match self.table.replace(table) {
                // Function pointers live in memory, so any slot may be called.
                None => pending.extend(program.tables[table].iter().flatten()),
                Some(known) if known == table => {}
                Some(_) => return Err(unsupported("more than one table indexed at run time")),
            },
            Reference::Trap | Reference::Skip | Reference::GlobalGet(_) | Reference::BlockType(_) => {}
            Reference::Round | Reference::Bulk | Reference::Access { .. } | Reference::Nothing => {}
        }
        Ok(())
    }

    /// The slots that the merged table inherits. Those of the `late` functions follow them.
    pub fn slots<'p>(&self, program: &'p Program) -> &'p [Option<FuncId>] {
        self.table.map_or(&[], |table| &program.tables[table])
    }
}
