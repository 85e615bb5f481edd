//! Moves a constant that is added to an address into the load or store that uses it, which then is one instruction.
//!
//! Invariant: the two differ only if the sum wraps around, to an address below [`UNUSED`]; the access then traps.

use std::ops::Range;

use wasmparser::{BlockType, ContType, FrameKind, FuncType, MemArg, ModuleArity, Operator, RefType, SubType};

use crate::body::{Reference, Site};

/// No C object is this low in memory. It is the null page, or the far end of the stack.
const UNUSED: i32 = 16 << 10;

/// An `i32.const` and the `i32.add` that follows it.
struct Addition {
    bytes: Range<usize>,
    constant: u64,
}

/// Follows the top of the operand stack through straight-line code.
#[derive(Default)]
pub(crate) struct Offsets {
    /// Whether each operand is a sum that nothing else has seen. Those below are not known.
    operands: Vec<Option<Addition>>,
}

impl Offsets {
    /// Takes the next instruction. `constant` is the start and value of the one before, if that is an `i32.const`.
    pub fn follow(&mut self, op: &Operator, bytes: Range<usize>, constant: Option<(usize, i32)>) -> Option<[Site; 2]> {
        let Some((taken, given)) = op.operator_arity(&Unknown).filter(|_| !matches!(op, Operator::Unreachable)) else {
            self.operands.clear();
            return None;
        };
        let mut first = None;
        for _ in 0..taken {
            first = self.operands.pop().flatten();
        }
        self.operands.extend((0..given).map(|_| match (op, constant) {
            (Operator::I32Add, Some((start, value @ 0..UNUSED))) => {
                Some(Addition { bytes: start..bytes.end, constant: value as u64 })
            }
            _ => None,
        }));
        let (addition, access) = first.zip(access(op))?;
        let offset = u32::try_from(access.offset + addition.constant).ok()?;
        // Each of these instructions is one byte, then its alignment and offset.
        let immediates = bytes.start + 1..bytes.end;
        Some([
            Site { bytes: addition.bytes, reference: Reference::Nothing },
            Site { bytes: immediates, reference: Reference::Access { align: access.align, offset } },
        ])
    }
}

fn access<'o>(op: &'o Operator) -> Option<&'o MemArg> {
    macro_rules! any_of {
        ($($name:ident)*) => {
            match op {
                $(Operator::$name { memarg })|* => Some(memarg),
                _ => None,
            }
        };
    }
    any_of! {
        I32Load I32Load8S I32Load8U I32Load16S I32Load16U F32Load F64Load
        I64Load I64Load8S I64Load8U I64Load16S I64Load16U I64Load32S I64Load32U
        I32Store I32Store8 I32Store16 I64Store I64Store8 I64Store16 I64Store32 F32Store F64Store
    }
}

/// Gives no arity to a call, a branch or a block's edge, so each ends what is known.
struct Unknown;

impl ModuleArity for Unknown {
    fn sub_type_at(&self, _: u32) -> Option<&SubType> {
        None
    }

    fn tag_type_arity(&self, _: u32) -> Option<(u32, u32)> {
        None
    }

    fn type_index_of_function(&self, _: u32) -> Option<u32> {
        None
    }

    fn func_type_of_cont_type(&self, _: &ContType) -> Option<&FuncType> {
        None
    }

    fn sub_type_of_ref_type(&self, _: &RefType) -> Option<&SubType> {
        None
    }

    fn control_stack_height(&self) -> u32 {
        0
    }

    fn label_block(&self, _: u32) -> Option<(BlockType, FrameKind)> {
        None
    }

    fn block_type_arity(&self, _: BlockType) -> Option<(u32, u32)> {
        None
    }
}
