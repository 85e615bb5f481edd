//! Who gets a tool's slots.

use super::*;
use crate::Fate::{Adopted, Cancelled, Direct};

fn single() -> Contract {
    with(immutable(), |it| it.concurrency = 1)
}

#[tokio::test(start_paused = true)]
async fn sure_calls_go_before_guesses() {
    let rig = Rig::new(single());
    let jobs = [("first", false), ("guess", false), ("confirmed", false), ("sure", true)];
    let jobs = jobs.map(|(key, same_path)| rig.hint(key, same_path).unwrap());
    wait(10).await;
    rig.jobs.confirm(jobs[2]);
    wait(500).await;
    assert_eq!(rig.log(), ["call first", "call confirmed", "call sure", "call guess"]);
}

#[tokio::test(start_paused = true)]
async fn demand_promotes_its_candidate_and_takes_a_slot_from_early_work() {
    for (promotion, done) in [(true, 110), (false, 300)] {
        let rig = Rig::under(Policy { promotion, ..POLICY }, single());
        let _ = ["a", "b", "c"].map(|key| rig.prepare(key));
        wait(10).await;
        rig.call("c").await.unwrap();
        assert_eq!(rig.began.elapsed(), ms(done));
    }
}

#[tokio::test(start_paused = true)]
async fn preempted_work_is_made_again_at_its_call() {
    let rig = Rig::new(single());
    rig.prepare("a");
    wait(10).await;
    assert_eq!([rig.call("b").await, rig.call("a").await], [Ok(0), Ok(0)]);
    assert_eq!(rig.fates().await, [Cancelled, Direct, Direct]);
}

#[tokio::test(start_paused = true)]
async fn work_that_a_call_waits_for_is_never_preempted() {
    let rig = Rig::new(single());
    let other = rig.sibling();
    rig.prepare("a");
    wait(10).await;
    assert_eq!(futures::join!(rig.call("a"), other.call("b")), (Ok(0), Ok(0)));
    assert_eq!((rig.began.elapsed(), rig.fates().await), (ms(200), vec![Adopted]));
}

#[tokio::test(start_paused = true)]
async fn throttling_stops_early_work_for_a_while_and_never_demand() {
    let rig = Rig::new(single());
    rig.fail_next(FailureKind::Throttled);
    rig.prepare("a");
    rig.ready("queued").await;
    assert_eq!(rig.hint("b", true), None);
    assert_eq!(rig.call("a").await, Ok(0));
    assert_eq!(rig.log(), ["call a", "call a"]);
    wait(10_000).await;
    assert!(rig.hint("b", true).is_some());
}

#[tokio::test(start_paused = true)]
async fn the_end_of_a_run_frees_its_slots() {
    let rig = Rig::new(single());
    let other = rig.sibling();
    rig.jobs.linearize(TOOL, rig.args("hang"), 1).unwrap();
    drop(rig);
    other.call("a").await.unwrap();
    assert_eq!((other.began.elapsed(), other.broker.latency(TOOL)), (ms(100), Some(ms(100))));
}
