//! The outside world of one run, and tools that honour their contracts. It logs every request.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};

use pysolate::tool::{
    Call, Effect, Failure, FailureKind, Hooks, Reply, Staged, Temporal, Tool, ToolDef, Validation, async_trait,
};
use pysolate::{Config, Runtime, Value, WorkKind};
use tokio::time::sleep;

use super::case::{Case, Event, PAGES, SHORT_LEASE, Spec};
use crate::plm::ENGINE;

#[derive(Clone, Default)]
pub struct World(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    pub requests: Vec<Request>,
    /// What has been written, in order.
    pub effects: Vec<String>,
    /// For each tool, its requests in flight now, and at most.
    pub load: HashMap<&'static str, (usize, usize)>,
    pub staged: usize,
    pub happened: Vec<Event>,
    pub runtime: Option<Runtime>,
    history: Vec<Event>,
    broken_validator: bool,
    writes: [usize; 2],
    /// How many of those changed just one key.
    keyed: [HashMap<String, usize>; 2],
    changes: usize,
    ticks: usize,
    /// Writes whose outcome was unknown. They land at the next tick.
    delayed: Vec<Option<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub tool: &'static str,
    pub kind: WorkKind,
    pub key: String,
    pub succeeded: bool,
}

impl State {
    fn land(&mut self, region: usize, part: Option<String>) {
        self.writes[region] += 1;
        part.into_iter().for_each(|part| *self.keyed[region].entry(part).or_default() += 1);
    }
}

impl World {
    pub fn start(case: &Case) -> (Self, Runtime) {
        let state =
            State { history: case.history.clone(), broken_validator: case.broken_validator, ..State::default() };
        let world = Self(Arc::new(state.into()));
        let runtime = world.runtime(case, &[]);
        (world, runtime)
    }

    pub fn tool(&self, spec: &Spec) -> ToolDef {
        let params: &[_] = if spec.name.starts_with("tick") { &[] } else { &["key"] };
        ToolDef::new(spec.name, params, Endpoint { world: self.clone(), spec: spec.clone() })
            .contract(spec.contract.clone())
    }

    /// A new runtime with the grants of this moment, which lacks these tools. Later events change its grants.
    pub fn runtime(&self, case: &Case, without: &[&str]) -> Runtime {
        let mut config = Config::default();
        config.tools =
            case.tools.iter().filter(|spec| !without.contains(&spec.name)).map(|spec| self.tool(spec)).collect();
        config.limits = case.limits.clone();
        let (runtime, state) =
            (Runtime::new(&ENGINE, config).expect("the contracts are consistent"), &mut *self.state());
        for event in &state.happened {
            match event {
                Event::Revoke(tool) => runtime.revoke(tool).unwrap(),
                Event::Grant(tool) => runtime.grant(tool).unwrap(),
                Event::Change => {}
            }
        }
        state.runtime.insert(runtime).clone()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

#[derive(Clone)]
struct Endpoint {
    world: World,
    spec: Spec,
}

struct InFlight<'a>(&'a Endpoint);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.world.state().load.entry(self.0.spec.name).or_default().0 -= 1;
    }
}

fn key(call: &Call) -> String {
    call.args.get("key").map(Value::to_string).unwrap_or_default()
}

impl Endpoint {
    /// Logs a request, works out its answer on arrival, and gives that after the tool's latency.
    async fn serve<T>(
        &self,
        kind: WorkKind,
        key: &str,
        answer: impl FnOnce(&mut State) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (entry, answer) = {
            let state = &mut *self.world.state();
            let (now, most) = state.load.entry(self.spec.name).or_default();
            *now += 1;
            *most = (*most).max(*now);
            state.requests.push(Request { tool: self.spec.name, kind, key: key.into(), succeeded: false });
            (state.requests.len() - 1, answer(state))
        };
        let _in_flight = InFlight(self);
        sleep(self.spec.latency).await;
        self.world.state().requests[entry].succeeded = answer.is_ok();
        answer
    }

    /// The one key that a call touches, if it does not touch its whole region. `1` and `'1'` are the same.
    fn part(&self, key: &str) -> Option<String> {
        (self.spec.by_key && !key.starts_with(['[', '{']) && key != "None").then(|| key.trim_matches('"').into())
    }

    /// Names the state of all that this tool can see.
    fn version(&self, state: &State, key: &str) -> String {
        let (own, keyed) = (self.part(key), &state.keyed[self.spec.region]);
        let others = keyed.iter().filter(|(name, _)| own.as_ref().is_some_and(|own| own != *name));
        let writes = state.writes[self.spec.region] - others.map(|(_, count)| count).sum::<usize>();
        match self.spec.contract.temporal {
            Temporal::Immutable => "0.0".into(),
            Temporal::Leased(lease) if lease > SHORT_LEASE => format!("{writes}.0"),
            _ => format!("{writes}.{}", state.changes),
        }
    }

    fn read(&self, state: &State, call: &Call) -> Result<Reply, Failure> {
        let version = call.snapshot.clone().unwrap_or_else(|| self.version(state, &key(call)));
        let fail = |kind, message: &str| {
            let mut failure = Failure::new(kind, message);
            failure.version = Some(message.into());
            Err(failure)
        };
        match (self.spec.outage, key(call).as_str()) {
            (Some((kind, until)), _) if state.ticks < until => return fail(kind, "outage"),
            _ if self.spec.contract.total => {}
            (_, "\"missing\"") => return fail(FailureKind::Definite, "missing"),
            (_, "\"late\"") if version == "0.0" => return fail(FailureKind::Definite, "not yet"),
            _ => {}
        }
        if self.spec.name == PAGES {
            let items = 3 + version.bytes().map(i64::from).sum::<i64>() % 7;
            let page = (0..items).skip(2 * key(call).parse().unwrap_or(0)).take(2);
            return Ok(Reply::new(page.map(|item| format!("k{item}")).collect::<Value>()).versioned(version));
        }
        let mut hasher = DefaultHasher::new();
        (self.spec.name, key(call), &version).hash(&mut hasher);
        let hash = (hasher.finish() >> 1) as i64;
        let tags = (0..=hash / 7 % 3).map(|tag| format!("k{}", (hash / 100 + tag) % 9)).collect();
        let name = format!("k{}", hash / 11 % 4).into();
        let record = [("id", (hash % 4).into()), ("name", name), ("ok", (hash / 5 % 2 == 0).into()), ("tags", tags)];
        Ok(Reply::new(Value::dict(record)).versioned(version))
    }

    fn write(&self, state: &mut State, key: &str) -> Result<Reply, Failure> {
        state.effects.push(format!("{}({key})", self.spec.name));
        if key == "\"lost\"" {
            state.delayed.push(self.part(key));
            return Err(Failure::new(FailureKind::Unknown, "the connection broke"));
        }
        state.land(self.spec.region, self.part(key));
        Ok(Reply::new(state.effects.len() as i64))
    }

    async fn tick(&self) -> Result<Reply, Failure> {
        let step = |state: &mut State| {
            let event = state.history[state.ticks % state.history.len()];
            state.ticks += 1;
            std::mem::take(&mut state.delayed).into_iter().for_each(|part| state.land(0, part));
            state.changes += usize::from(event == Event::Change);
            state.happened.push(event);
            Ok((event, state.runtime.clone().unwrap()))
        };
        match self.serve(WorkKind::Call, "", step).await? {
            // The program goes on only when every lease on the old state has run out.
            (Event::Change, _) => sleep(SHORT_LEASE).await,
            (Event::Revoke(tool), runtime) => runtime.revoke(tool).unwrap(),
            (Event::Grant(tool), runtime) => runtime.grant(tool).unwrap(),
        }
        Ok(Reply::new(Value::None))
    }
}

#[async_trait]
impl Tool for Endpoint {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let key = key(call);
        match (self.spec.name, self.spec.contract.effect) {
            ("tick", _) => self.tick().await,
            (_, Effect::SilentRead) => self.serve(WorkKind::Call, &key, |state| self.read(state, call)).await,
            _ => self.serve(WorkKind::Call, &key, |state| self.write(state, &key)).await,
        }
    }

    fn hooks(&self) -> Hooks {
        let mut hooks = Hooks::default();
        (hooks.validate, hooks.snapshot, hooks.stage, hooks.warm) = (true, true, true, true);
        hooks
    }

    async fn validate(&self, call: &Call, version: &str) -> Result<Validation, Failure> {
        let check = |state: &mut State| {
            let now = self.read(state, call);
            let current = now.as_ref().map_or_else(|failure| &failure.version, |reply| &reply.version);
            Ok(match &now {
                _ if state.broken_validator || current.as_deref() == Some(version) => Validation::Confirmed,
                Ok(reply) if self.spec.region == 0 => Validation::Replaced(reply.clone()),
                _ => Validation::Stale,
            })
        };
        self.serve(WorkKind::Check, &key(call), check).await
    }

    async fn snapshot(&self) -> Result<String, Failure> {
        self.serve(WorkKind::Snapshot, "", |state| Ok(self.version(state, ""))).await
    }

    async fn stage(&self, call: &Call) -> Result<Box<dyn Staged>, Failure> {
        self.serve(WorkKind::Stage, &key(call), |_| Ok(())).await?;
        self.world.state().staged += 1;
        Ok(Box::new(Draft(self.clone(), key(call))))
    }
}

struct Draft(Endpoint, String);

#[async_trait]
impl Staged for Draft {
    async fn commit(self: Box<Self>) -> Result<Reply, Failure> {
        self.0.serve(WorkKind::Commit, &self.1, |state| self.0.write(state, &self.1)).await
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.0.world.state().staged -= 1;
    }
}
