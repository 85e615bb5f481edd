//! What all of one tenant's runs share: the tools, their lanes and their shared results.
//!
//! Invariant: a broker's tools never change. A reload makes a new broker, which shares with the old one the lanes of
//! the tools that both can use, so that a revocation reaches the runs of both.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::ToolId;
use pysolate_contract::{Revision, Toolset};

use crate::lane::Lane;
use crate::provider::Providers;
use crate::share::SharedFlights;
use crate::work::Order;

/// One tenant's access to a set of tools.
pub struct Broker {
    tools: Arc<Toolset>,
    /// Each with the edition of the tool that this broker holds.
    lanes: Vec<(Arc<Lane>, u64)>,
    providers: Arc<Providers>,
    pub(crate) order: Order,
    pub(crate) shared: Arc<SharedFlights>,
}

impl Broker {
    /// Grants every tool in the set.
    pub fn new(tools: Arc<Toolset>) -> Self {
        let (order, providers) = (Order::default(), Arc::<Providers>::default());
        let lanes = tools.iter().map(|tool| (Lane::new(tool, &order, &providers, false), 0)).collect();
        Self { tools, lanes, providers, order, shared: Arc::default() }
    }

    /// The broker for new runs. This one's runs lose the tools that are gone or incompatible, and reach those that
    /// have changed only at their call sites. A revoked tool stays revoked.
    #[must_use]
    pub fn reload(&self, tools: Arc<Toolset>) -> Self {
        let providers = &self.providers;
        providers.forget_unused();
        let lanes = tools.iter().map(|tool| {
            let Some(old) = self.tools.find(&tool.name) else { return Lane::new(tool, &self.order, providers, false) };
            let lane = self.lane(old).clone();
            match tool.revises(&self.tools[old]) {
                Revision::Same => lane.redefine(tool, providers, false),
                Revision::Compatible => {
                    lane.redefine(tool, providers, true);
                    self.shared.forget_lane(lane.id);
                }
                Revision::Incompatible => {
                    let successor = Lane::new(tool, &self.order, providers, lane.grant().revoked);
                    self.revoke(old);
                    return successor;
                }
            }
            lane
        });
        let lanes = lanes.map(|lane| (lane.clone(), lane.grant().edition)).collect();
        let removed = (0..).map(ToolId).zip(self.tools.iter()).filter(|(_, old)| tools.find(&old.name).is_none());
        removed.for_each(|(old, _)| self.revoke(old));
        Self { tools, lanes, providers: providers.clone(), order: self.order.clone(), shared: self.shared.clone() }
    }

    /// A broker for other tools. Each that has the name and the handler of one of this one's shares its grant, its slots
    /// and its results.
    #[must_use]
    pub fn with(&self, tools: Arc<Toolset>) -> Self {
        let lanes = tools.iter().map(|tool| {
            match self.tools.find(&tool.name).filter(|own| Arc::ptr_eq(&self.tools[*own].tool, &tool.tool)) {
                Some(own) => self.lanes[own.index()].clone(),
                None => (Lane::new(tool, &self.order, &Providers::default(), false), 0),
            }
        });
        let (providers, order, shared) = (self.providers.clone(), self.order.clone(), self.shared.clone());
        Self { lanes: lanes.collect(), tools, providers, order, shared }
    }

    /// The tools.
    pub fn tools(&self) -> &Arc<Toolset> {
        &self.tools
    }

    /// Withdraws a tool from every run, including those under way, and stops its early work.
    pub fn revoke(&self, tool: ToolId) {
        self.lane(tool).revoke();
        self.shared.forget_lane(self.lane(tool).id);
    }

    /// Grants a tool again, or renews its grant. Either begins a new epoch.
    pub fn grant(&self, tool: ToolId) {
        self.lane(tool).renew();
    }

    /// A moving average of how long the tool's calls have taken.
    pub fn latency(&self, tool: ToolId) -> Option<Duration> {
        self.lane(tool).latency()
    }

    /// Whether the tool is granted, is not overloaded, and still has the contract that this broker knows.
    pub fn accepts_early_work(&self, tool: ToolId) -> bool {
        self.is_current(tool) && self.lane(tool).accepts_early_work()
    }

    pub(crate) fn is_current(&self, tool: ToolId) -> bool {
        let (lane, edition) = &self.lanes[tool.index()];
        lane.grant().edition == *edition
    }

    pub(crate) fn edition(&self, tool: ToolId) -> u64 {
        self.lanes[tool.index()].1
    }

    pub(crate) fn lane(&self, tool: ToolId) -> &Arc<Lane> {
        &self.lanes[tool.index()].0
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broker").field("tools", &self.tools).finish_non_exhaustive()
    }
}
