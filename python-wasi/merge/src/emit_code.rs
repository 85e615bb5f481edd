//! Writes the merged module's functions.
//!
//! They are the imports, the reachable code, a thunk for each canonical function, a wrapper for each export that may
//! not call the Host, and the counter's two helpers. Only a thunk calls a canonical function, apart from the tick.

use std::collections::{HashMap, HashSet};

use wasm_encoder::{BlockType, CodeSection, Encode, Function, FunctionSection, Instruction, MemArg};

use crate::body::{Reference, Site};
use crate::calls::Calls;
use crate::error::{Result, unsupported};
use crate::program::{FuncId, Origin, Program, TypeId};
use crate::reach::Reach;
use crate::steps::{self, Counter};

/// The merged module's index spaces.
pub(crate) struct Layout<'p> {
    program: &'p Program<'p>,
    calls: &'p Calls,
    reach: &'p Reach,
    /// The index by which code calls each reachable function.
    funcs: HashMap<FuncId, u32>,
    wrappers: HashMap<FuncId, u32>,
    /// The new index of each global, or `None` if it is folded into its readers. The counter's comes last.
    globals: Vec<Option<u32>>,
    pub counter: Counter,
    counted: HashSet<(FuncId, FuncId)>,
}

#[derive(Default)]
pub(crate) struct Code {
    pub signatures: FunctionSection,
    pub bodies: CodeSection,
}

impl Code {
    fn add(&mut self, ty: TypeId, body: &Function) {
        self.signatures.function(ty);
        self.bodies.function(body);
    }
}

impl<'p> Layout<'p> {
    pub fn new(program: &'p Program<'p>, calls: &'p Calls, reach: &'p Reach) -> Self {
        let mut next = reach.imports.len() as u32..;
        let callable = reach.code.iter().map(|(func, _)| func).chain(&reach.imports).chain(&reach.late);
        let funcs = callable.copied().zip(&mut next).collect();
        let wrappers = reach.hostless.iter().copied().zip(&mut next).collect();
        let mut kept = 0..;
        let globals = reach.written.iter().map(|&written| if written { kept.next() } else { None }).collect();
        let counter = Counter { global: kept.start, refill: next.start, weigh: next.start + 1 };
        let counted = steps::counted_calls(program, &reach.code);
        Self { program, calls, reach, funcs, wrappers, globals, counter, counted }
    }

    pub fn index(&self, func: FuncId) -> u32 {
        self.funcs[&self.calls.target(func)]
    }

    pub fn export(&self, func: FuncId) -> u32 {
        self.wrappers.get(&func).copied().unwrap_or_else(|| self.index(func))
    }

    pub fn ty(&self, func: FuncId) -> Result<TypeId> {
        self.program.funcs[func].ty.ok_or_else(|| unsupported("a canonical function used without any core module"))
    }

    pub fn first_late_slot(&self) -> i32 {
        self.reach.slots(self.program).len() as i32
    }

    /// `weigh` is the signature `[i32] -> [i32]`.
    pub fn code(&self, tick: FuncId, weigh: TypeId) -> Result<Code> {
        let mut code = Code::default();
        for (func, sites) in &self.reach.code {
            code.signatures.function(self.ty(*func)?);
            code.bodies.raw(&self.relocate(*func, sites));
        }
        for (index, &func) in (0..).zip(&self.reach.imports) {
            let ty = self.ty(func)?;
            code.add(ty, &self.thunk(ty, &[Instruction::Call(index)]));
        }
        for (slot, &func) in (self.first_late_slot()..).zip(&self.reach.late) {
            let ty = self.ty(func)?;
            let call = [Instruction::I32Const(slot), Instruction::CallIndirect { type_index: ty, table_index: 0 }];
            code.add(ty, &self.thunk(ty, &call));
        }
        for &func in &self.reach.hostless {
            let ty = self.ty(func)?;
            code.add(ty, &self.counter.without_host(self.index(func), self.params(ty)));
        }
        let import = self.reach.imports.binary_search(&tick).expect("the tick is always reachable");
        code.add(self.ty(tick)?, &self.counter.refill(import as u32));
        code.add(weigh, &self.counter.weigh());
        Ok(code)
    }

    fn params(&self, ty: TypeId) -> usize {
        self.program.types[ty as usize].params().len()
    }

    fn thunk(&self, ty: TypeId, call: &[Instruction]) -> Function {
        let mut thunk = Function::new([]);
        for param in 0..self.params(ty) {
            thunk.instructions().local_get(param as u32);
        }
        for instruction in call {
            thunk.instruction(instruction);
        }
        self.counter.exhaust(&mut thunk.instructions());
        thunk.instructions().end();
        thunk
    }

    fn relocate(&self, caller: FuncId, sites: &[Site]) -> Vec<u8> {
        let Origin::Defined { body, .. } = &self.program.funcs[caller].origin else {
            unreachable!("only defined functions have sites")
        };
        let body = body.as_bytes();
        let (mut out, mut copied) = (Vec::with_capacity(body.len()), 0);
        for site in sites {
            out.extend_from_slice(&body[copied..site.bytes.start]);
            let is_step = match site.reference {
                Reference::Round | Reference::CallIndirect { .. } => true,
                Reference::Call { func, .. } => self.counted.contains(&(caller, func)),
                _ => false,
            };
            if is_step {
                self.counter.step(&mut out);
            }
            self.encode(site.reference, &mut out);
            copied = site.bytes.end;
        }
        out.extend_from_slice(&body[copied..]);
        out
    }

    fn encode(&self, reference: Reference, out: &mut Vec<u8>) {
        use Instruction::*;
        let instruction = match reference {
            Reference::Round | Reference::Nothing => return,
            Reference::BlockType(ty) => return BlockType::FunctionType(ty).encode(out),
            Reference::Access { align, offset } => {
                return MemArg { offset: offset.into(), align: align.into(), memory_index: 0 }.encode(out);
            }
            Reference::Bulk => Call(self.counter.weigh),
            Reference::Call { func, tail: false } => Call(self.index(func)),
            Reference::Call { func, tail: true } => ReturnCall(self.index(func)),
            Reference::CallIndirect { ty, tail: false, .. } => CallIndirect { type_index: ty, table_index: 0 },
            Reference::CallIndirect { ty, tail: true, .. } => ReturnCallIndirect { type_index: ty, table_index: 0 },
            Reference::Trap => Unreachable,
            Reference::Skip => Drop,
            Reference::GlobalSet(global) => GlobalSet(self.globals[global].expect("written globals are kept")),
            Reference::GlobalGet(global) => match self.globals[global] {
                Some(index) => GlobalGet(index),
                None => self.program.globals[global].initial.clone(),
            },
        };
        instruction.encode(out);
    }
}
