//! Stands for `mcp.rs` in a build without that feature, in which no file that names a server is accepted.

use pysolate_contract::ToolDef;

use crate::error::{ConfigError, Fault};

/// A configuration's MCP servers, of which this build has none.
#[derive(Clone, Debug, Default)]
pub struct Servers(());

#[expect(missing_docs, reason = "they do nothing")]
impl Servers {
    pub fn unconnected(&self) -> Option<&str> {
        None
    }

    pub async fn close(&self) {}

    pub(crate) fn read<G, F, S>(_: G, _: F, _: S) -> Result<Self, Fault> {
        Ok(Self(()))
    }

    pub(crate) fn reuse(&mut self, _: &Self) {}

    pub(crate) async fn connect(&mut self) -> Result<Vec<ToolDef>, ConfigError> {
        Ok(Vec::new())
    }
}
