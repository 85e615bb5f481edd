//! `numpy.load` is recognised by binding, and its path by value.

use std::sync::Arc;

use pysolate_abi::Value;

use super::{plan, tools};
use crate::plan::MAX_LOADS;
use crate::{Load, Loads, Planner};

fn follower() -> Loads {
    Loads::new(Arc::new(Value::from_json(br#"{"name": "in", "skip": true}"#).unwrap()), "/w")
}

fn loads(source: &str) -> Vec<Load> {
    follower().advance(&plan(format!("import numpy as np, os\nfrom pathlib import Path\n{source}\n")))
}

/// The paths that would be read.
fn paths(source: &str) -> Vec<String> {
    loads(source).into_iter().filter(|load| !load.dead && !load.mapped).filter_map(|load| load.path).collect()
}

#[test]
fn every_spelling_of_one_load_names_its_file() {
    for source in [
        "np.load('/w/in.npy')",
        "a = np.load('in.npy', allow_pickle=False).sum()",
        "np.load(mmap_mode=None, file='in.npy')",
        "from numpy import load as read\nread('in.npy', None)",
        "import numpy.linalg\nf = numpy.load\nf('in' + '.npy')",
        "np.load(f\"{inputs['name']}.npy\")",
        "np.load(Path('/w') / 'in.npy')",
        "root = Path('/elsewhere')\nnp.load(str(root / '/w' / 'in.npy'))",
        "np.load(os.path.join('/w', 'in.npy'))",
        "os.chdir('/')\nos.chdir('w')\nnp.load('in.npy')",
        "os.chdir(input())\nnp.load('/w/in.npy')",
        "def read(name):\n  return np.load(name)\nread('in.npy')",
        "def read():\n  return np.load('in.npy')\nread()\nprint(map(read, []))",
        "for _ in range(3):\n  np.load('in.npy')",
        "try:\n  if input():\n    np.load('in.npy')\nexcept OSError:\n  pass",
    ] {
        let found: Vec<_> = paths(source).iter().map(|path| path.replace("//", "/")).collect();
        assert_eq!(found, ["/w/in.npy"], "{source}");
    }
}

#[test]
fn a_number_may_be_part_of_a_path() {
    assert_eq!(paths("np.load(Path('day') / str(len(inputs['name'])) / 'in.npy')"), ["/w/day/2/in.npy"]);
}

#[test]
fn near_misses_name_no_file() {
    for source in [
        "np = object()\nnp.load('in.npy')",
        "import json as np\nnp.load('in.npy')",
        "load('in.npy')",
        "def f(np):\n  np.load('in.npy')\nf(os)",
        "np.load(input())",
        "np.load(b'in.npy')",
        "np.load(*['in.npy'])",
        "np.load()",
        "np.load('in.npy', 'r')",
        "np.load('in.npy', mmap_mode=input())",
        "os.chdir(input())\nnp.load('in.npy')",
        "def unused():\n  np.load('in.npy')",
        "if not inputs['skip']:\n  np.load('in.npy')",
        "raise ValueError\nnp.load('in.npy')",
    ] {
        assert_eq!(paths(source), [""; 0], "{source}");
    }
}

#[test]
fn each_occurrence_is_given_once_as_its_statement_closes() {
    let (mut planner, mut follower) = (Planner::new(tools()), follower());
    let mut lines = |text: &str| {
        planner.feed(text.as_bytes());
        follower.advance(planner.plan()).iter().map(|load| load.line).collect::<Vec<_>>()
    };
    assert_eq!(lines("import numpy as np\na = np.load('a')"), [0; 0]);
    assert_eq!(lines(", np.load('a')\n"), [2, 2]);
    assert_eq!(lines("np.load('a')\n"), [3]);
    assert_eq!(loads(&"os.chdir('a')\nnp.load('a')\n".repeat(2 * MAX_LOADS)).len(), MAX_LOADS);
}
