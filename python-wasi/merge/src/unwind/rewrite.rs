//! Writes a library again, with its `invoke_*` imports defined and a test after each call that may unwind.

use std::convert::Infallible;

use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    BlockType, CodeSection, EntityType, ExportSection, Function, FunctionSection, GlobalType, ImportSection,
    InstructionSink, MemArg, Module, TypeSection, ValType,
};
use wasmparser::{FunctionBody, Operator, Parser, TypeRef};

use super::library::Library;
use super::{Unwinder, is_invoke};

type Result<T = ()> = std::result::Result<T, Error>;

const FLAG: (&str, &str) = ("GOT.mem", "__THREW__");
const STACK_POINTER: (&str, &str) = ("env", "__stack_pointer");
/// Ends the run.
const ESCAPED: &str = "pysolate_escaped";

/// The output has the input's other imports, those that it adds, the input's functions, and then the `invoke_*`.
struct Rewriter<'a> {
    unwinder: &'a Unwinder,
    library: &'a Library<'a>,
    /// For each of the input's functions, whether it may unwind. It is empty if the library takes no part.
    unwinds: Vec<bool>,
    invokes: Vec<u32>,
    /// The new index of each of the input's functions.
    funcs: Vec<u32>,
    added_globals: Vec<(&'static str, &'static str)>,
    imports_escaped: bool,
    flag: u32,
    stack_pointer: u32,
    escaped: u32,
    /// The function whose body comes next.
    func: u32,
}

pub(super) fn rewrite(
    unwinder: &Unwinder,
    library: &Library,
    unwinds: Option<Vec<bool>>,
    bytes: &[u8],
) -> Result<Vec<u8>> {
    let (takes_part, imported) = (unwinds.is_some(), library.imported_funcs.len() as u32);
    let (invokes, kept): (Vec<u32>, Vec<u32>) =
        (0..imported).partition(|&func| is_invoke(library.imported_funcs[func as usize].name));
    let imports_escaped = takes_part && library.exported_func(ESCAPED).is_none();
    let added = imports_escaped.then_some(None);
    let order =
        kept.iter().copied().map(Some).chain(added).chain((imported..library.func_types.len() as u32).map(Some));
    let mut funcs = vec![0; library.func_types.len()];
    for (new, old) in (0..).zip(order.chain(invokes.iter().copied().map(Some))) {
        old.into_iter().for_each(|old| funcs[old as usize] = new);
    }
    let escaped = library.exported_func(ESCAPED).map_or(kept.len() as u32, |func| funcs[func as usize]);

    let mut globals: Vec<_> = library.imported_globals.iter().map(|import| (import.module, import.name)).collect();
    let added_globals: Vec<_> =
        [FLAG, STACK_POINTER].into_iter().filter(|it| takes_part && !globals.contains(it)).collect();
    globals.extend(&added_globals);
    let [flag, stack_pointer] =
        [FLAG, STACK_POINTER].map(|name| globals.iter().position(|it| *it == name).unwrap_or_default() as u32);

    let (unwinds, mut module) = (unwinds.unwrap_or_default(), Module::new());
    Rewriter {
        unwinder,
        library,
        unwinds,
        invokes,
        funcs,
        added_globals,
        imports_escaped,
        flag,
        stack_pointer,
        escaped,
        func: imported,
    }
    .parse_core_module(&mut module, Parser::new(0), bytes)?;
    Ok(module.finish())
}

impl Rewriter<'_> {
    fn signature(&mut self, func: u32) -> Result<(Vec<ValType>, Vec<ValType>)> {
        let ty = &self.library.types[self.library.func_types[func as usize] as usize];
        Ok((self.val_types(ty.params().to_vec())?, self.val_types(ty.results().to_vec())?))
    }

    fn read_flag<'c, 'o>(&self, code: &'c mut InstructionSink<'o>) -> &'c mut InstructionSink<'o> {
        code.global_get(self.flag).i32_load(MemArg { offset: 0, align: 2, memory_index: 0 })
    }

    fn import_name(&self, func: u32) -> &str {
        self.library.imported_funcs.get(func as usize).map_or("", |import| import.name)
    }

    /// Calls its first argument with the others. Frames that unwind do not give their stack back, so this does.
    fn invoke(&mut self, func: u32, callee_type: u32) -> Result<Function> {
        let saved = self.signature(func)?.0.len() as u32;
        let mut body = Function::new([(1, ValType::I32)]);
        let mut code = body.instructions();
        code.global_get(self.stack_pointer).local_set(saved);
        (1..saved).for_each(|param| _ = code.local_get(param));
        code.local_get(0).call_indirect(0, callee_type).local_get(saved).global_set(self.stack_pointer).end();
        Ok(body)
    }

    /// The inner of two new blocks stands for the function's own label. Unwinding leaves the outer one.
    fn with_tests(&mut self, func: u32, input: &FunctionBody) -> Result<Function> {
        let ops = input.get_operators_reader()?.into_iter().collect::<std::result::Result<Vec<_>, _>>()?;
        let calls = |op: &Operator, name| matches!(op, Operator::Call { function_index } if self.import_name(*function_index) == name);
        let sets_jumps = ops.iter().any(|op| calls(op, "__wasm_setjmp"));
        let result = self.signature(func)?.1.pop();
        let mut body = self.new_function_with_parsed_locals(input)?;
        if self.library.entries.contains(&func) && self.funcs[func as usize] != self.escaped {
            self.read_flag(&mut body.instructions()).if_(BlockType::Empty).call(self.escaped).end();
        }
        body.instructions().block(BlockType::Empty).block(result.map_or(BlockType::Empty, BlockType::Result));
        let mut depth = 1;
        for op in ops {
            body.instruction(&self.instruction(op.clone())?);
            let mut code = body.instructions();
            match op {
                Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => depth += 1,
                Operator::End => depth -= 1,
                // The compiler passes a `longjmp` on only in files that use one.
                Operator::Call { function_index } if sets_jumps && is_invoke(self.import_name(function_index)) => {}
                Operator::Call { function_index } if is_invoke(self.import_name(function_index)) => {
                    self.read_flag(&mut code).i32_const(1).i32_gt_u().br_if(depth);
                }
                Operator::Call { function_index } if !self.unwinds[function_index as usize] => {}
                Operator::Call { .. } | Operator::CallIndirect { .. } => _ = self.read_flag(&mut code).br_if(depth),
                _ => {}
            }
        }
        let mut code = body.instructions();
        code.return_().end();
        match result {
            Some(ValType::I32) => code.i32_const(0),
            Some(ValType::I64) => code.i64_const(0),
            Some(ValType::F32) => code.f32_const(0.0.into()),
            Some(ValType::F64) => code.f64_const(0.0.into()),
            Some(ValType::V128) => code.v128_const(0),
            Some(ValType::Ref(ty)) => code.ref_null(ty.heap_type),
            None => &mut code,
        }
        .end();
        Ok(body)
    }
}

impl Reencode for Rewriter<'_> {
    type Error = Infallible;

    fn function_index(&mut self, func: u32) -> Result<u32> {
        Ok(self.funcs[func as usize])
    }

    fn global_index(&mut self, global: u32) -> Result<u32> {
        let is_imported = (global as usize) < self.library.imported_globals.len();
        Ok(if is_imported { global } else { global + self.added_globals.len() as u32 })
    }

    /// Appends the type that each `invoke_*` calls, and then that of [`ESCAPED`].
    fn parse_type_section(&mut self, types: &mut TypeSection, section: wasmparser::TypeSectionReader) -> Result {
        utils::parse_type_section(self, types, section)?;
        for func in self.invokes.clone() {
            let (params, results) = self.signature(func)?;
            types.ty().function(params.into_iter().skip(1).collect::<Vec<_>>(), results);
        }
        types.ty().function([], []);
        Ok(())
    }

    fn parse_import_section(
        &mut self,
        imports: &mut ImportSection,
        section: wasmparser::ImportSectionReader,
    ) -> Result {
        for import in section.into_imports() {
            let import = import?;
            if !(matches!(import.ty, TypeRef::Func(_)) && is_invoke(import.name)) {
                imports.import(import.module, &self.unwinder.symbol(import.name), self.entity_type(import.ty)?);
            }
        }
        if self.imports_escaped {
            let ty = (self.library.types.len() + self.invokes.len()) as u32;
            imports.import("env", &self.unwinder.symbol(ESCAPED), EntityType::Function(ty));
        }
        for (module, name) in &self.added_globals {
            let ty = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
            imports.import(module, &self.unwinder.symbol(name), ty);
        }
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        funcs: &mut FunctionSection,
        section: wasmparser::FunctionSectionReader,
    ) -> Result {
        utils::parse_function_section(self, funcs, section)?;
        self.invokes.iter().for_each(|&func| _ = funcs.function(self.library.func_types[func as usize]));
        Ok(())
    }

    fn parse_export(&mut self, exports: &mut ExportSection, export: wasmparser::Export) -> Result {
        let index = self.external_index(export.kind, export.index)?;
        exports.export(&self.unwinder.symbol(export.name), self.export_kind(export.kind)?, index);
        Ok(())
    }

    fn parse_code_section(&mut self, code: &mut CodeSection, section: wasmparser::CodeSectionReader) -> Result {
        utils::parse_code_section(self, code, section)?;
        for (callee_type, func) in (self.library.types.len() as u32..).zip(self.invokes.clone()) {
            code.function(&self.invoke(func, callee_type)?);
        }
        Ok(())
    }

    fn parse_function_body(&mut self, code: &mut CodeSection, body: FunctionBody) -> Result {
        let func = self.func;
        self.func += 1;
        if self.unwinds.get(func as usize) != Some(&true) {
            return utils::parse_function_body(self, code, body);
        }
        code.function(&self.with_tests(func, &body)?);
        Ok(())
    }
}
