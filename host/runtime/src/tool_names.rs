//! What a guest is told of its tools, so that starting it does not cost more with a large catalogue.
//!
//! Invariant: a program that could find a tool without spelling its name is given all of them.

use std::collections::HashSet;
use std::sync::Arc;

use pysolate_contract::Toolset;
use unicode_normalization::UnicodeNormalization;

/// Up to so many are always listed.
const FEW: usize = 128;

/// Through these a program can see its globals, or be told which name it may have meant.
const REFLECTIVE: &[&str] = &[
    "globals",
    "locals",
    "vars",
    "dir",
    "eval",
    "exec",
    "__main__",
    "modules",
    "inspect",
    "gc",
    "help",
    "__dict__",
    "__globals__",
    "f_globals",
    "f_locals",
    "__getattribute__",
    "builtins",
    "__builtins__",
    "traceback",
    "logging",
    "threading",
    "Thread",
    "asyncio",
    "timeit",
    "doctest",
    "unittest",
    "pdb",
    "code",
    "cProfile",
    "profile",
    "pydoc",
    "get_type_hints",
    "annotationlib",
    "coding",
];

/// In the forms that `wit/guest.wit` gives for `run`.
pub(crate) struct ToolNames {
    all: Arc<str>,
    are_few: bool,
}

impl ToolNames {
    pub fn new(tools: &Toolset) -> Self {
        let (names, are_few) = (tools.names(), tools.iter().len() <= FEW);
        Self { all: if are_few { names } else { format!("#{}", blake3::hash(names.as_bytes())) }.into(), are_few }
    }

    /// `is_alone` says that no code but this source and the standard library will run.
    pub fn for_source(&self, tools: &Toolset, source: &[u8], is_alone: bool) -> Arc<str> {
        let spelled = (is_alone && !self.are_few).then(|| spelled(tools, str::from_utf8(source).ok()?));
        spelled.flatten().map_or_else(|| self.all.clone(), Arc::from)
    }
}

fn spelled(tools: &Toolset, source: &str) -> Option<String> {
    // Python compares names in this form.
    let normal = (!source.is_ascii()).then(|| source.nfkc().collect::<String>());
    let text = normal.as_deref().unwrap_or(source).replace("== \"__main__\"", "").replace("== '__main__'", "");
    let words: HashSet<_> = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').collect();
    let entries = || tools.spelled_by(&words).into_iter().map(|id| format!(" {} {}", id.0, tools[id].name));
    (!REFLECTIVE.iter().any(|word| words.contains(word))).then(|| ["=".into()].into_iter().chain(entries()).collect())
}
