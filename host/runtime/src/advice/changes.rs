//! The changes to contracts that a run's waits suggest.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::Value;
use pysolate_contract::{Effect, Footprint, Speculation, Temporal, ToolDef};
use pysolate_jobs::{LogicalCall, ReasonKind};

use crate::result::RunResult;

const LEASE: Duration = Duration::from_secs(30);
/// A longer lease, or more slots, is so many times the present.
const FACTOR: u32 = 4;

/// Tools are given by their positions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    /// It only reads, and its results last.
    Reads(usize),
    Guess(usize),
    Lease(usize),
    Slots(usize),
    /// The write changes nothing that the read gives, or only where these two parameters are equal.
    Apart {
        read: usize,
        write: usize,
        keys: Option<[Arc<str>; 2]>,
    },
}

impl Change {
    pub fn suggested_by(result: &RunResult, tools: &[ToolDef], is_bold: bool) -> Vec<Self> {
        let mut calls = BTreeMap::<_, Vec<_>>::new();
        result.calls.iter().for_each(|call| calls.entry(&call.tool).or_default().push(call));
        let used = tools.iter().enumerate().filter_map(|(at, tool)| Some((at, tool, calls.get(&tool.name)?)));
        let used: Vec<_> = used.collect();
        let mut changes = BTreeSet::new();
        for &(read, tool, calls) in &used {
            let reasons: Vec<_> = calls.iter().filter_map(|call| call.reason).collect();
            let (has, contract) = (|kind| reasons.iter().any(|reason| reason.kind == kind), &tool.contract);
            if is_bold && has(ReasonKind::Effect) && may_only_read(tool) || has(ReasonKind::Temporal) && may_last(tool)
            {
                changes.insert(Self::Reads(read));
            }
            if contract.effect != Effect::SilentRead {
                continue;
            }
            let is_guessable = contract.speculation != Speculation::Budgeted && !reasons.is_empty();
            changes.extend(is_guessable.then_some(Self::Guess(read)));
            changes.extend(has(ReasonKind::Lease).then_some(Self::Lease(read)));
            changes.extend((calls.len() > contract.concurrency).then_some(Self::Slots(read)));
            // A read that starts as a write ends is adopted, but has waited all the same.
            let heeds_writes = contract.reads_early() && contract.temporal != Temporal::Immutable;
            for &(write, writer, writes) in used.iter().filter(|_| heeds_writes) {
                if writer.contract.effect != Effect::SilentRead && writer.touches(None).overlaps(&tool.touches(None)) {
                    let keys = shared_parameter((tool, calls), (writer, writes));
                    changes.insert(Self::Apart { read, write, keys });
                }
            }
        }
        changes.into_iter().collect()
    }

    /// `used` are the positions of the tools that the run calls.
    pub fn apply(changes: &[Self], tools: &mut [ToolDef], used: &[usize]) {
        for change in changes {
            match *change {
                Self::Reads(at) => {
                    (tools[at].contract.effect, tools[at].contract.temporal) =
                        (Effect::SilentRead, Temporal::Leased(LEASE));
                }
                Self::Guess(at) => tools[at].contract.speculation = Speculation::Budgeted,
                Self::Lease(at) => tools[at].contract.temporal = Temporal::Leased(longer_lease(&tools[at])),
                Self::Slots(at) => tools[at].contract.concurrency = more_slots(&tools[at]),
                Self::Apart { .. } => {}
            }
        }
        if changes.iter().any(|change| matches!(change, Self::Apart { .. })) {
            set_footprints(changes, tools, used);
        }
    }

    /// What must be true, and what to set.
    pub fn describe(&self, tools: &[ToolDef]) -> (String, String) {
        let on = |at: usize, keys: &str| format!("on {}, set {keys}", tools[at].name);
        match self {
            Self::Reads(at) => {
                let (name, lease) = (&tools[*at].name, LEASE.as_secs());
                let keys = format!("temporal = \"leased\", lease = \"{lease}s\"");
                match tools[*at].contract.effect {
                    Effect::SilentRead => (format!("a result of {name} may be {lease} s old"), on(*at, &keys)),
                    _ => (
                        format!("{name} only reads, and its result may be {lease} s old"),
                        on(*at, &format!("effect = \"silent-read\", {keys}")),
                    ),
                }
            }
            Self::Guess(at) => {
                (format!("a wasted call of {} is cheap", tools[*at].name), on(*at, "speculation = \"budgeted\""))
            }
            Self::Lease(at) => {
                let ms = longer_lease(&tools[*at]).as_millis();
                (format!("a result of {} may be {ms} ms old", tools[*at].name), on(*at, &format!("lease = \"{ms}ms\"")))
            }
            Self::Slots(at) => {
                let slots = more_slots(&tools[*at]);
                let condition = format!("{} can take {slots} calls at once", tools[*at].name);
                (condition, on(*at, &format!("concurrency = {slots}")))
            }
            Self::Apart { read, write, keys: None } => {
                let (read, write) = (&tools[*read].name, &tools[*write].name);
                let change = format!("give {read} and {write} each a footprint, with no part in common");
                (format!("{write} changes nothing that {read} gives"), change)
            }
            Self::Apart { read, write, keys: Some([asked, written]) } => {
                let [reads, writes] = [(read, asked), (write, written)]
                    .map(|(at, key)| on(*at, &format!("footprint = [\"items/{{{key}}}\"]")));
                let (read, write) = (&tools[*read].name, &tools[*write].name);
                let condition = format!("{write} changes only what {read} gives for the same {asked}");
                (condition, format!("{reads}; {writes}"))
            }
        }
    }
}

/// A request that is no `GET`, or a tool whose writes have a footprint, is taken to write.
fn may_only_read(ToolDef { contract, tool, .. }: &ToolDef) -> bool {
    let is_post = tool.hooks().warm && !tool.hooks().validate;
    contract.effect == Effect::NonStageable
        && contract.footprint == Footprint::Everything
        && !is_post
        && !contract.ends_run
}

fn may_last(tool: &ToolDef) -> bool {
    tool.contract.temporal == Temporal::Current
}

fn longer_lease(tool: &ToolDef) -> Duration {
    tool.contract.lease().unwrap_or_default().saturating_mul(FACTOR)
}

fn more_slots(tool: &ToolDef) -> usize {
    tool.contract.concurrency.saturating_mul(FACTOR as usize)
}

type Calls<'a> = (&'a ToolDef, &'a [&'a LogicalCall]);

/// The parameters that seem to name the same thing: by their values, and else by their names. Where the read's has one
/// value in all calls, it is more likely to be a credential.
fn shared_parameter(read: Calls<'_>, write: Calls<'_>) -> Option<[Arc<str>; 2]> {
    let texts = |(tool, calls): Calls<'_>| -> Vec<(Arc<str>, HashSet<String>)> {
        let text = |value: &Value| value.as_str().map(String::from).or_else(|| Some(value.as_i64()?.to_string()));
        let given = |key| calls.iter().filter_map(|call| text(call.args.get(key)?)).collect();
        tool.params.iter().map(|param| (param.name.clone(), given(&param.key))).collect()
    };
    let (asked, written) = (texts(read), texts(write));
    let pairs = asked.iter().flat_map(|ours| written.iter().map(move |theirs| (ours, theirs)));
    let scored = pairs.filter_map(|((ours, asked), (theirs, written))| {
        let common = asked.intersection(written).count();
        let score = (asked.len() > 1, common, ours == theirs);
        (common > 0 || ours == theirs && !asked.is_empty()).then(|| (score, [ours.clone(), theirs.clone()]))
    });
    scored.max_by_key(|(score, _)| *score).map(|(_, keys)| keys)
}

/// Gives each pair of a read and a write parts of its own, so that a change to one pair leaves the others as they are.
fn set_footprints(changes: &[Change], tools: &mut [ToolDef], used: &[usize]) {
    let (reads, writes): (Vec<_>, Vec<_>) =
        used.iter().partition(|at| tools[**at].contract.effect == Effect::SilentRead);
    let mut footprints = BTreeMap::<usize, Vec<String>>::new();
    for (&read, &write) in reads.iter().flat_map(|read| writes.iter().map(move |write| (read, write))) {
        let change = changes.iter().find_map(|change| match change {
            Change::Apart { read: ours, write: theirs, keys } if (*ours, *theirs) == (read, write) => Some(keys),
            _ => None,
        });
        for (side, at) in [read, write].into_iter().enumerate() {
            let names = match (change, &tools[at].contract.footprint) {
                (Some(None), _) => vec![format!("/{side}")],
                (Some(Some(keys)), _) => vec![format!("/{{{}}}", keys[side])],
                (None, Footprint::Only(names)) => names.iter().map(|name| format!("/{name}")).collect(),
                (None, _) => vec![String::new()],
            };
            footprints.entry(at).or_default().extend(names.iter().map(|name| format!("{read}-{write}{name}")));
        }
    }
    footprints.into_iter().for_each(|(at, names)| tools[at].contract.footprint = Footprint::Only(names));
}
