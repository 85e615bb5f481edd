//! Files, Git and mail, through the real guest.
//!
//! A program that calls `input()` is at a gate: the test waits until the Host has done its early work, and then
//! answers, revokes or kills.

mod files;
mod git;
mod mail;
mod overlay;
mod smtp;
#[cfg(target_os = "linux")]
mod staging;

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use pysolate::tool::Speculation;
use pysolate::{Config, Engine, RunResult, Runtime};
use serde_json::Value;
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio::task::JoinHandle;

use crate::cli::support::{Folder, SECRET};

static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::builder().max_guests(16).build().expect("the guest loads"));

/// Python that prints why a call fails.
const WHY: &str = "
def why(tool, *args, **keywords):
    try:
        return tool(*args, **keywords)
    except ToolError as error:
        return error.detail['reason'] if error.detail else str(error).partition(': ')[2]
";

/// A run in this process, with every tool allowed to guess.
struct Embedded {
    runtime: Runtime,
    stdin: DuplexStream,
    run: JoinHandle<Result<RunResult, pysolate::Error>>,
    executor: tokio::runtime::Runtime,
}

impl Embedded {
    fn start(folder: &Folder, source: &str) -> Self {
        let mut config =
            Config::parse(&folder.read("tools.toml"), folder.path("tools.toml"), |_| Some(SECRET.into())).unwrap();
        config.tools.iter_mut().for_each(|tool| tool.contract.speculation = Speculation::Budgeted);
        let (runtime, executor) = (Runtime::new(&ENGINE, config).unwrap(), tokio::runtime::Runtime::new().unwrap());
        let (stdin, theirs) = tokio::io::duplex(64);
        let run = executor.spawn(runtime.run(source).stdin(theirs).into_future());
        Self { runtime, stdin, run, executor }
    }

    fn answer(mut self, line: &str) -> RunResult {
        self.executor.block_on(async {
            self.stdin.write_all(format!("{line}\n").as_bytes()).await.unwrap();
            self.run.await.unwrap().unwrap()
        })
    }
}

/// Every path below a directory, sorted.
fn tree(root: &Path) -> Vec<String> {
    let (mut pending, mut paths) = (vec![root.to_owned()], Vec::new());
    while let Some(dir) = pending.pop() {
        for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
            paths.push(entry.path().strip_prefix(root).unwrap().to_string_lossy().into_owned());
            pending.extend(entry.file_type().unwrap().is_dir().then(|| entry.path()));
        }
    }
    paths.sort();
    paths
}

/// How each of a result's calls was served.
fn served(result: &Value) -> Vec<&str> {
    result["calls"].as_array().unwrap().iter().map(|call| call["served"].as_str().unwrap()).collect()
}

/// A scratch folder with a copy of `examples/NAME` at the same path.
fn example(name: &str) -> Folder {
    let (folder, source) = (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name));
    for path in tree(&source).iter().filter(|path| source.join(path).is_file()) {
        folder.write(&format!("examples/{name}/{path}"), fs::read(source.join(path)).unwrap());
    }
    folder
}
