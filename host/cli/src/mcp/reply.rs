//! A run's result, as text for a model and as data for a program.
//!
//! Invariant: whatever is cut says so, and no number is rounded.

use pysolate::{RunResult, Status, Value};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value as Json, json};

/// The schema of the structured result.
pub fn schema() -> Json {
    let properties = json!({
        "status": { "type": "string", "enum": ["ok", "error", "limit", "cancelled"] },
        "exit_code": { "type": "integer" },
        "stdout": { "type": "string" },
        "stderr": { "type": "string" },
        "value": { "description": "The value of the last expression: as JSON where it has that form, else its repr." },
        "error": { "type": ["object", "null"] },
        "limit": { "type": ["object", "null"] },
        "elapsed_ms": { "type": "number" },
    });
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|properties| properties.keys()).collect();
    json!({ "type": "object", "properties": properties, "required": required })
}

/// The reply when no program ran.
pub fn refusal(problem: &str) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(problem)])
}

/// `most` bounds each of the output, the error output and the value.
pub fn of(result: &RunResult, most: usize) -> CallToolResult {
    let [stdout, stderr] = [&result.stdout, &result.stderr].map(|bytes| cut(&String::from_utf8_lossy(bytes), most));
    let literal = result.value.as_str().map_or_else(|| result.value.to_string(), str::to_owned);
    let shown = cut(&literal, most);
    let value = if literal.len() <= most && fits_json(&result.value, 0) { json!(result.value) } else { json!(shown) };
    let ending = match (&result.limit, &result.error) {
        (Some(limit), _) => limit.message.clone(),
        (_, Some(error)) if !error.reported => format!("{}: {}", error.kind, error.message),
        _ if result.status != Status::Ok && stderr.is_empty() => format!("exit status {}", result.exit_code),
        _ => String::new(),
    };

    let mut text = stdout.clone();
    let shown = (result.value != Value::None).then_some(&shown);
    let [errors, ending] = [&stderr, &ending].map(|part| (!part.is_empty()).then_some(part));
    for (label, part) in [("stderr", errors), ("value", shown), ("stopped", ending)] {
        if let Some(part) = part {
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            text += &format!("{gap}[{label}]\n{part}");
        }
    }
    if text.is_empty() {
        text += "The program printed nothing, and its last statement has no value.";
    }

    let content = vec![ContentBlock::text(text)];
    let mut reply =
        if result.status == Status::Ok { CallToolResult::success(content) } else { CallToolResult::error(content) };
    reply.structured_content = Some(json!({
        "status": result.status,
        "exit_code": result.exit_code,
        "stdout": stdout,
        "stderr": stderr,
        "value": value,
        "error": result.error,
        "limit": result.limit,
        "elapsed_ms": result.elapsed_ms,
    }));
    reply
}

/// Whether rmcp can write the value exactly, and a client's parser read it.
fn fits_json(value: &Value, depth: usize) -> bool {
    const DEEPEST: usize = 100;
    match value {
        Value::BigInt(number) => u64::try_from(number).is_ok(),
        Value::List(items) => depth < DEEPEST && items.iter().all(|item| fits_json(item, depth + 1)),
        Value::Dict(entries) => depth < DEEPEST && entries.iter().all(|(_, item)| fits_json(item, depth + 1)),
        _ => true,
    }
}

/// Leaves out the middle, since a traceback ends with what matters.
fn cut(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(most / 2), text.ceil_char_boundary(text.len() - most / 2));
    format!("{}\n[{} bytes left out; print less, or raise --max-reply]\n{}", &text[..head], tail - head, &text[tail..])
}
