//! The tools that a run has: its runtime's, less those that it gives up, and with those of its session's caller.
//!
//! Saved sessions store a declaration by position, so a change to its fields needs a new session format. A declaration
//! grants nothing, since the caller executes the tool.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::Value;
use pysolate_contract::{
    Authority, Effect, FailurePolicy, Footprint, Share, Speculation, Temporal, ToolDef, format_size,
};
use pysolate_recording::ToolSignature;
use pysolate_state::Blob;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::state::State;
use crate::tenant::Tenant;

/// What all of a session's declarations may take.
const MAX_BYTES: usize = 4 << 20;
const TEMPORAL: [Temporal; 3] = [Temporal::Current, Temporal::Wallclock, Temporal::Immutable];
const SPECULATION: [Speculation; 3] = [Speculation::Never, Speculation::SamePath, Speculation::Budgeted];
const AUTHORITY: [Authority; 3] = [Authority::Linearize, Authority::Prepare, Authority::Commit];

#[derive(Serialize, Deserialize)]
struct Declaration {
    signature: ToolSignature,
    keyword_only: usize,
    /// Positions in the lists above.
    choices: [u8; 3],
    lease: Option<Duration>,
    footprint: Option<Vec<String>>,
    concurrency: u64,
    /// Whether it is a silent read, has stable failures, is total, is shared, needs approval and ends the run.
    flags: [bool; 6],
}

fn position<T: PartialEq>(all: [T; 3], one: T) -> u8 {
    all.iter().position(|it| *it == one).unwrap_or_default() as u8
}

impl Declaration {
    fn of(tool: &ToolDef) -> Self {
        let (it, signature) = (&tool.contract, ToolSignature::of(tool));
        let (reads, is_stable) = (it.effect == Effect::SilentRead, it.failure == FailurePolicy::Stable);
        Self {
            keyword_only: signature.keyword_only,
            signature,
            choices: [
                position(TEMPORAL, it.temporal),
                position(SPECULATION, it.speculation),
                position(AUTHORITY, it.authority),
            ],
            lease: it.lease(),
            footprint: if let Footprint::Only(names) = &it.footprint { Some(names.clone()) } else { None },
            concurrency: it.concurrency as u64,
            flags: [reads, is_stable, it.total, it.share != Share::None, it.approval, it.ends_run],
        }
    }

    fn define(mut self) -> Option<ToolDef> {
        let [temporal, speculation, authority] = self.choices.map(usize::from);
        let ([reads, is_stable, total, is_shared, approval, ends_run], client) =
            (self.flags, ToolDef::client("", Value::None));
        self.signature.keyword_only = self.keyword_only;
        let mut tool = self.signature.define(client.tool, self.concurrency.try_into().unwrap_or(usize::MAX));
        let it = &mut tool.contract;
        it.effect = if reads { Effect::SilentRead } else { Effect::NonStageable };
        it.temporal = self.lease.map_or(*TEMPORAL.get(temporal)?, Temporal::Leased);
        (it.speculation, it.authority) = (*SPECULATION.get(speculation)?, *AUTHORITY.get(authority)?);
        it.failure = if is_stable { FailurePolicy::Stable } else { FailurePolicy::Retry };
        it.footprint = self.footprint.map_or(Footprint::Everything, Footprint::Only);
        it.share = if is_shared { Share::Run } else { Share::None };
        (it.total, it.approval, it.ends_run) = (total, approval, ends_run);
        Some(tool)
    }
}

impl State {
    /// The same state, with these [client tools](ToolDef::client) in place of any that it had.
    pub fn with_client_tools(&self, tools: Vec<ToolDef>) -> Result<Self, Error> {
        if let Some(other) = tools.iter().find(|tool| !tool.tool.is_client()) {
            return Err(other
                .error(None, ("a session can declare only client tools", "give it to the runtime"))
                .into());
        }
        tools.iter().try_for_each(ToolDef::check)?;
        let tools = pysolate_contract::Toolset::new(tools)?;
        let bytes =
            postcard::to_stdvec(&tools.iter().map(Declaration::of).collect::<Vec<_>>()).map_err(Error::engine)?;
        if let Some(last) = tools.iter().last().filter(|_| bytes.len() > MAX_BYTES) {
            let cause = format!("the client tools take more than {} together", format_size(MAX_BYTES as u64));
            return Err(last.error(None, (cause, "declare fewer, or shorten their schemas")).into());
        }
        Ok(self.changed(|state| state.client_tools = (tools.iter().len() > 0).then(|| Blob::new(bytes).into())))
    }

    /// The tools that its caller executes.
    pub fn client_tools(&self) -> Result<Vec<ToolDef>, Error> {
        let Some(blob) = &self.0.client_tools else { return Ok(Vec::new()) };
        let declared =
            postcard::from_bytes::<Vec<Declaration>>(&blob.bytes).ok().filter(|_| blob.bytes.len() <= MAX_BYTES);
        let tools = declared.and_then(|all| all.into_iter().map(Declaration::define).collect());
        tools.ok_or_else(|| Error::Session(("it is damaged in its client tools", "declare them again").into()))
    }
}

impl Tenant {
    /// Refuses client tools that would hide one of its own.
    pub fn admit_client_tools(&self, tools: &[ToolDef]) -> Result<(), Error> {
        let clash = tools.iter().find(|tool| !self.broker.tools().members(tool.global()).is_empty());
        clash.map_or(Ok(()), |it| {
            Err(it.error(None, (format!("the runtime has {} already", it.global()), "rename it")).into())
        })
    }

    /// This tenant as a run has it. If a configuration has since gained a client tool's name, the client's stays.
    pub fn narrowed(self: &Arc<Self>, only: Option<&[String]>, state: Option<&State>) -> Result<Arc<Self>, Error> {
        let declared = state.and_then(|state| state.0.client_tools.as_ref());
        if only.is_none() && declared.is_none() {
            return Ok(self.clone());
        }
        let key = postcard::to_stdvec(&(only, declared.map(|blob| blob.digest))).map_err(Error::engine)?;
        self.with_tools(blake3::hash(&key).into(), || {
            let (own, clients) = (self.broker.tools(), state.map_or(Ok(Vec::new()), State::client_tools)?);
            let hidden: HashSet<_> = clients.iter().map(ToolDef::global).collect();
            let mut kept = HashSet::new();
            for pattern in only.iter().copied().flatten().collect::<HashSet<_>>() {
                let matching = own.matching(pattern);
                if matching.is_empty()
                    && pattern != "*"
                    && !hidden.contains(pattern.split('.').next().unwrap_or(pattern))
                {
                    return Err(Error::NoSuchTool(pattern.chars().take(200).collect()));
                }
                kept.extend(matching.into_iter().map(|id| &own[id].name));
            }
            let is_kept =
                |tool: &&ToolDef| !hidden.contains(tool.global()) && (only.is_none() || kept.contains(&tool.name));
            Ok(own.iter().filter(is_kept).chain(&clients).cloned().collect())
        })
    }
}
