//! A cell that is resumed where its guest is gone.

use std::time::Duration;

use pysolate::{Access, EffectState, Error, Event, Mount, State, Status};

use super::{FREE, answer, declare, drive, move_away, open_with, session};
use crate::cli::support::Folder;
use crate::plm::shop::stdout;
use crate::sessions::foreign;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/sessions/fixtures/version-1-suspended.session");

#[tokio::test]
async fn nothing_happens_twice_and_nothing_changes() {
    let source = "import os, random, time\nlog, own = open('/out/log', 'a'), open('/tmp/own', 'w+')\n\
        for sku in 'ab':\n    print(sku, end='')\n    put(sku, 0)\n    log.write(sku); log.flush(); own.write(sku)\n    \
        drawn, began = (random.random(), os.urandom(4)), time.monotonic()\n    before = repr(drawn)\n    time.sleep(0.02)\n    \
        price(before[:9])\n    assert repr(drawn) == before and time.monotonic() - began >= 0.02\n\
        own.seek(0)\n[own.read(), input()]";
    for moves in [false, true] {
        let folder = Folder::new();
        let (shop, runtime) =
            open_with(|it| it.mounts.push(Mount::open(folder.path(""), "/out", Access::ReadWrite).unwrap()));
        let session = declare(&runtime, "");
        let (mut result, mut printed) = (session.run(source).stdin_bytes("typed\n").await.unwrap(), Vec::new());
        while result.status == Status::Suspended {
            printed.push(stdout(&result).to_owned());
            moves.then(|| move_away(&session));
            result = session.resume(result.pending.iter().map(answer)).await.unwrap();
        }
        assert_eq!((printed, result.value.to_string()), (vec!["a".into(), "b".into()], r#"["ab", "typed"]"#.into()));
        assert_eq!((folder.read("log"), shop.log().len(), result.calls.len()), ("ab".into(), 2, 4));
        assert_eq!(result.files.iter().map(|it| &*it.path).collect::<Vec<_>>(), ["/out/log", "/tmp/own"]);
        assert!(
            result.calls.iter().all(|call| call.effect == Some(EffectState::Done)) && result.interrupted.is_empty()
        );
        session.restore(foreign(&session.state())).unwrap();
        assert_eq!(session.run("sku").await.unwrap().value, "b".into());
    }
}

#[tokio::test(start_paused = true)]
async fn its_events_go_on_where_they_stopped_and_its_recording_is_whole() {
    for (moves, records) in [(false, false), (true, false), (false, true)] {
        let (_, session) = session("");
        let source = "print('one')\nprint(price('a'))";
        let first = session.run(source).await.unwrap();
        moves.then(|| move_away(&session));
        let (sender, mut receiver) = tokio::sync::mpsc::channel(16);
        let run = session.resume(first.pending.iter().map(answer)).events(sender);
        let last = if records { run.record() } else { run }.await.unwrap();
        assert!(matches!(receiver.recv().await, Some(Event::Return { index: 0, .. })));
        assert!(matches!(receiver.recv().await, Some(Event::Stdout { text, .. }) if text.starts_with('1')));
        if records {
            let replay = open_with(|_| ()).1.run(source).replay(last.recording().unwrap().clone());
            assert_eq!(stdout(&replay.await.unwrap()), "one\n1\n");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn limits_count_the_whole_cell_and_not_its_waiting() {
    for moves in [false, true] {
        let runtime = open_with(|it| (it.limits.timeout, it.limits.calls) = (Duration::from_secs(10), 5)).1;
        let session = declare(&runtime, "");
        let first = session.run("current('a', 6000)\nprice('a')").await.unwrap();
        tokio::time::sleep(Duration::from_secs(if moves { 86_400 } else { 2 })).await;
        assert_eq!(session.resume(first.pending.iter().map(answer)).await.unwrap().value, 1.into());
        for (source, limit) in
            [("while True: current('a', 6000), price('a')", "timeout"), ("n = 1\nwhile True: price('a')", "calls")]
        {
            let result = drive(&session, source, moves).await.1;
            assert_eq!((result.limit.unwrap().name, result.kept), (limit, false));
        }
        assert_eq!(session.run("'n' in dir()").await.unwrap().value, false.into());
    }
}

#[tokio::test(start_paused = true)]
async fn the_resuming_runtime_decides_what_is_granted() {
    let (_, session) = session("");
    let source = "work('a'), price('a')\nseen = []\nfor tool in (work, paid, put):\n    try: tool('k')\n    \
                  except ToolError: seen.append(tool.__name__)\n[seen, 'current' in dir()]";
    let first = session.run(source).only_tools(["work", "paid", "put"]).await.unwrap();
    let (shop, other) = open_with(|it| drop(it.tools.remove(0)));
    other.revoke("paid").unwrap();
    let last = other.resume(first.pending.iter().map(answer)).after(session.state()).await.unwrap();
    assert_eq!(
        (&*last.value.to_string(), shop.log()),
        (r#"[["work", "paid"], False]"#, vec![r#"put("k")"#.to_owned()])
    );
}

#[tokio::test(start_paused = true)]
async fn a_cell_that_cannot_be_repeated_stays_suspended() {
    let (_, session) = session("");
    let first = session.run("data = bytes(50 << 20)\nprice('a')").await.unwrap();
    let small = open_with(|it| it.limits.memory = 8 << 20).1.session_from(session.state());
    let error = small.resume(first.pending.iter().map(answer)).await.unwrap_err();
    assert!(matches!(&error, Error::Session(it) if it.cause.contains("cannot go on")), "{error}");
    assert_eq!(small.state().pending().unwrap(), first.pending);
}

#[tokio::test(start_paused = true)]
async fn a_cell_that_is_dropped_after_an_effect_is_not_resumed_again() {
    let (shop, session) = session("");
    let first = session.run("price('a')\nput('b', 0)\nput('c', 5000)").await.unwrap();
    let resume = || session.resume(first.pending.iter().map(answer));
    assert!(tokio::time::timeout(Duration::from_secs(1), resume()).await.is_err());
    let told = resume().await.unwrap();
    let effects: Vec<_> = told.interrupted.iter().map(|it| (it.line, it.effect.unwrap())).collect();
    assert_eq!(
        (&*told.error.unwrap().kind, effects),
        ("Interrupted", vec![(2, EffectState::Done), (3, EffectState::Unknown)])
    );
    assert!(session.run("1").await.unwrap().interrupted.is_empty() && shop.log().len() == 2);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_is_put_meanwhile_is_there_when_it_goes_on() {
    let (_, session) = session("");
    let first = session.run("open('out', 'w').write('made')\nprice('a')\nopen('in').read()").await.unwrap();
    session.write_file("/tmp/in", session.read_file("/tmp/out").unwrap().to_vec()).unwrap();
    assert_eq!(session.resume(first.pending.iter().map(answer)).await.unwrap().value, "made".into());
}

/// `PYSOLATE_NEW_FIXTURE=1` makes the fixture.
#[tokio::test(start_paused = true)]
async fn a_suspended_cell_of_version_1_goes_on_in_this_build() {
    let (shop, session) = session(FREE);
    if std::env::var_os("PYSOLATE_NEW_FIXTURE").is_some() {
        session.run("n = 10").await.unwrap();
        let first = session.run("open('f', 'w').write('abc')\nput('k')\nn + sum(map(price, ['a', 'bb', 'ccc'])) + len(open('f').read())").await.unwrap();
        session.resume([answer(&first.pending[1])]).await.unwrap();
        std::fs::write(FIXTURE, foreign(&session.state()).changed(|it| it.package = None).to_bytes()).unwrap();
    }
    let (before, state) = (shop.log(), State::from_bytes(std::fs::read(FIXTURE).unwrap()).unwrap());
    session.restore(state.clone()).unwrap();
    assert_eq!(session.resume(state.pending().unwrap().iter().map(answer)).await.unwrap().value, 19.into());
    assert_eq!(shop.log(), before);
}
