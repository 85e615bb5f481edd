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
            if let Some(note) = field("description").and_then(Value::as_str) {
                let _ = write!(notes, "\n    {}: {}", param.name, one_line(note));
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

    fn stub(&self, types: &mut Types) -> String {
        let Signature { params, returns, mut docstring } = self.signature(types);
        let remarks = [
            (self.contract.approval, "A person must approve each call. A refusal raises ToolError."),
            (self.contract.ends_run, "A call ends the program, with its result as the value."),
        ];
        for (_, remark) in remarks.into_iter().filter(|(applies, _)| *applies) {
            docstring = format!("{docstring}\n\n{remark}").trim_start().into();
        }
        let params = params.iter().enumerate().map(|(at, (name, annotation, default))| match default {
            Some(default) if !self.params[at].required => format!("{name}: {annotation} = {default}"),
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
    /// One line for each tool, in as much detail as fits `room` bytes. Names that do not fit come past that.
    pub fn summary(&self, room: usize) -> String {
        let signatures: Vec<_> = self.iter().map(|tool| (tool, tool.signature(&mut Types::default()))).collect();
        let write = |typed: bool, described: bool| {
            let line = |(tool, signature): &(&ToolDef, Signature)| {
                let mut params: Vec<_> = signature
                    .params
                    .iter()
                    .enumerate()
                    .map(|(at, (name, annotation, _))| {
                        let optional =
                            if tool.params.get(at).is_some_and(|param| !param.required) { "=..." } else { "" };
                        if typed && annotation != "Any" {
                            format!("{name}: {annotation}{optional}")
                        } else {
                            format!("{name}{optional}")
                        }
                    })
                    .collect();
                if let Some(first) = tool.params.iter().position(|param| param.keyword_only) {
                    params.insert(first, "*".into());
                }
                let returns = Some(&signature.returns).filter(|returns| typed && *returns != "Any");
                let returns = returns.map(|returns| format!(" -> {returns}")).unwrap_or_default();
                let first = tool.description.trim().lines().next().map(one_line).filter(|_| described);
                let note =
                    first.map(|line| format!("  # {}", line.split_inclusive(". ").next().unwrap_or_default().trim()));
                format!("{}({}){returns}{}\n", tool.name, params.join(", "), note.unwrap_or_default())
            };
            signatures.iter().map(line).collect::<String>()
        };
        let mut forms =
            [(true, true), (true, false), (false, false)].into_iter().map(|(typed, described)| write(typed, described));
        forms.find(|text| text.len() <= room).unwrap_or_else(|| {
            self.iter().map(|tool| format!("{}(...)", tool.name)).collect::<Vec<_>>().join(" ") + "\n"
        })
    }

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
