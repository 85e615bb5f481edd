//! Makes the code count its steps and call the Host every so many, so that the Host can always interrupt it.
//!
//! Invariant: whatever is in memory, the work between two calls of the `tick` import has a fixed bound. A step is:
//!
//! - each round of a loop, and each call through a pointer;
//! - each direct call, unless its callee is light: not on the way to itself, and under [`LIGHT`] bytes of code with
//!   the light functions that it calls;
//! - each [`BYTES_PER_STEP`] of a `memory.copy` or `memory.fill`.
//!
//! A call of an import may take any time, so the next step after one ticks.
//!
//! wasmtime's epochs give the same promise, but they also check at the start of every function, and need a thread.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use wasm_encoder::{BlockType, Function, InstructionSink};

use crate::body::{Reference, Site};
use crate::error::{Result, unsupported};
use crate::program::{Canonical, Func, FuncId, Origin, Program};

/// Some tens of microseconds of ordinary code.
pub(crate) const STEPS_PER_TICK: i32 = 10_000;
/// The Host cannot be called from `realloc` or `post-return`. They get this many steps, and then trap in trying.
const STEPS_WITHOUT_HOST: i32 = 1 << 27;
const LIGHT: usize = 4096;
const BYTES_PER_STEP: i32 = 64;
/// A copy or fill of a constant length up to this is no step.
pub(crate) const SHORT_COPY: i32 = 4 * BYTES_PER_STEP;

/// The import called `tick`, which takes and gives nothing.
pub(crate) fn find_tick(program: &Program) -> Result<FuncId> {
    let is_tick = |func: &Func| {
        let ty = func.ty.map(|ty| &program.types[ty as usize]);
        matches!(func.origin, Origin::Canonical { definition: Canonical::Lower { .. }, late: false })
            && func.name == Some("tick")
            && ty.is_some_and(|ty| ty.params().is_empty() && ty.results().is_empty())
    };
    program.funcs.iter().position(is_tick).ok_or_else(|| unsupported("no `tick` import to interrupt it by"))
}

/// The direct calls that are steps, as caller and callee.
pub(crate) fn counted_calls(program: &Program, code: &[(FuncId, Vec<Site>)]) -> HashSet<(FuncId, FuncId)> {
    let callees: HashMap<FuncId, Vec<FuncId>> = code.iter().map(|(func, sites)| (*func, callees(sites))).collect();
    let size = |func: FuncId| match &program.funcs[func].origin {
        Origin::Defined { body, .. } => body.as_bytes().len(),
        Origin::Canonical { .. } => 0,
    };
    // A function is heavy until all of its callees are weighed, so each cycle has a counted call.
    let mut weights = HashMap::new();
    let mut counted = HashSet::new();
    let mut pending: Vec<_> = code.iter().map(|(func, _)| (*func, false)).collect();
    while let Some((func, entered)) = pending.pop() {
        let callees = callees.get(&func).map_or(&[][..], Vec::as_slice);
        if entered {
            let mut weight = size(func);
            for &callee in callees {
                match weights[&callee] {
                    light @ ..LIGHT => weight += light,
                    _ => _ = counted.insert((func, callee)),
                }
            }
            weights.insert(func, weight);
        } else if let Entry::Vacant(weight) = weights.entry(func) {
            weight.insert(usize::MAX);
            pending.push((func, true));
            pending.extend(callees.iter().map(|&callee| (callee, false)));
        }
    }
    counted
}

fn callees(sites: &[Site]) -> Vec<FuncId> {
    let callee = |site: &Site| if let Reference::Call { func, .. } = site.reference { Some(func) } else { None };
    sites.iter().filter_map(callee).collect()
}

/// The indices of the global that holds the steps left, and of the functions that the methods of these names make.
#[derive(Clone, Copy)]
pub(crate) struct Counter {
    pub global: u32,
    pub refill: u32,
    pub weigh: u32,
}

impl Counter {
    /// Appends one step.
    pub fn step(self, out: &mut Vec<u8>) {
        let mut code = InstructionSink::new(out);
        code.global_get(self.global).i32_const(1).i32_sub().global_set(self.global).global_get(self.global).i32_eqz();
        code.if_(BlockType::Empty).call(self.refill).end();
    }

    /// `[] -> []`: starts the count again, and calls the import with this index.
    pub fn refill(self, tick: u32) -> Function {
        let mut body = Function::new([]);
        body.instructions().i32_const(STEPS_PER_TICK).global_set(self.global).call(tick).end();
        body
    }

    /// `[length] -> [length]`: counts the steps of a copy or fill.
    pub fn weigh(self) -> Function {
        let mut body = Function::new([]);
        let mut code = body.instructions();
        code.global_get(self.global).local_get(0).i32_const(BYTES_PER_STEP).i32_div_u().i32_sub();
        code.global_set(self.global);
        code.global_get(self.global).i32_const(0).i32_le_s().if_(BlockType::Empty).call(self.refill).end();
        code.local_get(0).end();
        body
    }

    /// Makes the next step tick.
    pub fn exhaust(self, code: &mut InstructionSink) {
        code.i32_const(1).global_set(self.global);
    }

    /// Calls a function that may not call the Host, and then makes the next step tick.
    pub fn without_host(self, func: u32, params: usize) -> Function {
        let mut body = Function::new([]);
        let mut code = body.instructions();
        code.i32_const(STEPS_WITHOUT_HOST).global_set(self.global);
        (0..params as u32).for_each(|param| _ = code.local_get(param));
        self.exhaust(code.call(func));
        code.end();
        body
    }
}
