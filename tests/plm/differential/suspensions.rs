//! Makes some of a case's tools its client's, and has others need approval. Most resumptions are in a new runtime.

use fastrand::Rng;
use pysolate::tool::{Call, Effect, FailurePolicy, Temporal, ToolDef};
use pysolate::{Answer, Pending, PendingKind, Plm, RunResult, State, Status, Value};

use super::case::{Case, Event, Spec, pick};
use super::oracle::inputs;
use super::world::World;

fn could_be_a_clients(Spec { name, contract, .. }: &Spec, case: &Case) -> bool {
    let is_granted =
        !case.history.iter().any(|event| matches!(event, Event::Revoke(it) | Event::Grant(it) if it == name));
    let needs_hook = matches!(contract.temporal, Temporal::Snapshot | Temporal::Versioned)
        || contract.effect == Effect::PrepareCommit
        || contract.failure == FailurePolicy::Validate;
    is_granted && !needs_hook && !name.starts_with("tick")
}

async fn answer(pending: &Pending, case: &Case, world: &World) -> Answer {
    if pending.kind == PendingKind::Approval {
        return Answer::Approved;
    }
    let tool = world.tool(case.tools.iter().find(|spec| spec.name == pending.tool).unwrap());
    let args = tool.bind(vec![pending.args.get("key").unwrap().clone()], Vec::new()).unwrap();
    tool.tool.call(&Call::new(args, u64::MAX)).await.map_or_else(Answer::Error, |reply| Answer::Value(reply.value))
}

fn observed(results: &[RunResult], world: &World) -> String {
    let RunResult { status, exit_code, value, error, calls, .. } = results.last().unwrap();
    let calls: String = calls
        .iter()
        .map(|it| format!("{} {}({}) {:?} {:?}\n", it.line, it.tool, it.args, it.error, it.effect))
        .collect();
    let streams = results.iter().map(|it| &it.stdout[..]).chain(results.iter().map(|it| &it.stderr[..]));
    let output: String = streams.map(String::from_utf8_lossy).collect();
    format!("{status:?} {exit_code} {value} {error:?}\n{output}{calls}{:?}", world.state().effects)
}

/// It gives how much each suspension asked.
pub async fn check(seed: u64) -> Vec<usize> {
    let (mut case, rng) = (Case::generate(seed), &mut Rng::with_seed(!seed));
    let clients: Vec<_> =
        case.tools.iter().filter(|it| could_be_a_clients(it, &case) && rng.u8(..3) > 0).cloned().collect();
    // A session's own come last among the globals.
    case.tools.sort_by_key(|spec| clients.iter().any(|it| it.name == spec.name));
    let (plain, runtime) = World::start(&case);
    let whole = [runtime.run(&*case.source).plm(Plm::Off).inputs(inputs()).await.unwrap()];

    for spec in case.tools.iter_mut().filter(|spec| !spec.contract.total) {
        spec.contract.approval = rng.u8(..5) == 0;
    }
    let declare = |spec: &Spec| {
        let schema = Value::dict([("required", Value::List(vec!["key".into()]))]);
        ToolDef::client(spec.name, schema).contract(spec.contract.clone())
    };
    let (world, theirs) = (World::start(&case).0, clients.iter().map(|spec| spec.name).collect::<Vec<_>>());
    let (mut runtime, mut state) = (world.runtime(&case, &theirs), State::default());
    state = state.with_client_tools(clients.iter().map(declare).collect()).unwrap();
    let modes = [Plm::Full, Plm::Full, Plm::Full, Plm::Static, Plm::Off];
    let (mut mode, first) = (pick(rng, &modes), runtime.run(&*case.source).filename("main.py").inputs(inputs()));
    let mut results = vec![first.plm(mode).after(state).await.unwrap()];
    while let Some(last) = results.last().filter(|last| last.status == Status::Suspended) {
        let (mut answers, only) = (Vec::new(), (rng.u8(..4) == 0).then(|| rng.usize(..last.pending.len())));
        for (_, pending) in last.pending.iter().enumerate().filter(|(at, _)| only.is_none_or(|only| only == *at)) {
            answers.push((pending.id.clone(), answer(pending, &case, &world).await));
        }
        state = last.state().unwrap().clone();
        if rng.u8(..3) > 0 {
            (runtime, mode) = (world.runtime(&case, &theirs), pick(rng, &modes));
            state = State::from_bytes(state.to_bytes()).unwrap();
        }
        let resumed = runtime.resume(answers).plm(mode).after(state).await;
        results.push(resumed.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{case}")));
    }
    assert_eq!(observed(&results, &world), observed(&whole, &plain), "seed {seed}: the client has {theirs:?}\n{case}");
    results.iter().map(|result| result.pending.len()).filter(|count| *count > 0).collect()
}
