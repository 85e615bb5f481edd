//! Writes the component around the merged module.
//!
//! Invariant: everything is defined before its first use. The merged module is instantiated just before the first
//! item that needs one of its functions, and the fix-up module last of all.

use std::collections::HashMap;
use std::convert::Infallible;

use wasm_encoder::reencode::{self, Reencode, ReencodeComponent};
use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, Component, ComponentAliasSection, ComponentTypeSection,
    CoreTypeSection, ExportKind, InstanceSection, Module, ModuleArg, ModuleSection, ValType,
};

use crate::emit_module::{IMPORTS, MEMORY, Modules, TABLE, link_name};
use crate::error::Result;
use crate::outline::{Item, Outline};
use crate::program::{Canonical, FuncId, Options, Origin, Program};
use crate::reach::Reach;

/// Core instance 0 holds the merged module's imports.
const MERGED_INSTANCE: u32 = 1;

pub(crate) fn emit(outline: &Outline, program: &Program, reach: &Reach, modules: &Modules) -> Result<Vec<u8>> {
    let mut writer =
        Writer { outline, program, out: Component::new(), modules: 0, core_funcs: 0, exported: HashMap::new() };
    writer.items(&outline.before)?;

    let imports = writer.canonicals(&reach.imports);
    writer.instantiate(&modules.merged, &imports);
    if program.memory.is_some() {
        writer.alias_export(ExportKind::Memory, MEMORY);
    }
    for &func in &reach.exports {
        writer.alias_export(ExportKind::Func, &link_name(func));
        let index = writer.next_core_func();
        writer.exported.insert(func, index);
    }
    writer.items(&outline.after)?;

    if let Some(fixup) = &modules.fixup {
        writer.alias_export(ExportKind::Table, TABLE);
        let mut imports = writer.canonicals(&reach.late);
        imports.push((TABLE.to_owned(), ExportKind::Table, 0));
        writer.instantiate(fixup, &imports);
    }
    Ok(writer.out.finish())
}

/// A module's import: its name, and the kind and index of the core item that satisfies it.
type Argument = (String, ExportKind, u32);

struct Writer<'p> {
    outline: &'p Outline<'p>,
    program: &'p Program<'p>,
    out: Component,
    modules: u32,
    core_funcs: u32,
    /// The core function index of each of the merged module's exports.
    exported: HashMap<FuncId, u32>,
}

impl Writer<'_> {
    fn items(&mut self, items: &[Item]) -> Result<()> {
        for item in items {
            match item {
                Item::Verbatim(section) => self.out.section(section),
                Item::Alias(alias) => {
                    let alias = self.component_alias(alias.clone())?;
                    self.out.section(ComponentAliasSection::new().alias(alias))
                }
                Item::Types(types) => {
                    let mut section = ComponentTypeSection::new();
                    self.parse_component_type_section(&mut section, types.clone())?;
                    self.out.section(&section)
                }
                Item::Lift { func, ty, options } => {
                    let options = self.options(options);
                    self.out.section(CanonicalFunctionSection::new().lift(self.exported[func], *ty, options))
                }
            };
        }
        Ok(())
    }

    fn next_core_func(&mut self) -> u32 {
        self.core_funcs += 1;
        self.core_funcs - 1
    }

    fn canonicals(&mut self, funcs: &[FuncId]) -> Vec<Argument> {
        let mut section = CanonicalFunctionSection::new();
        let mut arguments = Vec::new();
        for &func in funcs {
            let Origin::Canonical { definition, .. } = &self.program.funcs[func].origin else {
                unreachable!("only canonical functions are imported")
            };
            match definition {
                Canonical::Lower { func, options } => section.lower(*func, self.options(options)),
                Canonical::ResourceNew(ty) => section.resource_new(*ty),
                Canonical::ResourceDrop(ty) => section.resource_drop(*ty),
                Canonical::ResourceRep(ty) => section.resource_rep(*ty),
                Canonical::ThreadNew => {
                    let mut start = CoreTypeSection::new();
                    start.ty().core().function([ValType::I32], []);
                    self.out.section(&start);
                    section.thread_new_indirect(self.outline.core_types, 0)
                }
                Canonical::ThreadIndex => section.thread_index(),
                Canonical::ThreadSwitch => section.thread_suspend_then_resume(false),
            };
            arguments.push((link_name(func), ExportKind::Func, self.next_core_func()));
        }
        self.out.section(&section);
        arguments
    }

    fn options(&self, options: &Options) -> Vec<CanonicalOption> {
        let memory = options.memory.then_some(CanonicalOption::Memory(0));
        let realloc = options.realloc.map(|func| CanonicalOption::Realloc(self.exported[&func]));
        let post_return = options.post_return.map(|func| CanonicalOption::PostReturn(self.exported[&func]));
        [options.encoding, memory, realloc, post_return].into_iter().flatten().collect()
    }

    /// Adds one module and two core instances: the module's arguments, then its own.
    fn instantiate(&mut self, module: &Module, arguments: &[Argument]) {
        let mut instances = InstanceSection::new();
        instances.export_items(arguments.iter().map(|(name, kind, index)| (name.as_str(), *kind, *index)));
        instances.instantiate(self.modules, [(IMPORTS, ModuleArg::Instance(2 * self.modules))]);
        self.out.section(&ModuleSection(module)).section(&instances);
        self.modules += 1;
    }

    fn alias_export(&mut self, kind: ExportKind, name: &str) {
        let alias = Alias::CoreInstanceExport { instance: MERGED_INSTANCE, kind, name };
        self.out.section(ComponentAliasSection::new().alias(alias));
    }
}

impl Reencode for Writer<'_> {
    type Error = Infallible;

    /// Renumbers a resource's destructor.
    fn function_index(&mut self, index: u32) -> std::result::Result<u32, reencode::Error> {
        Ok(self.exported[&self.outline.core_funcs[index as usize]])
    }
}

impl ReencodeComponent for Writer<'_> {}
