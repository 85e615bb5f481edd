//! Programs that would show an early call, to themselves or to a tool, if one rule were missing.

use pysolate::{Access, Config, Fate, Mount, Served, Status};

use super::shop::{Shop, agreed, stdout};

#[tokio::test(start_paused = true)]
async fn an_early_failure_stays_silent() {
    let (result, _) = agreed("work('a')\nprint(work('warming', 10)['name'])").await;
    assert_eq!(stdout(&result), "warming\n");
    assert!(result.physical.iter().any(|work| work.fate == Fate::Failed));
}

#[tokio::test(start_paused = true)]
async fn no_effect_follows_a_failed_call() {
    let (result, log) = agreed("print('before')\nuser = work('missing')\nput('mail')").await;
    assert_eq!((stdout(&result), result.error.as_ref().unwrap().line), ("before\n", Some(2)));
    assert!(!log.iter().any(|request| request.starts_with("put")), "{log:?}");
}

#[tokio::test(start_paused = true)]
async fn a_run_reads_its_own_writes() {
    for write in ["put('k')", "list(map(put, 'k'))"] {
        let (result, _) = agreed(&format!("work('a')\n{write}\nprint(versioned('k'), leased('k'))")).await;
        assert_eq!(stdout(&result), "written written\n");
    }
}

#[tokio::test(start_paused = true)]
async fn undeclared_and_current_tools_run_once_each_and_in_order() {
    let (result, log) = agreed("print([put(n) for n in range(2)], current('a'), current('b'))").await;
    assert_eq!(log, ["put(0)", "put(1)", "current(\"a\")", "current(\"b\")"]);
    assert_eq!(result.elapsed_ms, 800.0);
}

#[tokio::test(start_paused = true)]
async fn a_value_that_moves_is_read_again_and_so_is_all_that_rests_on_it() {
    let source = "work('wait', 600)\nnow = versioned('drift')\nprint(work(now)['name'], paid(now)['name'])\n\
                  print(brief('drift'), current('drift'))";
    let (result, log) = agreed(source).await;
    assert_eq!(stdout(&result), "new new\nnew new\n");
    assert!(log.contains(&"work(\"old\")".into()) && !log.contains(&"paid(\"old\")".into()), "{log:?}");
}

#[tokio::test(start_paused = true)]
async fn a_write_to_a_mount_stales_a_leased_candidate() {
    for (access, served) in [(Access::ReadWrite, Served::Direct), (Access::Overlay, Served::Adopted)] {
        let (folder, mut config) = (tempfile::tempdir().unwrap(), Config::default());
        config.mounts.push(Mount::open(folder.path(), "/data", access).unwrap());
        // The read lands first. If both landed at once, the news could restart it after the write, which is sound too.
        let source = "work('a')\nwith open('/data/note', 'w') as note:\n    note.write('x')\nleased('drift', 100)";
        let result = Shop::open(config).1.run(source).await.unwrap();
        assert_eq!(result.calls[1].served, served);
        assert_eq!(result.value, if served == Served::Direct { "new" } else { "old" }.into());
    }
}

/// Each program succeeds, and the same-path tool must see exactly the calls that it makes.
#[tokio::test(start_paused = true)]
async fn a_same_path_tool_gets_no_call_that_the_program_does_not_make() {
    for source in [
        "if work('a')['n'] > 1:\n    paid('never')",
        "def f():\n    try:\n        return 'a'\n    finally:\n        return 'b'\npaid(f())",
        "def f():\n    try:\n        return 1\n    finally:\n        sys.exit()\nf()\npaid('never')",
        "try:\n    1 // 0\n    paid('never')\nfinally:\n    sys.exit()",
        "try:\n    get_ipython\n    paid('never')\nexcept NameError:\n    pass",
        "try:\n    {[1]: 2}\n    paid('never')\nexcept TypeError:\n    pass",
        "a = [1]\ntry:\n    b = a\nfinally:\n    b.append(2)\npaid(a)",
        "a = [1]\ntry:\n    b = a\n    1 // 0\n    b = []\nexcept Exception:\n    b.append(2)\npaid(a)",
        "a = [1]\ntry:\n    1 // 0\nexcept ArithmeticError:\n    b = a\nexcept KeyError:\n    b = []\nb.append(2)\npaid(a)",
        "a = [1]\nb = c = []\nb += [a]\nc[0].append(2)\npaid(a)",
        "class C:\n    def get(self, it):\n        it.append(2)\na = [1]\nC().get(a)\npaid(a)",
        "def g():\n    yield sys.exit()\nit = g()\nwork('a')\nlist(it)\npaid('never')",
        "class C:\n    def __enter__(self): pass\n    def __exit__(self, *_): sys.exit()\nwith C():\n    work(1)\npaid(1)",
        "a = []\nlater = (a.append(2) for _ in 'x')\na = [1]\nlist(later)\npaid(a)",
        "key = 'a'\nｋey = 'b'\npaid(key)",
        "def f(key):\n    return paid(key)\nfor key in 'a':\n    f(key)\npaid('b')\nf('a')",
        "def f():\n    return current('drift')\nif 'a'.isdigit():\n    f()\nold = f()\nf()\nwork(1)\npaid(old)",
    ] {
        let (result, log) = agreed(&format!("import sys\n{source}\n")).await;
        assert_eq!(result.status, Status::Ok, "{source}");
        let made = result.calls.iter().filter(|call| &*call.tool == "paid").count();
        assert_eq!(log.iter().filter(|request| request.starts_with("paid")).count(), made, "{source}\n{log:?}");
    }
}
