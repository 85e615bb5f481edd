//! Says, from a plan alone, when each call starts, or why it waits and what would change that.

use std::collections::BTreeSet;
use std::fmt;

use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Arguments, Contract, Effect, Speculation, Temporal, Toolset, Writes};

use crate::needs::Needs;
use crate::ops;
use crate::plan::{Node, NodeId, Plan, Site, SiteId, Start, Unordered};

/// A program's call sites. It displays as the output of `pysolate-wasm explain`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// Each call site, in the order of the source. A function's site appears once for each way that it is called.
    pub sites: Vec<SiteExplanation>,
    /// What holds for more than one site.
    pub notes: Vec<String>,
}

/// One call site.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SiteExplanation {
    /// Its line.
    pub line: u32,
    /// The call, with `…` for each argument that the source does not fix.
    pub call: String,
    /// Whether the plan can start it before the program reaches it.
    pub early: bool,
    /// When it starts, or why it waits.
    pub reason: String,
    /// What would let it start sooner.
    pub fix: Option<String>,
}

struct Explainer<'a> {
    plan: &'a Plan,
    tools: &'a Toolset,
    needs: Vec<Needs>,
    /// The effects so far, by their sites.
    writes: Writes,
}

impl Plan {
    /// Explains the plan, which must have been made for these tools.
    pub fn explain(&self, tools: &Toolset) -> Explanation {
        let mut explainer = Explainer { plan: self, tools, needs: self.needs(), writes: Writes::default() };
        let mut sites: Vec<_> =
            self.sites.iter().enumerate().map(|(at, site)| explainer.site(SiteId(at), site)).collect();
        for sink in &self.sinks {
            let statements = if sink.passes == 1 { "statement".into() } else { format!("{} statements", sink.passes) };
            sites[sink.site.0].reason += &format!("; its result is collected after the next {statements}");
        }
        sites.extend(self.passed.iter().map(|(tool, line)| explainer.passed(*tool, *line)));
        sites.sort_by_key(|site| site.line);
        sites.dedup();

        let escapes = self.escaped.iter().map(|&id| match (&tools[id].name, tools[id].global()) {
            (_, global) if self.shadowed.contains(global) => {
                format!("{global} is also a variable; the plan does not see calls that may go through it. Rename it.")
            }
            (name, _) => format!("{name} is passed around as a value; the plan does not see calls made that way."),
        });
        let mut notes = Vec::from_iter(escapes.collect::<BTreeSet<_>>());
        if let Some((line, reason)) = self.stopped {
            notes.push(format!(
                "Nothing is planned from the statement at line {line} on: {reason}. It runs as written."
            ));
        }
        if self.needs_scout {
            notes.push("The scout runs while the program waits on a tool, unless --plm is static or off.".into());
        }
        Explanation { sites, notes }
    }
}

impl Explainer<'_> {
    fn site(&mut self, id: SiteId, site: &Site) -> SiteExplanation {
        let tool = &self.tools[site.tool];
        let (early, reason, fix) = match site.start {
            _ if self.constant_reach(site) == Some(false) => (false, "is never reached".into(), None),
            Start::Early { guess } => self.early(id, &tool.contract, guess),
            Start::BadArguments => (false, "raises TypeError: the arguments do not fit the tool".into(), None),
            Start::Unordered(unordered) if tool.contract.starts_early() => {
                let place = match unordered {
                    Unordered::Loop => "a loop or comprehension",
                    Unordered::Indirect => "a function that is not called directly",
                };
                let fix = fix_for_scout(&tool.contract);
                (false, format!("{}: it is in {place}, which the plan does not follow", self.unplanned(id)), fix)
            }
            start => {
                let (reason, fix) = forbidden(&tool.contract);
                let warmed = if start == Start::Warm { "; its connection is opened early" } else { "" };
                (false, format!("waits: {reason}{warmed}"), fix.map(String::from))
            }
        };
        if self.constant_reach(site) != Some(false) {
            self.writes.add(tool, self.constant_arguments(site).as_ref(), id.0);
        }
        SiteExplanation { line: site.line, call: self.spell(site), early, reason, fix }
    }

    fn passed(&self, tool: ToolId, line: u32) -> SiteExplanation {
        let (contract, call) = (&self.tools[tool].contract, format!("{}(…)", self.tools[tool].name));
        let (reason, fix) = if contract.starts_early() {
            ("is left to the scout: the tool is given to a function that may call it".into(), fix_for_scout(contract))
        } else {
            let (reason, fix) = forbidden(contract);
            (format!("waits: {reason}"), fix.map(String::from))
        };
        SiteExplanation { line, call, early: false, reason, fix }
    }

    fn constant_arguments(&self, site: &Site) -> Option<Arguments> {
        site.bind_partly(&self.tools[site.tool], |node| match &self.plan.nodes[node.0] {
            Node::Const(held) => held.as_name(),
            _ => Value::None,
        })
    }

    fn unplanned(&self, id: SiteId) -> &'static str {
        if self.plan.is_left_to_scout(id, &self.needs, self.tools) { "is left to the scout" } else { "waits" }
    }

    fn constant_reach(&self, site: &Site) -> Option<bool> {
        if let Node::Const(held) = &self.plan.nodes[site.reach.0] { Some(ops::truth(held.value())) } else { None }
    }

    fn early(&self, id: SiteId, contract: &Contract, guess: bool) -> (bool, String, Option<String>) {
        let site = &self.plan.sites[id.0];
        let line = |id: SiteId| self.plan.sites[id.0].line;
        let arguments = site.arguments().fold(Needs::default(), |all, node| all.and(self.needs[node.0]));
        if arguments.interpreter {
            return (false, format!("{}: only Python can compute its arguments", self.unplanned(id)), None);
        }
        let reach = self.needs[site.reach.0];
        let certain = !reach.interpreter && reach.result <= arguments.result;
        let mut fix = (!certain && contract.speculation != Speculation::Budgeted)
            .then(|| "speculation = \"budgeted\" would start it as a guess, which may be wasted".to_owned());
        if reach.interpreter && !guess {
            return (false, format!("{}: only Python can tell whether it is reached", self.unplanned(id)), fix);
        }

        let staged = contract.effect == Effect::PrepareCommit;
        let awaited = |args| self.writes.awaited_by(&self.tools[site.tool], &args);
        let effect = self.constant_arguments(site).and_then(awaited).map(SiteId);
        let result = if guess { arguments.result } else { arguments.result.max(reach.result) };
        let mut reason = String::from(if staged { "is staged " } else { "starts " });
        reason += &match (effect, result) {
            (Some(effect), _) if Some(effect) >= result => {
                fix = fix.or(Some("a footprint on both tools, with no part in common, would let it go first".into()));
                format!("after the effect on line {}", line(effect))
            }
            (_, Some(result)) => format!("when the call on line {} has its result", line(result)),
            _ => "as soon as its statement is complete".into(),
        };
        reason += if guess && !certain { ", as a guess" } else { "" };
        reason += match contract.temporal {
            _ if staged => ", and is committed at the call",
            Temporal::Versioned => "; its version is checked at the call",
            Temporal::Snapshot => "; its snapshot is checked at the call",
            Temporal::Leased(_) => ", or later so that its lease holds at the call",
            _ => "",
        };
        (true, reason, fix)
    }

    fn spell(&self, site: &Site) -> String {
        let value = |node: NodeId| match &self.plan.nodes[node.0] {
            Node::Const(held) if held.copy(&mut 256).is_some() => held.value().to_string(),
            _ => "…".into(),
        };
        let keywords = site.keywords.iter().map(|(name, node)| format!("{name}={}", value(*node)));
        let arguments: Vec<_> = site.positional.iter().map(|node| value(*node)).chain(keywords).collect();
        format!("{}({})", self.tools[site.tool].name, arguments.join(", "))
    }
}

fn fix_for_scout(contract: &Contract) -> Option<String> {
    (contract.speculation != Speculation::Budgeted)
        .then(|| "speculation = \"budgeted\" would let the scout guess past branches and exits".into())
}

/// Why a contract keeps a call in place, and what contract would not.
fn forbidden(contract: &Contract) -> (&'static str, Option<&'static str>) {
    const LASTING: &str =
        "if its results last, temporal = \"immutable\", \"versioned\" or \"leased\" would start it early";
    match (contract.effect, contract.temporal) {
        _ if contract.approval => ("a person must approve it", None),
        _ if contract.ends_run => ("it ends the run", None),
        (Effect::NonStageable, _) => (
            "the tool may have an effect",
            Some("if it only reads, effect = \"silent-read\" with a lasting temporal class would start it early"),
        ),
        _ if contract.speculation == Speculation::Never => {
            ("its contract says speculation = \"never\"", Some("speculation = \"same-path\" would start it early"))
        }
        (Effect::PrepareCommit, _) => ("it is staged and committed when it is reached", None),
        (_, Temporal::Wallclock) => ("its result depends on the clock", None),
        _ => ("its result is true only at the moment of the call", Some(LASTING)),
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.sites.is_empty() {
            writeln!(f, "No tool call was found.")?;
        }
        for SiteExplanation { line, call, reason, fix, .. } in &self.sites {
            writeln!(f, "line {line}: {call}\n    {reason}")?;
            fix.iter().try_for_each(|fix| writeln!(f, "    sooner: {fix}"))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}
