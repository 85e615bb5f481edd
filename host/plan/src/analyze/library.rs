//! The few facts that the analysis knows about builtins and the standard library.

use super::{Analyzer, Symbol};
use crate::ops::Op;
use crate::syntax::MAX_PATH;

/// These end the program.
const EXITS: [&str; 7] = ["unittest.main", "exit", "quit", "SystemExit", "sys.exit", "os._exit", "os.abort"];

/// These give a program its own namespace, frames or execution trace.
const REFLECTIVE: [&str; 26] = [
    "globals",
    "locals",
    "vars",
    "exec",
    "eval",
    "__import__",
    "__builtins__",
    "breakpoint",
    "__main__",
    "builtins",
    "importlib",
    "inspect",
    "gc",
    "pdb",
    "bdb",
    "trace",
    "tracemalloc",
    "profile",
    "cProfile",
    "runpy",
    "sys.modules",
    "sys._getframe",
    "sys.settrace",
    "sys.setprofile",
    "sys.monitoring",
    "sys.addaudithook",
];
const REFLECTIVE_ATTRIBUTES: [&str; 12] = [
    "settrace",
    "setprofile",
    "_getframe",
    "builtins",
    "inspect",
    "__builtins__",
    "f_globals",
    "f_locals",
    "f_builtins",
    "__globals__",
    "__code__",
    "__self__",
];

pub(super) fn is_exit(path: &str) -> bool {
    EXITS.contains(&path)
}

/// Whether a name that the program never binds is sure to be defined.
pub(super) fn is_builtin(name: &str) -> bool {
    name == "print" || pure_function(name, 1).is_some()
}

/// The operation for a function that changes none of its arguments, unless it is given a `key`.
pub(super) fn pure_function(path: &str, arguments: usize) -> Option<Op> {
    Some(match (path, arguments) {
        ("len", 1) => Op::Length,
        ("str", 1) => Op::Format,
        ("repr" | "int" | "float" | "bool" | "round" | "abs" | "isinstance" | "range" | "any" | "all", _) => Op::Fresh,
        ("format" | "json.dumps" | "json.loads" | "pprint.pprint" | "time.time" | "time.monotonic", _) => Op::Fresh,
        ("sum" | "min" | "max" | "sorted" | "list" | "tuple" | "dict" | "set", _) => Op::Other,
        ("enumerate" | "zip" | "reversed", _) => Op::Other,
        _ => return None,
    })
}

/// The operation for a method that changes no plain value that it is called on.
pub(super) fn pure_method(name: &str) -> Option<Op> {
    Some(match name {
        "get" => Op::Get,
        "lower" => Op::Lower,
        "upper" => Op::Upper,
        "join" | "format" | "strip" | "split" | "replace" | "title" | "startswith" | "endswith" | "count" => Op::Fresh,
        "keys" | "values" | "items" | "copy" => Op::Other,
        _ => return None,
    })
}

impl Analyzer {
    pub(super) fn library(&mut self, path: &str) -> Symbol {
        if path.len() > MAX_PATH {
            return self.unknown();
        }
        let within =
            |prefix: &&str| path.strip_prefix(*prefix).is_some_and(|rest| matches!(rest.as_bytes(), [] | [b'.', ..]));
        self.reflective |= REFLECTIVE.iter().any(within);
        Symbol::Library(path.into())
    }

    pub(super) fn attribute(&mut self, owner: &Symbol, name: &str) -> Symbol {
        self.reflective |= REFLECTIVE_ATTRIBUTES.contains(&name);
        match owner {
            Symbol::Namespace(group) if let Some(tool) = self.tools.find(&format!("{group}.{name}")) => {
                Symbol::Tool(tool)
            }
            Symbol::Namespace(group) if self.tools.is_namespace(&format!("{group}.{name}")) => {
                Symbol::Namespace(format!("{group}.{name}").into())
            }
            Symbol::Library(path) if !path.contains('.') || (&**path, name) == ("os.path", "join") => {
                self.library(&format!("{path}.{name}"))
            }
            _ => {
                // It may be a bound method, such as `items.append`.
                self.escape(owner);
                self.may_exit();
                self.may_raise_anything();
                self.unknown()
            }
        }
    }
}
