//! Nested namespaces, large catalogues and the types in stubs.

use pysolate::tool::{Contract, Temporal, ToolDef};
use pysolate::{Kept, Plm, Recording, Runtime, Value};

use super::{config, message, runtime};
use crate::plm::ENGINE;
use crate::plm::shop::{Shop, stdout};

/// A tool that takes 200 ms, and may start early.
fn named(name: &str, description: &str) -> ToolDef {
    let mut tool = Shop::new().tools().swap_remove(0).contract(Contract::read(Temporal::Immutable));
    (tool.name, tool.description) = (name.into(), description.into());
    tool
}

fn nested() -> Vec<ToolDef> {
    ["apis.music.show_song", "apis.music.v2.list", "apis.ping"].map(|name| named(name, "")).into()
}

#[tokio::test(start_paused = true)]
async fn namespaces_nest_and_their_calls_start_early() {
    for (mode, source) in [
        (Plm::Static, "m = apis.music\nm.show_song('a'), apis.music.v2.list('b'), apis.ping('c')"),
        (Plm::Full, "for key in 'abc':\n    print(apis.music.v2.list(key)['name'])"),
    ] {
        let result = runtime(nested()).run(source).plm(mode).await.unwrap();
        assert_eq!((&result.error, result.calls.len(), result.elapsed_ms as u32 / 200), (&None, 3, 1), "{source}");
    }
    let result = runtime(nested()).run("apis.music.play()").await.unwrap();
    assert_eq!(message(&result), "apis.music has no tool 'play'; it has show_song, v2");
    let stubs = pysolate::stubs(&config(nested())).unwrap();
    assert!(stubs.contains("class apis:\n    class music:\n        @staticmethod\n        def show_song("), "{stubs}");
}

#[tokio::test(start_paused = true)]
async fn a_session_finds_nested_tools_by_their_names() {
    let first = runtime(nested()).session();
    first.run("music = apis.music").await.unwrap();
    let later = runtime([named("apis.music.v3.new", ""), named("apis.music.show_song", "")]).session();
    later.restore(first.state()).unwrap();
    let result = later.run("print(music.show_song('a')['n'], music.v3.new('bc')['n'])\napis.ping('a')").await.unwrap();
    assert_eq!((stdout(&result), message(&result).contains("not granted")), ("1 2\n", true));
}

#[test]
fn a_name_that_a_program_could_lose_is_refused() {
    for (names, cause) in [
        (&["time.now"][..], "such as time_api"),
        (&["email.box.list"], "such as email_api"),
        (&["a.b", "a.b.c"], "a group of tools has this name too"),
        (&["a.b.c.d.e.f.g.h.i"], "more than 8 parts"),
    ] {
        let error = Runtime::new(&ENGINE, config(names.iter().map(|name| named(name, "")))).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    runtime([named("time", ""), named("apis.time.now", "")]);
}

fn large() -> Vec<ToolDef> {
    let things = (0..1000).map(|n| named(&format!("store{}.thing_{n}", n % 3), "Reads a thing from the store."));
    let mut tools = vec![
        named("billing.voidBill", "Cancels an unpaid invoice."),
        named("billing.list_invoices", "Gives all of them."),
        named("travel.book", "预订航班"),
    ];
    tools[0].instructions = Some("Amounts are in cents.".into());
    tools.into_iter().chain(things).collect()
}

#[test]
fn past_its_budget_a_prompt_has_the_groups() {
    let short = pysolate::stubs(&config(large())).unwrap();
    let expected = [
        "def search_tools(",
        "# billing, 2 in all. Amounts are in cents.\n#   voidBill list_invoices\n",
        "# store2, 333",
    ];
    assert!(short.len() < 16_000 && expected.iter().all(|part| short.contains(part)), "{short}");
    let whole = pysolate::stubs_within(&config(large()), Kept::Nothing, usize::MAX).unwrap();
    assert!(
        whole.contains("class billing:\n    \"\"\"Amounts are in cents.\"\"\"\n") && whole.contains("def thing_999(")
    );
}

#[tokio::test(start_paused = true)]
async fn a_search_finds_stubs_and_is_replayed() {
    let source = "for query in 'cancelling invoices', 'void bills', 'list invoice', 'store1.thing_7', '航班', 'zzz', '\\ud800':\n    \
                  print(search_tools(query).splitlines()[0][:22])\nprint(search_tools('thing', 3).count('def '))";
    let result = runtime(large()).run(source).record().await.unwrap();
    let expected = "# billing.voidBill\n# billing.voidBill\n# billing.list_invoice\n# store1.thing_7\n# travel.book\n\
                    # No tool matches. Try\n# No tool matches. Try\n3\n";
    assert_eq!(stdout(&result), expected);
    let recording = Recording::from_bytes(&result.recording().unwrap().to_bytes()).unwrap();
    assert_eq!(stdout(&runtime([]).run(source).replay(recording).await.unwrap()), expected);
    assert_eq!(runtime([named("search_tools", "")]).run("search_tools('own')['n']").await.unwrap().value, 3.into());
}

#[tokio::test(start_paused = true)]
async fn a_stubs_types_can_be_constructed_and_keep_their_bounds() {
    let schema = r##"{"properties": {"key": {"$ref": "#/$defs/Order"}}, "$defs": {"Order": {"required": ["n"], "properties": {
        "n": {"type": "integer", "minimum": 1}, "on": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]}}}}}"##;
    let tools = || [named("order", "").checked_by(Value::from_json(schema.as_bytes()).unwrap())];
    let stubs = pysolate::stubs(&config(tools())).unwrap();
    assert!(stubs.contains("    n: int  # (>= 1)\n    on: NotRequired[str | None]  # (format date)\n"), "{stubs}");
    let source = "def make(n) -> Order: return Order(n=n)\nfor n in 1, 2, 3: order(make(n))\nprint(make(1), Order.__required_keys__)";
    let result = runtime(tools()).run(source).await.unwrap();
    assert_eq!((stdout(&result), result.elapsed_ms as u32 / 200), ("{'n': 1} frozenset({'n'})\n", 1));
    assert_eq!(runtime(tools()).run("class Order: own = 1\nOrder.own").await.unwrap().value, 1.into());
    assert!(message(&runtime(tools()).run("Other").await.unwrap()).contains("'Other' is not defined"));
}
