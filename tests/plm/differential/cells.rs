//! Cuts a case's program into cells, with saves, forks, rollbacks and rebuilds between them.

use fastrand::Rng;
use pysolate::tool::{Speculation, Temporal};
use pysolate::{Plm, RunResult, Served, Session, State, Status, WorkKind};

use super::case::{Case, Event, pick};
use super::oracle::inputs;
use super::world::World;
use crate::sessions::foreign;

/// Ends each cell but the last, so that `sys.exit()` shows.
const GOES_ON: &str = "goes on";

fn cut(source: &str, rng: &mut Rng) -> Vec<String> {
    let mut cells = vec![String::new()];
    for line in source.split_inclusive('\n') {
        let begins = ![" ", "el", "except", "finally"].iter().any(|start| line.starts_with(start));
        if begins && rng.u8(..3) == 0 {
            cells.last_mut().unwrap().push_str(&format!("{GOES_ON:?}"));
            cells.push(String::new());
        }
        cells.last_mut().unwrap().push_str(line);
    }
    cells
}

/// All but line numbers and tracebacks, which name the cells.
fn observed(results: &[RunResult], world: &World) -> String {
    let RunResult { status, exit_code, value, error, .. } = results.last().unwrap();
    let calls = results.iter().flat_map(|it| &it.calls).map(|it| format!("{}({}) {:?}\n", it.tool, it.args, it.error));
    let stdout: String = results.iter().map(|result| String::from_utf8_lossy(&result.stdout)).collect();
    let (error, effects) = (error.as_ref().map(|it| (&it.kind, &it.message)), &world.state().effects);
    format!("{status:?} {exit_code} {value} {error:?}\n{stdout}{}{effects:?}", calls.collect::<String>())
}

async fn shuffle(session: Session, rng: &mut Rng) -> Session {
    let before = session.state();
    match rng.u8(..8) {
        0 | 1 => session.restore(State::from_bytes(session.save()).unwrap()).unwrap(),
        2 => session.restore(foreign(&before)).unwrap(),
        3 | 4 => {
            let fork = session.fork();
            assert!(session.run("globals().clear()").await.unwrap().kept);
            return fork;
        }
        5 => {
            session.run("xs.clear(); a.clear(); r0 = r1 = None").await.unwrap();
            session.restore(before).unwrap();
        }
        _ => {}
    }
    session
}

/// It gives how many calls were adopted after the first cell.
pub async fn check(seed: u64) -> usize {
    let (mut case, rng) = (Case::generate(seed), &mut Rng::with_seed(!seed));
    // These three belong to one run: the count of calls, a snapshot, and the wait for a write that may yet land.
    (case.limits.calls, case.source) = (1000, case.source.replace("'lost'", "'k0'"));
    for tool in case.tools.iter_mut().filter(|tool| tool.contract.temporal == Temporal::Snapshot) {
        tool.contract.temporal = Temporal::Versioned;
    }
    let (plain, runtime) = World::start(&case);
    let whole = [runtime.run(&*case.source).plm(Plm::Off).inputs(inputs()).await.unwrap()];

    let ((world, runtime), cells) = (World::start(&case), cut(&case.source, rng));
    let (mut session, mut results) = (runtime.session(), Vec::<RunResult>::new());
    for cell in &cells {
        let chunks: Vec<_> = cell.split_inclusive('\n').map(|line| Ok(line.to_owned())).collect();
        let run = if rng.bool() { session.run(&**cell) } else { session.stream(futures::stream::iter(chunks)) };
        let run = run.plm(pick(rng, &[Plm::Full, Plm::Full, Plm::Static]));
        results.push(if results.is_empty() { run.inputs(inputs()) } else { run }.await.unwrap());
        if results.last().unwrap().value != GOES_ON.into() {
            break;
        }
        session = shuffle(session, rng).await;
    }
    assert_eq!(observed(&results, &world), observed(&whole, &plain), "seed {seed}: {cells:#?}\n{case}");

    let (plain, world) = (plain.state(), world.state());
    let refused = world.happened.iter().any(|event| matches!(event, Event::Revoke(_)));
    let is_sure =
        |name| case.tools.iter().any(|it| it.name == name && it.contract.speculation == Speculation::SamePath);
    for request in world.requests.iter().filter(|it| is_sure(it.tool) && it.kind == WorkKind::Call) {
        let is_needed = plain.requests.iter().any(|it| (it.tool, &it.key) == (request.tool, &request.key));
        assert!(is_needed || refused || whole[0].status != Status::Ok, "seed {seed}: {request:?}\n{cells:#?}\n{case}");
    }
    results[1..].iter().flat_map(|result| &result.calls).filter(|call| call.served == Served::Adopted).count()
}
