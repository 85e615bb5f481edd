//! What each value depends on, and so which calls a plan cannot be sure to start.

use pysolate_contract::Toolset;

use crate::ops::{self, Op};
use crate::plan::{Node, NodeId, Plan, SiteId, Start};

#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    /// Only Python can compute it.
    pub interpreter: bool,
    /// The Host can compute it from some values, and not from others.
    luck: bool,
    /// The last site whose result it needs.
    pub result: Option<SiteId>,
}

impl Needs {
    pub fn and(self, other: Self) -> Self {
        let (interpreter, luck) = (self.interpreter || other.interpreter, self.luck || other.luck);
        Self { interpreter, luck, result: self.result.max(other.result) }
    }
}

impl Plan {
    /// What each node needs.
    pub(crate) fn needs(&self) -> Vec<Needs> {
        let mut all: Vec<Needs> = Vec::with_capacity(self.nodes.len());
        let is_constant = |node: &NodeId| matches!(self.nodes[node.0], Node::Const(_));
        for node in &self.nodes {
            let operands = node.operands().iter().fold(Needs::default(), |needs, operand| needs.and(all[operand.0]));
            all.push(match node {
                Node::Unknown => Needs { interpreter: true, ..operands },
                Node::Result(site) => Needs { result: Some(*site), ..operands },
                // A container that was surely handed to unknown code is lost. Any other may well turn out intact.
                Node::Intact([value, unchanged]) => {
                    let lost = is_constant(value) && is_constant(unchanged);
                    all[value.0].and(Needs { interpreter: lost, luck: true, result: None })
                }
                Node::Apply(Op::Index | Op::Get | Op::List | Op::Dict | Op::Format | Op::Add | Op::Not, _) => operands,
                Node::Apply(..) => Needs { luck: true, ..operands },
                _ => operands,
            });
        }
        all
    }

    /// Whether a site's calls could start early, and it may take running the program to start them.
    pub(crate) fn is_left_to_scout(&self, id: SiteId, needs: &[Needs], tools: &Toolset) -> bool {
        let site = &self.sites[id.0];
        let dead = matches!(&self.nodes[site.reach.0], Node::Const(reach) if !ops::truth(reach.value()));
        match site.start {
            Start::Unordered(_) => !dead && tools[site.tool].contract.starts_early(),
            // A scout starts only once an earlier call is waited for.
            Start::Early { guess } if !dead && (id.0 > 0 || !self.escaped.is_empty()) => {
                let mut required = site.arguments().chain((!guess).then_some(site.reach));
                required.any(|node| needs[node.0].interpreter || needs[node.0].luck)
            }
            _ => false,
        }
    }

    pub(crate) fn last_needed(&self, needs: &[Needs]) -> Option<SiteId> {
        let nodes = self.sites.iter().flat_map(|site| site.arguments().chain([site.reach]));
        nodes.filter_map(|node| needs[node.0].result).max()
    }

    pub(crate) fn leaves_calls_out(&self, needs: &[Needs], tools: &Toolset) -> bool {
        !self.is_complete()
            || self.escaped.iter().any(|tool| tools[*tool].contract.starts_early())
            || (0..self.sites.len()).any(|index| self.is_left_to_scout(SiteId(index), needs, tools))
    }
}
