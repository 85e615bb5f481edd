//! A state in a guest other than the one that made it.

use pysolate::{Config, Engine, Error, Package, Runtime, State};

use super::{foreign, runtime, session, value};
use crate::cli::support::Folder;
use crate::plm::ENGINE;
use crate::plm::shop::Shop;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/sessions/fixtures/version-1.session");

/// The fixture holds no pages, which are CPython's, and names no guest. `PYSOLATE_NEW_FIXTURE=1` makes it.
#[tokio::test(start_paused = true)]
async fn a_session_of_version_1_opens_whole_in_this_build() {
    if std::env::var_os("PYSOLATE_NEW_FIXTURE").is_some() {
        let session = Shop::open(Config::default()).1.session();
        session.write_file("/tmp/in.txt", "put in".repeat(1000)).unwrap();
        for cell in include_str!("fixtures/version-1.py").split("# %%\n") {
            assert!(session.run(cell).await.unwrap().kept);
        }
        let mut state = (*foreign(&session.state()).0).clone();
        state.package = None;
        std::fs::write(FIXTURE, state.to_bytes()).unwrap();
    }
    let (shop, runtime) = Shop::open(Config::default());
    let session = runtime.session_from(State::from_bytes(std::fs::read(FIXTURE).unwrap()).unwrap());
    let check = "log.write(' two'); log.close()\n\
                 [next(sizes), order == list(set(order)), str(drawn) == open('drawn').read(), open('log').read(),\n\
                  len(open('/tmp/in.txt').read()), db.execute('select n from t').fetchone()[0], failure.tool, late]";
    assert_eq!(value(session.run(check)).await, r#"[2, True, True, "one two", 6000, 3, "paid", 1]"#);
    assert_eq!(shop.log(), [r#"paid("bb")"#]);
}

#[tokio::test]
async fn a_session_goes_on_once_a_package_that_it_lacked_is_set_up() {
    crate::packages::set_up(Package::Numpy);
    let cache = Folder::new();
    let plain = Runtime::new(&Engine::builder().cache_dir(cache.path("")).build().unwrap(), Config::default()).unwrap();
    let session = plain.session();
    let attempt = "import fractions, zipfile, mailbox\ntry: import numpy; had = True\nexcept ImportError: had = False";
    value(session.run(attempt)).await;
    assert_eq!(session.run("rows = [1, 2]\nimport numpy").await.unwrap().error.unwrap().kind, "ModuleNotFoundError");

    let moved =
        Runtime::new(&ENGINE, Config::default()).unwrap().session_from(State::from_bytes(session.save()).unwrap());
    assert_eq!(value(moved.run("import numpy\n[had, int(numpy.sum(rows))]")).await, "[False, 3]");
    assert!(matches!(plain.session_from(moved.state()).run("1").await, Err(Error::NotSetUp(_))));
}

#[tokio::test]
async fn a_cell_that_cannot_be_repeated_is_named_and_the_state_is_left() {
    let session = session();
    value(session.run("n = 1")).await;
    value(session.run("print('.' * 2000)")).await;
    let state = foreign(&session.state());
    let strict = runtime(|config| config.limits.output = 1000).session_from(state.clone());
    let error = strict.run("n").await.unwrap_err().to_string();
    assert!(error.contains("cell 2") && error.contains("output limit"), "{error}");
    assert_eq!(strict.save(), state.to_bytes());

    let mut lost = (*state.0).clone();
    lost.history.add(2, None);
    let error = runtime(|_| ()).run("n").after(State(lost.into())).await.unwrap_err().to_string();
    assert!(error.contains("cell 2") && error.contains("256 MiB"), "{error}");
}
