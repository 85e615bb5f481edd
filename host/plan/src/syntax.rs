//! The little of Python's syntax that the planner tells apart. Trees are shallow enough to walk by recursion.

use std::sync::Arc;

use pysolate_abi::Value;

use crate::ops::Op;

pub(crate) type Name = Arc<str>;

/// A dotted path is copied at each use, so a longer one is not followed.
pub(crate) const MAX_PATH: usize = 128;

#[derive(Debug)]
pub(crate) enum Expr {
    Const(Value),
    Name(Name),
    /// An operator or display that the Host can evaluate on plain data. Operands are in evaluation order.
    Apply(Op, Vec<Expr>),
    Attribute(Box<Expr>, Name),
    /// `left and right`, or else `left or right`.
    Logic {
        and: bool,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    Conditional {
        test: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Call(Box<Call>),
    Walrus(Name, Box<Expr>),
    Function(Arc<Function>, Vec<Option<Expr>>),
    Comprehension {
        clauses: Vec<Clause>,
        elements: Vec<Expr>,
    },
    /// Anything else that evaluates these and changes none of them.
    Other(Vec<Expr>),
    /// Anything that evaluates these and may then do anything with them.
    Opaque(Vec<Expr>),
}

#[derive(Debug)]
pub(crate) struct Call {
    pub callee: Expr,
    pub positional: Vec<Expr>,
    pub keywords: Vec<(Name, Expr)>,
    /// It has a `*` or `**` argument, so positions and names are not known.
    pub starred: bool,
    pub line: u32,
}

#[derive(Debug)]
pub(crate) struct Clause {
    pub target: Target,
    pub iterable: Expr,
    pub filters: Vec<Expr>,
}

#[derive(Debug)]
pub(crate) enum Target {
    Name(Name),
    /// `a, b`. With a starred item, positions are not known.
    Unpack {
        items: Vec<Target>,
        starred: bool,
    },
    /// `owner.name` or `owner[index]`.
    Member {
        owner: Expr,
        index: Option<Expr>,
    },
}

#[derive(Debug)]
pub(crate) enum Stmt {
    /// An expression statement has no targets.
    Assign(Vec<Target>, Expr),
    Augment(Name, Op, Expr),
    /// Binds a name to a module, or to something in one, by its dotted path.
    Import(Name, String),
    ImportAll,
    If {
        test: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    /// A `for` loop has a target, and a `while` loop has none.
    Loop {
        target: Option<Target>,
        head: Expr,
        body: Vec<Stmt>,
        otherwise: Vec<Stmt>,
        binds: Vec<Name>,
    },
    Try(Box<Try>),
    With {
        managers: Vec<Expr>,
        body: Vec<Stmt>,
    },
    Return(Expr),
    Raise(Vec<Expr>),
    /// Several statements that CPython counts as one.
    Block(Vec<Stmt>),
    Pass,
    /// `break` or `continue`.
    Jump,
}

#[derive(Debug, Default)]
pub(crate) struct Try {
    pub body: Vec<Stmt>,
    pub handlers: Vec<Vec<Stmt>>,
    pub otherwise: Vec<Stmt>,
    pub finally: Vec<Stmt>,
    /// The `finally` block has a `return`, `break` or `continue`, which swallows an exception.
    pub swallows: bool,
}

/// A function, a lambda or a class body.
#[derive(Debug, Default)]
pub(crate) struct Function {
    pub params: Vec<Name>,
    /// How many of the parameters can be given by position.
    pub positional: usize,
    pub body: Vec<Stmt>,
    /// Calling it runs its body at once, and its parameters are all named.
    pub plain: bool,
    /// It is the body of a class.
    pub class: bool,
    /// The names that it binds, sorted.
    pub locals: Vec<Name>,
    /// The outer names that it, or anything defined in it, uses.
    pub free: Vec<Name>,
    /// The outer names that it, or anything defined in it, may rebind.
    pub rebinds: Vec<Name>,
    /// Its length in bytes.
    pub size: usize,
}

impl Target {
    pub fn names(&self, names: &mut Vec<Name>) {
        match self {
            Self::Name(name) => names.push(name.clone()),
            Self::Unpack { items, .. } => items.iter().for_each(|item| item.names(names)),
            Self::Member { .. } => {}
        }
    }
}
