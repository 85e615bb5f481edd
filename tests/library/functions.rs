use pysolate::tool::{self, Contract, Failure, Temporal};
use pysolate::{Status, stubs};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::{config, message, runtime};
use crate::plm::shop::{ms, stdout};

/// Finds people.
#[derive(Deserialize, JsonSchema)]
struct Search {
    limit: Option<u8>,
    /// Part of a name.
    name: String,
    #[serde(default)]
    order: Order,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Order {
    #[default]
    Newest,
    Oldest,
}

#[derive(Serialize, JsonSchema)]
struct Person {
    name: String,
    id: u128,
    order: Order,
}

fn search() -> tool::ToolDef {
    let search = tool::function("search", async |Search { limit, name, order }| {
        sleep(ms(100)).await;
        let person = Person { name, id: u128::MAX, order };
        if limit == Some(0) { Err(Failure::definite("nobody")) } else { Ok(vec![person]) }
    });
    search.contract(Contract::read(Temporal::Immutable))
}

#[tokio::test(start_paused = true)]
async fn a_closure_takes_and_gives_serde_types_and_its_calls_overlap() {
    let runtime = runtime([search(), tool::function("clock.now", async |()| Ok(7))]);
    let source = "print(search('é'), search('b', None, order='oldest')[0]['order'], clock.now())";
    let result = runtime.run(source).await.unwrap();
    assert_eq!(stdout(&result), format!("[{{'name': 'é', 'id': {}, 'order': 'newest'}}] oldest 7\n", u128::MAX));
    assert_eq!(result.elapsed_ms, 100.0);
}

#[tokio::test(start_paused = true)]
async fn what_does_not_fit_the_types_raises_in_python() {
    for (call, kind, phrase) in [
        ("search()", "TypeError", "'name'"),
        ("search(1)", "TypeError", "name"),
        ("search('a', 256)", "TypeError", "limit"),
        ("search('a', order='best')", "TypeError", "oldest"),
        ("search('a', 0)", "ToolError", "nobody"),
    ] {
        let result = runtime([search()]).run(call).await.unwrap();
        assert_eq!((result.status, &*result.error.as_ref().unwrap().kind), (Status::Error, kind), "{call}");
        assert!(message(&result).contains(phrase), "{call}: {}", message(&result));
    }
}

#[test]
fn the_types_become_the_stub() {
    let stubs = stubs(&config([search()])).unwrap();
    for phrase in ["def search(name: str, limit: int | None", "Finds people.", "Part of a name.", "-> list[", "id: int"]
    {
        assert!(stubs.contains(phrase), "no {phrase:?} in:\n{stubs}");
    }
}
