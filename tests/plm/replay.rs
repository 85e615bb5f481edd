//! A recording repeats its run exactly, with no tool, whichever mode made it.

use std::path::Path;

use pysolate::{Access, Config, Limits, Mount, Plm, Recording, Run, RunResult, Runtime, Status, Value};

use super::shop::{Shop, ms, stdout};
use super::{ENGINE, observed};

const EVERYTHING: &str = "import os, random, sys, time, uuid
print(input(), sys.argv, inputs, time.time(), time.monotonic(), random.random(), uuid.uuid4(), object())
with open('count', 'a+') as file:
    file.write('x')
    file.seek(0)
    print(file.read(), os.listdir(), os.stat('count').st_mtime_ns)
for key in ('a', 'b', 'missing'):
    try:
        print(work(key), put(key))
    except ToolError as error:
        print(repr(error), error.tool, work)
time.sleep(0.5)
print(time.monotonic())
work('missing')";

async fn recorded(run: Run) -> (RunResult, Vec<u8>) {
    let result = run.record().await.unwrap();
    let file = result.recording().unwrap().to_bytes();
    (result, file)
}

fn replay(source: &str, file: &[u8]) -> Run {
    Runtime::new(&ENGINE, Config::default()).unwrap().run(source).replay(Recording::from_bytes(file).unwrap())
}

fn shop() -> Runtime {
    Shop::open(Config::default()).1
}

#[tokio::test(start_paused = true)]
async fn a_replay_is_exact_and_touches_nothing() {
    for mode in [Plm::Off, Plm::Static, Plm::Full] {
        let folder = tempfile::tempdir().unwrap();
        let mut config = Config::default();
        config.mounts.push(Mount::open(folder.path(), "/workspace", Access::ReadWrite).unwrap());
        let (shop, runtime) = Shop::open(config);
        let run = runtime.run(EVERYTHING).plm(mode).stdin(&b"typed\n"[..]).args(["arg"]).inputs(Value::Int(7));
        let (first, file) = recorded(run).await;
        assert_eq!(first.error.as_ref().map(|error| error.line), Some(Some(14)), "{}", observed(&first));

        let requests = shop.log();
        let again = runtime.run(EVERYTHING).replay(Recording::from_bytes(&file).unwrap()).await.unwrap();
        assert_eq!(observed(&again), observed(&first));
        assert_eq!((again.physical.len(), shop.log()), (0, requests));
        assert_eq!(std::fs::read_to_string(folder.path().join("count")).unwrap(), "x");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_a_limit_stopped_replays_to_the_same_point() {
    let mut limits = Limits::default();
    (limits.timeout, limits.output, limits.calls) = (ms(500), 100, 3);
    for source in
        ["while True:\n    print(put('k'))", "while True:\n    print('line')", "for n in range(9):\n    paid(n, 1)"]
    {
        let (first, file) = recorded(shop().run(source).limits(limits.clone())).await;
        let again = replay(source, &file).await.unwrap();
        assert!(first.limit.is_some() && again.limit == first.limit, "{source}");
        assert_eq!((again.status, again.exit_code, stdout(&again)), (first.status, first.exit_code, stdout(&first)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_mismatch_names_the_first_difference() {
    let source = "work('a')\nwork('b')\nprint('done')\n";
    let (_, file) = recorded(shop().run(source)).await;
    for (from, to, named) in [
        ("'b'", "'c'", r#"call 2 is work(key="c") at line 2, but the recorded one is work(key="b")"#),
        ("work('b')", "pass", r#"never makes call 2, work(key="b")"#),
        ("print('done')", "paid(1)", "call 3 is paid(key=1) at line 3, but the recording has no answer"),
        ("done", "other", r#"line 1 of standard output is "other\n", but was "done\n"; line 3 of the program"#),
        ("work('b')", "import time; time.time()", "reads the time more often"),
        ("work('b')", "open('notes')", "uses files"),
    ] {
        let error = replay(&source.replace(from, to), &file).await.unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
    assert!(replay(source, &file).inputs(1.into()).await.unwrap_err().to_string().contains("recorded inputs are"));
    assert_eq!(replay(&format!("{source}# a remark\n"), &file).await.unwrap().status, Status::Ok);
}

#[tokio::test(start_paused = true)]
async fn writing_other_bytes_is_a_mismatch() {
    let source = "open('notes', 'w').write('one')";
    let (_, file) = recorded(shop().run(source)).await;
    let error = replay(&source.replace("one", "two"), &file).await.unwrap_err().to_string();
    assert!(error.contains("the program does \"write 3 bytes, "), "{error}");
}

#[tokio::test(start_paused = true)]
async fn keyword_only_parameters_stay_so() {
    let mut config = Config::default();
    config.tools = Shop::new().tools();
    let params = &mut config.tools[0].params;
    params.reverse();
    params[1].keyword_only = true;
    let source = "print(work(key='a'))\nwork(1, 'a')";
    let (first, file) = recorded(Runtime::new(&ENGINE, config).unwrap().run(source)).await;
    assert!(observed(&first).contains("takes from 0 to 1 positional arguments"), "{}", observed(&first));
    assert_eq!(observed(&replay(source, &file).await.unwrap()), observed(&first));
}

#[tokio::test(start_paused = true)]
async fn no_cut_or_changed_byte_goes_unnoticed() {
    let (_, file) = recorded(shop().run("print(work('a'), work('b'))")).await;
    let problem = |bytes: &[u8]| Recording::from_bytes(bytes).unwrap_err().to_string();
    for at in 0..file.len() {
        assert!(problem(&file[..at]).contains("truncated"), "{at}");
        let mut changed = file.clone();
        changed[at] ^= 0x40;
        problem(&changed);
    }
    assert!(problem(&file[..file.len() - 50]).contains(r#"after call 2, work(key="b")"#));
    assert!(problem(b"pysolate-recording 9\n").contains("format version 9"));
}

/// Every release must replay these files. Addresses differ between releases, so their programs print none.
/// `PYSOLATE_BLESS=1` writes one that is missing, as it is for a new format version.
#[tokio::test(start_paused = true)]
async fn a_recording_of_each_version_still_replays() {
    const SINCE_2: &str =
        "os.chmod('count', 0o600)\nprint(os.stat('count').st_mode, time.process_time(), *set('abcdef'))\n";
    for (version, more) in [(1, ""), (2, SINCE_2)] {
        let source = EVERYTHING.replace(", object()", "").replace("time.sleep", &format!("{more}time.sleep"));
        let name = format!("../../tests/plm/fixtures/version-{version}.recording");
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
        if !path.exists() && std::env::var_os("PYSOLATE_BLESS").is_some() {
            let run = shop().run(&*source).stdin(&b"typed\n"[..]).args(["arg"]).inputs(Value::Int(7));
            std::fs::write(&path, recorded(run).await.1).unwrap();
        }
        let result = replay(&source, &std::fs::read(path).unwrap()).await.unwrap();
        assert!(stdout(&result).starts_with("typed ['main.py', 'arg'] 7 "), "{}", stdout(&result));
        assert_eq!((result.exit_code, result.calls.len()), (1, 6));
    }
}
