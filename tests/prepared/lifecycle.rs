//! When objects are staged, how they end, and how they are shown.

use std::io;
use std::time::Duration;

use pysolate::ObjectState::{Cancelled, Claimed, Orphaned, Rejected};
use pysolate::{Access, Package, Status};
use serde_json::json;

use super::{Workspace, npy, observed, printed, states};
use crate::cli::support::{Folder, Running};

const LOAD: &str = "import numpy as np\nprint(np.load('input.npy'))\n";

#[tokio::test(start_paused = true)]
async fn a_file_is_sealed_while_the_source_arrives_and_claimed_only_at_its_call() {
    let result = Workspace::new(Access::ReadOnly).stream(&format!("import time\ntime.sleep(5)\n{LOAD}"), |_| ()).await;
    let object = &result.objects[0];
    assert_eq!((printed(&result), object.state, object.bytes_copied, object.line), ("[1 2 3]", Claimed, 24, 4));
    assert!(object.end_ms < 1000.0 && object.claim_ms.unwrap() >= 6000.0, "{object:?}");
}

#[tokio::test(start_paused = true)]
async fn a_whole_program_has_its_file_read_during_what_comes_first() {
    let workspace = Workspace::new(Access::ReadOnly);
    let result = workspace.runtime().run(format!("import time\ntime.sleep(5)\n{LOAD}")).await.unwrap();
    assert!(result.objects[0].end_ms < 5000.0 && states(&result) == [Claimed], "{:?}", result.objects);
}

#[tokio::test(start_paused = true)]
async fn an_unreached_call_leaves_an_orphan() {
    let workspace = Workspace::new(Access::ReadOnly);
    for (source, was_read) in [
        ("if np.ones(1).sum() > 1:\n    np.load('input.npy')\npass\n", true),
        ("np.ones(1)[1]\nnp.load('input.npy')\n", true),
        ("np.load('input.npy')\n= 1\n", true),
        ("if False:\n    np.load('input.npy')\npass\n", false),
    ] {
        let result = workspace.agrees_with_off(&format!("import numpy as np\n{source}")).await;
        assert_eq!((states(&result), result.objects[0].blake3.is_some()), (vec![Orphaned], was_read), "{source}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_cut_short_cancels_what_it_has_not_claimed() {
    let workspace = Workspace::new(Access::ReadOnly);
    let broken = workspace.stream(LOAD, |keys| keys.unbounded_send(Err(io::Error::other("lost"))).unwrap()).await;
    assert_eq!((broken.status, states(&broken)), (Status::Cancelled, vec![Cancelled]));

    let source = format!("{LOAD}import time\ntime.sleep(1e6)\n{LOAD}");
    let stopped = workspace.runtime().run(&*source).await.unwrap();
    assert_eq!((stopped.status, states(&stopped)), (Status::Limit, vec![Claimed, Cancelled]));
    let cancelled =
        workspace.runtime().run(source).cancel_on(tokio::time::sleep(Duration::from_secs(9))).await.unwrap();
    assert_eq!((cancelled.status, states(&cancelled)), (Status::Cancelled, vec![Claimed, Cancelled]));
}

#[tokio::test(start_paused = true)]
async fn loads_past_a_pin_or_the_bound_on_objects_are_plain() {
    let mut workspace = Workspace::new(Access::ReadOnly);
    assert_eq!(states(&workspace.agrees_with_off(&LOAD.repeat(70)).await), [Claimed; 64]);
    workspace.config.prepared[0].blake3 = Some([0; 32]);
    let result = workspace.agrees_with_off(LOAD).await;
    assert_eq!((printed(&result), states(&result)), ("[1 2 3]", vec![Rejected]));
}

#[tokio::test]
async fn a_recording_holds_the_file_and_replays_without_it() {
    let workspace = Workspace::new(Access::ReadOnly);
    let recorded = workspace.runtime().run(LOAD).record().await.unwrap();
    std::fs::write(workspace.path("input.npy"), npy(&[4, 5, 6])).unwrap();
    let replayed = workspace.runtime().run(LOAD).replay(recorded.recording().unwrap().clone()).await.unwrap();
    assert_eq!((printed(&recorded), observed(&replayed)), ("[1 2 3]", observed(&recorded)));
    assert!(recorded.objects.is_empty() && replayed.objects.is_empty());
}

#[test]
fn the_command_line_explains_reports_and_draws_objects() {
    crate::packages::set_up(Package::Numpy);
    let folder = Folder::new();
    let config =
        "[[mounts]]\nhost = 'data'\nguest = '/workspace'\n[[prepared]]\npath = '/workspace/input.npy'\nshape = [3]\n";
    folder.write("data/input.npy", npy(&[1, 2, 3])).write("tools.toml", config);

    let mut running =
        Running::start(&mut folder.command("run - --config tools.toml --report r.json --timeline t.html"));
    running.send(LOAD);
    running.finish().prints("[1 2 3]\n");
    let object = &folder.json("r.json")["objects"][0];
    assert_eq!(
        json!([object["path"], object["state"], object["bytes_copied"]]),
        json!(["/workspace/input.npy", "claimed", 24])
    );
    assert!(folder.read("t.html").contains("/workspace/input.npy: claimed"));

    folder.write("main.py", format!("{LOAD}np.load('other.npy')\n"));
    Running::start(&mut folder.command("explain main.py --config tools.toml")).finish().prints(
        "line 2: numpy.load(\"/workspace/input.npy\")
    is staged as soon as its statement is complete, and claimed at the call
line 3: numpy.load(\"/workspace/other.npy\")
    waits: its file is not declared
    sooner: [[prepared]] with path = \"/workspace/other.npy\" would stage it
",
    );
}

#[test]
fn the_example_runs_as_its_comment_says() {
    crate::packages::set_up(Package::Numpy);
    let folder = Folder::new();
    folder.write("prepared.toml", include_str!("../../examples/prepared/prepared.toml"));
    folder.run(include_str!("../../examples/prepared/make.py"), "--mount .:/workspace:rw").prints("");
    let result = folder.run(include_str!("../../examples/prepared/analyse.py"), "--config prepared.toml --json").json();
    assert_eq!(result["stdout"], "(1024, 1024) int64 549755289600\n", "{result}");
    assert_eq!(result["objects"][0]["bytes_copied"], 8 << 20);
}
