//! Finds where calls really lead: through constant table indices, and through stubs that only pass their arguments on.
//!
//! Invariant: a function is only ever replaced by one with the same signature and effect. Tables are constant, since
//! `body` refuses reachable code that could change one.

use wasmparser::Operator;

use crate::error::Result;
use crate::program::{FuncId, Origin, Program, TableId, TypeId};

pub(crate) struct Calls {
    targets: Vec<FuncId>,
}

impl Calls {
    pub fn resolve(program: &Program) -> Result<Self> {
        let mut next = (0..program.funcs.len()).map(|func| forwards_to(program, func)).collect::<Result<Vec<_>>>()?;
        let mut targets: Vec<FuncId> = (0..next.len()).collect();
        for start in 0..next.len() {
            // Each link is followed once, so a cycle ends at one of its members, which then calls itself.
            let mut chain = Vec::new();
            let mut func = start;
            while let Some(callee) = next[func].take() {
                chain.push(func);
                func = callee;
            }
            for stub in chain {
                targets[stub] = targets[func];
            }
        }
        Ok(Self { targets })
    }

    /// The function to use wherever `func` is named.
    pub fn target(&self, func: FuncId) -> FuncId {
        self.targets[func]
    }
}

/// The function that `call_indirect` reaches at a constant `index`, or `None` if the call traps.
pub(crate) fn slot(program: &Program, table: TableId, index: i32, ty: TypeId) -> Option<FuncId> {
    let func = (*program.tables[table].get(index.cast_unsigned() as usize)?)?;
    (program.funcs[func].ty == Some(ty)).then_some(func)
}

/// The callee, if all `func` does is call a function of its own signature with its own arguments.
fn forwards_to(program: &Program, func: FuncId) -> Result<Option<FuncId>> {
    let func = &program.funcs[func];
    let (Origin::Defined { scope, body }, Some(ty)) = (&func.origin, func.ty) else { return Ok(None) };
    let scope = &program.scopes[*scope];
    let mut ops = body.get_operators_reader()?;
    for param in 0..program.types[ty as usize].params().len() {
        if !matches!(ops.read()?, Operator::LocalGet { local_index } if local_index as usize == param) {
            return Ok(None);
        }
    }
    let callee = match ops.read()? {
        Operator::Call { function_index } => Some(scope.funcs[function_index as usize]),
        Operator::I32Const { value } => match ops.read()? {
            Operator::CallIndirect { type_index, table_index } => {
                slot(program, scope.tables[table_index as usize], value, scope.types[type_index as usize])
            }
            _ => None,
        },
        _ => None,
    };
    Ok(callee.filter(|&callee| ops.is_end_then_eof() && program.funcs[callee].ty == Some(ty)))
}
