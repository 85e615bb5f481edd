//! Saved sessions as hostile input.

use pysolate::{Error, State};

use super::{runtime, session, value};

async fn saved() -> Vec<u8> {
    let session = session();
    value(session.run("import os\nrows = [1, 2]\nos.mkdir('d'); log = open('d/log', 'wb', 0); log.write(bytes(5000))"))
        .await;
    session.save()
}

#[tokio::test]
async fn a_small_session_is_small() {
    let size = saved().await.len();
    assert!(size < 256 << 10, "{size}");
}

#[tokio::test]
async fn any_change_to_a_saved_session_is_noticed() {
    let (saved, mut rng) = (saved().await, fastrand::Rng::with_seed(1));
    let refusal = |bytes: &[u8]| State::from_bytes(bytes).unwrap_err().to_string();
    for _ in 0..200 {
        let (at, mut changed) = (rng.usize(..saved.len()), saved.clone());
        changed[at] ^= rng.u8(1..);
        assert!([&changed[..], &saved[..at]].map(refusal).iter().all(|message| message.contains("; ")));
    }
    for (bytes, cause) in [
        (&b""[..], "empty"),
        (b"pysolate-session 2\n", "upgrade"),
        (b"pysolate-session 1\r\n", "line ends"),
        (b"pysolate-recording 2\n", "not a saved session"),
        (&[&saved[..], b"\n"].concat(), "damaged"),
    ] {
        assert!(refusal(bytes).contains(cause), "{}", refusal(bytes));
    }
}

#[tokio::test]
async fn a_state_past_the_memory_limit_is_refused_and_kept() {
    let session = session();
    value(session.run("big = b'x' * (20 << 20)")).await;
    for state in [session.state(), State::from_bytes(session.save()).unwrap()] {
        let small = runtime(|config| config.limits.memory = 8 << 20).session_from(state);
        let error = small.run("1").await.unwrap_err();
        assert!(matches!(error, Error::Session(_)) && error.to_string().contains("raise `Limits::memory`"), "{error}");
        assert_eq!(value(runtime(|_| ()).session_from(small.state()).run("len(big) >> 20")).await, "20");
    }
}

#[tokio::test]
async fn forks_of_a_large_state_change_nothing_of_each_others() {
    let session = session();
    value(session.run("big = bytearray(b'a') * (20 << 20)")).await;
    let forks = [session.fork(), session.fork()];
    value(forks[0].run("big[::4096] = b'b' * 5120")).await;
    value(forks[1].run("big[10 << 20] = 0")).await;
    for (session, count) in [(&session, "0"), (&forks[0], "5120"), (&forks[1], "1")] {
        assert_eq!(value(session.run("len(big) - big.count(b'a')")).await, count);
    }
}
