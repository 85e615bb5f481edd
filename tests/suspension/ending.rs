//! Tools with `final`.

use pysolate::{Runtime, Status};

use super::{both_ways, open_with};
use crate::plm::shop::stdout;

/// Its `current` ends the run.
fn ending(config: &mut pysolate::Config) {
    config.tools.iter_mut().find(|tool| &*tool.name == "current").unwrap().contract.ends_run = true;
}

#[tokio::test(start_paused = true)]
async fn nothing_swallows_the_end_and_the_session_keeps_its_state() {
    let end = "current('k')";
    for (source, printed) in [
        (format!("try: {end}\nexcept Exception: print('no')"), ""),
        (format!("try: {end}\nexcept BaseException: print('no')"), ""),
        (format!("while True:\n    try: {end}\n    except: continue"), ""),
        (format!("try: {end}\nexcept* BaseException: print('no')"), ""),
        (format!("import contextlib\nwith contextlib.suppress(BaseException): {end}"), ""),
        (format!("def f():\n    try: {end}\n    finally: return 1\nf()"), ""),
        (format!("try: {end}\nfinally:\n    print('tidied')\n    put('no')"), "tidied\n"),
        (format!("import contextlib, io\nwith contextlib.redirect_stdout(io.StringIO()): {end}"), ""),
        (format!("import threading\nt = threading.Thread(target=lambda: {end})\nt.start(); t.join()"), ""),
        ("import concurrent.futures as c\nc.wait([c.ThreadPoolExecutor().submit(current, 'k')])".into(), ""),
        (format!("import asyncio\nasync def f(): {end}\nawait asyncio.gather(f(), return_exceptions=True)"), ""),
    ] {
        let (shop, runtime): (_, Runtime) = open_with(ending);
        let (session, source) = (runtime.session(), format!("n = 1\n{source}\nn = 2\nprint('no')\npaid('no')"));
        for run in [runtime.run(&*source).record(), session.run(&*source)] {
            let result = run.await.unwrap();
            let seen = (result.status, result.ended_by.as_deref(), &*result.value.to_string(), stdout(&result));
            assert_eq!(
                seen,
                (Status::Ok, Some("current"), r#"{"name": "k", "n": 1}"#, printed),
                "{source}\n{:?}",
                result.error
            );
            assert!(
                result.stderr.is_empty() || source.contains("return 1"),
                "{}",
                String::from_utf8_lossy(&result.stderr)
            );
            if let Ok(recording) = result.recording() {
                assert_eq!(runtime.run(&*source).replay(recording.clone()).await.unwrap().value, result.value);
            }
        }
        assert_eq!(shop.log(), [r#"current("k")"#; 2], "{source}");
        assert_eq!(
            stdout(&session.run("import asyncio\nawait asyncio.sleep(0)\nprint(n)").await.unwrap()),
            "1\n",
            "{source}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_ends_nothing_and_a_client_tool_can_end_it() {
    let result = open_with(ending).1.run("try: current('missing')\nexcept ToolError: pass\n7").await.unwrap();
    assert_eq!((result.value, result.ended_by), (7.into(), None));
    both_ways(r#", "final": true"#, "price('abc')\ntell('no')", &["abc"], "3").await;
}
