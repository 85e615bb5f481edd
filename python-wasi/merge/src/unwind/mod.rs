//! Gives extension modules C++ exceptions and `longjmp` in plain WebAssembly, before they are linked.
//!
//! The compiler has turned each call that a handler covers into a call of an import named `invoke_*`, followed by a test
//! of the flag `__THREW__`. A throw sets that flag and returns. This pass defines those imports, and makes a function
//! return at once if any other call comes back with the flag set.
//!
//! Invariant: while the flag is set, a rewritten function only returns. To enter one then is to end the run. Checked by
//! `tests/packages/unwinding.rs`.

mod constructors;
mod library;
mod rewrite;

use std::collections::HashMap;

use wasmparser::ExternalKind;

use self::constructors::CONSTRUCTORS;
use self::library::Library;
use crate::error::Result;

/// libc's functions that call back into their callers' code.
const CALLING_BACK: [&str; 4] = ["bsearch", "pthread_once", "qsort", "qsort_r"];

/// Rewrites the libraries of one guest.
pub struct Unwinder {
    /// What the support library exports, and whether each may unwind.
    support: HashMap<String, bool>,
}

impl Unwinder {
    /// Reads the support library, which holds the flag and the C++ runtime.
    pub fn new(support: &[u8]) -> Result<Self> {
        crate::validate(support, crate::UNDERSTOOD)?;
        let library = Library::read(support)?;
        let unwinds = library.unwinding(|name| is_invoke(name) || CALLING_BACK.contains(&name))?;
        let symbols = library.exports.iter().filter(|export| !is_for_the_linker(export.name));
        let symbols = symbols.map(|it| (it.name.into(), it.kind == ExternalKind::Func && unwinds[it.index as usize]));
        Ok(Self { support: symbols.collect() })
    }

    /// Rewrites an extension module, or the support library itself. One that neither throws nor catches gets no tests.
    ///
    /// The support library's symbols are renamed, since componentize-py also links a C++ library that cannot throw.
    pub fn rewrite(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        crate::validate(bytes, crate::UNDERSTOOD)?;
        let bytes = &constructors::defer(&Library::read(bytes)?, bytes)?;
        let library = Library::read(bytes)?;
        let throws = |name: &str| is_invoke(name) || self.support.get(name) == Some(&true);
        let takes_part = library.imported_funcs.iter().chain(&library.imported_globals).any(|it| throws(it.name));
        let unwinds = takes_part.then(|| library.unwinding(|name| throws(name) || CALLING_BACK.contains(&name)));
        let rewritten = rewrite::rewrite(self, &library, unwinds.transpose()?, bytes)?;
        crate::validate(&rewritten, crate::UNDERSTOOD).map_err(crate::MergeError::InvalidOutput)?;
        Ok(rewritten)
    }

    fn symbol(&self, name: &str) -> String {
        if self.support.contains_key(name) { format!("pysolate:{name}") } else { name.into() }
    }
}

fn is_invoke(name: &str) -> bool {
    name.starts_with("invoke_")
}

fn is_for_the_linker(name: &str) -> bool {
    matches!(name, "__wasm_apply_data_relocs" | CONSTRUCTORS | "_initialize")
}
