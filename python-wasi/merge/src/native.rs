//! Links `native.wat` into a guest that imports its functions, in place of those and of some of the guest's own.
//!
//! Invariant: each name that the module uses means exactly one function, or the guest is refused.

use std::collections::HashMap;

use wasm_encoder::Instruction;
use wasmparser::{GlobalType, Parser, Payload, ValType};

use crate::error::{Result, unsupported};
use crate::instantiate::instantiate;
use crate::program::{Canonical, Exports, Extern, Func, FuncId, Global, Origin, Program};

const MODULE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/native.wasm"));
/// The export that a thread starts in. It replaces nothing.
const ENTER: &str = "enter";

pub(crate) fn link(program: &mut Program<'_>) -> Result<()> {
    if program.funcs.iter().all(|func| func.name != Some("new-stack")) {
        return Ok(());
    }
    let (Some(stack_pointer), Some(table)) = (program.stack_pointer, program.function_table) else {
        return Err(unsupported("threads, but no exported stack pointer and table"));
    };
    let replaceable = program.funcs.len();
    let slot = Instruction::I32Const(program.tables[table].len() as i32);
    program
        .globals
        .push(Global { ty: GlobalType { content_type: ValType::I32, mutable: false, shared: false }, initial: slot });
    let enter = Extern::Global(program.globals.len() - 1);

    let mut imports: HashMap<&str, Exports<'_>> = HashMap::new();
    for payload in Parser::new(0).parse_all(MODULE) {
        let Payload::ImportSection(section) = payload? else { continue };
        for import in section.into_imports() {
            let import = import?;
            let item = match (import.module, import.name) {
                ("env", "memory") => Extern::Memory,
                ("env", "stack_pointer") => Extern::Global(stack_pointer),
                ("env", _) => enter,
                ("thread", "new") => builtin(program, Canonical::ThreadNew, true),
                ("thread", "index") => builtin(program, Canonical::ThreadIndex, false),
                ("thread", _) => builtin(program, Canonical::ThreadSwitch, false),
                ("host", name) => Extern::Func(find_lowered(program, name)?),
                (_, name) => {
                    // A copy, which stays as it is when the function is replaced.
                    let original = program.funcs[find(program, replaceable, name)?].clone();
                    program.funcs.push(original);
                    Extern::Func(program.funcs.len() - 1)
                }
            };
            imports.entry(import.module).or_default().insert(import.name, item);
        }
    }

    let arguments = imports.iter().map(|(module, items)| (*module, items)).collect();
    for (name, item) in instantiate(program, u32::MAX, MODULE, &arguments)? {
        let Extern::Func(func) = item else { continue };
        if name == ENTER {
            program.tables[table].push(Some(func));
        } else if let Some(name) = name.strip_prefix("indirect ") {
            let replaced = Some(find(program, replaceable, name)?);
            program.tables[table].iter_mut().filter(|slot| **slot == replaced).for_each(|slot| *slot = Some(func));
        } else {
            let replaced = find(program, replaceable, name)?;
            program.funcs[replaced] = Func { name: Some(name), ..program.funcs[func].clone() };
        }
    }
    Ok(())
}

fn builtin(program: &mut Program<'_>, definition: Canonical, late: bool) -> Extern {
    program.funcs.push(Func { name: None, ty: None, origin: Origin::Canonical { definition, late } });
    Extern::Func(program.funcs.len() - 1)
}

/// The function of this name, among the first `count`.
fn find(program: &Program<'_>, count: usize, name: &str) -> Result<FuncId> {
    let mut found = (0..count).filter(|&func| program.funcs[func].name == Some(name));
    match (found.next(), found.next()) {
        (Some(func), None) => Ok(func),
        _ => Err(unsupported(format!("no function named {name}, or several"))),
    }
}

/// The component's import of this name. One that needs the memory has its interface's name in front.
fn find_lowered(program: &Program<'_>, name: &str) -> Result<FuncId> {
    let is_named = |own: &str| own == name || own.split_once("@0.1.0-").is_some_and(|(_, own)| own == name);
    let is_it = |func: &Func<'_>| matches!(func.origin, Origin::Canonical { .. }) && func.name.is_some_and(is_named);
    program.funcs.iter().position(is_it).ok_or_else(|| unsupported(format!("no import named {name}")))
}
