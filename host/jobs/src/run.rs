//! What a run's tasks share: its policy, its table, and the one way to put a call's silent part in flight.

use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_abi::ToolId;
use pysolate_contract::{Arguments, Call, Share, Tally};
use tokio::sync::Notify;

use crate::adopt::Site;
use crate::broker::Broker;
use crate::caller::Caller;
use crate::flight::Flight;
use crate::ledger::{Fate, Origin, Physical, WorkKind};
use crate::question::{PendingKind, Question};
use crate::room::Room;
use crate::share::{Key, SharedFlights};
use crate::table::{Candidate, Policy, Table};
use crate::timer::Timer;
use crate::work::Priority;

/// Early arguments and results may hold this many times the limit on one result.
const EARLY_RESULTS_HELD: u64 = 4;

pub(crate) struct Run {
    pub broker: Arc<Broker>,
    pub policy: Policy,
    pub table: Mutex<Table>,
    pub caller: Mutex<Arc<Caller>>,
    pub timer: Timer,
    /// Told when a call or a candidate ends, or comes to a question.
    pub moved: Notify,
    /// Told when a candidate finishes.
    pub landed: Notify,
    shared: SharedFlights,
    pub tally: Tally,
    pub room: Arc<Room>,
}

impl Run {
    pub fn new(broker: Arc<Broker>, policy: Policy) -> Self {
        let (table, caller, timer, moved, landed, shared, tally) = Default::default();
        let room = Room::new(policy.result_bytes.saturating_mul(EARLY_RESULTS_HELD));
        Self { broker, policy, table, caller, timer, moved, landed, shared, tally, room }
    }

    /// Without a call, it stands for any of the tool's.
    pub fn site(&self, table: &Table, tool: ToolId, call: Option<(Key, &Arguments)>) -> Site<'_> {
        let definition = &self.broker.tools()[tool];
        let (contract, snapshot_group) = (&definition.contract, definition.tool.snapshot_group());
        let world = snapshot_group.unwrap_or(&definition.name);
        let write = table.effects.barrier(definition, call.map(|(_, args)| args));
        let barrier = write.order.max(call.map_or(0, |(key, _)| table.effects.repeat_barrier(key)));
        let (grant, edition) = (self.broker.lane(tool).grant(), self.broker.edition(tool));
        Site { contract, moment: self.broker.order.now(), grant, edition, write, barrier, world }
    }

    pub fn site_of(&self, table: &Table, candidate: &Candidate) -> Site<'_> {
        self.site(table, candidate.tool, Some((candidate.key, &candidate.args)))
    }

    pub fn call(&self, args: Arguments) -> Call {
        let mut call = Call::new(args, self.policy.result_bytes);
        let caller = self.caller.lock();
        (call.tally, call.context, call.secrets) = (self.tally.clone(), caller.context.clone(), caller.secrets.clone());
        call
    }

    pub fn is_clients(&self, tool: ToolId) -> bool {
        self.policy.suspends && self.broker.tools()[tool].tool.is_client()
    }

    /// What stands in for a call, if its tool is the client's.
    pub fn question(&self, tool: ToolId, args: &Arguments) -> Option<Arc<Question>> {
        self.is_clients(tool).then(|| Question::new(PendingKind::Call, args.to_dict()))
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
            // Each session has a client of its own.
            Share::Tenant if self.is_clients(tool) => self.policy.sharing.then_some(&self.shared),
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
        let (args, question) = (call.args.clone(), self.question(tool, &call.args));
        let claim = self.room.claim();
        let new = || Flight::new(self.broker.lane(tool), site.contract, call, priority, question, claim.clone());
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
            args,
            line,
            flight,
            records,
            joined: !is_new,
            shareable,
            charged: false,
            scouted: false,
            claim,
            watcher: None,
        }
    }
}
