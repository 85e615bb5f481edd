//! Members share an array's first contents, and nothing else.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use pysolate::{
    Access, Config, Error, Family, FamilyError, FamilyOptions, NpyError, Origin, RunResult, Runtime, Schema, Sharing,
    Status,
};
use tokio::sync::{Barrier, Notify};

use super::{Workspace, decoder, engine, npy, observed, printed, tool};

/// Not a whole number of pages.
const ITEMS: usize = (2 << 20) + 5;
const MARK: i64 = 0x5a5a_1234_5678_a5a5;
const SHARED: Sharing = if cfg!(target_os = "linux") { Sharing::CopyOnWrite } else { Sharing::Copy };

fn family(items: &[i64], change: impl FnOnce(&mut FamilyOptions)) -> Family {
    let mut options = FamilyOptions::default();
    change(&mut options);
    Family::from_npy(&npy(items), options).unwrap()
}

async fn run(family: &Family, runtime: &Runtime, source: &str) -> RunResult {
    family.member(runtime.run(source)).unwrap().await.unwrap()
}

#[tokio::test]
async fn a_member_finds_every_array_that_numpy_writes() {
    let workspace = Workspace::new(Access::ReadOnly);
    for file in decoder::write_files(&workspace.path("")) {
        let name = file["name"].as_str().unwrap();
        let family = Family::from_npy(&std::fs::read(workspace.path(name)).unwrap(), FamilyOptions::default());
        assert_eq!(family.is_err(), file["schema"].is_null(), "{file}");
        let Ok(family) = family else { continue };
        let source = format!(
            "import numpy as np
def facts(a): return a.dtype.str, a.shape, a.tobytes(), a.flags.f_contiguous, a.flags.writeable, a.flags.aligned
print(facts(dataset) == facts(np.load('{name}')))"
        );
        assert_eq!(printed(&run(&family, &workspace.runtime(), &source).await), "True", "{file}");
    }
}

#[tokio::test]
async fn writes_and_failures_stay_in_their_member() {
    for (wanted, sharing) in [(Sharing::CopyOnWrite, SHARED), (Sharing::Copy, Sharing::Copy)] {
        let (mut workspace, all_have_written) = (Workspace::new(Access::ReadOnly), Arc::new(Barrier::new(4)));
        workspace.config.tools.push(tool("meet", move |x| {
            let barrier = all_have_written.clone();
            async move { barrier.wait().map(|_| x).await }.boxed()
        }));
        let (family, runtime) = (family(&vec![1; ITEMS], |options| options.sharing = wanted), workspace.runtime());
        let sources = [
            "dataset[:] = 2\nmeet(int(dataset[0]))\nprint(dataset.min(), dataset.max())",
            "meet(int(dataset[0]))\nprint(dataset.min(), dataset.max())",
            "dataset[::7] = 3\nmeet(int(dataset[0]))\nraise ValueError",
            "import os\ndataset[:] = 4\nmeet(int(dataset[0]))\nos.abort()",
        ];
        let results = join_all(sources.map(|source| run(&family, &runtime, source))).await;
        assert_eq!([printed(&results[0]), printed(&results[1])], ["2 2", "1 1"]);
        assert_eq!([results[2].status, results[3].status], [Status::Error; 2]);

        let later = run(&family, &runtime, "print(dataset.sum())").await;
        let report = later.dataset.unwrap();
        assert_eq!((printed(&later), report.sharing), (&*ITEMS.to_string(), sharing));
        assert_eq!(report.bytes_copied + report.bytes_shared, 8 * ITEMS as u64);
        assert_eq!(report.bytes_shared > report.bytes_copied, sharing == Sharing::CopyOnWrite);
    }
}

#[tokio::test]
async fn however_a_member_ends_the_next_run_in_its_memory_sees_none_of_the_array() {
    // The smallest pool, so that each run has the slot of the one before.
    let (engine, waiting) = (engine(3), Arc::new(Notify::new()));
    let (mut config, notify) = (Config::default(), waiting.clone());
    config.limits.timeout = Duration::from_secs(600);
    let stranger = Runtime::new(&engine, config.clone()).unwrap();
    config.tools.push(tool("hang", move |_| {
        notify.notify_one();
        std::future::pending().boxed()
    }));
    let (runtime, family) = (Runtime::new(&engine, config).unwrap(), family(&vec![MARK; ITEMS], |_| ()));
    let look = format!("import numpy as np\nprint((np.empty({}, '<i8') == {MARK}).sum() > 99)", 2 * ITEMS);

    for ending in ["pass", "dataset[::999] = 0", "del dataset", "import os; os.abort()", "hang(int(dataset[0]))"] {
        tokio::select! {
            result = run(&family, &runtime, ending) => assert_eq!(result.dataset.unwrap().sharing, SHARED),
            () = waiting.notified() => {}
        }
        assert_eq!(printed(&stranger.run(&*look).await.unwrap()), "False", "{ending}");
    }
    assert_eq!(stranger.run("import numpy\ndataset").await.unwrap().error.unwrap().kind, "NameError");
}

#[tokio::test]
async fn each_member_has_its_own_grants_files_and_limits() {
    let (mut first, mut second) = (Workspace::new(Access::Overlay), Workspace::new(Access::ReadOnly));
    first.config.tools.push(tool("echo", |x| async { x }.boxed()));
    second.config.mounts.clear();
    let family = family(&vec![1; ITEMS], |_| ());
    let look =
        "import os\nprint('echo' in globals(), os.path.exists('input.npy'), os.path.exists('note'))\nopen('note', 'w')";
    for (workspace, expected) in
        [(&first, "True True False"), (&first, "True True False"), (&second, "False False False")]
    {
        assert_eq!(printed(&run(&family, &workspace.runtime(), look).await), expected);
    }
    second.config.limits.memory = 4 << 20;
    let small = run(&family, &second.runtime(), "print('started')").await;
    assert!(small.stdout.is_empty() && small.dataset.is_none());
    assert_eq!(small.limit.as_ref().map(|limit| limit.name), Some("memory"), "{}", observed(&small));
}

#[tokio::test(start_paused = true)]
async fn only_so_many_are_active_and_waiting_costs_a_member_none_of_its_time() {
    let mut workspace = Workspace::new(Access::ReadOnly);
    workspace.config.limits.timeout = Duration::from_secs(15);
    // The guest's own sleep is shortened by the real time that passes as it begins.
    workspace.config.tools.push(tool("slow", |x| tokio::time::sleep(Duration::from_secs(10)).map(|()| x).boxed()));
    let (family, runtime) = (family(&[1], |options| options.max_active = 2), workspace.runtime());
    run(&family, &runtime, "pass").await;
    let results = join_all((0..5).map(|_| run(&family, &runtime, "slow(0)"))).await;
    let ends: Vec<_> = results.iter().map(|result| (result.status, (result.elapsed_ms / 1000.0) as u32)).collect();
    assert_eq!(ends, [10, 10, 20, 20, 30].map(|seconds| (Status::Ok, seconds)));
}

#[tokio::test(start_paused = true)]
async fn a_scout_has_a_view_of_its_own() {
    let mut workspace = Workspace::new(Access::ReadOnly);
    workspace.config.tools.push(tool("slow", |x| tokio::time::sleep(Duration::from_secs(1)).map(|()| x).boxed()));
    let source = "slow(0)\ndataset += 1\nprint([slow(x) for x in dataset.tolist()])";
    let result = run(&family(&[1, 2, 3], |_| ()), &workspace.runtime(), source).await;
    assert_eq!(printed(&result), "[2, 3, 4]");
    assert!(result.physical.iter().any(|work| work.origin == Origin::Scout), "{result:?}");
}

#[tokio::test]
async fn a_family_refuses_what_is_past_its_bounds() {
    let mut workspace = Workspace::new(Access::ReadOnly);
    let (family, runtime) = (family(&[1], |options| options.max_members = 3), workspace.runtime());
    let recorded = family.member(runtime.run("1").record()).unwrap().await;
    assert!(matches!(recorded, Err(Error::Recording(_))), "{recorded:?}");
    assert_eq!(family.member(family.member(runtime.run("1")).unwrap()).err(), Some(FamilyError::NameTaken));
    workspace.config.tools.push(tool("dataset", |x| async { x }.boxed()));
    assert_eq!(family.member(workspace.runtime().run("1")).err(), Some(FamilyError::NameTaken));

    let last = family.member(runtime.run("print(dataset)")).unwrap();
    assert_eq!(family.clone().member(runtime.run("1")).err(), Some(FamilyError::Full(3)));
    family.close();
    assert_eq!(family.member(runtime.run("1")).err(), Some(FamilyError::Closed));
    assert_eq!(printed(&last.await.unwrap()), "[1]");

    let short = Family::new(Schema::new("int64".parse().unwrap(), [2], false), &[0; 15], FamilyOptions::default());
    assert_eq!(short.err(), Some(NpyError::Length { found: 15, needed: 16 }.into()));
}
