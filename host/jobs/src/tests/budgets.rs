//! What a run may spend on calls and on early work.

use pysolate_contract::Share;

use super::*;
use crate::Refusal;

#[tokio::test(start_paused = true)]
async fn adoption_refunds_an_early_call_and_waste_does_not() {
    let rig = Rig::under(Policy { speculative: 2, ..POLICY }, immutable());
    rig.ready("a").await;
    rig.jobs.discard(rig.ready("b").await);
    assert_eq!(rig.hint("c", true), None);
    rig.call("a").await.unwrap();
    assert!(rig.hint("c", true).is_some() && rig.hint("d", true).is_none());
}

#[tokio::test(start_paused = true)]
async fn unsent_candidates_are_refunded_but_not_without_end() {
    let rig = Rig::under(Policy { speculative: 1, calls: 4, ..POLICY }, immutable());
    let started = (0..100).map_while(|_| rig.hint("a", true)).inspect(|job| rig.jobs.discard(*job)).count();
    assert_eq!(started, 20);
    assert_eq!(rig.fates().await, []);
}

#[tokio::test(start_paused = true)]
async fn discarding_the_payer_of_shared_work_does_not_make_it_free() {
    let rig = Rig::under(Policy { speculative: 2, ..POLICY }, with(immutable(), |it| it.share = Share::Run));
    for key in ["a", "b", "c", "d"] {
        let [payer, _] = [key; 2].map(|key| rig.hint(key, true));
        payer.into_iter().for_each(|job| rig.jobs.discard(job));
        wait(150).await;
    }
    assert!((1..=2).contains(&rig.log().len()), "{:?}", rig.log());
}

#[tokio::test(start_paused = true)]
async fn the_call_budget_counts_logical_calls_only() {
    let rig = Rig::under(Policy { calls: 1, ..POLICY }, immutable());
    rig.ready("a").await;
    rig.ready("b").await;
    rig.call("a").await.unwrap();
    assert!(rig.call("b").await.unwrap_err().contains("all 1 of its tool calls"));
    assert_eq!(rig.hint("c", true), None);
}

#[tokio::test(start_paused = true)]
async fn results_in_flight_count_against_the_byte_budget_and_none_is_dropped() {
    let rig = Rig::new(immutable());
    let jobs: Vec<_> = (0..8).map(|_| rig.prepare("big")).collect();
    wait(1).await;
    assert_eq!(jobs.iter().filter_map(|job| rig.jobs.early_result(*job)).count(), 8);
    assert_eq!(rig.hint("big", true), None);
    jobs.into_iter().for_each(|job| rig.jobs.discard(job));
    // Their size is now known before they are sent.
    assert_eq!((0..8).filter_map(|_| rig.hint("big", true)).count(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_body_waits_for_room_until_another_is_taken_or_its_own_call_comes() {
    use futures::FutureExt;
    use pysolate_contract::Allowance;

    let room = crate::room::Room::new(100);
    let [first, second, third] = [(); 3].map(|()| room.claim());
    [&first, &second, &third].iter().for_each(|claim| claim.hold(0, 0, true));
    assert!(first.reserve(60).now_or_never().is_some());
    let [mut waits, mut is_called] = [&second, &third].map(|claim| claim.reserve(60));
    assert!((&mut waits).now_or_never().is_none() && (&mut is_called).now_or_never().is_none());
    third.release();
    assert!(is_called.now_or_never().is_some() && (&mut waits).now_or_never().is_none());
    first.release();
    assert!(waits.now_or_never().is_some() && room.fits(40) && !room.fits(41));
}

#[tokio::test(start_paused = true)]
async fn open_calls_are_bounded() {
    let rig = Rig::new(immutable());
    let open = || rig.jobs.linearize(TOOL, rig.args("a"), 1);
    let jobs: Vec<_> = (0..crate::MAX_OPEN_CALLS).map(|_| open().unwrap()).collect();
    assert!(matches!(open(), Err(Refusal::TooManyOpen)));
    rig.jobs.materialize(jobs[0]).await.unwrap();
    open().unwrap();
}
