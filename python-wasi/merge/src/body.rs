//! Finds the places in a function body that change: mostly, instructions that refer to something outside it.
//!
//! Invariant: the bytes between those sites mean the same in the merged module, so they are copied without being
//! encoded again. That holds for the proposals in `UNDERSTOOD`, where the only memory has index 0.

use std::ops::Range;

use wasmparser::{BlockType, FunctionBody, Operator};

use crate::calls::{Calls, slot};
use crate::error::{MergeError, Result};
use crate::offsets::Offsets;
use crate::patches::is_skipped;
use crate::program::{FuncId, GlobalId, Program, Scope, TableId, TypeId};
use crate::steps::SHORT_COPY;

/// Bytes of a body to replace, counted from the start of its locals.
pub(crate) struct Site {
    pub bytes: Range<usize>,
    pub reference: Reference,
}

#[derive(Clone, Copy)]
pub(crate) enum Reference {
    /// A call whose callee is known, and is no stub.
    Call {
        func: FuncId,
        tail: bool,
    },
    /// A call through an index computed at run time.
    CallIndirect {
        table: TableId,
        ty: TypeId,
        tail: bool,
    },
    /// A call through a constant index that holds no function of the right signature.
    Trap,
    /// A call that `patches` leaves out.
    Skip,
    GlobalGet(GlobalId),
    GlobalSet(GlobalId),
    /// The signature of a `block`, `loop` or `if`, without the opcode.
    BlockType(TypeId),
    /// The start of a loop's body. It has no bytes.
    Round,
    /// The place just before a copy or fill that may be long. It has no bytes.
    Bulk,
    /// The immediates of a load or store that takes over an addition.
    Access {
        align: u8,
        offset: u32,
    },
    /// That addition.
    Nothing,
}

/// Lists the sites of `body`, which belongs to the function called `name`, in order.
pub(crate) fn sites(
    program: &Program,
    calls: &Calls,
    scope: &Scope,
    body: &FunctionBody,
    name: Option<&str>,
) -> Result<Vec<Site>> {
    let base = body.range().start;
    let mut ops = body.get_operators_reader()?;
    let mut sites = Vec::new();
    // The position and value of the previous instruction, if it is an `i32.const`.
    let mut constant = None;
    let mut offsets = Offsets::default();
    while !ops.eof() {
        let mut start = ops.original_position() - base;
        let op = ops.read()?;
        let end = ops.original_position() - base;
        let previous = constant.take();
        sites.extend(offsets.follow(&op, start..end, previous).into_iter().flatten());
        if matches!(op, Operator::Loop { .. }) {
            sites.push(Site { bytes: end..end, reference: Reference::Round });
        }
        let reference = match op {
            Operator::I32Const { value } => {
                constant = Some((start, value));
                continue;
            }
            Operator::Call { function_index }
                if is_skipped(program, calls.target(scope.funcs[function_index as usize])) =>
            {
                Reference::Skip
            }
            Operator::Call { function_index } | Operator::ReturnCall { function_index } => Reference::Call {
                func: calls.target(scope.funcs[function_index as usize]),
                tail: matches!(op, Operator::ReturnCall { .. }),
            },
            Operator::CallIndirect { type_index, table_index }
            | Operator::ReturnCallIndirect { type_index, table_index } => {
                let (table, ty) = (scope.tables[table_index as usize], scope.types[type_index as usize]);
                let tail = matches!(op, Operator::ReturnCallIndirect { .. });
                match previous {
                    Some((position, index)) => {
                        start = position;
                        slot(program, table, index, ty)
                            .map_or(Reference::Trap, |func| Reference::Call { func: calls.target(func), tail })
                    }
                    None => Reference::CallIndirect { table, ty, tail },
                }
            }
            Operator::GlobalGet { global_index } => Reference::GlobalGet(scope.globals[global_index as usize]),
            Operator::GlobalSet { global_index } => Reference::GlobalSet(scope.globals[global_index as usize]),
            Operator::Block { blockty: BlockType::FuncType(ty) }
            | Operator::Loop { blockty: BlockType::FuncType(ty) }
            | Operator::If { blockty: BlockType::FuncType(ty) } => {
                start += 1;
                Reference::BlockType(scope.types[ty as usize])
            }
            Operator::MemoryCopy { .. } | Operator::MemoryFill { .. } => {
                if !matches!(previous, Some((_, 0..=SHORT_COPY))) {
                    sites.push(Site { bytes: start..start, reference: Reference::Bulk });
                }
                continue;
            }
            Operator::RefFunc { .. }
            | Operator::TableGet { .. }
            | Operator::TableSet { .. }
            | Operator::TableSize { .. }
            | Operator::TableGrow { .. }
            | Operator::TableFill { .. }
            | Operator::TableCopy { .. }
            | Operator::TableInit { .. }
            | Operator::ElemDrop { .. }
            | Operator::MemoryInit { .. }
            | Operator::DataDrop { .. } => {
                let function = name.unwrap_or("(unnamed)").to_owned();
                return Err(MergeError::Instruction { function, instruction: format!("{op:?}") });
            }
            _ => continue,
        };
        sites.push(Site { bytes: start..end, reference });
    }
    sites.sort_by_key(|site| (site.bytes.start, site.bytes.end));
    Ok(sites)
}
