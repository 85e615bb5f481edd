//! Which guest a run, its scout and its replay get.

use std::sync::Arc;

use pysolate::Package::Numpy;
use pysolate::tool::{Call, Contract, Failure, Reply, Temporal, Tool, ToolDef, async_trait};
use pysolate::{Config, Engine, Runtime, Status};
use tokio::sync::Barrier;

use super::set_up;
use crate::cli::support::{Folder, run};

/// Says whether the guest has numpy, without naming it.
const PROBE: &str = "import sys\nprint('ypmun'[::-1] in sys.modules)\n";

#[test]
fn a_program_of_the_standard_library_gets_the_plain_guest() {
    set_up(Numpy);
    run(PROBE, "").prints("False\n");
    run(format!("import json, os.path\n{PROBE}"), "--mount .:/workspace").prints("False\n");
}

#[test]
fn the_host_knows_the_guests_standard_modules() {
    let known = include_str!("../../host/contract/src/standard_modules.txt").split_whitespace();
    let source = "import sys\nprint(*sorted(n for n in sys.stdlib_module_names if n[0] != '_' or n == '__future__'))";
    run(source, "").prints(&format!("{}\n", known.collect::<Vec<_>>().join(" ")));
}

#[test]
fn numpy_is_there_however_it_is_imported() {
    set_up(Numpy);
    let folder = Folder::new();
    folder.write("helper.py", "import deeper\nnp = deeper.numpy").write("deeper.py", "import numpy");
    for import in [
        "def load():\n    try:\n        import numpy\n    except ImportError:\n        return None\n    return numpy\nnp = load()",
        "import importlib\nnp = importlib.import_module('num' + 'py')",
        "np = __import__(''.join(['num', 'py']))",
        "t'newer than the {print} of the Host'\nimport numpy as np",
        "from helper import np",
    ] {
        folder.run(format!("{import}\nprint(np.arange(4).sum())"), "--mount .:/workspace").prints("6\n");
    }
    let mut streamed = crate::cli::support::Running::start(&mut folder.command("run -"));
    streamed.send("print(1)\nimport num");
    streamed.send("py\nprint(numpy.ones(2))\n");
    streamed.finish().prints("1\n[1. 1.]\n");
}

#[test]
fn a_replay_draws_the_same_numbers_with_no_mount_to_choose_by() {
    set_up(Numpy);
    let folder = Folder::new();
    folder.write("helper.py", "from numpy.random import rand");
    let source = "import helper\nprint(helper.rand())";
    let recorded = folder.run(source, "--mount .:/workspace --record run");
    folder.run(source, "--replay run").prints(&recorded.fails(0, &[]).stdout);
}

/// Answers only once all the calls are open.
struct Gate(Arc<Barrier>);

#[async_trait]
impl Tool for Gate {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        self.0.wait().await;
        Ok(Reply::new(call.args.get("n").unwrap().clone()))
    }
}

#[tokio::test]
async fn the_scout_finds_calls_whose_arguments_numpy_draws() {
    set_up(Numpy);
    let mut config = Config::default();
    let contract = Contract::read(Temporal::Immutable).budgeted();
    config.tools.push(ToolDef::new("echo", &["n"], Gate(Barrier::new(4).into())).contract(contract));
    let runtime = Runtime::new(&Engine::builder().max_guests(8).build().unwrap(), config).unwrap();
    let source = "import numpy as np\nfor n in np.random.randint(2**50, size=4).tolist():\n    print(echo(n) == n)";
    let result = runtime.run(source).await.unwrap();
    assert_eq!((result.status, &*result.stdout), (Status::Ok, &b"True\n".repeat(4)[..]), "{:?}", result.scout);
    assert_eq!(result.physical.len(), 4);
}
