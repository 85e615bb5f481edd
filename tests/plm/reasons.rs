//! Each direct call says why it waited.

use pysolate::{Config, Plm, ReasonKind, Served};

use super::shop::{Shop, agreed_in};

#[tokio::test(start_paused = true)]
async fn the_last_call_of_each_program_gives_its_reason() {
    use ReasonKind::*;
    for (mode, source, kind, line) in [
        (Plm::Off, "work('a')", Off, None),
        (Plm::Full, "work('a')\nput('a')", Effect, None),
        (Plm::Full, "work('a')\ncurrent('a')", Temporal, None),
        (Plm::Full, "leased('a')", First, None),
        (Plm::Static, "leased(work('a')['name'].title())", Unforeseen, None),
        (Plm::Static, "if work('a')['n'] ** 2:\n    leased('b')", SamePath, None),
        (Plm::Full, "for key in 'ab':\n    if not leased(key)['n']:\n        break", SamePath, None),
        (Plm::Static, "work('a')\nput('a')\nleased('b')", Write, Some(2)),
        (Plm::Full, "for key in 'ab':\n    u = leased(key)\n    key == 'a' and put(u['name'])", Write, Some(3)),
        (Plm::Full, "import time\nfor n in range(2):\n    leased('a')\n    time.sleep(1)", Sleep, None),
        (Plm::Full, "for key in 'ab':\n    current(key, 400)\n    brief(key)", Lease, None),
        (Plm::Static, "work('a')\nversioned('drift')", Changed, None),
        (Plm::Static, "work('a')\nwork('warming')", Failed, None),
    ] {
        let (result, _) = agreed_in(mode, source).await;
        let reason = result.calls.last().unwrap().reason.map(|reason| (reason.kind, reason.line));
        assert_eq!(reason, Some((kind, line)), "{source}");
        assert!(result.calls.iter().all(|call| call.reason.is_some() == (call.served == Served::Direct)));
        let message = result.calls.last().unwrap().reason.unwrap().message.replace('"', "&#34;").replace('\'', "&#39;");
        assert!(result.timeline("", source.as_bytes()).contains(&format!(": {message}</p>")), "{source}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_spent_budget_is_named() {
    let mut config = Config::default();
    config.limits.speculative = 0;
    let result = Shop::open(config).1.run("work('a')\nwork('b')").await.unwrap();
    assert_eq!(result.calls[1].reason.unwrap().kind, ReasonKind::Budget);
}

#[test]
fn explain_finds_a_tool_that_is_given_to_a_function() {
    let mut config = Config::default();
    config.tools = Shop::new().tools();
    let source = b"def retry(tool, *args):\n    return tool(*args)\nretry(paid, 1)\nretry(put, 2)";
    let sites = pysolate::explain(&config, source).unwrap().sites;
    let found: Vec<_> = sites.iter().map(|it| (it.line, &*it.call, it.reason.split(':').next().unwrap())).collect();
    assert_eq!(found, [(3, "paid(…)", "is left to the scout"), (4, "put(…)", "waits")]);
}
