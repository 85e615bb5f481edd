//! What each name is bound to. Tools are recognised by binding, never by spelling.

use std::collections::HashMap;
use std::ops::Range;

use super::state::{Changes, Variable, is_live};
use super::{Analyzer, Symbol, library};
use crate::ops::Op;
use crate::plan::{Node, NodeId};
use crate::syntax::Name;

/// CPython normalises names, so one with other letters than these may be another spelling of any name.
fn is_normalised(name: &str) -> bool {
    name.chars().all(|letter| matches!(letter, '\0'..='\x7f' | 'À'..='ÿ' | 'А'..='я' | '一'..='\u{9fff}'))
}

impl Analyzer {
    pub(super) fn read(&mut self, name: &Name) -> Symbol {
        let variable = self.names.variable(name);
        self.reflective |= !is_normalised(name);
        let symbol = self.lookup(&variable);
        // The name may turn out not to be bound.
        match &symbol {
            Symbol::Data(node) => self.may_raise(*node),
            Symbol::Library(_) if !self.names.bindings.contains_key(&variable) && !library::is_builtin(name) => {
                self.may_raise_anything();
            }
            _ => {}
        }
        if let Symbol::Library(path) = &symbol { self.library(path) } else { symbol }
    }

    fn lookup(&mut self, variable: &Variable) -> Symbol {
        let (frame, name) = variable;
        match self.names.bindings.get(variable) {
            _ if self.names.volatile.contains(variable) => self.unknown(),
            Some(symbol) => symbol.clone(),
            None if *frame != 0 => self.unknown(),
            None if self.tools.is_namespace(name) => Symbol::Namespace(name.clone()),
            None => self.tools.find(name).map_or_else(|| Symbol::Library(name.clone()), Symbol::Tool),
        }
    }

    /// Whether nothing so far binds a global, or can.
    pub(super) fn is_untouched(&self, name: &Name) -> bool {
        self.names.global(name).is_none() && self.names.is_stable(name)
    }

    pub(super) fn unknown(&mut self) -> Symbol {
        Symbol::Data(self.graph.unknown())
    }

    pub(super) fn bind(&mut self, name: &Name, symbol: Symbol) {
        self.bind_variable(self.names.variable(name), symbol);
    }

    pub(super) fn bind_variable(&mut self, variable: Variable, symbol: Symbol) {
        if self.is_full() {
            return;
        }
        // In a loop, any binding may be the one that a later round, or the code after it, sees.
        if self.here.looping || self.names.exposed.contains(&variable) || self.names.volatile.contains(&variable) {
            self.escape(&symbol);
        }
        self.reflective |= !is_normalised(&variable.1);
        self.names.history.push((variable.clone(), symbol.clone()));
        self.names.store(variable, symbol);
    }

    /// Gives up what is known of a variable.
    pub(super) fn forget(&mut self, variable: Variable) {
        if self.is_full() {
            return;
        }
        let old = self.lookup(&variable);
        self.escape(&old);
        let unknown = self.unknown();
        self.bind_variable(variable, unknown);
    }

    /// Makes unknown each variable bound in a stretch of the history. It may still share any container that it held.
    pub(super) fn blur(&mut self, stretch: Range<usize>) {
        for at in stretch {
            if self.is_full() {
                return;
            }
            self.names.changes += 1;
            let (variable, held) = self.names.history[at].clone();
            if is_live(&self.names.frames, &variable) {
                let either = [self.lookup(&variable), held].map(|symbol| self.node(symbol));
                let blurred = self.graph.add(Node::Apply(Op::Other, either.into()));
                self.names.store(variable, Symbol::Data(blurred));
            }
        }
    }

    /// The node for a symbol that is only moved, and not used.
    fn node(&mut self, symbol: Symbol) -> NodeId {
        if let Symbol::Data(node) = symbol { node } else { self.data(&symbol) }
    }

    pub(super) fn expose(&mut self, name: &Name) {
        self.names.changes += 1;
        let variable = self.names.variable(name);
        // The body that uses a tool or the library under its own name is read for that use.
        if self.names.exposed.insert(variable.clone())
            && let Some(symbol @ (Symbol::Data(_) | Symbol::Function(_))) = self.names.bindings.get(&variable).cloned()
        {
            self.escape(&symbol);
        }
    }

    pub(super) fn make_volatile(&mut self, name: &Name) {
        self.names.changes += 1;
        for variable in [self.names.variable(name), (0, name.clone())] {
            let old = self.lookup(&variable);
            self.names.volatile.insert(variable);
            self.escape(&old);
        }
    }

    /// Joins the bindings of two paths, of which the first is taken if `test` is true.
    pub(super) fn join(&mut self, test: NodeId, first: Changes, second: Changes) {
        let mut seconds: HashMap<_, _> = second.iter().cloned().collect();
        let mut pairs: Vec<_> = first.into_iter().map(|(key, new)| (Some(new), seconds.remove(&key), key)).collect();
        pairs.extend(
            second.into_iter().filter(|(key, _)| seconds.contains_key(key)).map(|(key, new)| (None, Some(new), key)),
        );
        for (first, second, variable) in pairs {
            let [first, second] = [first, second].map(|new| new.unwrap_or_else(|| self.lookup(&variable)));
            let joined = self.select(test, first, second);
            self.bind_variable(variable, joined);
        }
    }

    pub(super) fn select(&mut self, test: NodeId, first: Symbol, second: Symbol) -> Symbol {
        match (test, &first, &second) {
            (super::graph::TRUE, ..) => first,
            (super::graph::FALSE, ..) => second,
            (_, Symbol::Tool(left), Symbol::Tool(right)) if left == right => first,
            (_, Symbol::Namespace(left), Symbol::Namespace(right)) if left == right => first,
            (_, Symbol::Library(left), Symbol::Library(right)) if left == right => first,
            _ => {
                let [first, second] = [first, second].map(|symbol| self.node(symbol));
                Symbol::Data(self.graph.add(Node::Select([test, first, second])))
            }
        }
    }
}
