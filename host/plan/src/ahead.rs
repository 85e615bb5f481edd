//! The writes that lie between the program and a later site.

use pysolate_abi::Value;
use pysolate_contract::{Arguments, ToolDef, Toolset, Writes};

use crate::plan::{NodeId, Plan, Site, Start};

#[derive(Default)]
pub(crate) struct WritesAhead {
    /// Sites whose arguments have yet to be looked at, and whether each is only possible.
    passed: Vec<(usize, bool)>,
    all: Writes,
    certain: Writes,
    /// The earliest of the conditions under which the others are reached.
    doubt: Option<NodeId>,
}

impl WritesAhead {
    pub fn is_empty(&self) -> bool {
        self.passed.is_empty() && self.all.is_empty()
    }

    pub fn pass(&mut self, index: usize, site: &Site, is_sure: bool) {
        let is_possible = !is_sure && !matches!(site.start, Start::Unordered(_));
        self.passed.push((index, is_possible));
        if is_possible {
            self.doubt = Some(self.doubt.map_or(site.reach, |doubt| doubt.min(site.reach)));
        }
    }

    /// The site of the write that a read must wait for. A guess does not wait for one in a branch that it is not in.
    pub fn awaited_by(
        &mut self,
        (plan, tools): (&Plan, &Toolset),
        (read, args, may_guess): (&Site, &Arguments, bool),
        mut scalar: impl FnMut(NodeId) -> Value,
    ) -> Option<usize> {
        for (index, is_possible) in self.passed.drain(..) {
            let (site, tool) = (&plan.sites[index], &tools[plan.sites[index].tool]);
            let args = site.bind_partly(tool, &mut scalar);
            self.all.add(tool, args.as_ref(), index);
            if !is_possible {
                self.certain.add(tool, args.as_ref(), index);
            }
        }
        // A branch's condition is made after that of the code around it.
        let is_outside = may_guess && self.doubt.is_some_and(|doubt| read.reach < doubt);
        if is_outside { &self.certain } else { &self.all }.awaited_by(&tools[read.tool], args)
    }
}

impl Site {
    /// Its arguments, as far as `scalar` knows them.
    pub(crate) fn bind_partly(&self, tool: &ToolDef, mut scalar: impl FnMut(NodeId) -> Value) -> Option<Arguments> {
        let positional = self.positional.iter().map(|node| scalar(*node)).collect();
        tool.bind_partly(positional, self.keywords.iter().map(|(name, it)| (name.to_string(), scalar(*it))).collect())
    }
}
