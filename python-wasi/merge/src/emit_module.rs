//! Writes the merged core module, and the fix-up module that fills its last table slots.
//!
//! Invariant: the merged module defines its own memory and table, and fills them with active segments at constant
//! offsets. wasmtime needs exactly that for a copy-on-write image and a lazy table.

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{
    ConstExpr, DataSection, ElementSection, Elements, Encode, EntityType, ExportKind, ExportSection, GlobalSection,
    GlobalType, ImportSection, MemorySection, Module, NameMap, NameSection, RefType, TableSection, TableType,
    TypeSection, ValType,
};

use crate::emit_code::{Code, Layout};
use crate::error::Result;
use crate::image;
use crate::program::{FuncId, Program};
use crate::reach::Reach;
use crate::steps::STEPS_PER_TICK;

/// The module name under which both modules import everything.
pub(crate) const IMPORTS: &str = "component";
pub(crate) const MEMORY: &str = "memory";
pub(crate) const TABLE: &str = "table";

/// The name under which a function is imported or exported.
pub(crate) fn link_name(func: FuncId) -> String {
    func.to_string()
}

pub(crate) struct Modules {
    pub merged: Module,
    /// Present if there are late canonical functions.
    pub fixup: Option<Module>,
}

pub(crate) fn emit(program: &Program, reach: &Reach, layout: &Layout, code: &Code) -> Result<Modules> {
    let emitter = Emitter { program, reach, layout };
    let fixup = if reach.late.is_empty() { None } else { Some(emitter.fixup()?) };
    Ok(Modules { merged: emitter.merged(code)?, fixup })
}

struct Emitter<'p> {
    program: &'p Program<'p>,
    reach: &'p Reach,
    layout: &'p Layout<'p>,
}

impl Emitter<'_> {
    fn merged(&self, code: &Code) -> Result<Module> {
        let mut module = Module::new();
        module.section(&self.types()?).section(&self.imports(&self.reach.imports)?);
        module.section(&code.signatures).section(TableSection::new().table(self.table_type()));

        let mut exports = ExportSection::new();
        exports.export(TABLE, ExportKind::Table, 0);
        if let Some(memory) = self.program.memory {
            module.section(MemorySection::new().memory(RoundtripReencoder.memory_type(memory)?));
            exports.export(MEMORY, ExportKind::Memory, 0);
        }
        for &func in &self.reach.exports {
            exports.export(&link_name(func), ExportKind::Func, self.layout.export(func));
        }

        module.section(&self.globals()?).section(&exports).section(&self.elements());
        module.section(&code.bodies).section(&self.data()?).section(&self.names());
        Ok(module)
    }

    fn fixup(&self) -> Result<Module> {
        let mut imports = self.imports(&self.reach.late)?;
        imports.import(IMPORTS, TABLE, self.table_type());
        let funcs = Elements::Functions((0..self.reach.late.len() as u32).collect());
        let mut elements = ElementSection::new();
        elements.active(None, &ConstExpr::i32_const(self.layout.first_late_slot()), funcs);
        let mut module = Module::new();
        module.section(&self.types()?).section(&imports).section(&elements);
        Ok(module)
    }

    fn table_type(&self) -> TableType {
        let size = (self.reach.slots(self.program).len() + self.reach.late.len()) as u64;
        // A fixed size lets Cranelift check bounds against a constant.
        TableType { element_type: RefType::FUNCREF, table64: false, minimum: size, maximum: Some(size), shared: false }
    }

    fn types(&self) -> Result<TypeSection> {
        let mut section = TypeSection::new();
        for ty in &self.program.types {
            section.ty().func_type(&RoundtripReencoder.func_type(ty.clone())?);
        }
        Ok(section)
    }

    fn imports(&self, funcs: &[FuncId]) -> Result<ImportSection> {
        let mut section = ImportSection::new();
        for &func in funcs {
            section.import(IMPORTS, &link_name(func), EntityType::Function(self.layout.ty(func)?));
        }
        Ok(section)
    }

    fn globals(&self) -> Result<GlobalSection> {
        let mut section = GlobalSection::new();
        for (global, _) in self.program.globals.iter().zip(&self.reach.written).filter(|(_, written)| **written) {
            let initial = ConstExpr::extended([global.initial.clone()]);
            section.global(RoundtripReencoder.global_type(global.ty)?, &initial);
        }
        let counter = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        section.global(counter, &ConstExpr::i32_const(STEPS_PER_TICK));
        Ok(section)
    }

    /// One segment for each run of filled slots, since a segment that contains a null is not lazy.
    fn elements(&self) -> ElementSection {
        let mut section = ElementSection::new();
        let mut start = 0;
        for run in self.reach.slots(self.program).split(Option::is_none) {
            if !run.is_empty() {
                let funcs = run.iter().flatten().map(|&func| self.layout.index(func)).collect();
                section.active(None, &ConstExpr::i32_const(start), Elements::Functions(funcs));
            }
            start += run.len() as i32 + 1;
        }
        section
    }

    fn data(&self) -> Result<DataSection> {
        const ACTIVE_IN_MEMORY_0: u8 = 0;
        let mut section = DataSection::new();
        let amended = image::amended(self.program)?;
        let amended =
            amended.as_ref().map(|segments| segments.iter().map(|(address, bytes)| (*address, &**bytes)).collect());
        for &(address, bytes) in amended.as_ref().unwrap_or(&self.program.data) {
            // `DataSection::active` would copy byte by byte in an unoptimised build.
            let mut segment = vec![ACTIVE_IN_MEMORY_0];
            ConstExpr::i32_const(address.cast_signed()).encode(&mut segment);
            bytes.encode(&mut segment);
            section.raw(&segment);
        }
        Ok(section)
    }

    fn names(&self) -> NameSection {
        let mut functions = NameMap::new();
        let code = self.reach.code.iter().map(|(func, _)| func);
        for &func in code.chain(&self.reach.imports).chain(&self.reach.late) {
            if let Some(name) = self.program.funcs[func].name {
                functions.append(self.layout.index(func), name);
            }
        }
        functions.append(self.layout.counter.refill, "refill");
        functions.append(self.layout.counter.weigh, "weigh");
        let mut section = NameSection::new();
        section.module("merged");
        section.functions(&functions);
        section
    }
}
