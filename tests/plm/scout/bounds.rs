//! A scout that misbehaves is stopped, and one that behaves costs in proportion to its run.

use pysolate::{Config, Fate, Origin, Status};

use super::super::shop::Shop;
use super::scouted;

/// A program that does `mischief` only in the scout, where a tool's result is a stand-in.
fn only_in_the_scout(mischief: &str) -> String {
    let indented = mischief.replace('\n', "\n        ");
    format!(
        "for key in 'abc':
    user = work(key)
    if eval('type(user) is not dict'):
        {indented}
    print(user)"
    )
}

#[tokio::test(start_paused = true)]
async fn a_scout_that_misbehaves_is_stopped_and_the_run_goes_on() {
    for (mischief, reason) in [
        ("while True: pass", "it used up its time"),
        ("exec('hoard = []\\nwhile True: hoard.append(bytearray(1 << 20))')", "it used up its memory"),
        ("import os; os.abort()", "it crashed"),
    ] {
        let (result, _, _) = scouted(&only_in_the_scout(mischief)).await;
        let scout = result.scout.unwrap();
        assert_eq!((result.status, scout.stopped), (Status::Ok, Some(reason)), "{mischief}");
        assert!(scout.passes <= 2, "{scout:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_hints_is_held_to_the_budget_and_the_contracts() {
    let flood = "import itertools, marshal
from wit_world.imports import hints, plm
for n in itertools.count():
    for tool in range(8):
        hints.ask(tool, marshal.dumps(((f'flood {n}',), {}), 2), 1, True, False, False)";
    let (result, _, wasted) = scouted(&only_in_the_scout(flood)).await;
    assert!((1..=64).contains(&wasted), "{wasted}");
    assert!(result.physical.iter().all(|work| !matches!(&*work.tool, "put" | "current" | "total")));
}

#[tokio::test(start_paused = true)]
async fn a_scout_cannot_make_a_call_and_a_real_guest_cannot_hint() {
    let imports = "import marshal\nfrom wit_world.imports import hints, plm\nargs = marshal.dumps((('k',), {}), 2)\n";
    let (result, _, wasted) = scouted(&format!("{imports}{}", only_in_the_scout("plm.call(7, args, 1)"))).await;
    assert!(result.physical.iter().all(|work| &*work.tool == "work") && wasted == 0);
    let (result, _, _) = scouted(&format!("{imports}assert hints.ask(0, args, 1, True, False, False) is None")).await;
    assert_eq!((result.status, result.physical.len()), (Status::Ok, 0));
}

#[tokio::test(start_paused = true)]
async fn a_long_loop_takes_one_pass_and_keeps_to_the_tools_concurrency() {
    let result = Shop::open(Config::default()).1.run("for n in range(1000):\n    paid(n)").await.unwrap();
    assert_eq!((result.scout.unwrap().passes, result.physical.len()), (1, 1000));
    assert_eq!((result.elapsed_ms / 200.0).round(), (1000.0f64 / 16.0).ceil());
}

#[tokio::test(start_paused = true)]
async fn passes_back_off_along_a_chain_and_return_at_a_new_site() {
    let source =
        "key = 'a'\nfor _ in range(140):\n    key = work(key)['name'] + '.'\nprint([work(key + x) for x in 'wxyz'])";
    let result = Shop::open(Config::default()).1.run(source).await.unwrap();
    assert!(result.scout.as_ref().unwrap().passes <= 14, "{:?}", result.scout);
    assert_eq!(result.physical.iter().filter(|work| work.origin == Origin::Scout).count(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_guess_that_a_later_pass_does_not_make_is_cancelled() {
    let source = "for key in 'abc':\n    if work(key)['n']:\n        continue\n    work(key + '!', 60000)\nwork('end'.title())\nput('k')";
    let (result, _, wasted) = scouted(source).await;
    assert_eq!((result.scout.unwrap().stale, wasted), (3, 3));
    assert!(result.physical.iter().all(|work| !work.fate.is_waste() || work.end_ms < 250.0), "{:#?}", result.physical);
}

#[tokio::test(start_paused = true)]
async fn a_long_loop_of_two_levels_stays_overlapped_and_is_not_guessed() {
    for source in [
        "total = 0\nfor n in range(480):\n    total += paid(paid(str(n))['name'] + '!')['n']\nprint(total, paid(total))",
        "print(sum([paid(paid(str(n))['name'] + '!')['n'] for n in range(480)]))",
        "for a in 'ab':\n    for n in range(240):\n        paid(paid(f'{a}{n}')['name'] + '!')",
        "key = 'a'\nfor n in range(480):\n    key = key + 'b' if n % 100 == 0 else key\n    paid(paid(f'{key}{n}')['name'] + '!')",
    ] {
        let mut config = Config::default();
        config.limits.timeout *= 10;
        let result = Shop::open(config).1.run(source).await.unwrap();
        let waves = (result.elapsed_ms / 200.0) as u32;
        let wasted = result.physical.iter().filter(|work| work.fate == Fate::Unused).count();
        assert_eq!(result.error, None, "{source}");
        assert!(waves <= 960 / 4 && wasted == 0, "{source}\n{waves} waves, {wasted} wasted, {:?}", result.scout);
    }
}
