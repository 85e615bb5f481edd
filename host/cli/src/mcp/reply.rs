//! A run's result, as text for a model and as data for a program.
//!
//! Invariant: whatever is cut says so, and no number is rounded.

use pysolate::{EffectState, LimitReached, ProgramError, RunResult, Status, Value};
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::images::Images;

/// The part of a run's result that a model needs.
#[derive(Serialize, JsonSchema)]
struct Reply<'a> {
    status: Status,
    exit_code: u8,
    stdout: String,
    stderr: String,
    /// The text of each thing that it displayed. The images are blocks of the content.
    outputs: String,
    /// The value of the last expression, as JSON. A part that has no such form is text.
    value: Json,
    error: &'a Option<ProgramError>,
    limit: &'a Option<LimitReached>,
    /// What a run that failed had already done, and an earlier cell that was cancelled.
    effects: String,
    /// Whether its session goes on from what it did.
    kept: bool,
    /// The files that it made or changed in a session, one to a line.
    files: String,
    elapsed_ms: f64,
}

/// The schema of the structured result. Some clients follow no reference, and refuse a format that they don't know.
pub fn schema() -> Json {
    let plain = |settings: &mut SchemaSettings| settings.inline_subschemas = true;
    let formats = schemars::transform::RestrictFormats::default();
    let generator = SchemaSettings::default().for_serialize().with(plain).with_transform(formats).into_generator();
    let mut schema = generator.into_root_schema_for::<Reply<'_>>();
    schema.remove("$schema");
    schema.into()
}

/// The reply when no program ran.
pub fn refusal(problem: &str) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(problem)])
}

/// `most` bounds each of the output, the error output and the value.
pub fn of(result: &RunResult, is_cell: bool, most: usize) -> CallToolResult {
    let [stdout, stderr] = [&result.stdout, &result.stderr].map(|bytes| cut(&String::from_utf8_lossy(bytes), most));
    let mut images = Images::default();
    let outputs = cut(&result.outputs.iter().map(|output| images.of_output(output) + "\n").collect::<String>(), most);
    let value = images.of_value(&result.value);
    let literal = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let shown = cut(&literal, most);
    let value = if literal.len() <= most { json!(for_clients(&value, 0)) } else { json!(shown) };
    let mut ending = match (&result.limit, &result.error) {
        (Some(limit), _) => limit.message.clone(),
        (_, Some(error)) if !error.reported => format!("{}: {}", error.kind, error.message),
        _ if result.status != Status::Ok && stderr.is_empty() => format!("exit status {}", result.exit_code),
        _ => String::new(),
    };
    if is_cell && !result.kept {
        ending = format!("{ending}\nThe session is as it was before this program.").trim_start().into();
    }
    let files =
        cut(&result.files.iter().map(|it| format!("{:?} ({} bytes)\n", it.path, it.bytes)).collect::<String>(), most);

    let mut text = stdout.clone();
    let shown = (result.value != Value::None).then_some(&shown);
    let effects = cut(&effects(result), most);
    let [displayed, errors, ending, listed, written] =
        [&outputs, &stderr, &ending, &effects, &files].map(|part| (!part.is_empty()).then_some(part));
    for (label, part) in [
        ("outputs", displayed),
        ("stderr", errors),
        ("value", shown),
        ("files", written),
        ("stopped", ending),
        ("effects", listed),
    ] {
        if let Some(part) = part {
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            text += &format!("{gap}[{label}]\n{part}");
        }
    }
    if text.is_empty() {
        text += "The program printed nothing, and its last statement has no value.";
    }

    let content = [ContentBlock::text(text)].into_iter().chain(images.0).collect();
    let mut reply =
        if result.status == Status::Ok { CallToolResult::success(content) } else { CallToolResult::error(content) };
    let RunResult { status, exit_code, ref error, ref limit, kept, elapsed_ms, .. } = *result;
    let data =
        Reply { status, exit_code, stdout, stderr, outputs, value, error, limit, effects, kept, files, elapsed_ms };
    reply.structured_content = Some(json!(data));
    reply
}

/// What a model must not do again as it fixes a program that failed.
fn effects(result: &RunResult) -> String {
    const MAX_ARGUMENTS: usize = 200;
    let line = |tool: &str, args: &Value, line: u32, effect: Option<EffectState>| {
        let state = if effect? == EffectState::Done { "took effect" } else { "may have taken effect" };
        let arguments = args.to_string();
        let shown = &arguments[..arguments.floor_char_boundary(MAX_ARGUMENTS)];
        let rest = if shown.len() < arguments.len() { "..." } else { "" };
        Some(format!("line {line}: {tool}({shown}{rest}) {state}\n"))
    };
    let has_failed = result.status != Status::Ok;
    let earlier = result.interrupted.iter().filter_map(|it| line(&it.tool, &it.args, it.line, it.effect));
    let own = result.calls.iter().filter(|_| has_failed).filter_map(|it| line(&it.tool, &it.args, it.line, it.effect));
    let calls = earlier.map(|line| format!("in an earlier program that was cancelled, {line}")).chain(own);
    let files = (has_failed && result.wrote_files).then(|| "files in a writable folder were changed\n".to_owned());
    match calls.chain(files).collect::<String>() {
        none if none.is_empty() => none,
        listed => format!("These are not undone, so do not repeat them:\n{listed}"),
    }
}

/// The value, with its literal in place of each part that rmcp would round or a client's parser refuse.
fn for_clients(value: &Value, depth: usize) -> Value {
    const DEEPEST: usize = 100;
    match value {
        Value::BigInt(number) if u64::try_from(number).is_err() => value.to_string().into(),
        Value::List(_) | Value::Dict(_) if depth == DEEPEST => value.to_string().into(),
        Value::List(items) => items.iter().map(|item| for_clients(item, depth + 1)).collect(),
        Value::Dict(entries) => {
            Value::Dict(entries.iter().map(|(key, item)| (key.clone(), for_clients(item, depth + 1))).collect())
        }
        leaf => leaf.clone(),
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
