use std::sync::{Arc, Mutex};

use pysolate::tool::{Call, Contract, Effect, Failure, Hooks, Reply, Staged, Tool, ToolDef, async_trait};
use pysolate::{Config, Plm, Status};
use tokio::time::sleep;

use super::{message, runtime};
use crate::plm::shop::{Shop, ms, stdout};

#[tokio::test(start_paused = true)]
async fn only_effects_are_put_to_the_hook_and_a_refused_one_is_never_sent() {
    let source = "work('r')\nput('yes')\ntry:\n    put('no', 5)\nexcept ToolError as error:\n    print(error)";
    let ((shop, runtime), asked) = (Shop::open(Config::default()), Arc::new(Mutex::new(Vec::new())));
    let log = asked.clone();
    let run = runtime.run(source).approve(move |proposal| {
        log.lock().unwrap().push(format!("{} {} {}", proposal.tool, proposal.args, proposal.line));
        async move { if proposal.line == 2 { Ok(()) } else { Err("too dear".into()) } }
    });
    let result = run.await.unwrap();
    assert_eq!(stdout(&result), "put: the call was not approved: too dear\n");
    assert_eq!(*asked.lock().unwrap(), [r#"put {"key": "yes"} 2"#, r#"put {"key": "no", "ms": 5} 4"#]);
    assert_eq!(shop.log(), [r#"work("r")"#, r#"put("yes")"#]);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_if_the_hook_panics_hangs_or_is_overtaken_by_a_revocation() {
    let (shop, runtime) = Shop::open(Config::default());
    let panicked = runtime.run("put('a')").approve(async |_| panic!("a bug in the hook")).await.unwrap();
    assert!(message(&panicked).contains("hook crashed"));
    let hung = runtime.run("put('a')").approve(|_| std::future::pending()).await.unwrap();
    assert_eq!(hung.status, Status::Limit);
    let operator = runtime.clone();
    let overtaken =
        runtime.run("put('a')").approve(move |_| std::future::ready(operator.revoke("put").map_err(|_| panic!())));
    assert!(message(&overtaken.await.unwrap()).contains("revoked"));
    assert_eq!(shop.log(), [""; 0]);
}

#[derive(Clone, Default)]
struct Outbox(Arc<Mutex<Vec<&'static str>>>);

#[async_trait]
impl Tool for Outbox {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        unreachable!("it is always staged")
    }

    fn hooks(&self) -> Hooks {
        let mut hooks = Hooks::default();
        hooks.stage = true;
        hooks
    }

    async fn stage(&self, _: &Call) -> Result<Box<dyn Staged>, Failure> {
        self.0.lock().unwrap().push("staged");
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Staged for Outbox {
    async fn commit(self: Box<Self>) -> Result<Reply, Failure> {
        self.0.lock().unwrap().push("sent");
        Ok(Reply::new(true))
    }
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_was_staged_early_is_committed_only_once_approved() {
    for (answer, expected) in [(Ok(()), &["staged", "answered", "sent"][..]), (Err("no"), &["staged", "answered"])] {
        let (outbox, mut contract) = (Outbox::default(), Contract::default());
        contract.effect = Effect::PrepareCommit;
        let runtime = runtime([ToolDef::new("send", &[], outbox.clone()).contract(contract)]);
        let log = outbox.clone();
        let run = runtime.run("import time\ntime.sleep(0.001)\nsend()").plm(Plm::Static).approve(move |_| {
            let log = log.clone();
            async move {
                sleep(ms(100)).await;
                log.0.lock().unwrap().push("answered");
                answer.map_err(String::from)
            }
        });
        assert_eq!(run.await.unwrap().status == Status::Ok, answer.is_ok());
        assert_eq!(*outbox.0.lock().unwrap(), expected);
    }
}
