//! Writes the merged core module, and the fix-up module that fills its last table slots.
//!
//! Invariant: the merged module defines its own memory and table, and fills them with active segments at constant
//! offsets. wasmtime needs exactly that for a copy-on-write image and a lazy table.
//!
//! Its functions are the imports, then the reachable code, then one thunk for each late canonical function.

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, DataSection, ElementSection, Elements, Encode, EntityType, ExportKind,
    ExportSection, Function, FunctionSection, GlobalSection, ImportSection, MemorySection, Module, NameMap,
    NameSection, RefType, TableSection, TableType, TypeSection,
};

use crate::body::{Reference, Site};
use crate::calls::Calls;
use crate::error::{Result, unsupported};
use crate::image;
use crate::program::{FuncId, Origin, Program, TypeId};
use crate::reach::Reach;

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

pub(crate) fn emit(program: &Program, calls: &Calls, reach: &Reach) -> Result<Modules> {
    let code = reach.code.iter().map(|(func, _)| func);
    let order: Vec<FuncId> = reach.imports.iter().chain(code).chain(&reach.late).copied().collect();
    let mut funcs = vec![None; program.funcs.len()];
    for (index, &func) in (0..).zip(&order) {
        funcs[func] = Some(index);
    }
    let mut kept = 0..;
    let globals = reach.written.iter().map(|&written| if written { kept.next() } else { None }).collect();
    let emitter = Emitter { program, calls, reach, order, funcs, globals };
    let fixup = if reach.late.is_empty() { None } else { Some(emitter.fixup()?) };
    Ok(Modules { merged: emitter.merged()?, fixup })
}

struct Emitter<'p> {
    program: &'p Program<'p>,
    calls: &'p Calls,
    reach: &'p Reach,
    /// The merged module's function index space.
    order: Vec<FuncId>,
    /// The new index of each reachable function.
    funcs: Vec<Option<u32>>,
    /// The new index of each global, or `None` if it is folded into its readers.
    globals: Vec<Option<u32>>,
}

impl Emitter<'_> {
    fn merged(&self) -> Result<Module> {
        let mut module = Module::new();
        module.section(&self.types()?).section(&self.imports(&self.reach.imports)?);

        let mut functions = FunctionSection::new();
        for &func in &self.order[self.reach.imports.len()..] {
            functions.function(self.ty(func)?);
        }
        module.section(&functions).section(TableSection::new().table(self.table_type()));

        let mut exports = ExportSection::new();
        exports.export(TABLE, ExportKind::Table, 0);
        if let Some(memory) = self.program.memory {
            module.section(MemorySection::new().memory(RoundtripReencoder.memory_type(memory)?));
            exports.export(MEMORY, ExportKind::Memory, 0);
        }
        for &func in &self.reach.exports {
            exports.export(&link_name(func), ExportKind::Func, self.index(func));
        }

        module.section(&self.globals()?).section(&exports).section(&self.elements());
        module.section(&self.code()?).section(&self.data()?).section(&self.names());
        Ok(module)
    }

    fn fixup(&self) -> Result<Module> {
        let mut imports = self.imports(&self.reach.late)?;
        imports.import(IMPORTS, TABLE, self.table_type());
        let funcs = Elements::Functions((0..self.reach.late.len() as u32).collect());
        let mut elements = ElementSection::new();
        elements.active(None, &ConstExpr::i32_const(self.first_late_slot()), funcs);
        let mut module = Module::new();
        module.section(&self.types()?).section(&imports).section(&elements);
        Ok(module)
    }

    fn index(&self, func: FuncId) -> u32 {
        self.funcs[self.calls.target(func)].expect("only reachable functions are referred to")
    }

    fn ty(&self, func: FuncId) -> Result<TypeId> {
        self.program.funcs[func].ty.ok_or_else(|| unsupported("a canonical function used without any core module"))
    }

    fn first_late_slot(&self) -> i32 {
        self.reach.slots(self.program).len() as i32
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
            section.import(IMPORTS, &link_name(func), EntityType::Function(self.ty(func)?));
        }
        Ok(section)
    }

    fn globals(&self) -> Result<GlobalSection> {
        let mut section = GlobalSection::new();
        for (global, _) in self.program.globals.iter().zip(&self.globals).filter(|(_, index)| index.is_some()) {
            let initial = ConstExpr::extended([global.initial.instruction()]);
            section.global(RoundtripReencoder.global_type(global.ty)?, &initial);
        }
        Ok(section)
    }

    /// One segment for each run of filled slots, since a segment that contains a null is not lazy.
    fn elements(&self) -> ElementSection {
        let mut section = ElementSection::new();
        let mut start = 0;
        for run in self.reach.slots(self.program).split(Option::is_none) {
            if !run.is_empty() {
                let funcs = run.iter().flatten().map(|&func| self.index(func)).collect();
                section.active(None, &ConstExpr::i32_const(start), Elements::Functions(funcs));
            }
            start += run.len() as i32 + 1;
        }
        section
    }

    fn code(&self) -> Result<CodeSection> {
        let mut section = CodeSection::new();
        for (func, sites) in &self.reach.code {
            let Origin::Defined { body, .. } = &self.program.funcs[*func].origin else {
                unreachable!("only defined functions have sites")
            };
            section.raw(&self.relocate(body.as_bytes(), sites));
        }
        for (slot, &func) in (self.first_late_slot()..).zip(&self.reach.late) {
            let ty = self.ty(func)?;
            let mut thunk = Function::new([]);
            for param in 0..self.program.types[ty as usize].params().len() {
                thunk.instructions().local_get(param as u32);
            }
            thunk.instructions().i32_const(slot).call_indirect(0, ty).end();
            section.function(&thunk);
        }
        Ok(section)
    }

    fn relocate(&self, body: &[u8], sites: &[Site]) -> Vec<u8> {
        let mut out = Vec::with_capacity(body.len());
        let mut copied = 0;
        for site in sites {
            out.extend_from_slice(&body[copied..site.bytes.start]);
            self.encode(site.reference, &mut out);
            copied = site.bytes.end;
        }
        out.extend_from_slice(&body[copied..]);
        out
    }

    fn encode(&self, reference: Reference, out: &mut Vec<u8>) {
        use wasm_encoder::Instruction::*;
        let instruction = match reference {
            Reference::BlockType(ty) => return BlockType::FunctionType(ty).encode(out),
            Reference::Call { func, tail: false } => Call(self.index(func)),
            Reference::Call { func, tail: true } => ReturnCall(self.index(func)),
            Reference::CallIndirect { ty, tail: false, .. } => CallIndirect { type_index: ty, table_index: 0 },
            Reference::CallIndirect { ty, tail: true, .. } => ReturnCallIndirect { type_index: ty, table_index: 0 },
            Reference::Trap => Unreachable,
            Reference::GlobalSet(global) => GlobalSet(self.globals[global].expect("written globals are kept")),
            Reference::GlobalGet(global) => match self.globals[global] {
                Some(index) => GlobalGet(index),
                None => self.program.globals[global].initial.instruction(),
            },
        };
        instruction.encode(out);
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
        for (index, &func) in (0..).zip(&self.order) {
            if let Some(name) = self.program.funcs[func].name {
                functions.append(index, name);
            }
        }
        let mut section = NameSection::new();
        section.module("merged");
        section.functions(&functions);
        section
    }
}
