//! A tool as a model reads it: a typed signature and a docstring.
//!
//! Invariant: whatever a description or a schema holds, a stub is valid Python in which that text stays text.

use std::fmt::Write;

use pysolate_abi::Value;

use crate::ToolDef;
use crate::schema::Types;

/// What `help` and `inspect` show of a tool.
#[derive(Debug)]
#[non_exhaustive]
pub struct Signature {
    /// Each parameter's name, its annotation and, unless it is required, the text of its default. Any
    /// `**kwargs` comes last.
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
        let schema = self.schema.as_deref();
        let mut notes = String::new();
        let mut params = Vec::new();
        let mut after_optional = false;
        for param in &self.params {
            let hint = format!("{}_{}", self.name, param.name);
            let own = schema.and_then(|schema| Some((schema.as_value(), schema.of(&param.key)?)));
            let annotation = own.map_or("Any".into(), |(root, own)| types.annotation(root, own, &hint));
            let field = |keyword| own.and_then(|(_, own)| own.get(keyword));
            let default = || field("default").map_or("...".into(), Value::to_string);
            // The guest's `inspect` takes every parameter as positional, so there all that follow a default need one.
            let default = if param.required { after_optional.then(|| "<required>".into()) } else { Some(default()) };
            after_optional |= !param.required;
            params.push((param.name.to_string(), annotation, default));
            if let Some(note) = own.and_then(|(root, own)| types.note(root, own)) {
                let _ = write!(notes, "\n    {}: {note}", param.name);
            }
        }
        if let Some((root, others)) = schema.and_then(|schema| Some((schema.as_value(), schema.of_others()?))) {
            let mut name = String::from("kwargs");
            while self.params.iter().any(|param| *param.name == name) {
                name.push('_');
            }
            params.push((format!("**{name}"), types.annotation(root, others, &format!("{}_{name}", self.name)), None));
        }
        let heading = if notes.is_empty() { "" } else { "\n\nArgs:" };
        let hint = format!("{}_result", self.name);
        Signature {
            params,
            returns: self.returns.as_ref().map_or("Any".into(), |schema| types.annotation(schema, schema, &hint)),
            docstring: format!("{}{heading}{notes}", dedent(&self.description)).trim().to_owned(),
        }
    }

    /// Its `def`. What its contract means to a program is added if it is to have `remarks`.
    pub(crate) fn stub(&self, Signature { params, returns, docstring }: &Signature, remarks: bool) -> String {
        let all = [
            (self.contract.approval, "A person must approve each call. A refusal raises ToolError."),
            (self.contract.ends_run, "A call ends the program, with its result as the value."),
        ];
        let applying = all.into_iter().filter(|(applies, _)| *applies && remarks);
        let docstring = applying.fold(docstring.clone(), |text, (_, remark)| format!("{text}\n\n{remark}"));
        let params = params.iter().enumerate().map(|(at, (name, annotation, default))| match default {
            Some(default) if !self.params[at].required => format!("{name}: {annotation} = {default}"),
            _ => format!("{name}: {annotation}"),
        });
        let mut params: Vec<_> = params.collect();
        if let Some(first) = self.params.iter().position(|param| param.keyword_only) {
            params.insert(first, "*".into());
        }
        let body = match docstring.trim_start() {
            "" => " ...\n".into(),
            text => format!("\n{}", indent(&quoted(text))),
        };
        format!("def {}({}) -> {returns}:{body}", self.verb(), params.join(", "))
    }
}

/// Text as a docstring.
pub(crate) fn quoted(text: &str) -> String {
    let mut text = text.replace('\\', "\\\\").replace("\"\"\"", "\\\"\\\"\\\"");
    text.retain(|letter| !letter.is_control() || matches!(letter, '\n' | '\t'));
    let end = if text.contains('\n') || text.ends_with('"') { "\n" } else { "" };
    format!("\"\"\"{text}{end}\"\"\"\n")
}

pub(crate) fn indent(text: &str) -> String {
    text.lines().map(|line| if line.is_empty() { "\n".into() } else { format!("    {line}\n") }).collect()
}

/// Servers send their functions' docstrings with the source's indentation.
pub(crate) fn dedent(text: &str) -> String {
    let margin = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let least = text.lines().skip(1).filter(|line| !line.trim().is_empty()).map(margin).min().unwrap_or(0);
    let lines: Vec<_> = text.lines().map(|line| line[margin(line).min(least)..].trim_end()).collect();
    lines.join("\n").trim().to_owned()
}
