//! The checked, immutable list of tools that runs are given.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use pysolate_abi::ToolId;

use crate::{DefinitionError, ToolDef};

/// Tools with distinct names and contracts that they can honour.
#[derive(Debug, Default)]
pub struct Toolset {
    tools: Vec<ToolDef>,
    ids: HashMap<Arc<str>, ToolId>,
    namespaces: HashSet<String>,
}

impl Toolset {
    /// Checks each tool, and that no name is used twice.
    pub fn new(tools: Vec<ToolDef>) -> Result<Self, DefinitionError> {
        let mut ids = HashMap::new();
        for (id, tool) in (0..).map(ToolId).zip(&tools) {
            tool.check()?;
            if ids.insert(tool.name.clone(), id).is_some() {
                return Err(tool.error(None, "two tools have this name; rename one"));
            }
        }
        let dotted = tools.iter().filter(|tool| tool.name.contains('.'));
        let namespaces: HashSet<_> = dotted.map(|tool| tool.global().to_owned()).collect();
        if let Some(tool) = tools.iter().find(|tool| namespaces.contains(&*tool.name)) {
            return Err(tool.error(None, "a group of tools has this name too; rename one"));
        }
        Ok(Self { tools, ids, namespaces })
    }

    /// Whether some tool is named `name.verb`.
    pub fn is_namespace(&self, name: &str) -> bool {
        self.namespaces.contains(name)
    }

    /// Each global that a program is given, with the tools that it leads to.
    pub fn globals(&self) -> Vec<(&str, Vec<ToolId>)> {
        let (mut globals, mut places) = (Vec::new(), HashMap::new());
        for (id, tool) in (0..).map(ToolId).zip(&self.tools) {
            let place = *places.entry(tool.global()).or_insert_with(|| {
                globals.push((tool.global(), Vec::new()));
                globals.len() - 1
            });
            globals[place].1.push(id);
        }
        globals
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
