//! What the walk keeps as it goes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use pysolate_abi::ToolId;

use crate::plan::{NodeId, Sink};
use crate::syntax::{Function, Name};

/// What the analysis knows of a Python object.
#[derive(Clone)]
pub(super) enum Symbol {
    Data(NodeId),
    Tool(ToolId),
    /// The tools named `name.verb`. A program cannot change what it holds.
    Namespace(Arc<str>),
    Function(Arc<Closure>),
    /// A builtin, a module or something in a module, by its dotted path.
    Library(Arc<str>),
}

/// A function that was defined at the top level.
pub(super) struct Closure {
    pub function: Arc<Function>,
    pub defaults: Vec<Option<Symbol>>,
}

impl Closure {
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// The values to join, in order, for a path.
pub(super) type Parts = Vec<NodeId>;

#[derive(Default)]
pub(super) struct Paths {
    /// For values that only the interpreter can compute, but that spell a path.
    pub built: HashMap<NodeId, Parts>,
    /// Where `os.chdir` has gone.
    pub directory: Parts,
    /// The walk is in functions that nothing calls.
    pub unused: bool,
}

#[derive(Default)]
pub(super) struct Sinker {
    pub statements: u32,
    /// The sink that the next statement may extend, and how far it would go if that statement were the last.
    pub open: Option<(Sink, u32)>,
    /// The globals that hold integers that the statements since the open sink's call computed.
    pub integers: HashSet<Name>,
    pub foreign_code: bool,
}

/// A variable: a name in one call of a function, or in the module, which is frame 0.
pub(super) type Variable = (usize, Name);
/// The variables that a stretch of code bound, with their last values, in a fixed order.
pub(super) type Changes = Vec<(Variable, Symbol)>;

#[derive(Default)]
pub(super) struct Names {
    pub bindings: HashMap<Variable, Symbol>,
    /// Each overwritten binding, so that a branch can be undone. Kept only inside one.
    pub journal: Vec<(Variable, Option<Symbol>)>,
    pub open_marks: usize,
    /// Every binding that the present top-level statement has made, on any path.
    pub history: Vec<(Variable, Symbol)>,
    pub frames: Vec<Frame>,
    pub frames_made: usize,
    /// How often a variable has been bound, blurred, exposed or made volatile.
    pub changes: usize,
    /// Variables that unfollowed code can read, so whatever they hold escapes.
    pub exposed: HashSet<Variable>,
    /// Variables that a function can rebind, so nothing is known of them.
    pub volatile: HashSet<Variable>,
}

pub(super) struct Frame {
    pub id: usize,
    pub function: Arc<Function>,
    /// A nested function sees the frame below its own. A top-level one sees only the module.
    pub nested: bool,
    /// Each `return` so far: when it is reached, and its value.
    pub returns: Vec<(NodeId, Symbol)>,
}

impl Names {
    pub fn enter(&mut self, function: Arc<Function>, nested: bool) {
        self.frames_made += 1;
        self.frames.push(Frame { id: self.frames_made, function, nested, returns: Vec::new() });
    }

    pub fn variable(&self, name: &Name) -> Variable {
        for frame in self.frames.iter().rev() {
            if frame.function.locals.binary_search(name).is_ok() {
                return (frame.id, name.clone());
            } else if !frame.nested {
                break;
            }
        }
        (0, name.clone())
    }

    pub fn set(&mut self, name: Name, symbol: Symbol) {
        self.store(self.variable(&name), symbol);
    }

    pub fn store(&mut self, variable: Variable, symbol: Symbol) {
        self.changes += 1;
        let old = self.bindings.insert(variable.clone(), symbol);
        if self.open_marks > 0 {
            self.journal.push((variable, old));
        }
    }

    /// Starts a stretch of code that `undo` will take back.
    pub fn mark(&mut self) -> usize {
        self.open_marks += 1;
        self.journal.len()
    }

    pub fn undo(&mut self, mark: usize) -> Changes {
        self.open_marks -= 1;
        let (mut changes, mut seen) = (Changes::new(), HashSet::new());
        for (variable, old) in self.journal.drain(mark..).rev() {
            let new = match old {
                Some(old) => self.bindings.insert(variable.clone(), old),
                None => self.bindings.remove(&variable),
            };
            if is_live(&self.frames, &variable) && seen.insert(variable.clone()) {
                changes.extend(new.map(|new| (variable, new)));
            }
        }
        changes
    }

    /// Whether no function can rebind a global.
    pub fn is_stable(&self, name: &Name) -> bool {
        !self.volatile.contains(&(0, name.clone()))
    }

    /// Whether unfollowed code can read a global.
    pub fn is_exposed(&self, name: &Name) -> bool {
        self.exposed.contains(&(0, name.clone()))
    }

    pub fn global(&self, name: &Name) -> Option<&Symbol> {
        self.bindings.get(&(0, name.clone()))
    }
}

pub(super) fn is_live(frames: &[Frame], (frame, _): &Variable) -> bool {
    *frame == 0 || frames.iter().any(|it| it.id == *frame)
}
