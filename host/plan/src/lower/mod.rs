//! Parses one statement into the planner's own syntax. Only this module knows the parser.
//!
//! Invariant: no source can overflow the stack, here or later. Only CPython reports syntax errors: whatever fails
//! here is merely not planned.

mod expressions;
mod statements;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustpython_parser::text_size::TextSize;
use rustpython_parser::{Parse, ast};

use crate::syntax::{Function, Name, Stmt};
use crate::unreadable::{MAX_NESTING, MAX_STATEMENT, Unreadable};

/// Each loop and function lists the names within it. A statement's lists hold this many for each of its bytes at most.
const LISTED_PER_BYTE: usize = 4;
/// The parser builds and drops its tree by recursion, and each byte of source can add a level to it.
const STACK_PER_BYTE: usize = 512;
/// Covers the planner's own recursion, which `MAX_NESTING` and the depth of inlining bound.
const STACK_BASE: usize = 1 << 20;

type Lowered<T> = Result<T, Unreadable>;

/// Parses `text`, which starts at `line`, and hands its statements to `then` with enough stack to walk them.
pub(crate) fn parse<T>(text: &[u8], line: u32, then: impl FnOnce(Vec<Stmt>) -> T) -> Lowered<T> {
    if text.len() > MAX_STATEMENT {
        return Err(Unreadable::TooLong);
    }
    let text = str::from_utf8(text).map_err(|_| Unreadable::Encoding)?;
    // After a backslash in the first column, CPython takes the indentation from the next line. The parser does not.
    if text.split(['\n', '\x0c']).any(|line| line == "\\") {
        return Err(Unreadable::Syntax);
    }
    with_stack(text.len(), || {
        let parsed = catch_unwind(AssertUnwindSafe(|| ast::Suite::parse(text, "")));
        let tree = parsed.ok().and_then(Result::ok).ok_or(Unreadable::Syntax)?;
        let line_ends = text.bytes().enumerate().filter(|(_, byte)| *byte == b'\n').map(|(at, _)| at).collect();
        let listable = text.len() * LISTED_PER_BYTE;
        Ok(then(Lowering { line, line_ends, depth: 0, listable, scope: Scope::default() }.block(&tree)?))
    })
}

/// Runs `work` with enough stack for a statement of this many bytes. The stack is reserved, not touched.
pub(crate) fn with_stack<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    let stack = STACK_BASE + bytes * STACK_PER_BYTE;
    stacker::maybe_grow(stack, stack, work)
}

struct Lowering {
    line: u32,
    line_ends: Vec<usize>,
    depth: usize,
    /// How many more names may be listed.
    listable: usize,
    scope: Scope,
}

/// What has been seen so far in the innermost function.
#[derive(Default)]
struct Scope {
    /// In order, so that a loop can tell which it bound.
    bound: Vec<Name>,
    used: BTreeSet<Name>,
    /// Named in its own `global` or `nonlocal` statements.
    declared: BTreeSet<Name>,
    /// Named in such statements of functions within it.
    rebound_within: BTreeSet<Name>,
    yields: bool,
    jumps: usize,
}

impl Lowering {
    fn line_of(&self, offset: TextSize) -> u32 {
        self.line.saturating_add(self.line_ends.partition_point(|&end| end < offset.to_usize()) as u32)
    }

    fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        if self.depth == MAX_NESTING {
            return Err(Unreadable::TooDeep);
        }
        self.depth += 1;
        let lowered = lower(self);
        self.depth -= 1;
        lowered
    }

    fn list(&mut self, names: usize) -> Lowered<()> {
        self.listable = self.listable.checked_sub(names).ok_or(Unreadable::PlanFull)?;
        Ok(())
    }

    fn bind(&mut self, name: &str) -> Name {
        let name = Name::from(name);
        self.scope.bound.push(name.clone());
        name
    }

    fn mention(&mut self, name: &str) -> Name {
        self.scope.used.get(name).cloned().unwrap_or_else(|| {
            let name = Name::from(name);
            self.scope.used.insert(name.clone());
            name
        })
    }

    /// Lowers a body in a scope of its own. A class, which has no parameters, does not hide outer names from its
    /// methods.
    fn scoped(
        &mut self,
        parameters: Option<&ast::Arguments>,
        size: TextSize,
        body: impl FnOnce(&mut Self) -> Lowered<Vec<Stmt>>,
    ) -> Lowered<Function> {
        let outer = std::mem::take(&mut self.scope);
        let mut function = Function { size: size.to_usize(), class: parameters.is_none(), ..Function::default() };
        if let Some(args) = parameters {
            let named = args.posonlyargs.iter().chain(&args.args).chain(&args.kwonlyargs);
            function.params = named.map(|param| self.bind(&param.def.arg)).collect();
            function.positional = args.posonlyargs.len() + args.args.len();
            function.plain = args.vararg.is_none() && args.kwarg.is_none();
            for rest in args.vararg.iter().chain(&args.kwarg) {
                self.bind(&rest.arg);
            }
        }
        function.body = body(self)?;
        let inner = std::mem::replace(&mut self.scope, outer);

        let locals: BTreeSet<_> = inner.bound.into_iter().filter(|name| !inner.declared.contains(name)).collect();
        function.plain &= !inner.yields;
        function.free = inner.used.into_iter().filter(|name| parameters.is_none() || !locals.contains(name)).collect();
        function.rebinds = inner.declared.into_iter().chain(inner.rebound_within).collect();
        function.locals = locals.into_iter().collect();
        self.list(function.free.len() + function.rebinds.len())?;
        self.scope.used.extend(function.free.iter().cloned());
        self.scope.rebound_within.extend(function.rebinds.iter().cloned());
        Ok(function)
    }
}
