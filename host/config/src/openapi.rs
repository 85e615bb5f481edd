//! Reads `[openapi.NAME]`. A file's operations become tools at once, and a URL's once it has been fetched.
//!
//! Invariant: an operation that cannot be expressed is left out with a warning, and fails nothing else.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::join_all;
use pysolate_contract::{Contract, Problem, ToolDef};
use pysolate_tools::openapi::{Api, Declaration, Document, Operation, Tools};

use crate::error::{ConfigError, Fault};
use crate::identity::{self, Identity};
use crate::sections::{Group, Sections};
use crate::shared::Shared;
use crate::source::File;
use crate::spelling::suggest;
use crate::table::{Entry, Table};
use crate::{contract, http};

const KEYS: [&str; 10] =
    ["spec", "url", "headers", "tags", "operations", "exclude", "reads", "rate", "timeout", "redirects"];

/// The APIs whose documents have yet to be fetched.
#[derive(Clone, Default)]
pub(crate) struct Unfetched {
    members: Vec<Member>,
    /// The configuration's file and its text.
    file: Arc<(PathBuf, String)>,
}

#[derive(Clone)]
struct Member {
    name: String,
    api: Api,
    identity: Identity,
}

impl Unfetched {
    pub(crate) fn read(
        groups: &[Group<'_>],
        file: &File<'_>,
        shared: &Shared<'_>,
        tools: &mut Vec<ToolDef>,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Fault> {
        let mut members = Vec::new();
        for group in groups.iter().filter(|group| group.kind == "openapi") {
            let member = Member::read(group, shared)?;
            match member.api.read() {
                Some(document) => tools.extend(member.define(group, document, warnings)?),
                None => members.push(member),
            }
        }
        let file = if members.is_empty() { Arc::default() } else { Arc::new((file.path.into(), file.text.into())) };
        Ok(Self { members, file })
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.members.iter().map(|member| &*member.name)
    }

    pub(crate) async fn fetch(self, warnings: &mut Vec<String>) -> Result<Vec<ToolDef>, ConfigError> {
        if self.members.is_empty() {
            return Ok(Vec::new());
        }
        let documents = join_all(self.members.iter().map(|member| member.api.fetch())).await;
        File::parse(&self.file.1, &self.file.0, &|_| None, |file| {
            let (groups, mut tools) = (Sections::read(&file.root)?.groups, Vec::new());
            for (member, document) in self.members.iter().zip(documents) {
                let group = groups.iter().find(|group| group.name == member.name).expect("it is the same file");
                tools.extend(member.define(group, document, warnings)?);
            }
            Ok(tools)
        })
    }
}

impl Member {
    fn read(group: &Group<'_>, shared: &Shared<'_>) -> Result<Self, Fault> {
        let table = group.entry.table("[openapi.NAME] above its keys")?.only(&KEYS)?;
        let mut declaration = Declaration::default();
        declaration.spec = table.require("spec", "openapi.json")?.text()?;
        declaration.url = table.read("url", Entry::text)?;
        declaration.same_origin = http::same_origin(&table)?;
        for header in http::headers(&table)? {
            declaration.headers.push((header.key, header.text()?));
        }
        let api = Api::new(declaration, shared.folder, &shared.http, shared.env)
            .map_err(|error| table.fault(Some(error.key), error.problem.about(format!("API {:?}", group.entry.key))))?;
        group.proofread()?;
        Ok(Self { name: group.name.clone(), api, identity: identity::of(&table, None, shared) })
    }

    fn define(
        &self,
        group: &Group<'_>,
        document: Result<Document, Problem>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<ToolDef>, Fault> {
        let table = group.entry.table("")?;
        let unusable = |problem: Problem| {
            table.fault(Some("spec"), problem.about(format!("the document of {:?} cannot be used", group.entry.key)))
        };
        let document = document.map_err(unusable)?;
        let (operations, skipped) = document.operations();
        warnings.extend(skipped.into_iter().map(|cause| format!("{}: {cause}", self.name)));
        let chosen = choose(&table, &operations)?;
        let count = chosen.iter().filter(|&&is_chosen| is_chosen).count();
        let mut tools = Tools::new(&self.api, &document, count).map_err(unusable)?;
        let reads = table.read("reads", contract::reads)?;
        let timeout = table.read("timeout", Entry::timeout)?.unwrap_or(contract::TIMEOUT);
        let verbs: Vec<_> = operations.iter().map(|operation| &*operation.name).collect();
        group.adjust(&verbs, |index, name, layers| {
            let operation = &operations[index];
            if !chosen[index] {
                return Ok(None);
            }
            let promised = reads.clone().filter(|_| operation.reads()).unwrap_or_else(Contract::default);
            let defined =
                tools.define(operation, name, layers.contract(promised)?).and_then(|tool| match tool.check() {
                    Err(error) if error.key == Some("params") => Err(error.problem.cause),
                    _ => Ok(tool),
                });
            let left_out = |cause| warnings.push(format!("{name} is left out: {cause}"));
            let Ok(mut tool) = defined.map_err(left_out) else { return Ok(None) };
            tool.identity = tool.identity.map(|own| blake3::keyed_hash(&self.identity, &own).into());
            tool.timeout = Some(layers.timeout()?.unwrap_or(timeout));
            Ok(Some(tool))
        })
    }
}

/// Whether each operation has one of `tags` or is in `operations`, where either is given, and is not in `exclude`.
fn choose(table: &Table<'_>, operations: &[Operation<'_>]) -> Result<Vec<bool>, Fault> {
    let named = |key: &str| -> Result<Option<Vec<bool>>, Fault> {
        let Some(entry) = table.get(key) else { return Ok(None) };
        let names: Vec<Vec<_>> = operations
            .iter()
            .map(
                |it| if key == "tags" { it.tags().collect() } else { it.id().into_iter().chain([&*it.name]).collect() },
            )
            .collect();
        let patterns = entry.names()?;
        if let Some(idle) = patterns.iter().find(|pattern| !names.iter().flatten().any(|name| matches(pattern, name))) {
            let known = Vec::from_iter(names.iter().flatten().copied().collect::<BTreeSet<_>>());
            let fix = if known.is_empty() { "remove it".into() } else { suggest(idle, &known) };
            return Err(entry.fault((format!("no operation matches {idle:?} in {key}"), fix)));
        }
        Ok(Some(names.iter().map(|its| its.iter().any(|name| patterns.iter().any(|it| matches(it, name)))).collect()))
    };
    let (wanted, excluded) = ([named("tags")?, named("operations")?], named("exclude")?);
    let is_chosen = |at: usize| {
        wanted.iter().flatten().map(|it| it[at]).max().unwrap_or(true) && excluded.as_ref().is_none_or(|it| !it[at])
    };
    Ok((0..operations.len()).map(is_chosen).collect())
}

/// A `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    between.and_then(|name| middle.split('*').try_fold(name, |name, part| Some(name.split_once(part)?.1))).is_some()
}

impl fmt::Debug for Unfetched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
