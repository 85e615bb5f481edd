//! Sealed plans by the digest of their source. A cache belongs to one tenant and one set of tools.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_contract::{Effect, ToolDef, Toolset};

use crate::plan::Plan;
use crate::planner::Planner;
use crate::split::is_word;

const MAX_BYTES: usize = 32 << 20;
const ENTRY_BYTES: usize = 512;

/// Plans whole programs, and keeps the newest plans.
#[derive(Debug)]
pub struct PlanCache {
    tools: Arc<Toolset>,
    /// The globals that lead to a tool for which a plan could do something.
    plannable: HashSet<Box<[u8]>>,
    kept: Mutex<Kept>,
}

#[derive(Debug, Default)]
struct Kept {
    plans: HashMap<blake3::Hash, Entry>,
    order: VecDeque<blake3::Hash>,
    bytes: usize,
    max_bytes: usize,
}

#[derive(Clone, Debug)]
struct Entry {
    plan: Arc<Plan>,
    /// Its words tell which tools the plan depends on.
    source: Arc<[u8]>,
}

impl PlanCache {
    /// An empty cache.
    pub fn new(tools: Arc<Toolset>) -> Self {
        let plannable = tools.iter().filter(|ToolDef { contract, .. }| {
            contract.total || !contract.stays_in_place() && contract.effect != Effect::NonStageable
        });
        let plannable = plannable.map(|tool| tool.global().as_bytes().into()).collect();
        Self { plannable, tools, kept: Mutex::default() }.within(MAX_BYTES)
    }

    /// Sets how much it keeps.
    #[must_use]
    pub fn within(mut self, bytes: usize) -> Self {
        self.kept.get_mut().max_bytes = bytes;
        self
    }

    /// Whether any tool has a contract that a plan could use.
    pub fn is_useful(&self) -> bool {
        !self.plannable.is_empty()
    }

    /// Whether a program names a tool that a plan could do something for.
    pub fn could_help(&self, source: &[u8]) -> bool {
        words(source).any(|word| self.plannable.contains(word))
    }

    /// A program's plan, if it is kept.
    pub fn cached(&self, source: &[u8]) -> Option<Arc<Plan>> {
        let digest = blake3::hash(source);
        self.kept.lock().plans.get(&digest).map(|entry| entry.plan.clone())
    }

    /// Plans a program, and keeps the plan.
    pub fn plan(&self, source: &[u8]) -> Arc<Plan> {
        let (digest, plan) = (blake3::hash(source), Arc::new(Planner::plan_of(self.tools.clone(), source)));
        self.kept.lock().insert(digest, Entry { plan: plan.clone(), source: source.into() });
        plan
    }

    /// Takes over the plans that the difference between the two sets of tools does not touch.
    /// It gives their number, and that of the others.
    pub fn inherit(&self, previous: &Self) -> (usize, usize) {
        let (old, new) = (&*previous.tools, &*self.tools);
        let unmatched =
            |tool: &&ToolDef, other: &Toolset| !other.find(&tool.name).is_some_and(|id| other[id].plans_like(tool));
        let different: Vec<_> = old
            .iter()
            .filter(|tool| unmatched(tool, new))
            .chain(new.iter().filter(|tool| unmatched(tool, old)))
            .collect();
        let untouched = |Entry { plan, source }: &Entry| {
            let words: HashSet<_> = words(source).collect();
            let named = |name: &str| words.contains(name.as_bytes());
            // A program that names a namespace may reach any of its tools by passing it around.
            let whole = |global| !plan.escaped.is_empty() || old.is_namespace(global) != new.is_namespace(global);
            !different.iter().any(|tool| {
                let is_whole = tool.namespaces().chain([&*tool.name]).any(whole);
                named(tool.global()) && (is_whole || tool.name.split('.').all(named))
            })
        };
        let entries: Vec<_> = {
            let kept = previous.kept.lock();
            kept.order.iter().filter_map(|digest| Some((*digest, kept.plans.get(digest)?.clone()))).collect()
        };
        let mut inherited = 0;
        for (digest, entry) in entries.iter().filter(|(_, entry)| different.is_empty() || untouched(entry)) {
            if let Some(plan) = entry.plan.renumbered(|id| new.find(&old[id].name)) {
                self.kept.lock().insert(*digest, Entry { plan: plan.into(), source: entry.source.clone() });
                inherited += 1;
            }
        }
        (inherited, entries.len() - inherited)
    }
}

impl Kept {
    fn insert(&mut self, digest: blake3::Hash, entry: Entry) {
        let weight = entry.weight();
        if self.plans.insert(digest, entry).is_none() {
            self.order.push_back(digest);
            self.bytes += weight;
        }
        while self.bytes > self.max_bytes
            && let Some(oldest) = self.order.pop_front().and_then(|digest| self.plans.remove(&digest))
        {
            self.bytes -= oldest.weight();
        }
    }
}

impl Entry {
    fn weight(&self) -> usize {
        self.plan.weight + self.source.len() + ENTRY_BYTES
    }
}

fn words(source: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source);
    text.split(|&byte| !is_word(byte)).filter(|word| !word.is_empty())
}
