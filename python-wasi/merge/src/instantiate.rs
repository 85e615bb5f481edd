//! Instantiates one core module symbolically: binds its imports, evaluates its initialisers and applies its segments.
//!
//! Invariant: afterwards the `Program` holds what a real instantiation would have left. The component has been
//! validated, so every import exists and every index is in range.

use std::collections::HashMap;

use wasm_encoder::Instruction::{self, F32Const, F64Const, I32Const, I64Const, V128Const};
use wasmparser::{
    ConstExpr, Data, DataKind, Element, ElementItems, ElementKind, ExternalKind, Import, KnownCustom, Name,
    NameSectionReader, Operator, Parser, Payload, RefType, TypeRef,
};

use crate::error::{MergeError, Result, unsupported};
use crate::program::{Exports, Extern, Func, FuncId, Global, Origin, Program, Scope};

const PAGE_SIZE: u64 = 65_536;
/// The largest table that wasmtime initialises lazily.
const MAX_TABLE_SIZE: u64 = 1 << 20;

/// Adds an instance of `module`, the component's module number `index`, to `program`.
pub(crate) fn instantiate<'a>(
    program: &mut Program<'a>,
    index: u32,
    module: &'a [u8],
    args: &HashMap<&str, &Exports<'a>>,
) -> Result<Exports<'a>> {
    let mut instance = Instance { program, scope: Scope::default() };
    let mut exports = Exports::new();
    let mut declared = Vec::new().into_iter();
    let mut bodies = 0;
    let mut names = None;
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::TypeSection(section) => {
                for ty in section.into_iter_err_on_gc_types() {
                    instance.scope.types.push(instance.program.intern(ty?));
                }
            }
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import?;
                    instance.import(import, args[import.module][import.name]);
                }
            }
            Payload::FunctionSection(section) => {
                let types = section.into_iter().map(|ty| Ok(instance.scope.types[ty? as usize]));
                declared = types.collect::<Result<Vec<_>>>()?.into_iter();
                // Exports and segments name these functions before their bodies arrive.
                let first = instance.program.funcs.len();
                instance.scope.funcs.extend(first..first + declared.len());
            }
            Payload::CodeSectionEntry(body) => {
                let origin = Origin::Defined { scope: instance.program.scopes.len(), body };
                instance.program.funcs.push(Func { name: None, ty: declared.next(), origin });
                bodies += 1;
            }
            Payload::TableSection(section) => {
                for table in section {
                    instance.table(table?.ty)?;
                }
            }
            Payload::MemorySection(section) => {
                for memory in section {
                    if instance.program.memory.replace(memory?).is_some() {
                        return Err(unsupported("more than one memory"));
                    }
                }
            }
            Payload::GlobalSection(section) => {
                for global in section {
                    let global = global?;
                    let initial = instance.evaluate(&global.init_expr)?;
                    instance.scope.globals.push(instance.program.globals.len());
                    instance.program.globals.push(Global { ty: global.ty, initial });
                }
            }
            Payload::ExportSection(section) => {
                for export in section {
                    let export = export?;
                    let item = instance.item(export.kind, export.index as usize)?;
                    match (export.name, item) {
                        ("__stack_pointer", Extern::Global(global)) => instance.program.stack_pointer = Some(global),
                        ("__indirect_function_table", Extern::Table(table)) => {
                            instance.program.function_table = Some(table)
                        }
                        _ => {}
                    }
                    exports.insert(export.name, item);
                }
            }
            Payload::ElementSection(section) => {
                for element in section {
                    instance.element(element?)?;
                }
            }
            Payload::DataSection(section) => {
                for data in section {
                    instance.data(data?)?;
                }
            }
            Payload::CustomSection(section) => {
                if let KnownCustom::Name(section) = section.as_known() {
                    names = Some(section);
                }
            }
            Payload::StartSection { .. } => return Err(MergeError::StartFunction { module: index }),
            Payload::Version { .. }
            | Payload::DataCountSection { .. }
            | Payload::CodeSectionStart { .. }
            | Payload::End(_) => {}
            other => return Err(unsupported(format!("the core section {other:?}"))),
        }
    }
    if let Some(names) = names {
        instance.name_funcs(names, bodies)?;
    }
    instance.program.scopes.push(instance.scope);
    Ok(exports)
}

struct Instance<'p, 'a> {
    program: &'p mut Program<'a>,
    scope: Scope,
}

impl<'a> Instance<'_, 'a> {
    fn import(&mut self, import: Import, item: Extern) {
        match item {
            Extern::Func(func) => {
                if let TypeRef::Func(ty) = import.ty {
                    self.program.funcs[func].ty = Some(self.scope.types[ty as usize]);
                }
                self.scope.funcs.push(func);
            }
            Extern::Global(global) => self.scope.globals.push(global),
            Extern::Table(table) => self.scope.tables.push(table),
            Extern::Memory => {}
        }
    }

    fn item(&self, kind: ExternalKind, index: usize) -> Result<Extern> {
        match kind {
            ExternalKind::Func => Ok(Extern::Func(self.scope.funcs[index])),
            ExternalKind::Global => Ok(Extern::Global(self.scope.globals[index])),
            ExternalKind::Table => Ok(Extern::Table(self.scope.tables[index])),
            ExternalKind::Memory => Ok(Extern::Memory),
            other => Err(unsupported(format!("a core export of kind {other:?}"))),
        }
    }

    fn table(&mut self, ty: wasmparser::TableType) -> Result<()> {
        if ty.element_type != RefType::FUNCREF || ty.initial > MAX_TABLE_SIZE {
            return Err(unsupported(format!("a table of {} {} slots", ty.initial, ty.element_type)));
        }
        self.scope.tables.push(self.program.tables.len());
        self.program.tables.push(vec![None; ty.initial as usize]);
        Ok(())
    }

    /// Other segments than active ones matter only to instructions that `body` refuses.
    fn element(&mut self, element: Element) -> Result<()> {
        let ElementKind::Active { table_index, offset_expr } = element.kind else { return Ok(()) };
        let funcs: Vec<_> = match element.items {
            ElementItems::Functions(items) => {
                items.into_iter().map(|func| Ok(Some(self.scope.funcs[func? as usize]))).collect::<Result<_>>()?
            }
            ElementItems::Expressions(_, items) => {
                items.into_iter().map(|expr| self.reference(&expr?)).collect::<Result<_>>()?
            }
        };
        let table = self.scope.tables[table_index.unwrap_or(0) as usize];
        let size = self.program.tables[table].len() as u64;
        let start = self.offset(&offset_expr, funcs.len(), "table", size)? as usize;
        self.program.tables[table][start..start + funcs.len()].copy_from_slice(&funcs);
        Ok(())
    }

    fn data(&mut self, data: Data<'a>) -> Result<()> {
        let DataKind::Active { offset_expr, .. } = data.kind else { return Ok(()) };
        let size = self.program.memory.map_or(0, |memory| memory.initial * PAGE_SIZE);
        let address = self.offset(&offset_expr, data.data.len(), "memory", size)?;
        self.program.data.push((address, data.data));
        Ok(())
    }

    /// Where a segment of `len` items starts, provided that it fits in `size`.
    fn offset(&self, expr: &ConstExpr, len: usize, space: &'static str, size: u64) -> Result<u32> {
        let I32Const(start) = self.evaluate(expr)? else {
            return Err(unsupported("a segment offset that is not an i32"));
        };
        let start = start.cast_unsigned();
        let end = u64::from(start) + len as u64;
        if end > size {
            return Err(MergeError::SegmentOutOfBounds { space, end, size });
        }
        Ok(start)
    }

    fn reference(&self, expr: &ConstExpr) -> Result<Option<FuncId>> {
        match expr.get_operators_reader().read()? {
            Operator::RefFunc { function_index } => Ok(Some(self.scope.funcs[function_index as usize])),
            Operator::RefNull { .. } => Ok(None),
            other => Err(unsupported(format!("{other:?} in an element segment"))),
        }
    }

    /// The linker's only arithmetic is adding to a base address.
    fn evaluate(&self, expr: &ConstExpr) -> Result<Instruction<'static>> {
        let mut stack = Vec::new();
        for op in expr.get_operators_reader() {
            let value = match op? {
                Operator::I32Const { value } => I32Const(value),
                Operator::I64Const { value } => I64Const(value),
                Operator::F32Const { value } => F32Const(value.into()),
                Operator::F64Const { value } => F64Const(value.into()),
                Operator::V128Const { value } => V128Const(value.i128()),
                Operator::GlobalGet { global_index } => {
                    self.program.globals[self.scope.globals[global_index as usize]].initial.clone()
                }
                Operator::End => break,
                op => match (op, stack.pop(), stack.pop()) {
                    (Operator::I32Add, Some(I32Const(right)), Some(I32Const(left))) => {
                        I32Const(left.wrapping_add(right))
                    }
                    (op, ..) => return Err(unsupported(format!("{op:?} in a constant expression"))),
                },
            };
            stack.push(value);
        }
        Ok(stack.pop().expect("a valid constant expression leaves a value"))
    }

    /// Names the instance's own functions, which are the last `defined` in its scope.
    fn name_funcs(&mut self, section: NameSectionReader<'a>, defined: usize) -> Result<()> {
        let own = self.scope.funcs.len() - defined..self.scope.funcs.len();
        for subsection in section {
            let Name::Function(names) = subsection? else { continue };
            for naming in names {
                let naming = naming?;
                if own.contains(&(naming.index as usize)) {
                    self.program.funcs[self.scope.funcs[naming.index as usize]].name = Some(naming.name);
                }
            }
        }
        Ok(())
    }
}
