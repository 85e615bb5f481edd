use pysolate::tool::{Contract, Share, Temporal, ToolDef};
use pysolate::{Access, Config, Event, Fate, Mount, Plm, RunResult, Runtime, Status};

use super::{config, follow, message, runtime};
use crate::plm::ENGINE;
use crate::plm::shop::{Shop, ms, stdout};

/// These of a shop's tools, with the reads shared.
fn tools(shop: &std::sync::Arc<Shop>, names: &[&str]) -> Vec<ToolDef> {
    let pick = |name: &&str| shop.tools().into_iter().find(|tool| *tool.name == **name).unwrap();
    let mut tools: Vec<_> = names.iter().map(pick).collect();
    tools.iter_mut().filter(|tool| tool.contract.reads_early()).for_each(|tool| tool.contract.share = Share::Tenant);
    tools
}

/// Runs a program, and reloads when its first call has been made.
async fn reloading(runtime: &Runtime, source: &str, next: Config) -> RunResult {
    let mut next = Some(next);
    follow(runtime.run(source).plm(Plm::Static), |event| {
        if let Some(next) = next.take_if(|_| matches!(event, Event::Call { .. })) {
            runtime.reload(next).unwrap();
        }
    })
    .await
}

#[tokio::test(start_paused = true)]
async fn only_the_plans_and_results_that_depend_on_a_change_are_dropped() {
    let shop = Shop::new();
    let [paid, work, get, stock, leased] =
        tools(&shop, &["paid", "work", "shop.get", "shop.stock", "leased"]).try_into().unwrap();
    let runtime = runtime([paid, work.clone(), get.clone(), stock.clone()]);
    let kept = "work('a'), shop.get('a'), work(str(inputs.get('n')))";
    for source in [kept, "paid('a')", "shop.stock('a')", "work('a')\nleased = 1", "all = [shop]\nall[0].get('a')"] {
        assert_eq!(runtime.run(source).await.unwrap().status, Status::Ok);
    }
    let before = shop.log().len();

    // Every tool that stays gets another id.
    let (mut described, mut shorter) = (work, stock);
    (described.description, described.contract.concurrency) = ("New words.".into(), 2);
    shorter.contract.temporal = Temporal::Leased(ms(30_000));
    let reloaded = runtime.reload(config([get, shorter, leased, described])).unwrap();
    assert_eq!(reloaded.to_string(), "added leased; changed shop.stock; removed paid; plans: 1 kept, 4 dropped");

    assert_eq!(runtime.run(kept).await.unwrap().physical.len(), 0);
    runtime.run("shop.stock('a')").await.unwrap();
    assert_eq!(shop.log()[before..], [r#"shop.stock("a")"#]);
    assert!(message(&runtime.run("paid('a')").await.unwrap()).contains("not defined"));
}

#[tokio::test(start_paused = true)]
async fn a_plan_that_is_kept_starts_the_right_tools() {
    let shop = Shop::new();
    let tools: Vec<_> = shop.tools();
    let (runtime, source) = (runtime(tools.clone()), "work('a')\npaid('b')\nshop.get('c')");
    runtime.run(source).await.unwrap();
    assert_eq!(runtime.reload(config(tools.into_iter().rev())).unwrap().plans_kept, 1);
    let result = runtime.run(source).plm(Plm::Static).await.unwrap();
    assert_eq!((result.elapsed_ms, &shop.log()[..3]), (200.0, &shop.log()[3..]));
}

#[tokio::test(start_paused = true)]
async fn a_removed_tool_is_lost_to_a_run_under_way_with_its_early_results() {
    let shop = Shop::new();
    let [current, work, put] = tools(&shop, &["current", "work", "put"]).try_into().unwrap();
    let runtime = runtime([current.clone(), work.clone(), put.clone()]);
    let source = "current('a')\ntry:\n    work('b', 0)\nexcept ToolError as error:\n    print(error)\nput('c')";
    let result = reloading(&runtime, source, config([current])).await;
    assert!(stdout(&result).contains("revoked") && message(&result).contains("revoked"));
    assert!(shop.log().iter().all(|call| !call.starts_with("put")));
    assert!(result.physical.iter().all(|it| it.fate != Fate::Adopted));
}

#[tokio::test(start_paused = true)]
async fn a_run_under_way_calls_a_changed_tool_in_its_new_form_and_adopts_nothing_from_the_old() {
    let (old, new) = (Shop::new(), Shop::new());
    let [current, mut work] = tools(&old, &["current", "work"]).try_into().unwrap();
    work.contract.authority = pysolate::tool::Authority::Prepare;
    let (runtime, mut moved) = (runtime([current.clone(), work.clone()]), work);
    moved.tool = tools(&new, &["work"]).remove(0).tool;
    let result = reloading(&runtime, "current('a')\nwork('b', 0)\nwork('b', 0)", config([current, moved])).await;
    assert_eq!((result.status, new.log()), (Status::Ok, vec![r#"work("b")"#.to_owned(); 2]));
}

#[tokio::test(start_paused = true)]
async fn a_read_that_has_become_an_effect_is_lost_to_a_run_under_way() {
    let shop = Shop::new();
    let [current, brief] = tools(&shop, &["current", "brief"]).try_into().unwrap();
    let runtime = runtime([current.clone(), brief.clone()]);
    let next = config([current, brief.contract(Contract::default())]);
    assert!(message(&reloading(&runtime, "current('a')\nbrief('b')", next).await).contains("revoked"));
    assert_eq!(runtime.run("brief('b')").await.unwrap().status, Status::Ok);
}

#[tokio::test(start_paused = true)]
async fn a_revocation_outlasts_reloads_and_reaches_the_runs_from_before_them() {
    let shop = Shop::new();
    let runtime = runtime(tools(&shop, &["work"]));
    let earlier = runtime.run("work('a')");
    runtime.reload(config(tools(&shop, &["put", "work"]))).unwrap();
    runtime.revoke("work").unwrap();
    assert!(message(&earlier.await.unwrap()).contains("revoked"));
    runtime.reload(config([tools(&shop, &["work"]).remove(0).optional("more")])).unwrap();
    assert!(message(&runtime.run("work('a')").await.unwrap()).contains("revoked"));
    assert_eq!(shop.log(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_broken_configuration_changes_nothing() {
    let shop = Shop::new();
    let runtime = runtime(tools(&shop, &["work"]));
    let earlier = runtime.run("work('a')");
    runtime.reload(config(tools(&shop, &["put", "put"]))).unwrap_err();
    assert_eq!([earlier.await.unwrap().status, runtime.run("work('a')").await.unwrap().status], [Status::Ok; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_run_is_cancelled_when_it_loses_a_mount_and_only_then() {
    let (shop, folders) = (Shop::new(), [(); 2].map(|()| tempfile::tempdir().unwrap()));
    let current = tools(&shop, &["current"]);
    let mounting = |mounts: &[(usize, &str, Access)]| {
        let mut config = config(current.clone());
        config.mounts =
            mounts.iter().map(|(at, guest, access)| Mount::open(&folders[*at], guest, *access).unwrap()).collect();
        config
    };
    let own = (0, "/data", Access::ReadWrite);
    for (next, status) in [
        (&[][..], Status::Cancelled),
        (&[(0, "/data", Access::ReadOnly)], Status::Cancelled),
        (&[(1, "/data", Access::ReadWrite)], Status::Cancelled),
        (&[(1, "/more", Access::ReadOnly), own], Status::Ok),
    ] {
        let runtime = Runtime::new(&ENGINE, mounting(&[own])).unwrap();
        let result = reloading(&runtime, "current('a')\nopen('/data/late', 'w')", mounting(next)).await;
        assert_eq!((result.status, folders[0].path().join("late").exists()), (status, status == Status::Ok));
    }
}

#[test]
fn a_files_tools_change_with_their_tables_and_variables_but_not_with_its_layout() {
    let load =
        |text: &str, token: &'static str| Config::parse(text, "tools.toml", move |_| Some(token.into())).unwrap();
    let a = "[tools.a]\nhttp = 'GET http://127.0.0.1:1/a'\nheaders = { X = '${TOKEN}', Y = 'y' }\n";
    let (b, files) = ("[tools.b]\nhttp = 'GET http://127.0.0.1:1/b'\n", "[files.docs]\npath = 'src'\n");
    let tidied = "# Note\n[tools.a]\nheaders.Y = \"y\"\nheaders.X = '${TOKEN}'\ndescription = 'A.'\nhttp = 'GET http://127.0.0.1:1/a'\n";
    for (text, token, changed) in [
        ([files, b, tidied].concat(), "first-token", ""),
        ([a, b, files].concat(), "second-token", "a"),
        ([a, &b.replace("/b", "/c"), files].concat(), "first-token", "b"),
        ([a, b, "effect = 'silent-read'\n", files].concat(), "first-token", "b"),
        ([a, b, &files.replace("src", ".")].concat(), "first-token", "docs"),
    ] {
        let runtime = Runtime::new(&ENGINE, load(&[a, b, files].concat(), "first-token")).unwrap();
        let reloaded = runtime.reload(load(&text, token)).unwrap();
        let mut globals: Vec<_> = reloaded.changed.iter().map(|name| name.split('.').next().unwrap()).collect();
        globals.dedup();
        assert_eq!(globals.join(" "), changed, "{text}");
    }
}
