//! What pandas does in the guest.

use pysolate::Package::{Numpy, Pandas};
use pysolate::{Config, Engine, Runtime};
use pysolate_state::Interpreter;

use super::{prints_as_on_a_desktop, set_up};
use crate::cli::support::run;

#[test]
#[ignore = "builds pandas"]
fn a_varied_program_gives_a_desktops_results() {
    set_up(Pandas);
    prints_as_on_a_desktop("pandas_varied.py", "");
    prints_as_on_a_desktop("pandas_positions.py", "");
}

#[test]
#[ignore = "builds pandas"]
fn a_run_gets_the_smallest_guest_that_will_do() {
    set_up(Numpy);
    set_up(Pandas);
    let loaded = "import sys\nprint([name[::-1] in sys.modules for name in ('ypmun', 'sadnap')])";
    for (import, expected) in [("json", "False, False"), ("numpy", "True, False"), ("pandas", "True, True")] {
        run(format!("import {import}\n{loaded}"), "").prints(&format!("[{expected}]\n"));
    }
}

#[test]
#[ignore = "builds pandas"]
fn samples_differ_between_runs_and_absent_modules_stay_absent() {
    set_up(Pandas);
    let sample = || run("import pandas\nprint(pandas.Series(range(999)).sample(9))", "").fails(0, &[]).stdout.clone();
    assert_ne!(sample(), sample());
    run("import pandas, ctypes", "").fails(1, &["ModuleNotFoundError"]);
}

#[tokio::test]
#[ignore = "builds pandas"]
async fn a_large_state_lies_past_the_image_where_it_need_not_be_copied() {
    set_up(Pandas);
    let runtime = Runtime::new(&Engine::builder().max_guests(4).build().unwrap(), Config::default()).unwrap();
    let session = runtime.session();
    assert!(session.run("rows = [bytes([1]) * 1024 for n in range(50_000)]").await.unwrap().kept);
    let state = session.state();
    let Some(Interpreter::Live(memory)) = &state.0.interpreter else { panic!("it has no memory") };
    assert!(memory.pages().count() < 1000, "{} pages", memory.pages().count());
}
