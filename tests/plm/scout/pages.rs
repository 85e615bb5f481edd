//! Listings: how many pages are guessed, and what is learned from earlier ones.

use pysolate::tool::{Call, Contract, Failure, Reply, Temporal, Tool, ToolDef, async_trait};
use pysolate::{Config, Plm, Runtime, State, Value};

use crate::plm::shop::{Shop, ms};
use crate::plm::{ENGINE, observed};

/// Lists `total` items, at most 5 on a page. Later pages take a little longer.
struct Pages;

#[async_trait]
impl Tool for Pages {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let number = |key| call.args.get(key).and_then(Value::as_i64);
        let (page, size) = (number("page_index").unwrap(), number("page_limit").unwrap_or(5).min(5));
        tokio::time::sleep(ms(200 + 3 * page as u64)).await;
        Ok(Reply::new((page * size..number("total").unwrap().min((page + 1) * size)).collect::<Value>()))
    }
}

fn runtime() -> Runtime {
    let mut config = Config::default();
    config.tools = Shop::new().tools();
    let tool = ToolDef::new("show", &["total", "page_index"], Pages).optional("page_limit");
    config.tools.push(tool.contract(Contract::read(Temporal::Leased(ms(60_000))).budgeted()));
    Runtime::new(&ENGINE, config).unwrap()
}

const HELPERS: &str = "\
def until_empty(total, **more):
    items, page = [], 0
    while True:
        batch = show(total, page, **more)
        if not batch:
            return items
        items += batch
        page += 1
def until_short(total):
    items = []
    for page in range(20):
        batch = show(total, page, 5)
        if not batch:
            break
        items.extend(batch)
        if len(batch) < 5:
            break
    return items
";

/// Its waves and its wasted requests.
async fn cost(on: &Runtime, program: &str) -> (u32, usize) {
    let source = [HELPERS, program].concat();
    let (off, result) = (runtime().run(&*source).plm(Plm::Off).await.unwrap(), on.run(&*source).await.unwrap());
    assert_eq!((observed(&result), &result.error), (observed(&off), &None));
    ((result.elapsed_ms / 200.0) as u32, result.physical.len() - result.calls.len())
}

#[tokio::test(start_paused = true)]
async fn a_short_page_is_taken_for_the_last() {
    for (program, expected) in [
        ("until_empty(3)", (1, 1)),
        ("until_empty(8)", (1, 0)),
        ("until_empty(13)", (2, 0)),
        ("until_empty(40)", (2, 0)),
        ("until_empty(40, page_limit=100)", (2, 0)),
        ("until_short(3)", (1, 1)),
        ("until_short(8)", (1, 0)),
        ("until_short(28)", (2, 0)),
        ("[work(n) for n in until_empty(13)]", (2, 0)),
        ("n, page = 0, show(8, 0)\nwhile page:\n    n += 1\n    page = show(8, n)", (1, 0)),
        ("n, page = 0, show(8, 0)\nwhile len(page) == 5:\n    n += 1\n    page = show(8, n)", (1, 0)),
        ("page = show(8, 0)\nwhile not page:\n    page = show(8, 0)", (1, 0)),
        ("for total in range(1, 100):\n    if show(total, 0):\n        break", (1, 2)),
    ] {
        assert_eq!(cost(&runtime(), program).await, expected, "{program}");
    }
}

#[tokio::test(start_paused = true)]
async fn earlier_listings_of_the_tenant_set_the_first_wave() {
    let tenant = runtime();
    assert_eq!(cost(&tenant, "until_empty(22)").await, (2, 3));
    assert_eq!(cost(&tenant, "until_empty(22)").await, (1, 0));
    assert_eq!(cost(&tenant, "until_short(23)").await, (1, 0));

    let tenant = runtime();
    assert_eq!(cost(&tenant, "until_short(2)").await, (1, 1));
    assert_eq!(cost(&tenant, "[until_short(n) for n in (1, 3, 4)]").await, (1, 0));
    let for_another_user =
        tenant.run([HELPERS, "until_short(2)"].concat()).secrets([("TOKEN", "other")]).await.unwrap();
    assert_eq!(for_another_user.physical.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_second_listing_is_not_taken_for_polling() {
    let program = "before = until_empty(40)\nput(len(before), 0)\nprint(until_empty(40) == before)";
    assert_eq!(cost(&runtime(), program).await, (3, 0));
}

#[tokio::test(start_paused = true)]
async fn a_session_takes_what_it_knows_of_listings_to_another_runtime() {
    let session = runtime().session();
    session.run([HELPERS, "until_empty(22)"].concat()).await.unwrap();
    let moved = runtime().session_from(State::from_bytes(session.save()).unwrap());
    let result = moved.run("until_empty(23)").await.unwrap();
    assert_eq!(((result.elapsed_ms / 200.0) as u32, result.physical.len(), result.calls.len()), (1, 6, 6));
}
