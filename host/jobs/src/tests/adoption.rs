//! What each contract lets a call adopt.

use pysolate_contract::FailureKind::{Definite, Transient, Unknown};
use pysolate_contract::{FailurePolicy, Speculation};

use super::*;
use crate::Fate::{Adopted, Direct, Failed, Stale, Unused};

const LEASED: Temporal = Temporal::Leased(ms(5000));

#[tokio::test(start_paused = true)]
async fn only_a_contract_lets_work_start_early() {
    let never = with(immutable(), |it| it.speculation = Speculation::Never);
    for contract in [Contract::default(), Contract::read(Temporal::Current), Contract::read(Temporal::Wallclock), never]
    {
        assert_eq!(Rig::new(contract).hint("a", true), None);
    }
    let same_path = Rig::new(Contract::read(Temporal::Immutable));
    assert!(same_path.hint("a", false).is_none() && same_path.hint("a", true).is_some());
}

#[tokio::test(start_paused = true)]
async fn equal_calls_take_candidates_oldest_first_and_once_each() {
    let rig = Rig::new(immutable());
    for key in ["a", "a", "b"] {
        rig.ready(key).await;
        rig.change();
    }
    assert_eq!([rig.call("a").await, rig.call("a").await, rig.call("a").await], [Ok(0), Ok(1), Ok(3)]);
    assert_eq!(rig.fates().await, [Adopted, Adopted, Unused, Direct]);
}

#[tokio::test(start_paused = true)]
async fn a_version_is_checked_at_the_call_even_if_the_read_is_still_in_flight() {
    let rig = Rig::new(Contract::read(Temporal::Versioned));
    rig.ready("a").await;
    assert_eq!(rig.call("a").await, Ok(0));
    rig.prepare("b");
    wait(50).await;
    rig.change();
    assert_eq!(rig.call("b").await, Ok(1));
    assert_eq!(rig.log(), ["call a", "check a", "call b", "check b", "call b"]);
}

#[tokio::test(start_paused = true)]
async fn a_lease_counts_from_the_request() {
    for (age, state) in [(4999, 0), (5000, 1)] {
        let rig = Rig::new(Contract::read(LEASED));
        rig.prepare("a");
        wait(age).await;
        rig.change();
        assert_eq!(rig.call("a").await, Ok(state));
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_keeps_the_snapshot_of_its_first_call_until_it_writes() {
    let rig = Rig::new(Contract::read(Temporal::Snapshot));
    rig.ready("a").await;
    rig.change();
    assert_eq!(rig.call("a").await, Ok(1));
    rig.change();
    rig.ready("b").await;
    rig.ready("c").await;
    assert_eq!(rig.call("b").await, Ok(1));
    rig.invoke(WRITE, "w").await.unwrap();
    assert_eq!(rig.call("c").await, Ok(2));
    assert_eq!(rig.log(), ["call a", "call a", "call b", "call c", "call w", "call c"]);
}

#[tokio::test(start_paused = true)]
async fn a_write_stales_what_was_sent_before_it_finished() {
    for (writer, fate) in [(WRITE, Stale), (WRITE_ELSEWHERE, Adopted)] {
        let rig = Rig::new(Contract::read(LEASED));
        rig.ready("a").await;
        let write = rig.jobs.linearize(writer, rig.args("w"), 1).unwrap();
        assert_eq!(rig.hint("b", true).is_some(), fate == Adopted);
        rig.jobs.materialize(write).await.unwrap();
        rig.call("a").await.unwrap();
        assert_eq!(rig.fates().await[0], fate);
    }
}

#[tokio::test(start_paused = true)]
async fn a_version_check_decides_whether_a_write_changed_the_result() {
    for (is_changed, fate) in [(false, Adopted), (true, Stale)] {
        let rig = Rig::new(Contract::read(Temporal::Versioned));
        rig.ready("a").await;
        rig.invoke(WRITE, "w").await.unwrap();
        rig.provider.script().state = i64::from(is_changed);
        assert_eq!(rig.call("a").await, Ok(i64::from(is_changed)));
        assert_eq!(rig.fates().await[0], fate);
    }
}

#[tokio::test(start_paused = true)]
async fn a_file_write_stales_all_but_immutable_results() {
    for (temporal, stale) in [(LEASED, true), (Temporal::Immutable, false)] {
        let rig = Rig::new(Contract::read(temporal));
        let job = rig.ready("a").await;
        rig.jobs.wrote_file();
        assert_eq!(rig.jobs.discard_if_stale(job), stale);
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_bars_candidates_for_good() {
    for (kind, barred) in [(Unknown, true), (Transient, false)] {
        let rig = Rig::new(Contract::read(LEASED));
        rig.fail_next(kind);
        rig.invoke(WRITE, "w").await.unwrap_err();
        rig.invoke(WRITE, "w").await.unwrap();
        assert_eq!(rig.hint("a", true).is_none(), barred);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_adopted_only_as_its_policy_says() {
    use FailurePolicy::{Retry, Stable, Validate};
    for (policy, kind, changes, fate) in [
        (Retry, Definite, false, Failed),
        (Stable, Definite, false, Adopted),
        (Stable, Transient, false, Failed),
        (Stable, Unknown, false, Failed),
        (Validate, Definite, false, Adopted),
        (Validate, Definite, true, Stale),
        (Validate, Transient, false, Failed),
    ] {
        let rig = Rig::new(with(immutable(), |it| it.failure = policy));
        rig.fail_next(kind);
        rig.ready("a").await;
        rig.provider.script().state += i64::from(changes);
        assert_eq!(rig.call("a").await.is_err(), fate == Adopted, "{policy:?} {kind:?}");
        assert_eq!(rig.fates().await[0], fate, "{policy:?} {kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_has_a_fresh_timeout() {
    let rig = Rig::new(immutable());
    rig.ready("hang").await;
    assert!(rig.call("hang").await.unwrap_err().contains("no answer within 1s"));
    assert_eq!((rig.began.elapsed(), rig.log().len()), (ms(2000), 2));
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_a_failure_and_frees_its_slot() {
    let rig = Rig::new(with(immutable(), |it| it.concurrency = 1));
    rig.ready("panic").await;
    assert_eq!(rig.call("panic").await, Err("the tool crashed".into()));
    assert_eq!(rig.call("a").await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn a_staged_effect_is_committed_at_its_call_or_else_aborted() {
    let rig = Rig::new(staged());
    let [_, discarded, _] = ["a", "b", "c"].map(|key| rig.prepare(key));
    wait(150).await;
    rig.jobs.discard(discarded);
    wait(1).await;
    assert_eq!(rig.provider.script().drafts, 2);
    rig.call("a").await.unwrap();
    assert_eq!(rig.fates().await, [Adopted, Unused, Unused, Direct]);
    assert_eq!(rig.log(), ["stage a", "stage b", "stage c", "commit a"]);
    assert_eq!(rig.provider.script().drafts, 0);
}
