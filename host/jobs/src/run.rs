//! What a run's tasks share: its policy, its table, and the one way to put a call's silent part in flight.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pysolate_abi::ToolId;
use pysolate_contract::{Arguments, Call, Share, Tally};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::adopt::Site;
use crate::approval::Approver;
use crate::broker::Broker;
use crate::flight::Flight;
use crate::ledger::{Fate, Origin, Physical, WorkKind};
use crate::share::{Key, SharedFlights};
use crate::table::{Candidate, Policy, Table};
use crate::work::Priority;

pub(crate) struct Run {
    pub broker: Arc<Broker>,
    pub policy: Policy,
    pub table: Mutex<Table>,
    pub approver: OnceLock<Approver>,
    pub context: OnceLock<Arc<dyn Any + Send + Sync>>,
    /// When the run will be stopped.
    pub deadline: OnceLock<Instant>,
    /// Told when a candidate finishes.
    pub landed: Notify,
    shared: SharedFlights,
    tally: Tally,
}

impl Run {
    pub fn new(broker: Arc<Broker>, policy: Policy) -> Self {
        let (table, approver, context, deadline, landed, shared, tally) = Default::default();
        Self { broker, policy, table, approver, context, deadline, landed, shared, tally }
    }

    pub fn site(&self, table: &Table, tool: ToolId, key: Key) -> Site<'_> {
        let definition = &self.broker.tools()[tool];
        let (contract, snapshot_group) = (&definition.contract, definition.tool.snapshot_group());
        let world = snapshot_group.unwrap_or(&definition.name);
        let barrier = table.effects.barrier(&contract.footprint, self.broker.tools());
        let barrier = barrier.max(table.effects.repeat_barrier(key));
        let (grant, edition) = (self.broker.lane(tool).grant(), self.broker.edition(tool));
        Site { contract, moment: self.broker.order.now(), grant, edition, barrier, world }
    }

    pub fn call(&self, args: Arguments) -> Call {
        let mut call = Call::new(args, self.policy.result_bytes);
        (call.tally, call.context) = (self.tally.clone(), self.context.get().cloned());
        call
    }

    pub fn priority(&self, same_path: bool) -> Priority {
        match (self.policy.promotion, same_path) {
            (false, _) => Priority::Unranked,
            (true, true) => Priority::SamePath,
            (true, false) => Priority::Guess,
        }
    }

    pub fn shared(&self, tool: ToolId) -> Option<&SharedFlights> {
        match self.broker.tools()[tool].contract.share {
            Share::Run if self.policy.sharing => Some(&self.shared),
            Share::Tenant if self.policy.sharing && self.broker.is_current(tool) => Some(&self.broker.shared),
            _ => None,
        }
    }

    /// Joins a shared flight that could be adopted at `site`, or else makes one and enters it in the ledger.
    #[expect(clippy::too_many_arguments, reason = "the table's guard and the site are borrowed apart from the call")]
    pub fn launch(
        &self,
        table: &mut Table,
        site: &Site<'_>,
        tool: ToolId,
        call: Call,
        priority: Priority,
        origin: Origin,
        line: u32,
    ) -> Candidate {
        let key = Key::new(self.broker.lane(tool), &call);
        let new = || Flight::new(self.broker.lane(tool), site.contract, call, priority);
        let usable = |flight: &Flight| site.screen(flight).is_ok() && flight.landed().is_none_or(|l| l.result.is_ok());
        let (flight, is_new) = match self.shared(tool) {
            Some(shared) => shared.join_or(key, usable, new),
            None => (new(), true),
        };
        let first = table.ledger.physical.len();
        // A flight that is still queued may be sent after the run that made it has reported.
        if flight.work.sent.get().is_none() {
            let kind = WorkKind::silent_part(site.contract);
            let fate = if origin == Origin::Demand { Fate::Direct } else { Fate::Unused };
            let works =
                flight.snapshot_work.iter().map(|work| (work, WorkKind::Snapshot)).chain([(&flight.work, kind)]);
            let records = works.map(|(work, kind)| Physical { tool, work: work.clone(), origin, kind, line, fate });
            table.ledger.physical.extend(records);
        }
        flight.promote(priority);
        let records = first..table.ledger.physical.len();
        let shareable = self.shared(tool).is_some();
        Candidate {
            tool,
            key,
            flight,
            records,
            joined: !is_new,
            shareable,
            charged: false,
            scouted: false,
            held_bytes: 0,
            watcher: None,
        }
    }
}
