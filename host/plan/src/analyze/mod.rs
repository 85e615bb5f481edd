//! Walks a program in evaluation order, with symbols in place of values, and records its call sites.
//!
//! Invariant: where a site's condition evaluates to true, the program reaches that call with those arguments unless
//! it fails first. Anything that could break that promise turns a value or a condition into an unknown.

mod arrays;
mod calls;
mod control;
mod graph;
mod library;
mod names;
mod sink;
mod state;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::Value;
use pysolate_contract::Toolset;

use self::graph::{Graph, TRUE};
use self::state::{Closure, Names, Paths, Sinker, Symbol};
use crate::ops::Op;
use crate::plan::{Node, NodeId, Plan, Unordered};
use crate::syntax::{Expr, Name, Stmt, Target};
use crate::unreadable::Unreadable;

/// Planning stops where a plan passes this many nodes.
const MAX_NODES: usize = 1 << 20;
/// It also stops after this many changes to what is known of a name. Each block around a binding repeats it.
const MAX_NAME_CHANGES: usize = 1 << 20;
/// How many bytes of function bodies may be inlined: this to begin with, and the next for each byte of source.
const INLINING_BASE: usize = 64 << 10;
const INLINING_PER_BYTE: usize = 4;

/// Where the walk is.
#[derive(Clone, Copy)]
struct Context {
    /// True if the program gets here.
    reach: NodeId,
    unordered: Option<Unordered>,
    /// This is the body of a loop in the present function.
    looping: bool,
    /// An exception raised here may be caught, so it is not the end of the program.
    catching: bool,
    /// This is an exception handler, which is not worth a guess.
    cold: bool,
}

pub(crate) struct Analyzer {
    tools: Arc<Toolset>,
    graph: Graph,
    names: Names,
    here: Context,
    /// How many ways out of the program, or into a handler, have been passed.
    exits: usize,
    /// Code that the plan does not follow may exit, so any unknown call may.
    hidden_exit: bool,
    /// The program defines a class, so an operator or a method of an unknown object may be its own code.
    classes: bool,
    /// The program can reach its own namespace or frames, so all that follows is a guess.
    reflective: bool,
    /// Every top-level function, and the addresses of those that have been followed and that have escaped.
    functions: Vec<Arc<Closure>>,
    followed: HashSet<usize>,
    escaped: HashSet<usize>,
    escaped_namespaces: HashSet<Arc<str>>,
    inlining_fuel: usize,
    depth: usize,
    sleep: Duration,
    busy: bool,
    sinker: Sinker,
    paths: Paths,
}

impl Analyzer {
    pub fn new(tools: Arc<Toolset>) -> Self {
        let mut graph = Graph::new();
        let mut names = Names::default();
        names.set("__name__".into(), Symbol::Data(graph.constant("__main__".into())));
        names.set("inputs".into(), Symbol::Data(graph.add(Node::Inputs)));
        Self {
            tools,
            graph,
            names,
            here: Context { reach: TRUE, unordered: None, looping: false, catching: false, cold: false },
            exits: 0,
            hidden_exit: false,
            classes: false,
            reflective: false,
            functions: Vec::new(),
            followed: HashSet::new(),
            escaped: HashSet::new(),
            escaped_namespaces: HashSet::new(),
            inlining_fuel: INLINING_BASE,
            depth: 0,
            sleep: Duration::ZERO,
            busy: false,
            sinker: Sinker::default(),
            paths: Paths::default(),
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.graph.plan
    }

    pub fn plan_mut(&mut self) -> &mut Plan {
        &mut self.graph.plan
    }

    /// Adds top-level statements that took `bytes` of source.
    pub fn add(&mut self, statements: &[Stmt], bytes: usize) -> Result<(), Unreadable> {
        self.inlining_fuel += bytes * INLINING_PER_BYTE;
        self.graph.refuel(bytes);
        for statement in statements {
            self.sink_across(statement);
            self.names.history.clear();
            if self.is_full() {
                return Err(Unreadable::PlanFull);
            }
        }
        Ok(())
    }

    /// Once this holds, the walk skips whatever is left, and records no more sites.
    fn is_full(&self) -> bool {
        self.graph.plan.nodes.len() > MAX_NODES || self.names.changes > MAX_NAME_CHANGES
    }

    /// Ends the program. Functions that it never calls are listed too, so that every call site can be explained.
    pub fn finish(&mut self) {
        if matches!(self.plan().stopped, Some((_, Unreadable::Unverified(_)))) {
            return;
        }
        self.close_sink();
        self.paths.unused = true;
        for closure in std::mem::take(&mut self.functions) {
            if !self.followed.contains(&closure.address()) {
                self.escape(&Symbol::Function(closure));
            }
        }
    }

    pub fn into_plan(mut self) -> Plan {
        // Even code that runs after a sink can see it, in the order of the globals.
        if !self.is_blind_to_sinks() {
            self.graph.plan.sinks.clear();
        }
        let globals = self.graph.plan.escaped.iter().map(|tool| Name::from(self.tools[*tool].global()));
        self.graph.plan.shadowed = globals.filter(|name| !self.is_untouched(name)).collect();
        self.graph.into_plan()
    }

    fn block(&mut self, statements: &[Stmt]) {
        self.depth += 1;
        statements.iter().for_each(|statement| self.statement(statement));
        self.depth -= 1;
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            _ if self.is_full() => {}
            Stmt::Assign(targets, value) => {
                let value = self.expr(value);
                targets.iter().for_each(|target| self.assign(target, value.clone()));
            }
            Stmt::Augment(name, op, value) => {
                let (old, value) = (self.read(name), self.expr(value));
                let new = self.apply(*op, &[old.clone(), value.clone()]);
                // If it works in place, every alias of the old value now holds the operand's parts.
                self.escape(&old);
                self.escape(&value);
                self.bind(name, new);
            }
            Stmt::Import(name, path) => {
                self.busy = true;
                self.may_raise_anything();
                let symbol = self.library(path);
                self.sinker.note_import(path);
                self.bind(name, symbol);
            }
            Stmt::ImportAll => self.reflective = true,
            Stmt::If { test, then, otherwise } => {
                let test = self.test(test);
                self.branch(test, |this| this.block(then), |this| this.block(otherwise));
            }
            Stmt::Loop { target, head, body, otherwise, binds } => {
                self.repeat(target.as_ref(), head, [body, otherwise], binds);
            }
            Stmt::Try(parts) => self.attempt(parts),
            Stmt::With { managers, body } => self.with(managers, body),
            Stmt::Return(value) => self.leave(value),
            Stmt::Raise(parts) => self.raise(parts),
            Stmt::Block(statements) => self.block(statements),
            Stmt::Pass | Stmt::Jump => {}
        }
    }

    fn assign(&mut self, target: &Target, value: Symbol) {
        match target {
            Target::Name(name) => self.bind(name, value),
            Target::Unpack { items, starred } => {
                self.may_raise_anything();
                let whole = self.data(&value);
                for (index, item) in (0..).zip(items) {
                    let index = self.graph.constant(Value::Int(index));
                    let part =
                        self.graph.add(Node::Apply(if *starred { Op::Other } else { Op::Unpack }, vec![whole, index]));
                    self.assign(item, Symbol::Data(part));
                }
            }
            Target::Member { owner, index } => {
                let mut touched = vec![value, self.expr(owner)];
                touched.extend(index.as_ref().map(|index| self.expr(index)));
                touched.iter().for_each(|symbol| self.escape(symbol));
                self.may_raise_anything();
            }
        }
    }

    fn exprs<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<Symbol> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn expr(&mut self, expr: &Expr) -> Symbol {
        self.depth += 1;
        let symbol = match expr {
            _ if self.is_full() => self.unknown(),
            Expr::Const(value) => Symbol::Data(self.graph.constant(value.clone())),
            Expr::Name(name) => self.read(name),
            Expr::Apply(op, operands) => {
                let operands = self.exprs(operands);
                let result = self.apply(*op, &operands);
                if *op == Op::Other {
                    self.note_operator(&operands, &result);
                }
                result
            }
            Expr::Other(parts) => {
                let parts = self.exprs(parts);
                self.apply(Op::Other, &parts)
            }
            Expr::Opaque(parts) => {
                let parts = self.exprs(parts);
                self.unknown_code(&parts)
            }
            Expr::Attribute(owner, name) => {
                let owner = self.expr(owner);
                self.attribute(&owner, name)
            }
            Expr::Logic { and, left, right } => {
                let left = self.expr(left);
                let test = self.truth(&left);
                let test = if *and { test } else { self.graph.add(Node::Not(test)) };
                self.choose(test, |this| this.expr(right), |_| left)
            }
            Expr::Conditional { test, then, otherwise } => {
                let test = self.test(test);
                self.choose(test, |this| this.expr(then), |this| this.expr(otherwise))
            }
            Expr::Walrus(name, value) => {
                let value = self.expr(value);
                self.bind(name, value.clone());
                value
            }
            Expr::Call(call) => self.call(call),
            Expr::Function(function, defaults) => self.define(function, defaults),
            Expr::Comprehension { clauses, elements } => self.comprehend(clauses, elements),
        };
        self.depth -= 1;
        symbol
    }

    /// The node for a symbol's value now.
    fn data(&mut self, symbol: &Symbol) -> NodeId {
        match symbol {
            Symbol::Data(node) => {
                // Using an unknown object can resume a generator, or run a special method.
                if self.graph.is_opaque(*node) {
                    self.may_exit();
                }
                self.graph.as_of_now(*node)
            }
            _ => {
                self.escape(symbol);
                self.graph.unknown()
            }
        }
    }

    fn apply(&mut self, op: Op, operands: &[Symbol]) -> Symbol {
        let operands: Vec<_> = operands.iter().map(|operand| self.data(operand)).collect();
        let hashable = |key: &NodeId| self.graph.value(*key).is_some_and(|key| !key.is_container());
        let fallible = match op {
            Op::List | Op::Is => false,
            Op::Dict => !operands.iter().step_by(2).all(hashable),
            _ => !operands.is_empty(),
        };
        let overloaded = self.classes && fallible && operands.iter().any(|operand| self.graph.is_opaque(*operand));
        let node = self.graph.add(Node::Apply(op, operands.clone()));
        if overloaded {
            operands.into_iter().for_each(|operand| self.graph.taint(operand));
        }
        if fallible {
            self.may_raise(node);
        }
        Symbol::Data(node)
    }

    fn truth(&mut self, symbol: &Symbol) -> NodeId {
        let value = self.data(symbol);
        self.graph.add(Node::Truth(value))
    }

    fn test(&mut self, test: &Expr) -> NodeId {
        let value = self.expr(test);
        self.truth(&value)
    }
}
