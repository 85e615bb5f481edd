//! Merges the dynamically linked core modules of a pre-initialised component into one.
//!
//! wasmtime fills a table that modules share on every instantiation. A table that one module both defines and fills
//! is lazy, calls within a module are direct, and addresses that were imported become constants.
//!
//! The passes, in order:
//!
//! 1. `outline` reads the component, and `instantiate` links each of its modules into one `Program`. `native` adds
//!    a module of our own.
//! 2. `calls` finds where forwarding stubs and constant table indices lead.
//! 3. `reach` finds the code that can run, and so the globals that can change. On the way, `body` lists the places in
//!    it that change, with those that `offsets` and `patches` ask for.
//! 4. `steps` chooses where the code counts, so that the Host can interrupt it.
//! 5. `image` makes the writes to memory that the program asked for.
//! 6. `emit_code`, `emit_module` and `emit_component` write the result.
//!
//! Apart from those, [`Unwinder`] prepares extension modules for linking.
//!
//! Invariant: the output has the input's imports, exports and behaviour, or the input is refused. Only the ticks, the
//! patch, that module, those writes and some traps differ; see [`merge`]. Checked by `tests/merge`.

mod body;
mod calls;
mod emit_code;
mod emit_component;
mod emit_module;
mod error;
mod image;
mod instantiate;
mod native;
mod offsets;
mod outline;
mod patches;
mod program;
mod reach;
mod steps;
mod unwind;

pub use error::MergeError;
pub use unwind::Unwinder;
use wasmparser::{BinaryReaderError, FuncType, ValType, Validator, WasmFeatures};

/// The proposals whose every index-bearing instruction `body` knows. Extend the two together.
const UNDERSTOOD: WasmFeatures = WasmFeatures::WASM2
    .union(WasmFeatures::COMPONENT_MODEL)
    .union(WasmFeatures::EXTENDED_CONST)
    .union(WasmFeatures::RELAXED_SIMD)
    .union(WasmFeatures::TAIL_CALL)
    .union(WasmFeatures::WIDE_ARITHMETIC);

/// Returns an equivalent component whose code is in one core module, and which calls its `tick` import for as long as
/// it runs.
///
/// A lowered import that needs the memory cannot exist before the module that defines the memory. Such imports are
/// called through slots appended to the table, which a second module, without code, fills.
///
/// Function names are kept; the modules' other custom sections are not. These can be told apart from the input:
///
/// - Forwarding stubs leave no frame in a backtrace.
/// - A call through a constant table index that must trap does so as `unreachable`.
/// - An address that wraps around into the first 16 KiB of memory may trap.
/// - A wild function pointer just past the table's end reaches an appended slot, so it calls one of the component's
///   own imports if the signatures happen to match.
///
/// # Errors
///
/// Refuses invalid input and anything whose effect is not known statically, such as a start function or reachable
/// code that changes a table.
pub fn merge(component: &[u8]) -> Result<Vec<u8>, MergeError> {
    if !wasmparser::Parser::is_component(component) {
        return Err(MergeError::NotAComponent);
    }
    validate(component, UNDERSTOOD)?;
    let (outline, mut program) = outline::read(component)?;
    native::link(&mut program)?;
    let tick = steps::find_tick(&program)?;
    let weigh = program.intern(FuncType::new([ValType::I32], [ValType::I32]));
    let calls = calls::Calls::resolve(&program)?;
    let reach = reach::Reach::compute(&program, &calls, &outline, tick)?;
    let layout = emit_code::Layout::new(&program, &calls, &reach);
    let module = emit_module::emit(&program, &reach, &layout, &layout.code(tick, weigh)?)?;
    let merged = emit_component::emit(&outline, &program, &reach, &module)?;
    validate(&merged, UNDERSTOOD | WasmFeatures::CM_THREADING).map_err(MergeError::InvalidOutput)?;
    Ok(merged)
}

fn validate(component: &[u8], features: WasmFeatures) -> Result<(), BinaryReaderError> {
    Validator::new_with_features(features).validate_all(component).map(drop)
}
