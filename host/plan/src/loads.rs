//! A plan's calls of `numpy.load`: which files they name, for one run's inputs.

use std::collections::HashSet;
use std::sync::Arc;

use pysolate_abi::Value;

use crate::evaluate::{Eval, Evaluator};
use crate::explain::SiteExplanation;
use crate::plan::{NodeId, Plan};

/// No guest can open a longer path.
const MAX_PATH: usize = 1024;

/// One occurrence of `numpy.load`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Load {
    /// Its line.
    pub line: u32,
    /// The absolute path that it will read, if the source and the inputs fix it.
    pub path: Option<String>,
    /// Whether it may have an `mmap_mode`.
    pub mapped: bool,
    /// Whether the program cannot reach it.
    pub dead: bool,
    /// Whether the program may reach it many times.
    pub repeats: bool,
}

/// Follows a growing plan, and gives each of its loads once.
pub struct Loads {
    evaluator: Evaluator,
    directory: String,
    taken: usize,
    /// A function's body may be read both where it is called and where it is passed on.
    seen: HashSet<(u32, Option<String>)>,
}

impl Loads {
    /// For a run with these inputs, which starts in this directory.
    pub fn new(inputs: Arc<Value>, directory: &str) -> Self {
        Self { evaluator: Evaluator::new(inputs), directory: directory.to_owned(), taken: 0, seen: HashSet::new() }
    }

    /// The loads that the plan has gained since the last call.
    pub fn advance(&mut self, plan: &Plan) -> Vec<Load> {
        let mut loads = Vec::new();
        for site in plan.loads.iter().skip(self.taken) {
            self.taken += 1;
            self.evaluator.next_pass();
            let path = self.path(plan, &site.path);
            let dead = matches!(self.evaluator.condition(plan, site.reach).truth(), Some((false, _)));
            if dead || self.seen.insert((site.line, path.clone())) || !site.repeats {
                loads.push(Load { line: site.line, path, mapped: site.mapped, dead, repeats: site.repeats });
            }
        }
        loads
    }

    /// Joins from the end, since an absolute part makes those before it irrelevant.
    fn path(&mut self, plan: &Plan, parts: &[NodeId]) -> Option<String> {
        let mut path = String::new();
        for part in parts.iter().rev() {
            let Eval::Known(held, _) = self.evaluator.value(plan, *part) else { return None };
            let text = held.value().as_str().filter(|text| text.len() + path.len() <= MAX_PATH)?;
            path = if path.is_empty() || text.is_empty() { [text, &path].concat() } else { format!("{text}/{path}") };
            if path.starts_with('/') {
                return Some(path);
            }
        }
        Some(format!("{}/{path}", self.directory))
    }
}

impl Load {
    /// Says when its file is read. `declared` is whether the configuration prepares its path.
    pub fn explain(&self, declared: bool) -> SiteExplanation {
        let (reason, fix) = match &self.path {
            _ if self.mapped => ("waits: with an mmap_mode, numpy reads no array", None),
            None => ("waits, unless `inputs` fixes its path: the source does not", None),
            Some(path) if !declared => {
                ("waits: its file is not declared", Some(format!("[[prepared]] with path = {path:?} would stage it")))
            }
            Some(_) if self.dead => ("is never reached", None),
            Some(_) if self.repeats => {
                ("is staged as soon as its statement is complete, and claimed at the first call", None)
            }
            Some(_) => ("is staged as soon as its statement is complete, and claimed at the call", None),
        };
        let call = format!("numpy.load({})", self.path.as_ref().map_or("…".into(), |path| format!("{path:?}")));
        let early = declared && !self.mapped && !self.dead;
        SiteExplanation { line: self.line, call, early, reason: reason.into(), fix }
    }
}
