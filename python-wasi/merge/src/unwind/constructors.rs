//! Has an extension module's static constructors run when it is first imported, as `dlopen` would.
//!
//! The linker would run them before the interpreter starts, and some of them call it.

use std::convert::Infallible;

use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{CodeSection, ConstExpr, ExportSection, GlobalSection, GlobalType, Module, SectionId, ValType};
use wasmparser::{Export, FunctionBody, GlobalSectionReader, Parser};

use super::library::Library;

type Result<T = ()> = std::result::Result<T, Error>;

pub(super) const CONSTRUCTORS: &str = "__wasm_call_ctors";

struct Deferrer {
    constructors: u32,
    entries: Vec<u32>,
    /// The global that is added, which says whether they have run.
    have_run: u32,
    is_added: bool,
    /// The function whose body comes next.
    func: u32,
}

/// A library that is no module, or has no constructors, stays as it is.
pub(super) fn defer(library: &Library, bytes: &[u8]) -> Result<Vec<u8>> {
    let entries = library.exports.iter().filter(|export| export.name.starts_with("PyInit_"));
    let entries: Vec<_> = entries.map(|export| export.index).collect();
    let Some(constructors) = library.exported_func(CONSTRUCTORS).filter(|_| !entries.is_empty()) else {
        return Ok(bytes.into());
    };
    let (have_run, func) = (library.imported_globals.len() as u32, library.imported_funcs.len() as u32);
    let mut module = Module::new();
    Deferrer { constructors, entries, have_run, is_added: false, func }.parse_core_module(
        &mut module,
        Parser::new(0),
        bytes,
    )?;
    Ok(module.finish())
}

impl Deferrer {
    fn add_global(&mut self, globals: &mut GlobalSection) {
        (self.have_run, self.is_added) = (self.have_run + globals.len(), true);
        globals.global(GlobalType { val_type: ValType::I32, mutable: true, shared: false }, &ConstExpr::i32_const(0));
    }
}

impl Reencode for Deferrer {
    type Error = Infallible;

    fn parse_global_section(&mut self, globals: &mut GlobalSection, section: GlobalSectionReader) -> Result {
        utils::parse_global_section(self, globals, section).map(|()| self.add_global(globals))
    }

    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        _: Option<SectionId>,
        next: Option<SectionId>,
    ) -> Result {
        if next == Some(SectionId::Export) && !self.is_added {
            let mut globals = GlobalSection::new();
            self.add_global(&mut globals);
            module.section(&globals);
        }
        Ok(())
    }

    fn parse_export(&mut self, exports: &mut ExportSection, export: Export) -> Result {
        if export.name == CONSTRUCTORS { Ok(()) } else { utils::parse_export(self, exports, export) }
    }

    fn parse_function_body(&mut self, code: &mut CodeSection, input: FunctionBody) -> Result {
        let mut body = self.new_function_with_parsed_locals(&input)?;
        if self.entries.contains(&self.func) {
            body.instructions().call(self.constructors);
        } else if self.func == self.constructors {
            body.instructions().global_get(self.have_run).br_if(0).i32_const(1).global_set(self.have_run);
        }
        self.func += 1;
        let ops = input.get_binary_reader_for_operators()?;
        code.function(body.raw(ops.clone().read_bytes(ops.bytes_remaining())?.iter().copied()));
        Ok(())
    }
}
