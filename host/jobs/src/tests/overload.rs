use futures::future::join_all;
use pysolate_contract::Share;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_tool_whose_slots_are_nearly_full_of_demand_gets_no_early_work() {
    let rig = Rig::new(with(immutable(), |it| it.concurrency = 8));
    let others: Vec<_> = (0..6).map(|_| rig.sibling()).collect();
    let waiting = |count| join_all(others[..count].iter().map(|other| other.call("k")));
    assert!(tokio::join!(biased; waiting(5), async { rig.hint("a", true) }).1.is_some());
    assert!(tokio::join!(biased; waiting(6), async { rig.hint("b", true) }).1.is_none());
    assert!(rig.hint("c", true).is_some());
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_slows_while_several_runs_wait_gets_no_early_work_until_that_passes() {
    let rig = Rig::new(immutable());
    let others: Vec<_> = (0..4).map(|_| rig.sibling()).collect();
    let hint_among = async |key| {
        let hint = async {
            wait(50).await;
            rig.hint("guess", false)
        };
        tokio::join!(join_all(others.iter().map(|other| other.call(key))), hint).1
    };
    assert!(hint_among("k").await.is_some());
    assert!(hint_among("slow").await.is_some());
    assert!(hint_among("k").await.is_none());
    assert!(rig.hint("alone", false).is_some());
    hint_among("k").await;
    assert!(hint_among("k").await.is_some());
}

#[tokio::test(start_paused = true)]
async fn while_several_runs_wait_guesses_grow_with_the_answers_that_come_in_good_time() {
    let rig = Rig::new(immutable());
    let others: Vec<_> = (0..2).map(|_| rig.sibling()).collect();
    let mut sent = Vec::new();
    for round in 0..8 {
        let guess = async { (0..8).for_each(|n| _ = rig.hint(&format!("guess {round} {n}"), false)) };
        tokio::join!(biased; join_all(others.iter().map(|other| other.call("k"))), guess);
        wait(10).await;
        sent.push(rig.log().iter().filter(|call| call.contains(&format!("guess {round}"))).count());
    }
    // Each round adds the two calls' answers, and those of its guesses.
    assert_eq!(sent, [0, 0, 0, 0, 1, 1, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_guess_that_is_shed_unsent_goes_back_to_the_budget_once() {
    for share in [Share::None, Share::Run] {
        let rig = Rig::under(Policy { speculative: 2, ..POLICY }, with(immutable(), |it| it.share = share));
        let others: Vec<_> = (0..2).map(|_| rig.sibling()).collect();
        let guesses = async { ["a", "b"].map(|key| rig.hint(key, false).unwrap()) };
        let (_, [first, _]) = tokio::join!(biased; join_all(others.iter().map(|other| other.call("k"))), guesses);
        assert_eq!(rig.log(), ["call k"; 2]);

        assert!(rig.hint("c", true).is_some() && rig.hint("d", true).is_some());
        rig.jobs.discard(first);
        rig.call("b").await.unwrap();
        assert_eq!(rig.hint("e", true), None);
    }
}
