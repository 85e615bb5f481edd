//! Revocation and renewal, and the handles that a guest holds.

use pysolate_contract::Authority::{Commit, Linearize, Prepare};

use super::*;
use crate::Fate::{Adopted, Revoked};
use crate::{Handles, Refusal};

#[tokio::test(start_paused = true)]
async fn revocation_always_wins_even_after_a_new_grant() {
    for authority in [Prepare, Linearize, Commit] {
        let rig = Rig::new(with(immutable(), |it| it.authority = authority));
        rig.ready("a").await;
        rig.ready("b").await;
        rig.broker.revoke(TOOL);
        assert!(rig.call("a").await.unwrap_err().contains("revoked"));
        assert_eq!(rig.hint("c", true), None);
        rig.broker.grant(TOOL);
        rig.change();
        assert_eq!(rig.call("b").await, Ok(1));
        assert_eq!(rig.fates().await[..2], [Revoked; 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn revocation_stops_early_work_at_once() {
    for promotion in [true, false] {
        let rig = Rig::under(Policy { promotion, ..POLICY }, with(immutable(), |it| it.concurrency = 1));
        rig.prepare("a");
        rig.prepare("b");
        wait(30).await;
        rig.broker.revoke(TOOL);
        wait(500).await;
        let physical = rig.jobs.close(rig.began).await.physical;
        assert_eq!(physical.iter().map(|work| work.end_ms).collect::<Vec<_>>(), [30.0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_renewal_matters_up_to_the_point_that_the_contract_names() {
    for (authority, before, during) in [(Prepare, Adopted, true), (Linearize, Revoked, true), (Commit, Revoked, false)]
    {
        let rig = Rig::new(with(immutable(), |it| it.authority = authority));
        rig.ready("a").await;
        rig.broker.grant(TOOL);
        rig.call("a").await.unwrap();
        let job = rig.jobs.linearize(TOOL, rig.args("b"), 1).unwrap();
        rig.broker.grant(TOOL);
        assert_eq!(rig.jobs.materialize(job).await.is_ok(), during, "{authority:?}");
        assert_eq!(rig.fates().await[0], before, "{authority:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn revocation_between_staging_and_commit_aborts_the_effect() {
    let rig = Rig::new(staged());
    let job = rig.jobs.linearize(TOOL, rig.args("a"), 1).unwrap();
    rig.broker.revoke(TOOL);
    rig.jobs.materialize(job).await.unwrap_err();
    assert_eq!(rig.log(), ["stage a"]);
    assert_eq!(rig.provider.script().drafts, 0);
}

#[tokio::test(start_paused = true)]
async fn only_a_call_can_be_materialized_and_only_once() {
    let rig = Rig::new(immutable());
    let job = rig.ready("a").await;
    assert!(matches!(rig.jobs.materialize(job).await, Err(Refusal::NoSuchCall)));
    assert_eq!(rig.jobs.linearize(TOOL, rig.args("a"), 1).unwrap(), job);
    rig.jobs.discard(job);
    rig.jobs.materialize(job).await.unwrap();
    assert!(matches!(rig.jobs.materialize(job).await, Err(Refusal::NoSuchCall)));
}

#[test]
fn a_handle_works_once_and_only_in_its_own_table() {
    let [mut ours, mut theirs] = [Handles::default(), Handles::default()];
    let (handle, foreign) = (ours.issue("ours"), theirs.issue("theirs"));
    assert_eq!([foreign, handle ^ 1, handle, handle].map(|it| ours.redeem(it)), [None, None, Some("ours"), None]);
}
