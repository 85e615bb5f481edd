//! Builds the plan's nodes: folds constants, bounds chains, and tracks which containers may have been changed.
//!
//! Each node knows its *roots*: the results, inputs and displays whose containers it may share. Handing a value to
//! unknown code taints its roots, and later uses of them hold only if what was handed over was immutable.

use std::collections::HashMap;

use pysolate_abi::Value;

use crate::ops::{self, Held, Op};
use crate::plan::{MAX_CHAIN, Node, NodeId, Plan, Site};

pub(super) const FALSE: NodeId = NodeId(0);
pub(super) const TRUE: NodeId = NodeId(1);

const MAX_ROOTS: usize = 8;
const FUEL_BASE: usize = 256 << 10;
const FUEL_PER_BYTE: usize = 32;

pub(super) struct Graph {
    pub plan: Plan,
    facts: Vec<Facts>,
    /// For each tainted root, the condition under which it is nonetheless unchanged.
    unchanged_if: HashMap<NodeId, NodeId>,
    /// Pays for folding.
    fuel: usize,
}

struct Facts {
    chain: u16,
    /// It may be, or hold, an object that is not plain data.
    opaque: bool,
    roots: Vec<NodeId>,
}

impl Graph {
    pub fn new() -> Self {
        let mut graph =
            Self { plan: Plan::default(), facts: Vec::new(), unchanged_if: HashMap::new(), fuel: FUEL_BASE };
        for flag in [false, true] {
            graph.constant(flag.into());
        }
        graph
    }

    pub fn refuel(&mut self, bytes: usize) {
        self.fuel += bytes * FUEL_PER_BYTE;
        self.plan.weight += bytes;
    }

    pub fn into_plan(mut self) -> Plan {
        self.plan.weight +=
            self.plan.nodes.len() * 2 * size_of::<Node>() + self.plan.sites.len() * 2 * size_of::<Site>();
        self.plan.weight +=
            self.plan.loads.iter().map(|load| 2 * size_of_val(load) + size_of_val(&*load.path)).sum::<usize>();
        self.plan
    }

    pub fn constant(&mut self, value: Value) -> NodeId {
        self.push(Node::Const(value.into()), Vec::new())
    }

    pub fn unknown(&mut self) -> NodeId {
        self.push(Node::Unknown, Vec::new())
    }

    pub fn value(&self, node: NodeId) -> Option<&Value> {
        self.held(node).map(Held::value)
    }

    pub fn is_opaque(&self, node: NodeId) -> bool {
        self.facts[node.0].opaque
    }

    fn held(&self, node: NodeId) -> Option<&Held> {
        if let Node::Const(held) = &self.plan.nodes[node.0] { Some(held) } else { None }
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        if let Some(same) = self.simplify(&node) {
            return same;
        }
        let mut roots = self.roots_of(&node);
        if roots.len() > MAX_ROOTS {
            // Too many to follow, so they all count as changed. The value itself is still good until its next use.
            roots.drain(..).for_each(|root| _ = self.unchanged_if.insert(root, FALSE));
            roots.push(FALSE);
            self.unchanged_if.insert(FALSE, FALSE);
        }
        let too_deep = node.operands().iter().any(|operand| self.facts[operand.0].chain >= MAX_CHAIN);
        let node = match self.fold(&node) {
            Some(held) if !held.value().is_container() => return self.push(Node::Const(held), Vec::new()),
            Some(held) => Node::Const(held),
            None if too_deep || matches!(node, Node::Apply(Op::Other | Op::Fresh, _)) => Node::Unknown,
            None => node,
        };
        self.push(node, roots)
    }

    fn push(&mut self, node: Node, roots: Vec<NodeId>) -> NodeId {
        let chain = node.operands().iter().map(|operand| self.facts[operand.0].chain).max().unwrap_or(0) + 1;
        let parts = match &node {
            Node::Select([_, arms @ ..]) => arms,
            Node::Intact(operands) => &operands[..1],
            _ => node.operands(),
        };
        let opaque = matches!(node, Node::Unknown) || parts.iter().any(|part| self.is_opaque(*part));
        self.facts.push(Facts { chain, opaque, roots });
        self.plan.nodes.push(node);
        NodeId(self.plan.nodes.len() - 1)
    }

    fn roots_of(&self, node: &Node) -> Vec<NodeId> {
        let (shared, own): (&[NodeId], _) = match node {
            Node::Inputs | Node::Result(_) => (&[], true),
            Node::Apply(op, operands) if op.may_alias() => (operands, matches!(op, Op::List | Op::Dict)),
            Node::Select([_, arms @ ..]) => (arms, false),
            Node::Intact([value, _]) => (std::slice::from_ref(value), false),
            _ => (&[], false),
        };
        let mut roots: Vec<_> = shared.iter().flat_map(|operand| &self.facts[operand.0].roots).copied().collect();
        roots.sort_unstable();
        roots.dedup();
        // A display that holds containers is tracked under their roots, so nesting adds none.
        if own && roots.is_empty() {
            roots.push(NodeId(self.plan.nodes.len()));
        }
        roots
    }

    /// An existing node with the same meaning.
    fn simplify(&self, node: &Node) -> Option<NodeId> {
        let flag = |flag| if flag { TRUE } else { FALSE };
        match *node {
            Node::Truth(value) => self.value(value).map(|value| flag(ops::truth(value))),
            Node::Immutable(value) => self.value(value).map(|value| flag(!value.is_container())),
            Node::Succeeds(value) => self.value(value).map(|_| TRUE),
            Node::Not(test @ (TRUE | FALSE)) => Some(flag(test == FALSE)),
            Node::And([FALSE, _] | [_, FALSE]) => Some(FALSE),
            Node::Or([TRUE, _] | [_, TRUE]) => Some(TRUE),
            Node::And([TRUE, other] | [other, TRUE]) | Node::Or([FALSE, other] | [other, FALSE]) => Some(other),
            Node::Select([TRUE, value, _] | [FALSE, _, value]) | Node::Intact([value, TRUE]) => Some(value),
            Node::Select([_, left, right]) if left == right => Some(left),
            _ => None,
        }
    }

    fn fold(&mut self, node: &Node) -> Option<Held> {
        let Node::Apply(op, operands) = node else { return None };
        let operands = operands.iter().map(|operand| self.held(*operand).cloned()).collect::<Option<Vec<_>>>()?;
        let before = self.fuel;
        let folded = ops::apply(*op, &operands, &mut self.fuel);
        self.plan.weight += before - self.fuel;
        folded
    }

    /// Records that unknown code has been given a value.
    pub fn taint(&mut self, node: NodeId) {
        let roots = self.facts[node.0].roots.clone();
        if roots.is_empty() {
            return;
        }
        let harmless = self.add(Node::Immutable(node));
        for root in roots {
            let before = self.unchanged_if.get(&root).copied().unwrap_or(TRUE);
            let after = self.add(Node::And([before, harmless]));
            self.unchanged_if.insert(root, after);
        }
    }

    /// A value as it is now, given all that has been tainted since it was computed.
    pub fn as_of_now(&mut self, node: NodeId) -> NodeId {
        let roots = &self.facts[node.0].roots;
        let conditions: Vec<_> = roots.iter().filter_map(|root| self.unchanged_if.get(root).copied()).collect();
        let unchanged = conditions.into_iter().fold(TRUE, |all, condition| self.add(Node::And([all, condition])));
        self.add(Node::Intact([node, unchanged]))
    }
}
