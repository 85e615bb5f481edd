//! A program's compiled form: its call sites in program order, over a graph of the values that they depend on.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use pysolate_abi::ToolId;

use crate::ops::{Held, Op};
use crate::syntax::Name;
use crate::unreadable::Unreadable;

/// The longest chain of nodes. It bounds the recursion that evaluates them.
pub(crate) const MAX_CHAIN: u16 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NodeId(pub usize);

/// A call site's position in its plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SiteId(pub(crate) usize);

/// A value or a condition. A node refers only to earlier nodes.
#[derive(Clone, Debug)]
pub(crate) enum Node {
    Const(Held),
    /// The program's `inputs`.
    Inputs,
    /// What the call at a site returns.
    Result(SiteId),
    /// Only the interpreter knows.
    Unknown,
    Apply(Op, Vec<NodeId>),
    /// The second if the first is true, and else the third.
    Select([NodeId; 3]),
    /// The first, unless it is a container and the second is not true: the program may have changed it.
    Intact([NodeId; 2]),
    /// Whether a value is true, at one test of it.
    Truth(NodeId),
    /// Whether a value cannot be changed in place.
    Immutable(NodeId),
    /// Whether a value is computed without an exception.
    Succeeds(NodeId),
    Not(NodeId),
    And([NodeId; 2]),
    Or([NodeId; 2]),
}

impl Node {
    pub fn operands(&self) -> &[NodeId] {
        match self {
            Self::Const(_) | Self::Inputs | Self::Result(_) | Self::Unknown => &[],
            Self::Apply(_, operands) => operands,
            Self::Select(operands) => operands,
            Self::Intact(operands) | Self::And(operands) | Self::Or(operands) => operands,
            Self::Truth(operand) | Self::Immutable(operand) | Self::Succeeds(operand) | Self::Not(operand) => {
                std::slice::from_ref(operand)
            }
        }
    }
}

/// Why the plan cannot tell how often, or when, a call is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unordered {
    Loop,
    /// It is in a function whose calls the plan does not follow.
    Indirect,
}

/// What may happen before the program reaches a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    /// The call starts once its arguments are known and it is sure to be reached, or without that if `guess`.
    Early {
        guess: bool,
    },
    /// A connection is opened.
    Warm,
    /// Nothing: the tool's contract forbids it.
    Contract,
    /// Nothing: the arguments do not fit the tool's parameters.
    BadArguments,
    Unordered(Unordered),
}

#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub tool: ToolId,
    pub line: u32,
    pub positional: Vec<NodeId>,
    pub keywords: Vec<(Name, NodeId)>,
    /// True if the program reaches the call, unless it fails first.
    pub reach: NodeId,
    pub start: Start,
    /// The literal sleeps since the site before.
    pub sleep: Duration,
    /// Since the site before, the program does something that may take time.
    pub busy: bool,
}

impl Site {
    pub fn arguments(&self) -> impl Iterator<Item = NodeId> {
        self.positional.iter().copied().chain(self.keywords.iter().map(|(_, node)| *node))
    }
}

/// A top-level `name = tool(...)` whose result is collected only after the statements that follow it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sink {
    /// The assignment's position among the module's statements.
    pub statement: u32,
    /// How many statements the result is collected after.
    pub passes: u32,
    pub(crate) site: SiteId,
    /// The name assigned, and the name of the tool.
    pub(crate) names: [Name; 2],
    /// Every name that the passed statements read or write.
    pub(crate) touched: Vec<Name>,
    /// How many sites the plan had after the last passed statement.
    pub(crate) sites_after: usize,
}

/// A plan notes no more calls than this.
pub(crate) const MAX_LOADS: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct LoadSite {
    pub line: u32,
    /// The values to join for its path.
    pub path: Vec<NodeId>,
    pub reach: NodeId,
    /// It is in a loop, or in a function whose calls the plan does not follow.
    pub repeats: bool,
    /// It may have an `mmap_mode`, with which numpy reads no body.
    pub mapped: bool,
}

/// What the planner found in a program. It never changes once the source is sealed.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub(crate) nodes: Vec<Node>,
    pub(crate) sites: Vec<Site>,
    pub(crate) sinks: Vec<Sink>,
    pub(crate) loads: Vec<LoadSite>,
    /// The first unordered site for each tool and line. From there on, such a call could be any of several.
    pub(crate) unordered: HashMap<(ToolId, u32), SiteId>,
    /// The other sites, by their tool and line, in order.
    pub(crate) by_line: HashMap<(ToolId, u32), Vec<SiteId>>,
    /// The tools that have unordered sites.
    pub(crate) unordered_tools: HashSet<ToolId>,
    /// Tools that are called from places the plan does not see.
    pub(crate) escaped: HashSet<ToolId>,
    /// Each tool that is given to a call which the plan does not follow, with that call's line.
    pub(crate) passed: Vec<(ToolId, u32)>,
    /// The globals of escaped tools that the program also binds, which alone can make a tool escape.
    pub(crate) shadowed: HashSet<Name>,
    /// The lines on which code runs that could call an escaped tool.
    pub(crate) opaque_lines: HashSet<u32>,
    /// The line at which planning stopped.
    pub(crate) stopped: Option<(u32, Unreadable)>,
    pub(crate) needs_scout: bool,
    /// The last site whose result another needs. It is absent until the source is sealed.
    pub(crate) last_needed: Option<SiteId>,
    /// Roughly the memory that it holds, in bytes.
    pub(crate) weight: usize,
}

impl Plan {
    /// The calls whose results are collected late.
    pub fn sinks(&self) -> &[Sink] {
        &self.sinks
    }

    /// Whether the planner read the whole source. If not, it may hold a syntax error.
    pub fn is_complete(&self) -> bool {
        self.stopped.is_none()
    }

    /// Whether the sealed program may make calls that could start early, and that this plan will not start.
    pub fn needs_scout(&self) -> bool {
        self.needs_scout
    }

    /// The same plan for a set in which its tools have other ids, if they all have one.
    pub(crate) fn renumbered(&self, id: impl Fn(ToolId) -> Option<ToolId>) -> Option<Self> {
        let ids = |tools: &HashSet<ToolId>| tools.iter().map(|tool| id(*tool)).collect::<Option<_>>();
        let place = |(tool, line): &(ToolId, u32)| Some((id(*tool)?, *line));
        let site = |site: &Site| Some(Site { tool: id(site.tool)?, ..site.clone() });
        Some(Self {
            sites: self.sites.iter().map(site).collect::<Option<_>>()?,
            unordered: self.unordered.iter().map(|(at, site)| Some((place(at)?, *site))).collect::<Option<_>>()?,
            by_line: self.by_line.iter().map(|(at, sites)| Some((place(at)?, sites.clone()))).collect::<Option<_>>()?,
            passed: self.passed.iter().map(place).collect::<Option<_>>()?,
            unordered_tools: ids(&self.unordered_tools)?,
            escaped: ids(&self.escaped)?,
            ..self.clone()
        })
    }

    /// Whether it has no call site.
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }
}
