//! All the tools as a model reads them: in full, in brief, or only by their groups.
//!
//! Invariant: a `TypedDict` has one name in the prompt, in what a search finds and in the guest.

use std::collections::{HashMap, HashSet};

use pysolate_abi::ToolId;

use crate::schema::{Definition, Types, one_line};
use crate::stub::{dedent, indent, quoted};
use crate::{Signature, ToolDef, Toolset};

/// A server's instructions are cut here, in bytes.
const MAX_INSTRUCTIONS: usize = 8 << 10;
/// The least room that a group has in an overview.
const MIN_SHARE: usize = 60;

/// It is written once, when it is first needed.
#[derive(Debug)]
pub(crate) struct Catalogue {
    /// Each tool's, with the `TypedDict`s that it is the first to name.
    entries: Vec<(Signature, Vec<Definition>)>,
    /// Where each of those is.
    places: HashMap<String, (usize, usize)>,
}

impl Catalogue {
    pub(crate) fn signature(&self, tool: ToolId) -> &Signature {
        &self.entries[tool.index()].0
    }

    pub(crate) fn definition(&self, name: &str) -> Option<&Definition> {
        self.places.get(name).map(|&(tool, at)| &self.entries[tool].1[at])
    }
}

impl Toolset {
    pub(crate) fn catalogue(&self) -> &Catalogue {
        self.catalogue.get_or_init(|| {
            let mut types = Types::named(self.iter().map(|tool| tool.global().to_owned()));
            let entries =
                Vec::from_iter(self.iter().map(|tool| (tool.signature(&mut types), types.take_definitions())));
            let places = entries.iter().enumerate().flat_map(|(tool, (_, definitions))| {
                definitions.iter().enumerate().map(move |(at, definition)| (definition.name.clone(), (tool, at)))
            });
            Catalogue { places: places.collect(), entries }
        })
    }

    /// The keys of a `TypedDict` in the stubs, each with whether it is required.
    pub fn typed_dict(&self, name: &str) -> Option<&[(String, bool)]> {
        self.catalogue().definition(name).map(|definition| &definition.keys[..])
    }

    /// One line for each tool, in as much detail as fits `room` bytes. Names that do not fit come past that.
    pub fn summary(&self, room: usize) -> String {
        let signatures: Vec<_> = self.iter().map(|tool| (tool, tool.signature(&mut Types::plain(false)))).collect();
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
        let (mut blocks, mut written) = (Vec::new(), HashSet::new());
        for global in self.iter().map(ToolDef::global).filter(|global| written.insert(*global)) {
            let definitions = self.members(global).iter().flat_map(|id| &self.catalogue().entries[id.index()].1);
            blocks.extend(definitions.map(|definition| definition.text.clone()));
            blocks.push(self.block(global));
        }
        blocks.join("\n")
    }

    /// The stub of a tool or of a namespace.
    fn block(&self, name: &str) -> String {
        if let Some(id) = self.find(name) {
            let decorator = if name.contains('.') { "@staticmethod\n" } else { "" };
            return format!("{decorator}{}", self[id].stub(self.catalogue().signature(id), true));
        }
        let (tools, mut written) = (self.members(name).iter().map(|id| &self[*id]), HashSet::new());
        let children =
            tools.clone().map(|tool| tool.namespaces().find(|it| it.len() > name.len()).unwrap_or(&tool.name));
        let own =
            tools.filter(|tool| tool.namespaces().next_back() == Some(name)).find_map(|it| it.instructions.as_ref());
        let about = own.map(|text| quoted(&dedent(cut(text, MAX_INSTRUCTIONS))));
        let parts = about.into_iter().chain(children.filter(|child| written.insert(*child)).map(|it| self.block(it)));
        let verb = name.rsplit('.').next().unwrap_or(name);
        format!("class {verb}:\n{}", parts.map(|part| indent(&part)).collect::<Vec<_>>().join("\n"))
    }

    /// Comments of about `room` bytes: each namespace, with as much as fits of its instructions and its tools' names.
    pub fn overview(&self, room: usize) -> String {
        let (mut groups, mut places) = (Vec::<(&str, Vec<&ToolDef>)>::new(), HashMap::new());
        for tool in self.iter() {
            let name = tool.namespaces().next_back().unwrap_or_default();
            let at = *places.entry(name).or_insert(groups.len());
            groups.resize_with(groups.len().max(at + 1), || (name, Vec::new()));
            groups[at].1.push(tool);
        }
        let mut text = String::new();
        for (at, (name, tools)) in groups.iter().enumerate() {
            let left = room.saturating_sub(text.len());
            if left < MIN_SHARE {
                return format!("{text}# There are {} more namespaces.\n", groups.len() - at);
            }
            let end = text.len() + (left / (groups.len() - at)).max(MIN_SHARE);
            let name = if name.is_empty() { "In no namespace" } else { name };
            text += &format!("# {name}, {} in all.", tools.len());
            if let Some(about) = tools.iter().find_map(|tool| tool.instructions.as_ref()) {
                text += &format!(" {}", cut(&one_line(about), end.saturating_sub(text.len()) * 2 / 3));
            }
            text += "\n#  ";
            // Those of a long list are taken from all of it.
            let length: usize = tools.iter().map(|tool| tool.verb().len() + 1).sum();
            let step = length.div_ceil(end.saturating_sub(text.len()).max(1));
            for tool in tools.iter().step_by(step).filter(|tool| tool.verb().len() < left) {
                text.extend([" ", tool.verb()]);
            }
            text += if step > 1 { " and others\n" } else { "\n" };
        }
        text
    }
}

fn cut(text: &str, length: usize) -> &str {
    &text[..text.floor_char_boundary(length)]
}
