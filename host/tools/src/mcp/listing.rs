//! Collects a server's tools from all of its pages.
//!
//! Invariant: it ends, and with every tool that any page holds, or else with an error.

use std::collections::HashSet;

use pysolate_abi::Value;
use pysolate_contract::Failure;

/// How many pages may bring no new tool.
const MAX_BARREN: usize = 1000;
const MAX_TOOLS: usize = 10_000;

/// Each tool's definition, in the server's order. `fetch` gets the page at a cursor, and `limit` bounds their bytes.
pub(super) async fn collect<F: Future<Output = Result<Value, Failure>>>(
    fetch: impl Fn(Option<String>) -> F,
    limit: u64,
) -> Result<Vec<Value>, Failure> {
    let (mut tools, mut names, mut cursors) = (Vec::new(), HashSet::new(), HashSet::new());
    let (mut cursor, mut size, mut barren) = (None::<String>, 0, 0);
    while barren < MAX_BARREN {
        let page = match fetch(cursor.clone()).await {
            // Some servers mark the last page so.
            Err(_) if cursor.as_deref() == Some("") => return Ok(tools),
            page => page?,
        };
        let Some(Value::List(listed)) = page.get("tools") else {
            return Err(Failure::definite("its answer holds no list of tools"));
        };
        let known = tools.len();
        for tool in listed {
            let name = tool.get("name").and_then(Value::as_str).ok_or(Failure::definite("a tool has no name"))?;
            if names.insert(name.to_owned()) {
                size += tool.encode().map_or(0, |bytes| bytes.len());
                tools.push(tool.clone());
            }
        }
        if tools.len() > MAX_TOOLS || size as u64 > limit {
            return Err(Failure::definite(format!("it has more than {MAX_TOOLS} tools, or {limit} bytes of them")));
        }
        let Some(next) = page.get("nextCursor").and_then(Value::as_str) else { return Ok(tools) };
        // A cursor that comes round again and brings nothing new has shown all that it leads to.
        if !cursors.insert(blake3::hash(next.as_bytes())) && tools.len() == known {
            return Ok(tools);
        }
        barren += usize::from(tools.len() == known);
        cursor = Some(next.to_owned());
    }
    Err(Failure::definite(format!("the list does not end, and {MAX_BARREN} of its pages brought nothing new")))
}
