//! Tools with `approval`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use pysolate::{Answer, Error, PendingKind, Status};

use super::{answer, both_ways, move_away, open_with, session};

#[tokio::test(start_paused = true)]
async fn each_call_is_asked_at_its_own_turn_and_never_early() {
    let shop = both_ways("", "[shop.add(key) for key in 'ab']", &["a", "b"], r#"["written", "written"]"#).await;
    assert_eq!(shop.log(), [r#"shop.add("a")"#, r#"shop.add("b")"#]);
    let (shop, runtime) = open_with(|it| it.tools[0].contract.approval = true);
    let result = runtime.session().run("[work(key) for key in 'ab']").await.unwrap();
    assert_eq!((result.pending.len(), result.pending[0].kind, shop.log().len()), (1, PendingKind::Approval, 0));
    both_ways(r#", "approval": true"#, "price('a')", &["a", "a"], "1").await;
}

#[tokio::test(start_paused = true)]
async fn a_refusal_a_revocation_or_the_hook_keeps_a_call_from_being_sent() {
    for moves in [false, true] {
        for (way, cause) in ["too dear", "revoked", "against policy"].into_iter().enumerate() {
            let ((shop, runtime), asked) = (open_with(|_| ()), Arc::new(AtomicUsize::new(0)));
            let session = runtime.session();
            let first =
                session.run("shop.add('a')").approve(async |_| panic!("it comes after the person")).await.unwrap();
            moves.then(|| move_away(&session));
            (way == 1).then(|| runtime.revoke("shop.add").unwrap());
            let (given, count) =
                (if way == 0 { Answer::Refused(cause.into()) } else { Answer::Approved }, asked.clone());
            let run = session.resume([(&first.pending[0].id, given)]).approve(move |proposal| {
                count.fetch_add(1, Relaxed);
                std::future::ready(if way == 2 && !proposal.needs_person { Err(cause.into()) } else { Ok(()) })
            });
            assert!(run.await.unwrap().error.unwrap().message.contains(cause), "{cause}");
            assert!(shop.log().is_empty() && asked.load(Relaxed) <= 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_approval_binds_the_arguments_that_were_shown() {
    let (shop, session) = session("");
    let first = session.run("shop.add('to everyone')").await.unwrap();
    let forged = session.state().changed(|state| {
        let suspension = Arc::make_mut(state.suspension.as_mut().unwrap());
        let at = suspension.waiting.windows(8).position(|bytes| bytes == b"everyone").unwrap();
        let mut bytes = suspension.waiting.to_vec();
        bytes[at..at + 8].copy_from_slice(b"only ada");
        (suspension.waiting, suspension.guest) = (bytes.into(), None);
    });
    assert_eq!(forged.pending().unwrap()[0].args.to_string(), r#"{"key": "to only ada"}"#);
    session.restore(forged).unwrap();
    assert!(matches!(session.resume(first.pending.iter().map(answer)).await, Err(Error::Session(_))));
    assert!(shop.log().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_persons_time_has_a_limit_of_its_own() {
    let (shop, runtime) = open_with(|_| ());
    let slow = |hours: u64| move |_| futures::FutureExt::map(tokio::time::sleep(Duration::from_secs(hours * 3600)), Ok);
    assert_eq!(runtime.run("shop.add('a'), shop.add('b')").approve(slow(23)).await.unwrap().status, Status::Ok);
    let late = runtime.run("try: shop.add('c')\nexcept ToolError: pass").approve(slow(25)).await.unwrap();
    assert_eq!((late.limit.unwrap().name, shop.log().len()), ("approval_timeout", 2));
    let nobody = runtime.run("shop.add('d')").await.unwrap();
    assert!(nobody.error.unwrap().message.contains("nobody to ask") && shop.log().len() == 2);
}

#[tokio::test]
async fn an_open_question_buys_no_time_to_compute_in() {
    let runtime = open_with(|it| it.limits.timeout = Duration::from_millis(500)).1;
    let source = "import concurrent.futures as c\nc.ThreadPoolExecutor().submit(shop.add, 'a')\nwhile True: pass";
    assert_eq!(runtime.run(source).approve(|_| std::future::pending()).await.unwrap().limit.unwrap().name, "timeout");
}
