//! Evaluates a plan's nodes with what one run has learned so far.
//!
//! Only plain data from literals, `inputs` and tool results is ever read, so no code of the program runs twice.

use std::collections::HashMap;
use std::sync::Arc;

use pysolate_abi::Value;

use crate::ops::{self, Held};
use crate::plan::{Node, NodeId, Plan, SiteId};

/// The bytes that one run may build and copy, and the nodes that one pass may visit.
const RUN_FUEL: usize = 64 << 20;
const PASS_STEPS: usize = 20_000;

#[derive(Clone)]
pub(crate) enum Eval {
    /// A value, and the last site whose unconfirmed early result it rests on.
    Known(Held, Option<SiteId>),
    /// It waits for a result, or for the program to show which way it went.
    Pending,
    /// Computing it raises.
    Raises,
    /// Only the interpreter will know.
    Unknown,
}

impl Eval {
    fn flag(flag: bool, rests_on: Option<SiteId>) -> Self {
        thread_local!(static FLAGS: [Held; 2] = [false, true].map(|flag| Value::Bool(flag).into()));
        Self::Known(FLAGS.with(|flags| flags[usize::from(flag)].clone()), rests_on)
    }

    pub fn truth(&self) -> Option<(bool, Option<SiteId>)> {
        if let Self::Known(held, rests_on) = self { Some((ops::truth(held.value()), *rests_on)) } else { None }
    }

    fn resting_on(self, site: Option<SiteId>) -> Self {
        if let Self::Known(held, other) = self { Self::Known(held, site.max(other)) } else { self }
    }
}

pub(crate) struct Evaluator {
    inputs: Arc<Value>,
    results: HashMap<SiteId, Eval>,
    /// Conditions that the program has shown to hold, or not, by reaching a call.
    learned: HashMap<NodeId, bool>,
    /// Each node's value, and the pass that computed it.
    memo: Vec<Option<(u32, Eval)>>,
    pass: u32,
    /// Values from passes before this one may rest on a result that turned out wrong.
    trusted_from: u32,
    steps: usize,
    pub fuel: usize,
}

impl Evaluator {
    pub fn new(inputs: Arc<Value>) -> Self {
        let (results, learned, memo) = Default::default();
        Self { inputs, results, learned, memo, pass: 0, trusted_from: 0, steps: 0, fuel: RUN_FUEL }
    }

    /// Lets pending nodes be looked at again.
    pub fn next_pass(&mut self) {
        self.pass += 1;
        self.steps = PASS_STEPS;
    }

    pub fn result(&self, site: SiteId) -> Option<&Eval> {
        self.results.get(&site)
    }

    /// Records a site's result. What was derived from another one is dropped.
    pub fn set_result(&mut self, site: SiteId, result: Eval) {
        let same = |old: &Eval| matches!((old, &result), (Eval::Known(old, _), Eval::Known(new, _)) if old.is(new));
        if self.results.get(&site).is_some_and(|old| !same(old)) {
            self.trusted_from = self.pass + 1;
        }
        self.results.insert(site, result);
    }

    pub fn retract(&mut self, site: SiteId) {
        if self.results.remove(&site).is_some() {
            self.trusted_from = self.pass + 1;
            self.pass += 1;
        }
    }

    /// Records that a condition has a truth value, and what follows for its parts.
    pub fn learn(&mut self, plan: &Plan, node: NodeId, holds: bool) {
        if self.learned.insert(node, holds).is_some() {
            return;
        }
        match (&plan.nodes[node.0], holds) {
            (Node::Not(inner), _) => self.learn(plan, *inner, !holds),
            (Node::And(parts), true) | (Node::Or(parts), false) => {
                parts.iter().for_each(|part| self.learn(plan, *part, holds));
            }
            _ => {}
        }
    }

    /// A condition that is not known may still be learned, so it is pending and never unknown.
    pub fn condition(&mut self, plan: &Plan, node: NodeId) -> Eval {
        match self.learned.get(&node) {
            Some(holds) => Eval::flag(*holds, None),
            None => {
                self.value(plan, node).truth().map_or(Eval::Pending, |(holds, rests_on)| Eval::flag(holds, rests_on))
            }
        }
    }

    pub fn value(&mut self, plan: &Plan, node: NodeId) -> Eval {
        if let Node::Const(held) = &plan.nodes[node.0] {
            return Eval::Known(held.clone(), None);
        }
        if let Some(Some((pass, eval))) = self.memo.get(node.0)
            && *pass >= if matches!(eval, Eval::Pending) { self.pass } else { self.trusted_from }
        {
            return eval.clone();
        }
        let Some(steps) = self.steps.checked_sub(1 + plan.nodes[node.0].operands().len()) else { return Eval::Pending };
        self.steps = steps;
        let eval = self.compute(plan, &plan.nodes[node.0]);
        if self.memo.len() <= node.0 {
            self.memo.resize(node.0 + 1, None);
        }
        self.memo[node.0] = Some((self.pass, eval.clone()));
        eval
    }

    /// The values of all these nodes, or else the state of one that has none.
    pub fn values(
        &mut self,
        plan: &Plan,
        nodes: impl Iterator<Item = NodeId>,
    ) -> Result<(Vec<Held>, Option<SiteId>), Eval> {
        let (mut values, mut last) = (Vec::new(), None);
        for node in nodes {
            match self.value(plan, node) {
                Eval::Known(held, rests_on) => {
                    values.push(held);
                    last = last.max(rests_on);
                }
                other => return Err(other),
            }
        }
        Ok((values, last))
    }

    fn compute(&mut self, plan: &Plan, node: &Node) -> Eval {
        match *node {
            Node::Const(ref held) => Eval::Known(held.clone(), None),
            Node::Inputs => Eval::Known(self.inputs.clone().into(), None),
            Node::Result(site) => self.results.get(&site).cloned().unwrap_or(Eval::Pending),
            Node::Unknown => Eval::Unknown,
            Node::Apply(op, ref operands) => match self.values(plan, operands.iter().copied()) {
                Ok((values, rests_on)) => {
                    ops::apply(op, &values, &mut self.fuel).map_or(Eval::Unknown, |held| Eval::Known(held, rests_on))
                }
                Err(other) => other,
            },
            Node::Select([test, then, otherwise]) => match self.condition(plan, test).truth() {
                Some((holds, rests_on)) => self.value(plan, if holds { then } else { otherwise }).resting_on(rests_on),
                None => Eval::Pending,
            },
            Node::Intact([value, unchanged]) => match self.value(plan, value) {
                Eval::Known(held, rests_on) if held.value().is_container() => {
                    match self.condition(plan, unchanged).truth() {
                        Some((true, also)) => Eval::Known(held, rests_on.max(also)),
                        Some((false, _)) => Eval::Unknown,
                        None => Eval::Pending,
                    }
                }
                other => other,
            },
            Node::Truth(value) => self.value(plan, value),
            Node::Immutable(value) => match self.value(plan, value) {
                Eval::Known(held, rests_on) => Eval::flag(!held.value().is_container(), rests_on),
                other => other,
            },
            Node::Succeeds(value) => match self.value(plan, value) {
                Eval::Known(_, rests_on) => Eval::flag(true, rests_on),
                Eval::Raises => Eval::flag(false, None),
                other => other,
            },
            Node::Not(inner) => self
                .condition(plan, inner)
                .truth()
                .map_or(Eval::Pending, |(holds, rests_on)| Eval::flag(!holds, rests_on)),
            Node::And(parts) | Node::Or(parts) => {
                let decisive = matches!(node, Node::Or(_));
                match parts.map(|part| self.condition(plan, part).truth()) {
                    [Some((holds, rests_on)), _] | [_, Some((holds, rests_on))] if holds == decisive => {
                        Eval::flag(decisive, rests_on)
                    }
                    [Some((_, left)), Some((_, right))] => Eval::flag(!decisive, left.max(right)),
                    _ => Eval::Pending,
                }
            }
        }
    }
}
