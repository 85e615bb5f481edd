//! What a shared library imports, exports and calls, and so which of its functions may unwind.

use std::collections::HashSet;

use wasmparser::{
    ElementItems, Export, ExternalKind, FuncType, FunctionBody, Import, Operator, Parser, Payload, TypeRef,
};

use crate::error::MergeError;

type Result<T, E = MergeError> = std::result::Result<T, E>;

/// The support library's functions that start unwinding.
const STARTERS: [&str; 3] = ["_Unwind_RaiseException", "__resumeException", "emscripten_longjmp"];

#[derive(Default)]
pub(super) struct Library<'a> {
    pub types: Vec<FuncType>,
    /// The type of each function, with the imported ones first.
    pub func_types: Vec<u32>,
    pub imported_funcs: Vec<Import<'a>>,
    pub imported_globals: Vec<Import<'a>>,
    pub exports: Vec<Export<'a>>,
    /// The functions that other libraries can call.
    pub entries: HashSet<u32>,
    bodies: Vec<FunctionBody<'a>>,
}

impl<'a> Library<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut library = Self::default();
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::TypeSection(types) => {
                    library.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?;
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        match import.ty {
                            TypeRef::Func(ty) => {
                                library.func_types.push(ty);
                                library.imported_funcs.push(import);
                            }
                            TypeRef::Global(_) => library.imported_globals.push(import),
                            _ => {}
                        }
                    }
                }
                Payload::FunctionSection(types) => {
                    library.func_types.extend(types.into_iter().collect::<Result<Vec<_>, _>>()?);
                }
                Payload::ExportSection(exports) => library.exports = exports.into_iter().collect::<Result<_, _>>()?,
                Payload::ElementSection(segments) => {
                    for segment in segments {
                        if let ElementItems::Functions(funcs) = segment?.items {
                            library.entries.extend(funcs.into_iter().collect::<Result<Vec<_>, _>>()?);
                        }
                    }
                }
                Payload::CodeSectionEntry(body) => library.bodies.push(body),
                _ => {}
            }
        }
        let exported = library.exports.iter().filter(|export| export.kind == ExternalKind::Func);
        library.entries.extend(exported.map(|export| export.index));
        Ok(library)
    }

    pub fn exported_func(&self, name: &str) -> Option<u32> {
        let is_it = |export: &&Export| export.kind == ExternalKind::Func && export.name == name;
        self.exports.iter().find(is_it).map(|export| export.index)
    }

    /// For each function, whether it may return in the middle of unwinding, as any call through a pointer may.
    pub fn unwinding(&self, import_unwinds: impl Fn(&str) -> bool) -> Result<Vec<bool>> {
        let imports = (0..).zip(&self.imported_funcs).filter(|(_, import)| import_unwinds(import.name));
        let starters = STARTERS.iter().filter_map(|name| self.exported_func(name));
        let mut pending: Vec<u32> = imports.map(|(func, _)| func).chain(starters).collect();
        let mut callers = vec![Vec::new(); self.func_types.len()];
        for (func, body) in (self.imported_funcs.len() as u32..).zip(&self.bodies) {
            for op in body.get_operators_reader()? {
                match op? {
                    Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                        callers[function_index as usize].push(func);
                    }
                    Operator::CallIndirect { .. } | Operator::ReturnCallIndirect { .. } => pending.push(func),
                    _ => {}
                }
            }
        }
        let mut unwinds = vec![false; callers.len()];
        while let Some(func) = pending.pop() {
            unwinds[func as usize] = true;
            pending.append(&mut callers[func as usize]);
        }
        Ok(unwinds)
    }
}
