//! Sealed plans by the digest of their source. A cache belongs to one tenant and one set of tools.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pysolate_contract::{Speculation, Toolset};

use crate::plan::Plan;
use crate::planner::Planner;
use crate::split::is_word;

const MAX_BYTES: usize = 32 << 20;
const ENTRY_BYTES: usize = 512;

/// Plans whole programs, and keeps the newest plans.
#[derive(Debug)]
pub struct PlanCache {
    tools: Arc<Toolset>,
    /// Whether a plan could do anything for each tool.
    plannable: Vec<bool>,
    kept: Mutex<Kept>,
}

#[derive(Debug, Default)]
struct Kept {
    plans: HashMap<blake3::Hash, Arc<Plan>>,
    order: VecDeque<blake3::Hash>,
    bytes: usize,
}

impl PlanCache {
    /// An empty cache.
    pub fn new(tools: Arc<Toolset>) -> Self {
        let plannable = tools.iter().map(|tool| {
            let contract = &tool.contract;
            contract.total || contract.speculation != Speculation::Never && contract.effect != Default::default()
        });
        Self { plannable: plannable.collect(), tools, kept: Mutex::default() }
    }

    /// Whether any tool has a contract that a plan could use.
    pub fn is_useful(&self) -> bool {
        self.plannable.contains(&true)
    }

    /// Whether a program names a tool that a plan could do something for.
    pub fn could_help(&self, source: &[u8]) -> bool {
        let text = source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source);
        let mut words = text.split(|&byte| !is_word(byte)).filter(|word| !word.is_empty());
        let plannable = |word| self.tools.members(word).iter().any(|tool| self.plannable[tool.index()]);
        words.any(|word| str::from_utf8(word).is_ok_and(plannable))
    }

    /// A program's plan, if it is kept.
    pub fn cached(&self, source: &[u8]) -> Option<Arc<Plan>> {
        let digest = blake3::hash(source);
        self.kept().plans.get(&digest).cloned()
    }

    /// Plans a program, and keeps the plan.
    pub fn plan(&self, source: &[u8]) -> Arc<Plan> {
        let (digest, plan) = (blake3::hash(source), Arc::new(Planner::plan_of(self.tools.clone(), source)));
        self.kept().insert(digest, &plan);
        plan
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Kept {
    fn insert(&mut self, digest: blake3::Hash, plan: &Arc<Plan>) {
        if self.plans.insert(digest, plan.clone()).is_none() {
            self.order.push_back(digest);
            self.bytes += plan.weight + ENTRY_BYTES;
        }
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.order.pop_front().and_then(|digest| self.plans.remove(&digest))
        {
            self.bytes -= oldest.weight + ENTRY_BYTES;
        }
    }
}
