//! Tools and early calls, across cells. The clock is paused.

use pysolate::{Config, Plm, Recording, Served};

use super::{runtime, value};
use crate::plm::shop::Shop;

/// The milliseconds that the last cell takes, and the calls that reach the tools in it.
async fn last_cell(first: &str, last: &str, plm: Plm) -> (u64, Vec<String>) {
    let (shop, runtime) = Shop::open(Config::default());
    let session = runtime.session();
    value(session.run(first)).await;
    let (before, began) = (shop.log().len(), tokio::time::Instant::now());
    value(session.run(last).plm(plm)).await;
    (began.elapsed().as_millis() as u64, shop.log().split_off(before))
}

#[tokio::test(start_paused = true)]
async fn calls_through_earlier_cells_helpers_overlap() {
    for (first, last) in [
        ("def size(key): return paid(key)['n']", "sum(size(key) for key in 'abcdefgh')"),
        ("def sizes(keys):\n    for key in keys:\n        print(paid(key)['n'])", "sizes('abcdefgh')"),
        (
            "def make(tool):\n    return lambda key: tool(key)['n']\nsize = make(paid)",
            "[size(key) for key in 'abcdefgh']",
        ),
        ("class A:\n    def __init__(self, key): self.n = work(key)['n']", "[A(key) for key in 'abcdefgh']"),
        ("keys = 'abcdefgh'", "for key in keys: paid(key)"),
    ] {
        let (ms, calls) = last_cell(first, last, Plm::Full).await;
        assert!(ms < 250 && calls.len() == 8, "{last}: {ms} ms, {calls:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_an_earlier_cell_rebound_costs_at_most_a_budgeted_guess() {
    let first = "real = paid\npaid = work = str\ndef stop(): raise SystemExit";
    for plm in [Plm::Static, Plm::Full] {
        assert_eq!(last_cell(first, "real('a'); paid('b'); paid('c')", plm).await.1, [r#"paid("a")"#]);
        assert_eq!(last_cell(first, "shop.get('a'); stop(); shop.get('b')", plm).await.1, [r#"shop.get("a")"#]);
    }
    let first = "steps = (n for n in 'ab' if type(paid(n)) is not dict)";
    assert_eq!(last_cell(first, "for n in steps: shop.get(n)", Plm::Full).await.1, [r#"paid("a")"#, r#"paid("b")"#]);
    let (ms, _) = last_cell("", "work('a'); work('b')", Plm::Static).await;
    assert!(ms < 250, "{ms}");
}

#[tokio::test(start_paused = true)]
async fn a_stored_tool_is_found_by_name_and_raises_once_it_is_gone() {
    let shop = Shop::new();
    let having = |names: &[&str]| {
        let find = |name: &&str| shop.tools().into_iter().find(|tool| *tool.name == **name).unwrap();
        runtime(|config| config.tools = names.iter().map(find).collect())
    };
    let session = having(&["put", "paid", "shop.get"]).session();
    value(session.run("write, read, group, work = put, paid, shop, 'mine'")).await;
    let session = having(&["paid", "work", "shop.add", "leased"]).session_from(session.state());
    let attempts = "def attempt(tool):\n    try: return tool('k', 0)['name']\n    except ToolError as error: return error.tool\n\
                    [*map(attempt, [write, put, read, leased, group.get]), work, shop.add.__name__]";
    assert_eq!(value(session.run(attempts)).await, r#"["put", "put", "k", "k", "shop.get", "mine", "shop.add"]"#);
    let session = having(&["shop.get", "put"]).session_from(session.state());
    assert_eq!(value(session.run("[write('w', 0), attempt(read)]")).await, r#"["written", "paid"]"#);
    assert_eq!(shop.log(), [r#"paid("k")"#, r#"leased("k")"#, r#"put("w")"#]);
}

#[tokio::test(start_paused = true)]
async fn a_cell_may_be_streamed_recorded_and_replayed_anywhere() {
    let (shop, runtime) = Shop::open(Config::default());
    let session = runtime.session();
    value(session.run("import random\nn = paid('abc')['n']\nfile = open('f', 'w+'); file.write('x')")).await;
    let chunks =
        ["a = work('a')\nb = work('bb')\n", "file.seek(0)\n[n + a['n'] + b['n'], file.read(), random.random()]"];
    let result = session.stream(futures::stream::iter(chunks.map(Ok))).record().await.unwrap();
    assert!(result.kept && result.calls[1].served == Served::Adopted, "{result:?}");

    let recording = Recording::from_bytes(&result.recording().unwrap().to_bytes()).unwrap();
    let replayed = super::runtime(|_| ()).run(chunks.concat()).replay(recording).await.unwrap();
    assert!(replayed.value == result.value && result.value.to_string().starts_with(r#"[6, "x", 0."#), "{replayed:?}");
    assert_eq!(shop.log().len(), 3);
}
