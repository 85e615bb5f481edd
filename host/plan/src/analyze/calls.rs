//! Calls: to tools, which become sites; to the module's functions, which are followed; and to anything else.

use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Effect, Speculation};

use super::graph::{FALSE, TRUE};
use super::{Analyzer, Closure, Context, Symbol, library};
use crate::ops::Op;
use crate::plan::{Node, Site, SiteId, Start, Unordered};
use crate::syntax::{Call, Expr, Function};
use crate::verify;

/// No function is entered from deeper in the walk than this. A body adds a few hundred levels at most.
const MAX_ENTRY_DEPTH: usize = 60;
/// A function with more parameters than this is not followed.
const MAX_PARAMS: usize = 64;
const MAX_SLEEP_SECONDS: f64 = 86_400.0;

impl Analyzer {
    pub(super) fn call(&mut self, call: &Call) -> Symbol {
        let (callee, method) = match &call.callee {
            Expr::Attribute(owner, name) => match (self.expr(owner), library::pure_method(name)) {
                (owner @ Symbol::Data(_), Some(op)) => (owner, Some(op)),
                (owner, _) => (self.attribute(&owner, name), None),
            },
            callee => (self.expr(callee), None),
        };
        let mut arguments = self.exprs(call.positional.iter().chain(call.keywords.iter().map(|(_, value)| value)));
        let simple = !call.starred && call.keywords.is_empty();
        let followed = match (&callee, method) {
            (_, Some(op)) => {
                arguments.insert(0, callee.clone());
                Some(self.apply(if simple { op } else { Op::Other }, &arguments))
            }
            _ if self.is_full() => None,
            (Symbol::Tool(tool), _) => Some(self.site(*tool, call, &arguments)),
            (Symbol::Function(closure), _) => self.inline(closure, call, &arguments),
            (Symbol::Library(path), _) => self.library_call(path, call, &arguments),
            (Symbol::Data(_) | Symbol::Namespace(_), None) => None,
        };
        let opaque = |symbol: &Symbol| matches!(symbol, Symbol::Data(node) if self.graph.is_opaque(*node));
        if followed.is_none()
            || !matches!(callee, Symbol::Tool(_) | Symbol::Function(_)) && arguments.iter().any(opaque)
        {
            self.graph.plan.opaque_lines.insert(call.line);
        }
        for argument in arguments.iter().filter(|_| followed.is_none()) {
            if let Symbol::Tool(tool) = argument {
                self.graph.plan.passed.push((*tool, call.line));
            }
        }
        let result =
            followed.unwrap_or_else(|| self.unknown_code(&[&arguments[..], std::slice::from_ref(&callee)].concat()));
        if let Symbol::Library(path) = &callee {
            self.note_library_call(path, call, &arguments, &result);
        }
        result
    }

    fn library_call(&mut self, path: &str, call: &Call, arguments: &[Symbol]) -> Option<Symbol> {
        if library::is_exit(path) && path != "SystemExit" {
            self.hidden_exit |= self.here.unordered == Some(Unordered::Indirect);
            self.exit();
            return Some(self.unknown());
        }
        if let ("time.sleep", [Symbol::Data(node)]) = (path, arguments) {
            let seconds = match self.graph.value(*node) {
                Some(Value::Int(seconds)) => *seconds as f64,
                Some(Value::Float(seconds)) => *seconds,
                _ => return None,
            };
            self.busy = true;
            if self.here.unordered.is_none() && self.here.reach != FALSE {
                self.sleep += Duration::try_from_secs_f64(seconds.min(MAX_SLEEP_SECONDS)).unwrap_or_default();
            }
        } else if path == "print" {
            arguments.iter().for_each(|argument| _ = self.data(argument));
        } else {
            let keyed = call.starred || call.keywords.iter().any(|(name, _)| &**name == "key");
            let op = library::pure_function(path, arguments.len()).filter(|_| !keyed)?;
            self.busy |= !matches!(op, Op::Length | Op::Format);
            return Some(self.apply(if call.keywords.is_empty() { op } else { Op::Other }, arguments));
        }
        Some(Symbol::Data(self.graph.constant(Value::None)))
    }

    /// Code that the plan does not follow runs with these values.
    pub(super) fn unknown_code(&mut self, given: &[Symbol]) -> Symbol {
        given.iter().for_each(|symbol| self.escape(symbol));
        self.busy = true;
        self.may_exit();
        self.may_raise_anything();
        self.unknown()
    }

    /// From now on, unknown code may hold this object, and change it or call it at any time.
    pub(super) fn escape(&mut self, symbol: &Symbol) {
        match symbol {
            Symbol::Data(node) => self.graph.taint(*node),
            Symbol::Tool(tool) => {
                self.hidden_exit |= self.tools[*tool].contract.ends_run;
                self.graph.plan.escaped.insert(*tool);
            }
            Symbol::Namespace(name) if self.escaped_namespaces.insert(name.clone()) => {
                self.tools.members(name).to_vec().into_iter().for_each(|tool| self.escape(&Symbol::Tool(tool)));
            }
            Symbol::Library(path) => {
                self.hidden_exit |= library::is_exit(path) || matches!(&**path, "sys" | "os");
                self.sinker.note_escape(path);
            }
            Symbol::Function(closure) if self.escaped.insert(closure.address()) => {
                closure.defaults.iter().flatten().for_each(|default| self.escape(default));
                self.survey(&closure.function, false);
            }
            Symbol::Namespace(_) | Symbol::Function(_) => {}
        }
    }

    /// Reads a body that may run at any time, for what it can touch and which tools it calls.
    fn survey(&mut self, function: &Arc<Function>, nested: bool) {
        if self.depth > MAX_ENTRY_DEPTH {
            self.reflective = true;
            return;
        }
        self.depth += 1;
        let unordered = Some(Unordered::Indirect);
        let context = Context { reach: self.graph.unknown(), unordered, looping: false, catching: false, cold: false };
        let outer = (std::mem::replace(&mut self.here, context), self.exits, self.busy);
        self.names.enter(function.clone(), nested);
        self.block(&function.body);
        let frame = self.names.frames.pop();
        frame.iter().flat_map(|frame| &frame.returns).for_each(|(_, value)| self.escape(value));
        // An empty frame resolves names as the function's own scope does, without its locals.
        self.names.enter(Arc::default(), nested);
        function.free.iter().for_each(|name| self.expose(name));
        self.names.frames.pop();
        (self.here, self.exits, self.busy) = outer;
        self.depth -= 1;
    }

    pub(super) fn define(&mut self, function: &Arc<Function>, defaults: &[Option<Expr>]) -> Symbol {
        let defaults: Vec<_> = defaults.iter().map(|default| default.as_ref().map(|it| self.default(it))).collect();
        self.classes |= function.class;
        function.rebinds.iter().for_each(|name| self.make_volatile(name));
        if self.names.frames.is_empty() && self.here.unordered.is_none() {
            let closure = Arc::new(Closure { function: function.clone(), defaults });
            self.functions.push(closure.clone());
            return Symbol::Function(closure);
        }
        defaults.iter().flatten().for_each(|default| self.escape(default));
        self.survey(function, true);
        self.unknown()
    }

    /// A closure never holds another, since a chain of them could be as long as the source.
    fn default(&mut self, default: &Expr) -> Symbol {
        match self.expr(default) {
            function @ Symbol::Function(_) => Symbol::Data(self.data(&function)),
            symbol => symbol,
        }
    }

    /// Walks a function's body in place of a call to it.
    fn inline(&mut self, closure: &Arc<Closure>, call: &Call, arguments: &[Symbol]) -> Option<Symbol> {
        let function = &closure.function;
        let recursive = self.names.frames.iter().any(|frame| Arc::ptr_eq(&frame.function, function));
        let surveying = self.here.unordered == Some(Unordered::Indirect);
        let plain = function.plain && function.params.len() <= MAX_PARAMS;
        if !plain || call.starred || recursive || surveying || self.depth > MAX_ENTRY_DEPTH {
            return None;
        }
        self.inlining_fuel = self.inlining_fuel.checked_sub(function.size)?;
        let (positional, keywords) = arguments.split_at(call.positional.len());
        let mut values = closure.defaults.clone();
        values.iter_mut().zip(positional).for_each(|(slot, value)| *slot = Some(value.clone()));
        for ((name, _), value) in call.keywords.iter().zip(keywords) {
            values[function.params.iter().position(|param| param == name)?] = Some(value.clone());
        }
        let values =
            values.into_iter().collect::<Option<Vec<_>>>().filter(|_| positional.len() <= function.positional)?;

        self.followed.insert(closure.address());
        let (entry, exits) = (self.here, self.exits);
        self.here.looping = false;
        self.names.enter(function.clone(), false);
        function.params.iter().zip(values).for_each(|(param, value)| self.names.set(param.clone(), value));
        self.block(&function.body);
        let returns = self.names.frames.pop()?.returns;

        let mut end = self.here.reach;
        let mut value = Symbol::Data(self.graph.constant(Value::None));
        for (reach, returned) in returns.into_iter().rev().filter(|(reach, _)| *reach != FALSE) {
            value = self.select(if end == FALSE { TRUE } else { reach }, returned, value);
            end = self.graph.add(Node::Or([end, reach]));
        }
        self.here = entry;
        if self.exits != exits || entry.catching {
            self.here.reach = end;
        }
        Some(value)
    }

    fn site(&mut self, tool: ToolId, call: &Call, arguments: &[Symbol]) -> Symbol {
        let mut positional: Vec<_> = arguments.iter().map(|argument| self.data(argument)).collect();
        let values = positional.split_off(call.positional.len());
        let keywords = call.keywords.iter().map(|(name, _)| name.clone()).zip(values).collect();
        let doubt = if self.reflective { self.graph.unknown() } else { TRUE };
        let reach = self.graph.add(Node::And([self.here.reach, doubt]));
        let (sleep, busy) = match self.here.unordered {
            None => (std::mem::take(&mut self.sleep), std::mem::take(&mut self.busy)),
            Some(_) => Default::default(),
        };
        let mut site = Site { tool, line: call.line, positional, keywords, reach, start: Start::Contract, sleep, busy };
        if call.starred {
            site.positional = self.tools[tool].params.iter().map(|_| self.graph.unknown()).collect();
            site.keywords.clear();
        }
        site.start = self.start(&site);
        self.hidden_exit |= self.tools[tool].contract.ends_run && self.here.unordered == Some(Unordered::Indirect);

        let plan = &mut self.graph.plan;
        let id = SiteId(plan.sites.len());
        plan.sites.push(site);
        if self.here.unordered.is_some() {
            plan.unordered.entry((tool, call.line)).or_insert(id);
            plan.unordered_tools.insert(tool);
            return self.unknown();
        }
        plan.by_line.entry((tool, call.line)).or_default().push(id);
        let result = self.graph.add(Node::Result(id));
        self.may_raise(result);
        Symbol::Data(result)
    }

    fn start(&self, site: &Site) -> Start {
        let tool = &self.tools[site.tool];
        let contract = &tool.contract;
        match (self.here.unordered, contract.effect) {
            (Some(unordered), _) => Start::Unordered(unordered),
            _ if !verify::fits(site, tool) => Start::BadArguments,
            _ if contract.stays_in_place() => Start::Contract,
            _ if contract.starts_early() => {
                Start::Early { guess: contract.speculation == Speculation::Budgeted && !self.here.cold }
            }
            (_, Effect::SilentRead) if tool.tool.hooks().warm => Start::Warm,
            _ => Start::Contract,
        }
    }
}
