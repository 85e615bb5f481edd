//! What a run is given, apart from its source and its streams.

use std::str::FromStr;
use std::sync::Arc;

use pysolate_abi::Value;
use pysolate_contract::{Limits, Problem};
use pysolate_state::{Clocks, Files};

use crate::package::Package;
use crate::state::State;
use crate::tenant::Tenant;

/// How much may start early. No mode changes what a program can observe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Plm {
    /// Plain calls, each at its call site.
    Off,
    /// Calls that the source and the plan reveal.
    Static,
    /// Those, and the calls that a scout finds by running the program ahead.
    #[default]
    Full,
}

impl Plm {
    #[doc(hidden)]
    pub const NAMES: [&str; 3] = ["off", "static", "full"];
}

impl FromStr for Plm {
    type Err = Problem;

    fn from_str(name: &str) -> Result<Self, Problem> {
        let known =
            Self::NAMES.into_iter().zip([Self::Off, Self::Static, Self::Full]).find(|(known, _)| *known == name);
        known.map(|(_, mode)| mode).ok_or(("plm has an unknown value", r#"use "off", "static" or "full""#).into())
    }
}

/// Switches for measuring each optimisation by itself. All are on by default, and [`Plm::Off`] turns all off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Optimizations {
    /// Start calls while the source is still arriving.
    pub streaming: bool,
    /// Start calls from the plan, ahead of the running program. The scout does not depend on this.
    pub hoisting: bool,
    /// Collect a `total` tool's result after the computation that follows its call.
    pub sinking: bool,
    /// Start `budgeted` calls that may not be reached.
    pub speculation: bool,
    /// Time a leased call so that its lease holds at the call site.
    pub just_in_time: bool,
    /// Put the calls that the program waits for ahead of early work.
    pub promotion: bool,
    /// Let equal calls share work, where their contract allows.
    pub sharing: bool,
}

impl Optimizations {
    pub(crate) fn all(on: bool) -> Self {
        Self { streaming: on, hoisting: on, sinking: on, speculation: on, just_in_time: on, promotion: on, sharing: on }
    }
}

impl Default for Optimizations {
    fn default() -> Self {
        Self::all(true)
    }
}

/// What recording or replaying a run changes in it.
#[derive(Default)]
pub(crate) struct Playback {
    /// Whatever the program reads must pass through its environment, so no array may go straight into its memory.
    pub observed: bool,
    /// The tools give outcomes from an earlier run, whose messages are complete.
    pub canned: bool,
    /// The program runs as under the first release, in which limits raised exceptions.
    pub legacy: bool,
}

/// What makes a run a cell.
#[derive(Default)]
pub(crate) struct Cell {
    /// It has no suspended cell.
    pub state: State,
    /// As they were when a guest last ran.
    pub clocks: Clocks,
    /// Whether it has tools that it may be suspended for.
    pub may_suspend: bool,
    /// Its files as it was suspended, if it is resumed.
    pub files: Option<Files>,
    pub has_inputs: bool,
    /// Whether the value of its last expression is returned, and whether it is printed.
    pub returns: bool,
    pub echoes: bool,
    /// Absent unless it repeats an earlier cell, and then the package of that cell's guest.
    pub repeats: Option<Option<Package>>,
    /// Set for a cell of a rebuild: the package of the guest that is to take the state.
    pub target: Option<Option<Package>>,
}

impl Cell {
    pub fn new(state: State) -> Self {
        Self { clocks: state.0.clocks, state, ..Self::default() }
    }

    /// Whether earlier cells may have bound any name to anything.
    pub fn continues(&self) -> bool {
        self.state.cells() > 0
    }
}

pub(crate) struct Options {
    pub tenant: Arc<Tenant>,
    pub limits: Limits,
    pub limit_names: fn(&str) -> String,
    pub filename: Option<String>,
    pub args: Vec<String>,
    pub inputs: Option<Value>,
    pub plm: Plm,
    pub optimizations: Optimizations,
    pub capture: bool,
    pub commit: bool,
    pub playback: Playback,
    pub cell: Option<Cell>,
}

impl Options {
    pub fn new(tenant: Arc<Tenant>) -> Self {
        let (limits, limit_names) = (tenant.limits.clone(), (|key| format!("`Limits::{key}`")) as fn(&str) -> String);
        let (filename, args, inputs, plm, optimizations, commit, playback) = Default::default();
        Self {
            tenant,
            limits,
            limit_names,
            filename,
            args,
            inputs,
            plm,
            optimizations,
            capture: true,
            commit,
            playback,
            cell: None,
        }
    }

    pub fn may_suspend(&self) -> bool {
        self.cell.as_ref().is_some_and(|cell| cell.may_suspend)
    }

    pub fn continues_session(&self) -> bool {
        self.cell.as_ref().is_some_and(Cell::continues)
    }

    /// The optimisations that the mode allows.
    pub fn switches(&self) -> Optimizations {
        if self.plm == Plm::Off { Optimizations::all(false) } else { self.optimizations }
    }
}
