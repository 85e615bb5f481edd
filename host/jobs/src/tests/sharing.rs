//! Singleflight, and the cache of finished flights.

use pysolate_contract::Share;

use super::*;
use crate::Fate::{Adopted, Cancelled};

fn shared(share: Share) -> Contract {
    with(immutable(), |it| it.share = share)
}

#[tokio::test(start_paused = true)]
async fn work_is_shared_as_far_as_the_contract_says_and_never_across_brokers() {
    for (share, requests) in [(Share::None, [2, 3, 4]), (Share::Run, [1, 2, 3]), (Share::Tenant, [1, 1, 2])] {
        let rig = Rig::new(shared(share));
        let stranger = rig.beside(Arc::new(Broker::new(rig.broker.tools().clone())));
        rig.prepare("a");
        rig.prepare("a");
        rig.call("a").await.unwrap();
        for (run, requests) in [&rig, &rig.sibling(), &stranger].into_iter().zip(requests) {
            run.call("a").await.unwrap();
            assert_eq!(rig.log().len(), requests, "{share:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_flight_ends_with_its_last_waiter() {
    let rig = Rig::new(shared(Share::Run));
    for job in ["a", "a"].map(|key| rig.prepare(key)) {
        wait(20).await;
        rig.jobs.discard(job);
    }
    wait(500).await;
    let physical = rig.jobs.close(rig.began).await.physical;
    assert_eq!(physical.iter().map(|work| (work.fate, work.end_ms)).collect::<Vec<_>>(), [(Cancelled, 40.0)]);
}

#[tokio::test(start_paused = true)]
async fn work_that_serves_another_job_is_not_waste() {
    let rig = Rig::new(shared(Share::Run));
    let first = rig.prepare("a");
    wait(10).await;
    rig.prepare("a");
    rig.jobs.discard(first);
    rig.call("a").await.unwrap();
    assert_eq!(rig.fates().await, [Adopted]);
}

#[tokio::test(start_paused = true)]
async fn a_request_sent_after_its_maker_has_gone_is_still_reported() {
    let rig = Rig::new(shared(Share::Tenant));
    let other = rig.sibling();
    rig.prepare("a");
    other.prepare("a");
    let first = rig.fates().await;
    other.call("a").await.unwrap();
    assert_eq!((rig.log().len(), first.len() + other.fates().await.len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn each_adopter_applies_its_own_checks() {
    let rig = Rig::new(with(Contract::read(Temporal::Leased(ms(5000))), |it| it.share = Share::Tenant));
    let writer = rig.sibling();
    assert_eq!(rig.call("a").await, Ok(0));
    writer.invoke(WRITE, "w").await.unwrap();
    rig.change();
    assert_eq!([rig.call("a").await, writer.call("a").await], [Ok(0), Ok(1)]);
    rig.broker.revoke(TOOL);
    rig.broker.grant(TOOL);
    rig.change();
    assert_eq!(rig.call("a").await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_not_cached() {
    let rig = Rig::new(shared(Share::Tenant));
    rig.fail_next(FailureKind::Definite);
    rig.call("a").await.unwrap_err();
    assert_eq!(rig.call("a").await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn the_cache_is_bounded_in_entries_and_in_bytes() {
    for (prefix, count) in [("small", 4097), ("big", 22)] {
        let rig = Rig::new(shared(Share::Tenant));
        for number in (0..count).chain([count - 1, 0]) {
            rig.call(&format!("{prefix}{number}")).await.unwrap();
        }
        assert_eq!(rig.log()[count..], [format!("call {prefix}0")]);
    }
}
