//! A tool as a model reads it: a typed signature and a docstring.
//!
//! Invariant: whatever a description or a schema holds, a stub is valid Python in which that text stays text.

use std::collections::HashSet;
use std::fmt::Write;

use pysolate_abi::Value;

use crate::schema::{Types, one_line};
use crate::{ToolDef, Toolset};

/// What `help` and `inspect` show of a tool.
#[derive(Debug)]
#[non_exhaustive]
pub struct Signature {
    /// Each parameter's name, its annotation and, unless it is required, the text of its default.
    pub params: Vec<(String, String, Option<String>)>,
    /// The result's annotation.
    pub returns: String,
    /// The description, and the parameters' own.
    pub docstring: String,
}

impl ToolDef {
    /// The signature, with its objects written as `types` says.
    #[doc(hidden)]
    pub fn signature(&self, types: &mut Types) -> Signature {
        let schema = self.schema.as_deref().map(|schema| (schema.as_value(), schema.finder()));
        let mut notes = String::new();
        let mut params = Vec::new();
        let mut after_optional = false;
        for param in &self.params {
            let hint = format!("{}_{}", self.name, param.name);
            let own = schema.as_ref().and_then(|(root, own)| Some((*root, own(param)?)));
            let annotation = own.map_or("Any".into(), |(root, own)| types.annotation(root, own, &hint));
            let field = |keyword| own.and_then(|(_, own)| own.get(keyword));
            let default = || field("default").map_or("...".into(), Value::to_string);
            // The guest's `inspect` takes every parameter as positional, so there all that follow a default need one.
            let default = if param.required { after_optional.then(|| "<required>".into()) } else { Some(default()) };
            after_optional |= !param.required;
            params.push((param.name.to_string(), annotation, default));
            if let Some(note) = field("description").and_then(Value::as_str) {
                let _ = write!(notes, "\n    {}: {}", param.name, one_line(note));
            }
        }
        let heading = if notes.is_empty() { "" } else { "\n\nArgs:" };
        let hint = format!("{}_result", self.name);
        Signature {
            params,
            returns: self.returns.as_ref().map_or("Any".into(), |schema| types.annotation(schema, schema, &hint)),
            docstring: format!("{}{heading}{notes}", dedent(&self.description)).trim().to_owned(),
        }
    }

    fn stub(&self, types: &mut Types) -> String {
        let Signature { params, returns, docstring } = self.signature(types);
        let params = params.iter().zip(&self.params).map(|((name, annotation, default), param)| match default {
            Some(default) if !param.required => format!("{name}: {annotation} = {default}"),
            _ => format!("{name}: {annotation}"),
        });
        let mut params: Vec<_> = params.collect();
        if let Some(first) = self.params.iter().position(|param| param.keyword_only) {
            params.insert(first, "*".into());
        }
        let name = self.name.split_once('.').map_or(&*self.name, |(_, verb)| verb);
        let head = format!("def {name}({}) -> {returns}:", params.join(", "));
        let mut text = docstring.replace('\\', "\\\\").replace("\"\"\"", "\\\"\\\"\\\"");
        text.retain(|letter| !letter.is_control() || matches!(letter, '\n' | '\t'));
        let body = match &*text {
            "" => " ...\n".into(),
            _ if text.contains('\n') || text.ends_with('"') => {
                format!("\n{}", indent(&format!("\"\"\"{text}\n\"\"\"")))
            }
            _ => format!("\n    \"\"\"{text}\"\"\"\n"),
        };
        head + &body
    }
}

impl Toolset {
    /// Python stubs of every tool. A namespace is a class of static methods.
    pub fn stubs(&self) -> String {
        let mut types = Types::named(self.iter().map(|tool| tool.global().to_owned()));
        let mut blocks = Vec::new();
        let mut written = HashSet::new();
        for global in self.iter().map(ToolDef::global).filter(|global| written.insert(*global)) {
            let stubs: Vec<_> = self.members(global).iter().map(|&id| self[id].stub(&mut types)).collect();
            blocks.extend(types.take_definitions());
            blocks.push(match self.find(global) {
                Some(_) => stubs.concat(),
                None => {
                    let methods: Vec<_> = stubs.iter().map(|stub| indent(&format!("@staticmethod\n{stub}"))).collect();
                    format!("class {global}:\n{}", methods.join("\n"))
                }
            });
        }
        blocks.join("\n")
    }
}

fn indent(text: &str) -> String {
    text.lines().map(|line| if line.is_empty() { "\n".into() } else { format!("    {line}\n") }).collect()
}

/// Servers send their functions' docstrings with the source's indentation.
fn dedent(text: &str) -> String {
    let margin = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let least = text.lines().skip(1).filter(|line| !line.trim().is_empty()).map(margin).min().unwrap_or(0);
    let lines: Vec<_> = text.lines().map(|line| line[margin(line).min(least)..].trim_end()).collect();
    lines.join("\n").trim().to_owned()
}
