//! Calls of `numpy.load`, and the paths that a program builds for them.
//!
//! Invariant: this only takes notes, and changes nothing else in the analysis. A note is a guess, which a claim checks.

use pysolate_abi::Value;

use super::state::Parts;
use super::{Analyzer, Symbol};
use crate::plan::{LoadSite, MAX_LOADS};
use crate::syntax::Call;

/// These give a path that joins their arguments.
const JOINERS: [&str; 5] = ["pathlib.Path", "pathlib.PosixPath", "pathlib.PurePath", "os.path.join", "os.fspath"];
const MAX_PARTS: usize = 16;

impl Analyzer {
    pub(super) fn note_library_call(&mut self, path: &str, call: &Call, arguments: &[Symbol], result: &Symbol) {
        let argument = |position: usize, name: &str| {
            let named = call.keywords.iter().position(|(keyword, _)| &**keyword == name);
            arguments[..call.positional.len()].get(position).or(named.map(|at| &arguments[call.positional.len() + at]))
        };
        match path {
            "numpy.load" if self.plan().loads.len() < MAX_LOADS => {
                let is_none = |symbol: &Symbol| matches!(symbol, Symbol::Data(node) if self.graph.value(*node) == Some(&Value::None));
                let mapped = argument(1, "mmap_mode").is_some_and(|mode| !is_none(mode));
                let path = self.beneath_directory(argument(0, "file").filter(|_| !call.starred));
                let reach = if self.paths.unused { super::graph::FALSE } else { self.here.reach };
                let repeats = self.here.unordered.is_some();
                self.graph.plan.loads.push(LoadSite { line: call.line, path, reach, repeats, mapped });
            }
            "os.chdir" if self.here.reach != super::graph::FALSE => {
                self.paths.directory = self.beneath_directory(argument(0, "path"));
            }
            "str" if arguments.len() == 1 && self.is_path(&arguments[0]) => self.note_joined(arguments, result),
            _ if JOINERS.contains(&path) && !call.starred => self.note_joined(arguments, result),
            _ => {}
        }
    }

    /// `/` is the only operator that makes something of a path and a string.
    pub(super) fn note_operator(&mut self, operands: &[Symbol], result: &Symbol) {
        if operands.len() == 2 && operands.iter().any(|operand| self.is_path(operand)) {
            self.note_joined(operands, result);
        }
    }

    fn note_joined(&mut self, operands: &[Symbol], result: &Symbol) {
        let parts = operands.iter().take(MAX_PARTS + 1).map(|operand| self.parts(operand)).collect::<Option<Vec<_>>>();
        if let (Some(parts), Symbol::Data(node)) = (parts.map(|parts| parts.concat()), result)
            && parts.len() <= MAX_PARTS
            && self.graph.value(*node).is_none()
        {
            self.paths.built.insert(*node, parts);
        }
    }

    fn is_path(&self, symbol: &Symbol) -> bool {
        matches!(symbol, Symbol::Data(node) if self.paths.built.contains_key(node))
    }

    fn parts(&self, symbol: &Symbol) -> Option<Parts> {
        let Symbol::Data(node) = symbol else { return None };
        Some(self.paths.built.get(node).cloned().unwrap_or_else(|| vec![*node]))
    }

    fn beneath_directory(&mut self, path: Option<&Symbol>) -> Parts {
        let parts = path.and_then(|path| self.parts(path)).unwrap_or_else(|| vec![self.graph.unknown()]);
        let directory = &self.paths.directory;
        if directory.len() > MAX_PARTS {
            [vec![self.graph.unknown()], parts].concat()
        } else {
            [&directory[..], &parts].concat()
        }
    }
}
