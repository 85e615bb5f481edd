//! What one suspension asks for.

use std::time::Duration;

use pysolate::tool::Failure;
use pysolate::{Answer, Plm, Served, Status};

use super::{FREE, answer, asked, both_ways, move_away, session};

const LEASED: &str = r#", "effect": "silent-read", "temporal": "leased", "lease": "1h", "speculation": "budgeted""#;

#[tokio::test(start_paused = true)]
async fn all_that_the_plan_and_the_scout_foresee_is_one_round_trip() {
    both_ways(FREE, "price('a') + price('bb')", &["a bb"], "3").await;
    both_ways(FREE, "sum(price('x' * price(s) + '.') for s in ['a', 'bb'])", &["a bb", "x. xx."], "5").await;
    both_ways(FREE, "sum(price(work(s)['name'] + '.') for s in ['a', 'bb'])", &["a. bb."], "5").await;
    both_ways(&format!(r#"{FREE}, "concurrency": 2"#), "sum(map(price, 'abcde'))", &["a b", "c d", "e"], "5").await;
}

#[tokio::test(start_paused = true)]
async fn without_a_contract_only_the_programs_own_concurrency_is() {
    both_ways("", "sum(map(price, 'abc'))", &["a", "b", "c"], "3").await;
    let pool = "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor()\n";
    both_ways("", &format!("{pool}sum(pool.map(price, 'abc'))"), &["a b c"], "3").await;
    both_ways(r#", "concurrency": 2"#, &format!("{pool}sum(pool.map(price, 'abc'))"), &["a b", "c"], "3").await;
    both_ways("", &format!("{pool}pool.submit(price, 'a').result(timeout=0.01)"), &["a"], "1").await;
    let threads = "import asyncio\nsum(await asyncio.gather(*(asyncio.to_thread(price, s) for s in 'ab')))";
    both_ways("", threads, &["a b"], "2").await;
    // The effect ends while the call is open, and is collected after the suspension.
    let shop = both_ways(
        "",
        &format!("{pool}sent = pool.submit(put, 'k')\n[price('a'), sent.result()]"),
        &["a"],
        r#"[1, "written"]"#,
    )
    .await;
    assert_eq!(shop.log(), [r#"put("k")"#]);
}

#[tokio::test]
async fn a_program_that_only_polls_is_suspended_too() {
    let source = "import concurrent.futures as c\nf = c.ThreadPoolExecutor().submit(price, 'a')\nwhile not f.done(): pass\nf.result()";
    both_ways("", source, &["a"], "1").await;
}

#[tokio::test(start_paused = true)]
async fn a_read_is_not_asked_before_the_write_that_it_must_see() {
    both_ways(LEASED, "[price('a'), tell('w'), price('b'), price('c')]", &["a", "w", "b c"], "[1, 1, 1, 1]").await;
}

#[tokio::test(start_paused = true)]
async fn an_early_result_of_the_hosts_own_tool_outlasts_the_suspension() {
    let shop = both_ways("", "[price('a'), price('b'), work('k')['n']]", &["a", "b"], "[1, 1, 1]").await;
    assert_eq!(shop.log(), [r#"work("k")"#]);
}

#[tokio::test]
async fn an_early_answer_is_judged_by_its_contract() {
    for moves in [false, true] {
        let brief = LEASED.replace("1h", "50ms");
        for (keys, fails, is_asked_again) in [(LEASED, false, false), (&*brief, false, true), (LEASED, true, true)] {
            let session = session(keys).1;
            let first = session.run("[price('a'), price('b')]").await.unwrap();
            assert_eq!(asked(&first), "a b");
            let mut answers: Vec<_> = first.pending.iter().map(answer).collect();
            if fails {
                answers[1].1 = Answer::Error(Failure::definite("busy"));
            }
            tokio::time::sleep(Duration::from_millis(60)).await;
            if moves {
                move_away(&session);
            }
            let second = session.resume(answers).await.unwrap();
            assert_eq!(asked(&second), if is_asked_again { "b" } else { "" }, "{keys} {moves}");
            assert!(is_asked_again || second.status == Status::Ok && second.calls[1].served == Served::Adopted);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn off_asks_one_call_at_a_time() {
    let result = session(FREE).1.run("price('a') + price('b')").plm(Plm::Off).await.unwrap();
    assert_eq!(asked(&result), "a");
}

#[tokio::test(start_paused = true)]
async fn tasks_and_threads_ask_together_at_every_step() {
    for source in [
        "import asyncio\nasync def f(k): return await price(k * await price(k))\nprint(await asyncio.gather(f('a'), f('bc')))",
        "import concurrent.futures as c\ndef f(k): return price(k * price(k))\nprint(list(c.ThreadPoolExecutor().map(f, ['a', 'bc'])))",
    ] {
        for moves in [false, true] {
            let (rounds, result) = super::drive(&super::session("").1, source, moves).await;
            assert_eq!(
                (rounds, &result.stdout[..]),
                (vec!["a bc".into(), "a bcbc".into()], &b"[1, 4]\n"[..]),
                "{source}"
            );
        }
    }
}
