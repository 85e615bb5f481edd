//! Sessions, through the library and the command line.

mod carrying;
mod command_line;
mod files;
mod rebuilding;
mod saving;
mod tools;

use pysolate::{Config, Run, Runtime, Session, State, Status};

use crate::plm::ENGINE;

fn runtime(change: impl FnOnce(&mut Config)) -> Runtime {
    let mut config = Config::default();
    change(&mut config);
    Runtime::new(&ENGINE, config).unwrap()
}

fn session() -> Session {
    runtime(|_| ()).session()
}

/// The value of a cell that must succeed and be kept, as text.
async fn value(run: Run) -> String {
    let result = run.await.unwrap();
    let stderr = String::from_utf8_lossy(&result.stderr);
    assert!(result.status == Status::Ok && result.kept, "{:?}\n{stderr}", result.error);
    result.value.to_string()
}

/// The state as a guest of another build finds it: with no memory that fits.
pub fn foreign(state: &State) -> State {
    let mut inner = (*state.0).clone();
    (inner.guest, inner.interpreter) = ([0; 32], None);
    State::from_bytes(inner.to_bytes()).unwrap()
}

/// Runs cells as they are, saved after each, and rebuilt after each. The last must give `expected` every time.
async fn carries(cells: &[&str], expected: &str) {
    let ways: [fn(&State) -> State; 3] = [State::clone, |it| State::from_bytes(it.to_bytes()).unwrap(), foreign];
    for (way, pass_on) in ways.into_iter().enumerate() {
        let (session, mut last) = (session(), String::new());
        for cell in cells {
            last = value(session.run(*cell)).await;
            session.restore(pass_on(&session.state())).unwrap();
        }
        assert_eq!(last, expected, "way {way}");
    }
}
