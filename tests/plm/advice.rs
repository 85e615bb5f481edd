//! Advice comes from replays, which call no tool.

use pysolate::{Advice, Config};

use super::shop::Shop;

async fn advice(source: &str) -> Advice {
    let (shop, runtime) = Shop::open(Config::default());
    let result = runtime.run(source).record().await.unwrap();
    let requests = shop.log();
    let advice = runtime.advise(&result).await.unwrap();
    assert_eq!((shop.log(), advice.is_complete), (requests, true));
    advice
}

#[tokio::test(start_paused = true)]
async fn each_change_is_named_with_the_waves_that_it_saves() {
    for (source, change, waves) in [
        ("for key in 'abcd':\n    current(key)", "on current, set temporal = \"leased\"", 3.0),
        ("for key in 'abcd':\n    if not paid(key):\n        break", "on paid, set speculation = \"budgeted\"", 3.0),
        ("for key in 'abcd':\n    put(key, leased(key)['n'] * 200)", "on put, set footprint = [\"items/{key}\"]", 3.0),
        ("for n in range(48):\n    work(n)", "on work, set concurrency = 64", 2.0),
    ] {
        let advice = advice(source).await;
        let found = advice.suggestions.iter().find(|it| it.change.contains(change));
        assert_eq!(found.map(|it| (it.saves_ms / 200.0).round()), Some(waves), "{source}\n{advice}");
    }
}

#[tokio::test(start_paused = true)]
async fn changes_that_help_only_together_are_found() {
    let advice = advice("for key in 'abcd':\n    if not current(key):\n        break").await;
    let waves = |ms: f64| (ms / 200.0).round();
    let savings: Vec<_> =
        advice.suggestions.iter().map(|it| [it.saves_ms, it.saves_with_others_ms].map(waves)).collect();
    assert_eq!((savings, waves(advice.saves_ms)), (vec![[0.0, 3.0]; 2], 3.0), "{advice}");
}

#[tokio::test(start_paused = true)]
async fn a_chain_gets_none_and_neither_does_a_result_that_changed() {
    for source in
        ["key = 'a'\nfor _ in range(3):\n    key = current(key)['name'] + '!'", "[current('drift') for _ in 'ab']"]
    {
        assert_eq!(advice(source).await.suggestions, [], "{source}");
    }
}
