//! Throttling that early work may have caused, and calls that are repeated after a sleep.

use pysolate_contract::Share;

use super::*;

fn throttle(rig: &Rig, count: usize) {
    rig.provider.script().failures.extend(vec![FailureKind::Throttled; count]);
}

#[tokio::test(start_paused = true)]
async fn a_read_that_early_work_got_throttled_is_repeated_after_the_pause() {
    let rig = Rig::new(immutable());
    rig.ready("a").await;
    throttle(&rig, 2);
    let began = Instant::now();
    assert_eq!(rig.call("b").await, Ok(0));
    assert_eq!((began.elapsed(), rig.log().len()), (ms(3 * 100 + 1000 + 2000), 4));
}

#[tokio::test(start_paused = true)]
async fn the_programs_own_throttling_reaches_it_at_once_and_any_other_in_the_end() {
    let rig = Rig::new(immutable());
    throttle(&rig, 100);
    assert_eq!((rig.call("a").await, rig.began.elapsed()), (Err("scripted".into()), ms(100)));
    wait(10_000).await;
    rig.ready("b").await;
    assert_eq!((rig.call("b").await, rig.log().len()), (Err("scripted".into()), 2 + 4));
}

#[tokio::test(start_paused = true)]
async fn no_pause_outlasts_the_run() {
    let rig = Rig::new(immutable());
    rig.jobs.timer().set(ms(900) - rig.began.elapsed());
    throttle(&rig, 2);
    rig.ready("a").await;
    assert!(rig.call("a").await.is_err() && rig.began.elapsed() < ms(900));
}

#[tokio::test(start_paused = true)]
async fn only_a_repeat_after_a_sleep_needs_a_new_answer_whoever_has_an_old_one() {
    let rig = Rig::new(with(Contract::read(Temporal::Leased(ms(60_000))), |it| it.share = Share::Tenant));
    let other = rig.sibling();
    assert_eq!((rig.call("a").await, other.call("b").await), (Ok(0), Ok(0)));
    rig.provider.script().state = 1;
    assert_eq!(rig.call("a").await, Ok(0));
    rig.jobs.slept();
    assert_eq!((rig.call("a").await, rig.call("b").await), (Ok(1), Ok(0)));
    rig.provider.script().state = 2;
    assert_eq!(rig.call("a").await, Ok(1));
}
