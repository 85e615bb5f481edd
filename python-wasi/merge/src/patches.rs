//! Fixes a fault of the CPython that componentize-py ships, which comes already compiled.
//!
//! CPython 3.14.0's collector stops tracking tuples of plain values, and then does not count them as work done. So it
//! walks a growing set, list or dict of them again after every few thousand, which takes quadratic time. Tuples that
//! stay tracked are counted like any other object.

use crate::program::{FuncId, Program};

/// Whether direct calls of this function, which takes one argument and gives nothing, are left out.
pub(crate) fn is_skipped(program: &Program, func: FuncId) -> bool {
    program.funcs[func].name == Some("_PyTuple_MaybeUntrack")
}
