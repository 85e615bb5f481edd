//! A program that calls the imports itself gets no more than `np.load` would.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use pysolate::ObjectState::{Claimed, Orphaned};
use pysolate::{Access, Origin};

use super::{Workspace, printed, states, tool};

/// Its line 2 stages an object, and is not reached.
const PRELUDE: &str = "import os, numpy as np
if os.getpid() < 0: np.load('input.npy')
from wit_world.imports import arrays, native
path, buffer = '/workspace/input.npy', np.zeros(3, '<i8')
address, token = buffer.__array_interface__['data'][0], arrays.offer(2, path)
def claim(token, line=2, path=path, dtype='<i8', shape=[3], offset=128):
    return arrays.claim(token, arrays.Occurrence(line, path, arrays.Schema(dtype, shape, False), offset))
";

#[tokio::test]
async fn forged_and_misplaced_claims_consume_nothing_and_a_replayed_one_is_refused() {
    let source = "
print(arrays.offer(3, path), arrays.offer(2, '/workspace/other.npy'), arrays.offer(2, 'x' * 10**6), arrays.dataset())
print(any(claim(token ^ 1 << bit) for bit in range(64)), claim(0))
print(claim(token, line=3), claim(token, path='/tmp/a'), claim(token, dtype='O'), claim(token, shape=[1] * 999), claim(token, offset=0))
print(claim(token), buffer, native.receive_at(address, 24), buffer, claim(token), arrays.offer(2, path))";
    let result = Workspace::new(Access::ReadOnly).runtime().run(format!("{PRELUDE}{source}")).await.unwrap();
    let expected =
        "None None None None\nFalse False\nFalse False False False False\nTrue [1 2 3] None [1 2 3] False None";
    assert_eq!((printed(&result), states(&result), result.objects[0].bytes_copied), (expected, vec![Claimed], 24));
}

#[tokio::test]
async fn a_live_token_is_worthless_in_another_run() {
    let mut workspace = Workspace::new(Access::ReadOnly);
    let (other, seen) = (workspace.runtime(), Arc::new(Mutex::new(None)));
    let kept = seen.clone();
    workspace.config.tools.push(tool("lend", move |token| {
        let (run, kept) =
            (other.run(format!("{PRELUDE}print(claim(inputs), token == inputs)")).inputs(token), kept.clone());
        async move {
            let result = run.await.unwrap();
            kept.lock().unwrap().replace(result).is_none().into()
        }
        .boxed()
    }));
    let result = workspace.runtime().run(format!("{PRELUDE}lend(token)\nprint(claim(token))")).await.unwrap();
    let borrower = seen.lock().unwrap().take().unwrap();
    assert_eq!((printed(&borrower), states(&borrower)), ("False False", vec![Orphaned]));
    assert_eq!((printed(&result), states(&result)), ("True", vec![Claimed]));
}

#[tokio::test]
async fn a_body_goes_only_to_a_place_that_fits_it_and_only_after_a_claim() {
    let runtime = Workspace::new(Access::ReadOnly);
    for (source, copied) in [
        ("native.receive_at(address, 24)", 0),
        ("claim(token); native.receive_at(address, 23)", 0),
        ("claim(token); native.receive_at(2**32 - 8, 24)", 0),
        ("claim(token); native.receive_at(address, 2**32 - 1)", 0),
        ("claim(token); native.receive_at(address, 24); native.receive_at(address, 24)", 24),
    ] {
        let result = runtime.runtime().run(format!("{PRELUDE}{source}")).await.unwrap();
        assert_eq!((&*result.error.unwrap().kind, result.objects[0].bytes_copied), ("GuestCrash", copied), "{source}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_scout_reads_the_file_itself_and_leaves_the_object_to_the_real_run() {
    let mut workspace = Workspace::new(Access::ReadOnly);
    workspace.config.tools.push(tool("slow", |x| tokio::time::sleep(Duration::from_secs(1)).map(|()| x).boxed()));
    let source = "import numpy as np\nslow(0)\nprint([slow(x) for x in np.load('input.npy').tolist()])\n";
    let result = workspace.runtime().run(source).await.unwrap();
    assert_eq!((printed(&result), states(&result)), ("[1, 2, 3]", vec![Claimed]));
    assert!(result.physical.iter().any(|work| work.origin == Origin::Scout && work.start_ms < 1000.0), "{result:?}");
    assert!(result.objects[0].claim_ms.unwrap() >= 1000.0);
}
