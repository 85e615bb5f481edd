//! Splits a component into its component-level items, which are kept, and its core items, which become a `Program`.
//!
//! Invariant: component-level items keep their order, and so their indices. No code runs during instantiation, so
//! core items are free to move.

use std::collections::HashMap;

use wasm_encoder::RawSection;
use wasmparser::{
    CanonicalFunction, CanonicalOption, Chunk, ComponentAlias, ComponentExternalKind, ComponentName,
    ComponentNameSectionReader, ComponentOuterAliasKind, ComponentType, ComponentTypeRef, ComponentTypeSectionReader,
    ExternalKind, Instance, KnownCustom, Parser, Payload,
};

use crate::error::{Result, unsupported};
use crate::instantiate::instantiate;
use crate::program::{Canonical, Exports, Extern, Func, FuncId, GlobalId, Options, Origin, Program, TableId};

#[derive(Default)]
pub(crate) struct Outline<'a> {
    /// The items that precede the merged module's instance.
    pub before: Vec<Item<'a>>,
    /// The first item that needs a core function, and all that follow it.
    pub after: Vec<Item<'a>>,
    /// The core functions that the items refer to.
    pub entry_points: Vec<FuncId>,
    /// The input's core function index space.
    pub core_funcs: Vec<FuncId>,
    /// The size of its core type index space.
    pub core_types: u32,
}

pub(crate) enum Item<'a> {
    /// A section that refers to nothing at the core level.
    Verbatim(RawSection<'a>),
    Alias(ComponentAlias<'a>),
    /// Types among which is a resource with a destructor.
    Types(ComponentTypeSectionReader<'a>),
    Lift {
        func: FuncId,
        ty: u32,
        options: Options,
    },
}

/// Reads a component that has been validated.
pub(crate) fn read(component: &[u8]) -> Result<(Outline<'_>, Program<'_>)> {
    let mut reader = Reader::default();
    let mut parser = Parser::new(0);
    let mut rest = component;
    loop {
        let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
            unreachable!("the parser was told that it has all the input")
        };
        rest = &rest[consumed..];
        match &payload {
            Payload::End(_) => return Ok((reader.outline, reader.program)),
            Payload::ModuleSection { unchecked_range, .. } | Payload::ComponentSection { unchecked_range, .. } => {
                rest = &rest[unchecked_range.len()..];
            }
            _ => {}
        }
        if let Some((id, range)) = payload.as_section() {
            reader.section(payload, RawSection { id, data: &component[range] })?;
        }
    }
}

#[derive(Default)]
struct Reader<'a> {
    outline: Outline<'a>,
    program: Program<'a>,
    modules: Vec<&'a [u8]>,
    instances: Vec<Exports<'a>>,
    globals: Vec<GlobalId>,
    tables: Vec<TableId>,
}

impl<'a> Reader<'a> {
    fn section(&mut self, payload: Payload<'a>, raw: RawSection<'a>) -> Result<()> {
        match payload {
            Payload::ModuleSection { .. } => self.modules.push(raw.data),
            Payload::InstanceSection(section) => {
                for instance in section {
                    let exports = self.core_instance(instance?)?;
                    self.instances.push(exports);
                }
            }
            Payload::ComponentAliasSection(section) => {
                for alias in section {
                    self.alias(alias?)?;
                }
            }
            Payload::ComponentCanonicalSection(section) => {
                for function in section {
                    self.canonical(function?)?;
                }
            }
            Payload::ComponentTypeSection(section) => self.types(section, raw)?,
            Payload::CustomSection(section) => match section.as_known() {
                // Its core indices go stale, so it is not kept.
                KnownCustom::ComponentName(names) => self.name_canonicals(names)?,
                _ => self.keep(Item::Verbatim(raw)),
            },
            Payload::CoreTypeSection(section) => {
                self.outline.core_types += section.count();
                self.keep(Item::Verbatim(raw));
            }
            other => {
                check_independent(other, raw.data)?;
                self.keep(Item::Verbatim(raw));
            }
        }
        Ok(())
    }

    fn keep(&mut self, item: Item<'a>) {
        let outline = &mut self.outline;
        if outline.entry_points.is_empty() { outline.before.push(item) } else { outline.after.push(item) }
    }

    fn func(&self, index: u32) -> FuncId {
        self.outline.core_funcs[index as usize]
    }

    fn core_instance(&mut self, instance: Instance<'a>) -> Result<Exports<'a>> {
        match instance {
            Instance::Instantiate { module_index, args } => {
                let args: HashMap<_, _> =
                    args.iter().map(|arg| (arg.name, &self.instances[arg.index as usize])).collect();
                instantiate(&mut self.program, module_index, self.modules[module_index as usize], &args)
            }
            Instance::FromExports(exports) => exports
                .iter()
                .map(|export| {
                    let item = match export.kind {
                        ExternalKind::Func => Extern::Func(self.func(export.index)),
                        ExternalKind::Global => Extern::Global(self.globals[export.index as usize]),
                        ExternalKind::Table => Extern::Table(self.tables[export.index as usize]),
                        ExternalKind::Memory => Extern::Memory,
                        other => return Err(unsupported(format!("a core export of kind {other:?}"))),
                    };
                    Ok((export.name, item))
                })
                .collect(),
        }
    }

    fn alias(&mut self, alias: ComponentAlias<'a>) -> Result<()> {
        let ComponentAlias::CoreInstanceExport { instance_index, name, .. } = alias else {
            check_alias(&alias)?;
            self.keep(Item::Alias(alias));
            return Ok(());
        };
        match self.instances[instance_index as usize][name] {
            Extern::Func(func) => self.outline.core_funcs.push(func),
            Extern::Global(global) => self.globals.push(global),
            Extern::Table(table) => self.tables.push(table),
            Extern::Memory => {}
        }
        Ok(())
    }

    fn canonical(&mut self, function: CanonicalFunction) -> Result<()> {
        let definition = match function {
            CanonicalFunction::Lift { core_func_index, type_index, options } => {
                let (func, options) = (self.func(core_func_index), self.options(&options)?);
                self.outline.entry_points.extend(options.funcs().chain([func]));
                self.keep(Item::Lift { func, ty: type_index, options });
                return Ok(());
            }
            CanonicalFunction::Lower { func_index, options } => {
                Canonical::Lower { func: func_index, options: self.options(&options)? }
            }
            CanonicalFunction::ResourceNew { resource } => Canonical::ResourceNew(resource),
            CanonicalFunction::ResourceDrop { resource } => Canonical::ResourceDrop(resource),
            CanonicalFunction::ResourceRep { resource } => Canonical::ResourceRep(resource),
            other => return Err(unsupported(format!("the canonical function {other:?}"))),
        };
        let needs_instance =
            matches!(&definition, Canonical::Lower { options, .. } if options.memory || options.realloc.is_some());
        let late = needs_instance || !self.outline.after.is_empty();
        self.outline.core_funcs.push(self.program.funcs.len());
        self.program.funcs.push(Func { name: None, ty: None, origin: Origin::Canonical { definition, late } });
        Ok(())
    }

    fn options(&self, list: &[CanonicalOption]) -> Result<Options> {
        use wasm_encoder::CanonicalOption as Encoding;
        let mut options = Options::default();
        for option in list {
            match *option {
                CanonicalOption::UTF8 => options.encoding = Some(Encoding::UTF8),
                CanonicalOption::UTF16 => options.encoding = Some(Encoding::UTF16),
                CanonicalOption::CompactUTF16 => options.encoding = Some(Encoding::CompactUTF16),
                CanonicalOption::Memory(_) => options.memory = true,
                CanonicalOption::Realloc(func) => options.realloc = Some(self.func(func)),
                CanonicalOption::PostReturn(func) => options.post_return = Some(self.func(func)),
                other => return Err(unsupported(format!("the canonical option {other:?}"))),
            }
        }
        Ok(options)
    }

    fn types(&mut self, section: ComponentTypeSectionReader<'a>, raw: RawSection<'a>) -> Result<()> {
        let mut item = Item::Verbatim(raw);
        for ty in section.clone() {
            if let ComponentType::Resource { dtor: Some(dtor), .. } = ty? {
                self.outline.entry_points.push(self.func(dtor));
                item = Item::Types(section.clone());
            }
        }
        self.keep(item);
        Ok(())
    }

    fn name_canonicals(&mut self, section: ComponentNameSectionReader<'a>) -> Result<()> {
        for subsection in section {
            let ComponentName::CoreFuncs(names) = subsection? else { continue };
            for naming in names {
                let naming = naming?;
                if let Some(&func) = self.outline.core_funcs.get(naming.index as usize) {
                    self.program.funcs[func].name.get_or_insert(naming.name);
                }
            }
        }
        Ok(())
    }
}

/// Accepts a section only if it neither refers to a core item nor brings in code that could run during instantiation.
fn check_independent(payload: Payload, bytes: &[u8]) -> Result<()> {
    match payload {
        Payload::ComponentImportSection(section) => {
            for import in section {
                if matches!(import?.ty, ComponentTypeRef::Module(_) | ComponentTypeRef::Component(_)) {
                    return Err(unsupported("an imported module or component"));
                }
            }
        }
        Payload::ComponentExportSection(section) => {
            for export in section {
                check_not_module(export?.kind)?;
            }
        }
        Payload::ComponentInstanceSection(section) => {
            for instance in section {
                match instance? {
                    wasmparser::ComponentInstance::Instantiate { args, .. } => {
                        args.iter().try_for_each(|arg| check_not_module(arg.kind))?;
                    }
                    wasmparser::ComponentInstance::FromExports(exports) => {
                        exports.iter().try_for_each(|export| check_not_module(export.kind))?;
                    }
                }
            }
        }
        // A nested component may only rearrange what it is given, as those that shape exported interfaces do.
        Payload::ComponentSection { .. } => {
            for payload in Parser::new(0).parse_all(bytes) {
                match payload? {
                    Payload::ModuleSection { .. } => return Err(unsupported("a core module in a nested component")),
                    Payload::ComponentAliasSection(section) => {
                        section.into_iter().try_for_each(|alias| check_alias(&alias?))?;
                    }
                    _ => {}
                }
            }
        }
        other => return Err(unsupported(format!("the section {other:?}"))),
    }
    Ok(())
}

fn check_not_module(kind: ComponentExternalKind) -> Result<()> {
    match kind {
        ComponentExternalKind::Module => Err(unsupported("a core module that is exported or passed on")),
        _ => Ok(()),
    }
}

fn check_alias(alias: &ComponentAlias) -> Result<()> {
    use ComponentExternalKind::{Component, Module};
    match alias {
        ComponentAlias::InstanceExport { kind: Module | Component, .. }
        | ComponentAlias::Outer { kind: ComponentOuterAliasKind::CoreModule, .. } => {
            Err(unsupported("an alias of a module or component"))
        }
        _ => Ok(()),
    }
}
