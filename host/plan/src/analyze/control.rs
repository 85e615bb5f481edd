//! Control flow: under what condition each point is reached, and what the names hold where paths meet.

use super::graph::{FALSE, TRUE};
use super::state::Changes;
use super::{Analyzer, Context, Symbol};
use crate::ops::Op;
use crate::plan::{Node, NodeId, Unordered};
use crate::syntax::{Clause, Expr, Name, Stmt, Target, Try};

/// One way through a stretch of code, with its bindings taken back.
struct Path<T> {
    value: T,
    changes: Changes,
    /// True if the program comes out at its end.
    end: NodeId,
}

impl Analyzer {
    /// From here on, the program goes on only if `condition` holds.
    pub(super) fn require(&mut self, condition: NodeId) {
        self.here.reach = self.graph.add(Node::And([self.here.reach, condition]));
    }

    /// From here on, only the interpreter knows whether the program goes on.
    pub(super) fn doubt(&mut self) {
        let unknown = self.graph.unknown();
        self.require(unknown);
    }

    /// An exception that nothing catches is a failure, which a same-path call may be wasted on. One that may be
    /// caught is a branch.
    pub(super) fn may_raise(&mut self, node: NodeId) {
        if self.here.catching {
            let succeeds = self.graph.add(Node::Succeeds(node));
            self.require(succeeds);
        }
    }

    pub(super) fn may_raise_anything(&mut self) {
        if self.here.catching {
            self.doubt();
        }
    }

    /// Code that the plan does not follow runs here.
    pub(super) fn may_exit(&mut self) {
        if self.hidden_exit {
            self.exits += 1;
            self.doubt();
        }
    }

    pub(super) fn exit(&mut self) {
        self.exits += 1;
        self.here.reach = FALSE;
    }

    pub(super) fn raise(&mut self, parts: &[Expr]) {
        let parts = self.exprs(parts);
        parts.iter().for_each(|part| self.escape(part));
        self.exit();
    }

    pub(super) fn leave(&mut self, value: &Expr) {
        let value = self.expr(value);
        let reach = std::mem::replace(&mut self.here.reach, FALSE);
        if let Some(frame) = self.names.frames.last_mut() {
            frame.returns.push((reach, value));
        }
    }

    /// Changes whenever a way out of the present block is passed.
    fn ways_out(&self) -> (usize, usize) {
        (self.exits, self.names.frames.last().map_or(0, |frame| frame.returns.len()))
    }

    fn path<T>(&mut self, context: Context, walk: impl FnOnce(&mut Self) -> T) -> Path<T> {
        let outer = std::mem::replace(&mut self.here, context);
        let mark = self.names.mark();
        let value = walk(self);
        let end = std::mem::replace(&mut self.here, outer).reach;
        Path { value, changes: self.names.undo(mark), end }
    }

    fn under(&mut self, condition: NodeId) -> Context {
        Context { reach: self.graph.add(Node::And([self.here.reach, condition])), ..self.here }
    }

    pub(super) fn branch<T>(
        &mut self,
        test: NodeId,
        then: impl FnOnce(&mut Self) -> T,
        otherwise: impl FnOnce(&mut Self) -> T,
    ) -> (T, T) {
        let untrue = self.graph.add(Node::Not(test));
        let (yes, no) = (self.under(test), self.under(untrue));
        let (first, second) = (self.path(yes, then), self.path(no, otherwise));
        if (first.end, second.end) != (yes.reach, no.reach) {
            self.here.reach = self.graph.add(Node::Or([first.end, second.end]));
        }
        self.join(survivor(test, first.end, second.end), first.changes, second.changes);
        (first.value, second.value)
    }

    pub(super) fn choose(
        &mut self,
        test: NodeId,
        then: impl FnOnce(&mut Self) -> Symbol,
        otherwise: impl FnOnce(&mut Self) -> Symbol,
    ) -> Symbol {
        let (first, second) = self.branch(test, then, otherwise);
        self.select(test, first, second)
    }

    /// Walks code that runs any number of times. Its sites are recorded, and never started.
    fn unordered<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, ways_out) = (self.here, self.ways_out());
        self.busy = true;
        self.here.unordered = outer.unordered.or(Some(Unordered::Loop));
        self.doubt();
        let value = walk(self);
        self.here = outer;
        if outer.catching || self.ways_out() != ways_out {
            self.doubt();
        }
        value
    }

    pub(super) fn repeat(&mut self, target: Option<&Target>, head: &Expr, blocks: [&[Stmt]; 2], binds: &[Name]) {
        let iterable = target.map(|target| (target, self.expr(head)));
        let forget = |this: &mut Self| binds.iter().for_each(|name| this.forget(this.names.variable(name)));
        forget(self);
        self.unordered(|this| {
            match iterable {
                Some((target, iterable)) => this.take_item(target, iterable),
                None => drop(this.expr(head)),
            }
            for block in blocks {
                this.path(Context { looping: true, ..this.here }, |this| this.block(block));
            }
        });
        forget(self);
    }

    fn take_item(&mut self, target: &Target, iterable: Symbol) {
        let item = self.apply(Op::Other, &[iterable]);
        self.assign(target, item);
    }

    pub(super) fn comprehend(&mut self, clauses: &[Clause], elements: &[Expr]) -> Symbol {
        let mut first = clauses.first().map(|clause| self.expr(&clause.iterable));
        let mut own = Vec::new();
        clauses.iter().for_each(|clause| clause.target.names(&mut own));
        let path = self.unordered(|this| {
            this.path(this.here, |this| {
                for clause in clauses {
                    let iterable = first.take().unwrap_or_else(|| this.expr(&clause.iterable));
                    this.take_item(&clause.target, iterable);
                    this.exprs(&clause.filters);
                }
                let elements = this.exprs(elements);
                this.apply(Op::Other, &elements)
            })
        });
        own.sort();
        // What remains was bound by `:=`.
        for (variable, symbol) in path.changes.into_iter().filter(|((_, name), _)| own.binary_search(name).is_err()) {
            self.escape(&symbol);
            self.forget(variable);
        }
        path.value
    }

    pub(super) fn with(&mut self, managers: &[Expr], body: &[Stmt]) {
        let open = Name::from("open");
        let opens_file = |manager: &Expr| matches!(manager, Expr::Call(call) if matches!(&call.callee, Expr::Name(name) if *name == open));
        let files =
            managers.iter().all(opens_file) && matches!(self.read(&open), Symbol::Library(path) if path == open);
        let managers = self.exprs(managers);
        self.unknown_code(&managers);
        // Any manager but a file may swallow an exception.
        if files {
            return self.block(body);
        }
        self.guarded(body, &[Vec::new()], &[]);
        self.may_exit();
    }

    pub(super) fn attempt(&mut self, parts: &Try) {
        let Try { body, handlers, otherwise, finally, swallows } = parts;
        if finally.is_empty() {
            return self.guarded(body, handlers, otherwise);
        }
        let (entry, history, sites) = (self.here, self.names.history.len(), self.plan().sites.len());
        let (_, returns) = self.ways_out();
        let context = Context { catching: entry.catching || *swallows, ..entry };
        let main = self.path(context, |this| this.guarded(body, handlers, otherwise));
        let (ways_out, sites) = (self.ways_out(), sites..self.plan().sites.len());
        let last = self.path(entry, |this| {
            // The `finally` block may start after any part of the rest.
            this.blur(history..this.names.history.len());
            let mark = this.names.mark();
            this.block(finally);
            this.names.undo(mark)
        });
        main.changes.into_iter().chain(last.value).for_each(|(variable, symbol)| self.bind_variable(variable, symbol));
        self.here.reach = main.end;
        if last.end == entry.reach && self.ways_out() == ways_out {
            return;
        }
        // The block may leave in its own way, which overrides a `return`, and can turn a failure into a clean exit.
        self.require(last.end);
        if let Some(frame) = self.names.frames.last_mut() {
            for (reach, _) in &mut frame.returns[returns..ways_out.1] {
                *reach = self.graph.add(Node::And([*reach, last.end]));
            }
        }
        for site in sites.filter(|_| self.exits != ways_out.0) {
            let both = [self.graph.plan.sites[site].reach, self.graph.unknown()];
            self.graph.plan.sites[site].reach = self.graph.add(Node::And(both));
        }
    }

    /// Walks a body, and the handlers that run if it raises.
    fn guarded(&mut self, body: &[Stmt], handlers: &[Vec<Stmt>], otherwise: &[Stmt]) {
        if handlers.is_empty() {
            return self.block(body);
        }
        let (entry, ways_out, history) = (self.here, self.ways_out(), self.names.history.len());
        let main = self.path(Context { catching: true, ..entry }, |this| {
            this.block(body);
            let after_body = (this.here.reach, this.names.history.len());
            this.here.catching = entry.catching;
            this.block(otherwise);
            after_body
        });
        let (completes, after_body) = main.value;
        let raises = self.graph.add(Node::Not(completes));
        let context = Context { cold: true, ..self.under(raises) };
        let rescued = self.path(context, |this| {
            this.blur(history..after_body);
            handlers.iter().fold(FALSE, |rescued, handler| {
                let path = this.path(context, |this| {
                    this.doubt();
                    this.block(handler);
                });
                this.graph.add(Node::Or([rescued, path.end]))
            })
        });
        let (rescued, blurred) = (rescued.value, self.path(entry, |this| this.blur(history..this.names.history.len())));
        self.join(survivor(completes, main.end, rescued), main.changes, blurred.changes);
        if self.ways_out() != ways_out {
            self.here.reach = self.graph.add(Node::Or([main.end, rescued]));
        } else {
            self.here.reach = entry.reach;
            self.may_raise_anything();
        }
    }
}

/// Which of two paths the bindings after them come from. One that never comes out has no say.
fn survivor(test: NodeId, first_end: NodeId, second_end: NodeId) -> NodeId {
    match (first_end, second_end) {
        (FALSE, FALSE) => test,
        (FALSE, _) => FALSE,
        (_, FALSE) => TRUE,
        _ => test,
    }
}
