//! The state of all core instances once the component is instantiated, in one index space.
//!
//! Invariant: each function, global and table appears once, however many modules import it. Equal signatures have
//! equal ids.

use std::collections::HashMap;

use wasm_encoder::Instruction;
use wasmparser::{FuncType, FunctionBody, GlobalType, MemoryType};

/// An index into [`Program::funcs`].
pub(crate) type FuncId = usize;
/// An index into [`Program::globals`].
pub(crate) type GlobalId = usize;
/// An index into [`Program::tables`].
pub(crate) type TableId = usize;
/// An index into [`Program::types`], which is also the merged module's type section.
pub(crate) type TypeId = u32;

#[derive(Default)]
pub(crate) struct Program<'a> {
    pub types: Vec<FuncType>,
    type_ids: HashMap<FuncType, TypeId>,
    pub funcs: Vec<Func<'a>>,
    pub globals: Vec<Global>,
    /// The contents of each table, with `None` for a null slot.
    pub tables: Vec<Vec<Option<FuncId>>>,
    pub memory: Option<MemoryType>,
    /// Addresses and contents, in the order they are written.
    pub data: Vec<(u32, &'a [u8])>,
    pub scopes: Vec<Scope>,
    /// These two are known by the names that C's linker exports them under.
    pub stack_pointer: Option<GlobalId>,
    pub function_table: Option<TableId>,
}

impl Program<'_> {
    pub fn intern(&mut self, ty: FuncType) -> TypeId {
        *self.type_ids.entry(ty).or_insert_with_key(|ty| {
            self.types.push(ty.clone());
            self.types.len() as TypeId - 1
        })
    }
}

/// What one instance's own indices refer to.
#[derive(Default)]
pub(crate) struct Scope {
    pub types: Vec<TypeId>,
    pub funcs: Vec<FuncId>,
    pub globals: Vec<GlobalId>,
    pub tables: Vec<TableId>,
}

#[derive(Clone)]
pub(crate) struct Func<'a> {
    pub name: Option<&'a str>,
    /// Unknown for a canonical function until a module imports it.
    pub ty: Option<TypeId>,
    pub origin: Origin<'a>,
}

#[derive(Clone)]
pub(crate) enum Origin<'a> {
    /// Code whose indices refer to `Program::scopes[scope]`.
    Defined { scope: usize, body: FunctionBody<'a> },
    /// A function that the component supplies. A `late` one can only be created after the merged module's instance.
    Canonical { definition: Canonical, late: bool },
}

/// A core function defined by the component. Its `u32`s are component-level indices, which merging preserves.
#[derive(Clone)]
pub(crate) enum Canonical {
    Lower {
        func: u32,
        options: Options,
    },
    ResourceNew(u32),
    ResourceDrop(u32),
    ResourceRep(u32),
    /// `thread.new-indirect`, on the merged module's table.
    ThreadNew,
    ThreadIndex,
    /// `thread.suspend-then-resume`.
    ThreadSwitch,
}

/// The options of a lift or a lower.
#[derive(Clone, Default)]
pub(crate) struct Options {
    pub encoding: Option<wasm_encoder::CanonicalOption>,
    pub memory: bool,
    pub realloc: Option<FuncId>,
    pub post_return: Option<FuncId>,
}

impl Options {
    pub fn funcs(&self) -> impl Iterator<Item = FuncId> {
        self.realloc.into_iter().chain(self.post_return)
    }
}

pub(crate) struct Global {
    pub ty: GlobalType,
    /// A constant.
    pub initial: Instruction<'static>,
}

/// Something a core instance exports.
#[derive(Clone, Copy)]
pub(crate) enum Extern {
    Func(FuncId),
    Global(GlobalId),
    Table(TableId),
    Memory,
}

/// A core instance, as its importers see it.
pub(crate) type Exports<'a> = HashMap<&'a str, Extern>;
