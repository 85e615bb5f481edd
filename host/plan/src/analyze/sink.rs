//! Materialize sinking: collects a `total` tool's result after the computation that follows its call.
//!
//! This is the one place where a mistake could change a result, since no check at the call site backs it. So it
//! passes only top-level arithmetic on integers, which has no effect, cannot raise, and runs no other code.

use std::collections::HashSet;

use pysolate_abi::Value;

use super::{Analyzer, Sinker, Symbol};
use crate::ops::Op;
use crate::plan::{Sink, SiteId};
use crate::syntax::{Call, Clause, Expr, Name, Stmt, Target};

/// Importing these runs none of the program's own code, and leaves the builtins alone.
const HARMLESS_IMPORTS: [&str; 18] = [
    "collections",
    "csv",
    "dataclasses",
    "datetime",
    "decimal",
    "functools",
    "itertools",
    "json",
    "math",
    "os",
    "pathlib",
    "random",
    "re",
    "statistics",
    "string",
    "sys",
    "time",
    "typing",
];

impl Sinker {
    pub fn note_import(&mut self, path: &str) {
        self.foreign_code |= !HARMLESS_IMPORTS.contains(&path.split('.').next().unwrap_or(path));
    }

    /// With these in hand, code can reach its frames by names that the plan never sees.
    pub fn note_escape(&mut self, path: &str) {
        self.foreign_code |= matches!(path.rsplit('.').next(), Some("sys" | "_sys" | "getattr" | "setattr"));
    }
}

impl Analyzer {
    /// Analyses a top-level statement, and opens, extends or closes a sink.
    pub(super) fn sink_across(&mut self, statement: &Stmt) {
        if let Some((mut sink, passed)) = self.sinker.open.take() {
            let integers = std::mem::take(&mut self.sinker.integers);
            let mut proof = Proof { analyzer: self, integers, touched: Vec::new(), loops: false };
            let proven = proof.statement(statement, true) && !sink.names.iter().any(|it| proof.touched.contains(it));
            let Proof { integers, touched, loops, .. } = proof;
            if proven {
                sink.touched.extend(touched);
                // Only a loop takes long enough to be worth passing.
                sink.passes = if loops { passed + 1 } else { sink.passes };
                self.sinker.integers = integers;
            }
            self.sinker.open = Some((sink, passed + 1));
            if !proven {
                self.close_sink();
            }
        }
        let names = self.sinkable(statement);
        self.statement(statement);
        let sites_after = self.graph.plan.sites.len();
        if let Some(names) = names.filter(|_| self.is_blind_to_sinks() && !self.is_full()) {
            let (statement, site) = (self.sinker.statements, SiteId(sites_after - 1));
            self.sinker.open = Some((Sink { statement, passes: 0, site, names, touched: Vec::new(), sites_after }, 0));
        } else if let Some((sink, _)) = &mut self.sinker.open {
            sink.sites_after = sites_after;
        }
        self.sinker.statements += 1;
    }

    /// Whether the program so far has no way to look at its own namespace or trace.
    pub(super) fn is_blind_to_sinks(&self) -> bool {
        !self.reflective && !self.sinker.foreign_code && self.plan().is_complete()
    }

    pub(super) fn close_sink(&mut self) {
        self.sinker.integers.clear();
        if let Some((sink, _)) = self.sinker.open.take().filter(|(sink, _)| sink.passes > 0) {
            self.graph.plan.sinks.push(sink);
        }
    }

    /// The target and the tool of `name = tool(...)`, where the tool is total and no argument runs a walrus.
    fn sinkable(&self, statement: &Stmt) -> Option<[Name; 2]> {
        let Stmt::Assign(targets, Expr::Call(call)) = statement else { return None };
        let ([Target::Name(target)], Expr::Name(callee)) = (&targets[..], &call.callee) else { return None };
        let tool = self.tools.find(callee).filter(|_| self.is_untouched(callee))?;
        let mut arguments = call.positional.iter().chain(call.keywords.iter().map(|(_, value)| value));
        // The collector may run a finaliser at any time, and that could read an exposed name.
        let private = target != callee && self.holds_no_object(target) && !self.names.is_exposed(target);
        let sinkable = self.tools[tool].contract.total && private;
        (sinkable && arguments.all(binds_nothing)).then(|| [target.clone(), callee.clone()])
    }

    fn constant(&self, name: &Name) -> Option<&Value> {
        match self.names.global(name) {
            Some(Symbol::Data(node)) if self.names.is_stable(name) => self.graph.value(*node),
            _ => None,
        }
    }

    /// Rebinding such a global frees nothing that has a finaliser.
    fn holds_no_object(&self, name: &Name) -> bool {
        self.is_untouched(name) || self.constant(name).is_some_and(|value| !value.is_container())
    }
}

fn binds_nothing(expr: &Expr) -> bool {
    match expr {
        Expr::Const(_) | Expr::Name(_) => true,
        Expr::Apply(_, parts) | Expr::Other(parts) => parts.iter().all(binds_nothing),
        Expr::Attribute(owner, _) => binds_nothing(owner),
        Expr::Call(call) => {
            let keywords = call.keywords.iter().map(|(_, value)| value);
            call.positional.iter().chain(keywords).chain([&call.callee]).all(binds_nothing)
        }
        _ => false,
    }
}

/// Shows that a statement only computes with integers.
struct Proof<'a> {
    analyzer: &'a Analyzer,
    integers: HashSet<Name>,
    touched: Vec<Name>,
    loops: bool,
}

impl Proof<'_> {
    /// A binding that is not `certain` to run leaves its name unproven, unless it was proven before.
    fn statement(&mut self, statement: &Stmt, certain: bool) -> bool {
        match statement {
            Stmt::Pass => true,
            Stmt::Assign(targets, value) => {
                matches!(&targets[..], [Target::Name(name)] if self.integer(value) && self.store(name, certain))
            }
            Stmt::Augment(name, op, value) => self.load(name) && self.operator(*op, value) && self.store(name, certain),
            Stmt::If { test, then, otherwise } => self.condition(test) && self.block(then) && self.block(otherwise),
            Stmt::Loop { target: Some(Target::Name(name)), head, body, otherwise, .. } => {
                otherwise.is_empty() && self.store(name, false) && self.over(name, head, |this| this.block(body))
            }
            _ => false,
        }
    }

    fn block(&mut self, statements: &[Stmt]) -> bool {
        statements.iter().all(|statement| self.statement(statement, false))
    }

    /// Proves `body` with `name` ranging over `iterable`.
    fn over(&mut self, name: &Name, iterable: &Expr, body: impl FnOnce(&mut Self) -> bool) -> bool {
        if !self.range(iterable) {
            return false;
        }
        self.touched.push(name.clone());
        let new = self.integers.insert(name.clone());
        let proven = body(self);
        if new {
            self.integers.remove(name);
        }
        proven
    }

    fn load(&mut self, name: &Name) -> bool {
        self.touched.push(name.clone());
        self.integers.contains(name) || matches!(self.analyzer.constant(name), Some(Value::Int(_)))
    }

    fn store(&mut self, name: &Name, certain: bool) -> bool {
        let was_integer = self.load(name);
        if certain || was_integer {
            self.integers.insert(name.clone());
        }
        let shadows = matches!(&**name, "sum" | "range");
        !shadows && self.analyzer.names.is_stable(name) && (was_integer || self.analyzer.holds_no_object(name))
    }

    fn builtin<'e>(&mut self, expr: &'e Expr, wanted: &str) -> Option<&'e [Expr]> {
        let Expr::Call(call) = expr else { return None };
        let Call { callee: Expr::Name(name), positional, keywords, starred: false, .. } = &**call else { return None };
        let real = self.analyzer.is_untouched(name) && self.analyzer.tools.members(name).is_empty();
        self.touched.push(name.clone());
        (&**name == wanted && real && !self.integers.contains(name) && keywords.is_empty()).then_some(positional)
    }

    fn range(&mut self, expr: &Expr) -> bool {
        self.loops = true;
        matches!(self.builtin(expr, "range"), Some(bounds @ ([_] | [_, _])) if bounds.iter().all(|it| self.integer(it)))
    }

    fn operator(&mut self, op: Op, right: &Expr) -> bool {
        match op {
            Op::Add | Op::Subtract | Op::Multiply => self.integer(right),
            Op::FloorDivide | Op::Modulo => matches!(right, Expr::Const(Value::Int(1..))),
            Op::Power => matches!(right, Expr::Const(Value::Int(0..=64))),
            _ => false,
        }
    }

    fn condition(&mut self, test: &Expr) -> bool {
        match test {
            Expr::Apply(Op::Not, operands) => operands.iter().all(|operand| self.condition(operand)),
            Expr::Apply(Op::Equal | Op::Less | Op::Greater, operands) => operands.iter().all(|it| self.integer(it)),
            _ => self.integer(test),
        }
    }

    fn integer(&mut self, expr: &Expr) -> bool {
        match expr {
            Expr::Const(value) => matches!(value, Value::Int(_)),
            Expr::Name(name) => self.load(name),
            Expr::Apply(op, operands) => match &operands[..] {
                [operand] => *op == Op::Negate && self.integer(operand),
                [left, right] => self.integer(left) && self.operator(*op, right),
                _ => false,
            },
            _ => match self.builtin(expr, "sum") {
                Some([Expr::Comprehension { clauses, elements }]) => match (&clauses[..], &elements[..]) {
                    ([Clause { target: Target::Name(name), iterable, filters }], [element]) => {
                        self.over(name, iterable, |this| {
                            filters.iter().all(|it| this.condition(it)) && this.integer(element)
                        })
                    }
                    _ => false,
                },
                Some([iterable]) => self.range(iterable),
                _ => false,
            },
        }
    }
}
