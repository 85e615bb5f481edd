//! Checks a plan against the tools' contracts, using nothing that the analysis knows.
//!
//! A plan that passes starts only what a contract allows, reads no result before its call, repeats no site, and
//! can be evaluated without leaving its own bounds.

use pysolate_contract::{Effect, Speculation, ToolDef, Toolset};

use crate::plan::{MAX_CHAIN, Node, Plan, Sink, Site, SiteId, Start};
use crate::unreadable::Defect;

/// Checks a growing plan, each part of it once.
#[derive(Default)]
pub(crate) struct Verifier {
    /// For each node checked: its chain's length, and the last site that it depends on.
    nodes: Vec<(u16, Option<SiteId>)>,
    sites: usize,
    sinks: usize,
    loads: usize,
    next_statement: u32,
}

fn require(holds: bool, defect: Defect) -> Result<(), Defect> {
    if holds { Ok(()) } else { Err(defect) }
}

impl Verifier {
    /// Checks what has been added to the plan, whose source so far ends at `last_line`.
    pub fn check(&mut self, plan: &Plan, tools: &Toolset, last_line: u32) -> Result<(), Defect> {
        for node in &plan.nodes[self.nodes.len()..] {
            let mut facts = (1, if let Node::Result(site) = node { Some(*site) } else { None });
            for operand in node.operands() {
                let (chain, site) = *self.nodes.get(operand.0).ok_or(Defect::Undefined)?;
                facts = (facts.0.max(chain + 1), facts.1.max(site));
            }
            require(facts.0 <= MAX_CHAIN, Defect::TooDeep)?;
            self.nodes.push(facts);
        }
        for (index, site) in plan.sites.iter().enumerate().skip(self.sites) {
            require((1..=last_line).contains(&site.line), Defect::NoLine)?;
            self.check_site(plan, SiteId(index), site, tools.get(site.tool).ok_or(Defect::NoSuchTool)?)?;
        }
        for sink in &plan.sinks[self.sinks..] {
            self.check_sink(plan, sink, tools)?;
        }
        for load in &plan.loads[self.loads..] {
            require((1..=last_line).contains(&load.line), Defect::NoLine)?;
            require(load.path.iter().chain([&load.reach]).all(|node| node.0 < self.nodes.len()), Defect::Undefined)?;
        }
        (self.sites, self.sinks, self.loads) = (plan.sites.len(), plan.sinks.len(), plan.loads.len());
        Ok(())
    }

    fn check_site(&self, plan: &Plan, id: SiteId, site: &Site, tool: &ToolDef) -> Result<(), Defect> {
        for node in site.arguments().chain([site.reach]) {
            let (_, last) = self.nodes.get(node.0).ok_or(Defect::Undefined)?;
            require(*last < Some(id), Defect::Undominated)?;
        }
        let contract = &tool.contract;
        let allowed = !contract.stays_in_place();
        match site.start {
            Start::Early { guess } => {
                let silent = contract.reads_early() || contract.effect == Effect::PrepareCommit;
                require(allowed && silent, Defect::Forbidden)?;
                require(!guess || contract.speculation == Speculation::Budgeted, Defect::Unbudgeted)?;
                require(fits(site, tool), Defect::Unbindable)
            }
            Start::Warm => require(allowed && contract.effect == Effect::SilentRead, Defect::Forbidden),
            Start::Unordered(_) => {
                let first = plan.unordered.get(&(site.tool, site.line));
                require(first.is_some_and(|first| *first <= id), Defect::UnmarkedRepeat)
            }
            Start::Contract | Start::BadArguments => Ok(()),
        }
    }

    fn check_sink(&mut self, plan: &Plan, sink: &Sink, tools: &Toolset) -> Result<(), Defect> {
        let site = plan.sites.get(sink.site.0).ok_or(Defect::Undefined)?;
        let contract = &tools[site.tool].contract;
        require(contract.total && contract.effect == Effect::SilentRead, Defect::NotTotal)?;
        let unused = sink.names[0] != sink.names[1] && sink.names.iter().all(|name| !sink.touched.contains(name));
        let alone = sink.sites_after == sink.site.0 + 1 && sink.statement >= self.next_statement;
        self.next_statement = sink.statement + sink.passes + 1;
        require(unused && alone, Defect::SunkTooFar)
    }
}

/// Whether a site's arguments match its tool's parameters, whatever their values.
pub(crate) fn fits(site: &Site, tool: &ToolDef) -> bool {
    tool.takes(site.positional.len(), site.keywords.iter().map(|(name, _)| &**name))
}
