//! The checked, immutable list of tools that runs are given.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use pysolate_abi::ToolId;

use crate::catalogue::Catalogue;
use crate::search::Index;
use crate::{DefinitionError, ToolDef};

/// Tools with distinct names and contracts that they can honour.
#[derive(Debug, Default)]
pub struct Toolset {
    tools: Vec<ToolDef>,
    ids: HashMap<Arc<str>, ToolId>,
    /// By each tool's name, and by each namespace's.
    globals: HashMap<Arc<str>, Vec<ToolId>>,
    pub(crate) catalogue: OnceLock<Catalogue>,
    pub(crate) index: OnceLock<Index>,
    /// By the last part of their names.
    pub(crate) verbs: OnceLock<HashMap<Box<str>, Vec<ToolId>>>,
    has_client_tools: bool,
    has_total_tools: bool,
    needs_approvals: bool,
}

impl Toolset {
    /// Checks each tool, and that no name is used twice.
    pub fn new(tools: Vec<ToolDef>) -> Result<Self, DefinitionError> {
        let mut ids = HashMap::new();
        for (id, tool) in (0..).map(ToolId).zip(&tools) {
            tool.check_as_recorded()?;
            if ids.insert(tool.name.clone(), id).is_some() {
                return Err(tool.error(None, ("two tools have this name", "rename one")));
            }
        }
        let mut globals = HashMap::<_, Vec<_>>::new();
        for (id, tool) in (0..).map(ToolId).zip(&tools) {
            tool.namespaces().chain([&*tool.name]).for_each(|name| globals.entry(name.into()).or_default().push(id));
        }
        if let Some(tool) = tools.iter().find(|tool| globals.get(&tool.name).is_some_and(|members| members.len() > 1)) {
            return Err(tool.error(None, ("a group of tools has this name too", "rename one")));
        }
        let has_client_tools = tools.iter().any(|tool| tool.tool.is_client());
        let needs_approvals = tools.iter().any(|tool| tool.contract.approval);
        let has_total_tools = tools.iter().any(|tool| tool.contract.total);
        Ok(Self { tools, ids, globals, has_client_tools, has_total_tools, needs_approvals, ..Self::default() })
    }

    /// Whether a session's caller executes any of them.
    pub fn has_client_tools(&self) -> bool {
        self.has_client_tools
    }

    /// Whether any cannot fail.
    pub fn has_total_tools(&self) -> bool {
        self.has_total_tools
    }

    /// Their names in order, with spaces between.
    pub fn names(&self) -> String {
        self.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(" ")
    }

    /// Whether a person must agree to the calls of any.
    pub fn needs_approvals(&self) -> bool {
        self.needs_approvals
    }

    /// The tools that a name, `GROUP.*` or `*` stands for.
    pub fn matching(&self, pattern: &str) -> Vec<ToolId> {
        match pattern.strip_suffix(".*") {
            Some(group) if self.is_namespace(group) => self.members(group).to_vec(),
            _ if pattern == "*" => (0..self.tools.len() as u32).map(ToolId).collect(),
            _ => self.find(pattern).into_iter().collect(),
        }
    }

    /// Whether some tool is named `name.verb`, or lies deeper in it.
    pub fn is_namespace(&self, name: &str) -> bool {
        self.globals.contains_key(name) && !self.ids.contains_key(name)
    }

    /// The tools that a name leads to: itself, or those in a namespace.
    pub fn members(&self, global: &str) -> &[ToolId] {
        self.globals.get(global).map_or(&[], Vec::as_slice)
    }

    /// The tool with an id that may have come from the guest.
    pub fn get(&self, id: ToolId) -> Option<&ToolDef> {
        self.tools.get(id.index())
    }

    /// The id of the tool with this name.
    pub fn find(&self, name: &str) -> Option<ToolId> {
        self.ids.get(name).copied()
    }

    /// Every tool, in the order of its id.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &ToolDef> {
        self.tools.iter()
    }
}

impl std::ops::Index<ToolId> for Toolset {
    type Output = ToolDef;

    fn index(&self, id: ToolId) -> &ToolDef {
        &self.tools[id.index()]
    }
}
