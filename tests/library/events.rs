use pysolate::{Config, Event, Plm, Status};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::{follow, runtime};
use crate::plm::shop::{Shop, ms};

#[tokio::test(start_paused = true)]
async fn events_come_in_the_programs_order_as_they_happen() {
    let source = "import sys\nprint('é', end='')\nwork('a')\nsys.stderr.write('!')\nwork('missing')";
    for (mode, served) in [(Plm::Off, "direct"), (Plm::Full, "adopted")] {
        let (began, mut seen) = (Instant::now(), Vec::new());
        let run = Shop::open(Config::default()).1.run(source).plm(mode);
        follow(run, |event| seen.push((began.elapsed().as_millis(), json!(event)))).await;
        let expected = [
            (0, json!({"event": "sealed"})),
            (0, json!({"event": "stdout", "text": "é"})),
            (0, json!({"event": "call", "index": 0, "tool": "work", "args": {"key": "a"}, "line": 3})),
            (200, json!({"event": "return", "index": 0, "tool": "work", "served": served, "error": null})),
            (200, json!({"event": "stderr", "text": "!"})),
            (200, json!({"event": "call", "index": 1, "tool": "work", "args": {"key": "missing"}, "line": 5})),
            (400, json!({"event": "return", "index": 1, "tool": "work", "served": "direct", "error": "not found"})),
        ];
        assert_eq!(seen[..7], expected);
        assert!(seen[7].1["text"].as_str().unwrap().starts_with("Traceback"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_has_gone_or_never_reads_does_not_cost_the_result() {
    let (gone, (unread, _receiver)) = (mpsc::channel(1).0, mpsc::channel(1));
    for (sender, wait) in [(gone, 0), (unread, 30)] {
        let began = Instant::now();
        let result = runtime([]).run("print('a')\n7").events(sender).await.unwrap();
        assert_eq!((&*result.stdout, result.value, began.elapsed().as_secs()), (&b"a\n"[..], 7.into(), wait));
    }
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_never_reads_holds_back_the_program_until_its_time_is_up() {
    let (shop, runtime) = Shop::open(Config::default());
    let (sender, mut unread) = mpsc::channel(1);
    let mut limits = runtime.limits();
    limits.timeout = ms(5000);
    let source = "for _ in range(100):\n    current('x' * 3_000_000, ms=0)";
    let result = runtime.run(source).limits(limits).events(sender).await.unwrap();
    // The backlog holds 32 MiB.
    assert_eq!((result.status, shop.log().len()), (Status::Limit, 12));
    assert_eq!((unread.recv().await, unread.recv().await), (Some(Event::Sealed), None));
}
