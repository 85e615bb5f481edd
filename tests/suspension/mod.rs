//! Cells that wait for a client's tool or for a person, through the library and the command line.

mod answers;
mod approvals;
mod command_line;
mod ending;
mod replaying;
mod round_trips;

use std::sync::Arc;

use pysolate::{Answer, Config, Pending, PendingKind, RunResult, Runtime, Session, State, Status, Value};

use crate::plm::ENGINE;
use crate::plm::shop::Shop;

const FREE: &str = r#", "effect": "silent-read", "temporal": "immutable", "speculation": "budgeted""#;

/// A shop whose `shop.add` needs approval.
fn open_with(change: impl FnOnce(&mut Config)) -> (Arc<Shop>, Runtime) {
    let (shop, mut config) = (Shop::new(), Config::default());
    config.tools = shop.tools();
    config.tools.iter_mut().find(|tool| &*tool.name == "shop.add").unwrap().contract.approval = true;
    change(&mut config);
    (shop, Runtime::new(&ENGINE, config).unwrap())
}

/// A session with the client tool `price(sku)`, which has these further keys, and `tell(sku)`, which has none.
fn declare(runtime: &Runtime, keys: &str) -> Session {
    let schema = r#""input_schema": {"properties": {"sku": {}}, "required": ["sku"]}"#;
    let json = format!(r#"[{{"name": "price", {schema}{keys}}}, {{"name": "tell", {schema}}}]"#);
    let session = runtime.session();
    session.declare(pysolate_config::client_tools(&Value::from_json(json.as_bytes()).unwrap()).unwrap()).unwrap();
    session
}

fn session(keys: &str) -> (Arc<Shop>, Session) {
    let (shop, runtime) = open_with(|_| ());
    (shop, declare(&runtime, keys))
}

/// A price is its sku's length, and all is approved.
fn answer(pending: &Pending) -> (String, Answer) {
    let price = || Answer::Value((pending.args.get("sku").unwrap().as_str().unwrap().len() as i64).into());
    (pending.id.clone(), if pending.kind == PendingKind::Call { price() } else { Answer::Approved })
}

fn asked(result: &RunResult) -> String {
    let first = |args: &Value| args.get("sku").or(args.get("key")).unwrap().as_str().unwrap().to_owned();
    result.pending.iter().map(|pending| first(&pending.args)).collect::<Vec<_>>().join(" ")
}

/// Leaves a session with no guest, as another process finds it.
fn move_away(session: &Session) {
    session.restore(State::from_bytes(session.save()).unwrap()).unwrap();
}

/// Answers all that a cell asks. It gives what each suspension asked, and the last result with all the output.
async fn drive(session: &Session, source: &str, moves: bool) -> (Vec<String>, RunResult) {
    let (mut result, mut rounds, mut stdout) = (session.run(source).await.unwrap(), Vec::new(), Vec::new());
    while result.status == Status::Suspended {
        rounds.push(asked(&result));
        stdout.append(&mut result.stdout);
        if moves {
            move_away(session);
        }
        result = session.resume(result.pending.iter().map(answer)).await.unwrap();
    }
    result.stdout.splice(..0, stdout);
    (rounds, result)
}

/// Checks the rounds and the value, with the guest kept and with it replayed. It gives the latter's shop.
async fn both_ways(keys: &str, source: &str, expected: &[&str], value: &str) -> Arc<Shop> {
    let mut last = None;
    for moves in [false, true] {
        let (shop, session) = session(keys);
        let (rounds, result) = drive(&session, source, moves).await;
        let stderr = String::from_utf8_lossy(&result.stderr);
        assert_eq!(
            (rounds.join("|"), &*result.value.to_string()),
            (expected.join("|"), value),
            "moves: {moves}\n{stderr}"
        );
        last = Some(shop);
    }
    last.unwrap()
}
