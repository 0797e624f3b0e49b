//! The module's symbols: variables, aliases and the heads of functions.

use cranelift_entity::EntityRef;

use super::attributes::{FunctionAttributes, alignment};
use super::cursor::{Local, excerpt, utf8};
use super::metadata::skip_attachment;
use super::outline::{Entity, EntityKind};
use super::{MAX_NESTING, Parse, Parser, fail};
use crate::ir::{
    Align, Definition, Function, Initializer, Linkage, Module, Place, Position, Signature, Symbol, SymbolData,
    ThreadModel, Variable, Visibility,
};
use crate::llvm::spelling::LINKAGES;

/// A body that waits to be read.
pub(super) struct BodyText<'t> {
    pub(super) symbol: Symbol,
    /// The offset of its `{`, and of whatever follows its `}`.
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) attributes: FunctionAttributes,
    pub(super) params: Vec<(Option<Local<'t>>, usize)>,
    /// The node of its `!dbg` attachment.
    pub(super) subprogram: Option<u32>,
}

/// What the words before a symbol's type say, beyond what [`SymbolData`] holds.
#[derive(Default)]
struct Prefix {
    is_import: bool,
    thread_local: bool,
}

impl<'t> Parser<'_, 't> {
    /// Reads everything but the bodies, whose functions stay declarations.
    pub(super) fn symbols(&mut self) -> Parse<(Module, Vec<BodyText<'t>>)> {
        let outline = &self.context.outline;
        let (mut module, mut bodies) = (Module::new(self.context.layout.arch), Vec::new());
        module.source_name = outline.source_name.clone();
        module.relocation = self.module_flags()?;
        module.symbols.reserve_exact(outline.symbols.len() + outline.routines.len());
        for entity in &outline.symbols {
            let data = self.symbol(entity, module.symbols.next_key(), &mut bodies)?;
            module.symbols.push(data);
        }
        for routine in &outline.routines {
            let function = Box::new(Function::new(routine.signature()));
            module.symbols.push(SymbolData::new(routine.name(), Definition::Function(function)));
        }
        for entity in &outline.special_variables {
            match &*entity.name {
                b"llvm.global_ctors" => module.constructors = self.structors(entity)?,
                b"llvm.global_dtors" => module.destructors = self.structors(entity)?,
                b"llvm.used" | b"llvm.compiler.used" | b"llvm.global.annotations" => {}
                name => return fail(entity.name_offset, format!("the variable `@{}` is not supported", excerpt(name))),
            }
        }
        let has_body =
            |symbol: Symbol| outline.symbols.get(symbol.index()).is_some_and(|e| e.kind == EntityKind::Definition);
        self.labels.check_owners(has_body)?;
        resolve_aliases(&mut module, has_body)?;
        Ok((module, bodies))
    }

    fn symbol(&mut self, entity: &Entity<'t>, symbol: Symbol, bodies: &mut Vec<BodyText<'t>>) -> Parse<SymbolData> {
        self.reset(entity.start);
        if entity.name.strip_prefix(b"\x01").unwrap_or(&entity.name).is_empty() {
            return fail(entity.name_offset, "a symbol's name cannot be empty");
        }
        let mut data = SymbolData::new(utf8(&entity.name, entity.name_offset)?, Definition::Alias(symbol, 0));
        data.position = Position::at(entity.name_offset);
        let prefix = self.prefix(&mut data)?;
        let has_content = if entity.kind == EntityKind::Data {
            self.data(&mut data, symbol, &prefix)?;
            !prefix.is_import
        } else {
            let body = self.function_head(&mut data, symbol, entity)?;
            bodies.extend((entity.kind == EntityKind::Definition).then_some(body));
            entity.kind == EntityKind::Definition
        };
        if self.input.offset != entity.head_end {
            return self.input.expected("an attribute or the end of the declaration");
        }
        data.comdat.take_if(|name| self.context.outline.unshared_comdats.contains_key(name.as_bytes()));
        let is_zero = |variable: &Variable| variable.initializer == Some(Initializer::default());
        match data.linkage {
            Linkage::Common if !data.variable().is_some_and(is_zero) => {
                fail(entity.name_offset, "only a variable that is all zeros can be `common`")
            }
            Linkage::Internal | Linkage::Private | Linkage::AvailableExternally if !has_content => {
                fail(entity.name_offset, "a declaration must be `external` or `extern_weak`")
            }
            _ => Ok(data),
        }
    }

    fn prefix(&mut self, data: &mut SymbolData) -> Parse<Prefix> {
        let mut prefix = Prefix::default();
        loop {
            let start = self.input;
            if start.peek() == b'!' {
                skip_attachment(&mut self.input)?;
                continue;
            }
            match self.input.word() {
                b"dso_local" => data.dso_local = true,
                b"hidden" => data.visibility = Visibility::Hidden,
                b"protected" => data.visibility = Visibility::Protected,
                b"unnamed_addr" => data.mergeable = true,
                b"thread_local" => {
                    prefix.thread_local = true;
                    let mut model = self.input;
                    data.thread_model = match model.eat(b'(').then(|| model.word()) {
                        Some(b"initialexec") => ThreadModel::InitialExec,
                        Some(b"localexec") => ThreadModel::LocalExec,
                        _ => ThreadModel::GeneralDynamic,
                    };
                    self.input.skip_arguments()?;
                }
                b"default" | b"dso_preemptable" | b"local_unnamed_addr" | b"externally_initialized" => {}
                b"dllimport" | b"dllexport" | b"addrspace" | b"ifunc" => return start.unsupported("keyword"),
                word => {
                    let Some(linkage) = LINKAGES.meaning(word) else {
                        self.input = start;
                        break;
                    };
                    data.linkage = linkage;
                    prefix.is_import = matches!(word, b"external" | b"extern_weak");
                }
            }
        }
        let is_hidden = data.visibility != Visibility::Default && !(prefix.is_import && data.linkage == Linkage::Weak);
        data.dso_local |= data.linkage.is_local() || is_hidden;
        Ok(prefix)
    }

    /// Reads `section`, `comdat`, `align` or an attachment, if one is next.
    fn placement(&mut self, data: &mut SymbolData) -> Parse<bool> {
        let start = self.input;
        match self.input.word() {
            b"" if start.peek() == b'!' && self.input.ahead(1).is_ascii_alphabetic() => {
                // Named metadata may follow a declaration.
                self.input.name(b'!')?;
                let is_attachment = self.input.peek() != b'=';
                self.input = start;
                return if is_attachment { skip_attachment(&mut self.input).map(|()| true) } else { Ok(false) };
            }
            b"align" => data.align = alignment(&mut self.input)?,
            b"section" => data.section = Some(self.input.string()?).filter(|s| !s.is_empty() && s != "llvm.metadata"),
            b"comdat" if self.input.eat(b'(') => {
                data.comdat = Some(utf8(&self.input.name(b'$')?, start.offset)?);
                self.input.expect(b')')?;
            }
            b"comdat" => data.comdat = Some(data.name.clone()),
            b"unnamed_addr" => data.mergeable = true,
            b"local_unnamed_addr" | b"no_sanitize_address" | b"no_sanitize_hwaddress" => {}
            b"personality" => {
                return fail(
                    start.offset,
                    "exceptions (`personality`) are not supported; compile with `-fno-exceptions`",
                );
            }
            b"gc" | b"prefix" | b"prologue" | b"partition" | b"addrspace" => return start.unsupported("keyword"),
            _ => self.input = start,
        }
        Ok(self.input.offset != start.offset)
    }

    /// Reads a variable or an alias.
    fn data(&mut self, data: &mut SymbolData, symbol: Symbol, prefix: &Prefix) -> Parse<()> {
        if self.input.eat_word(b"alias") {
            self.memory_type()?;
            self.input.skip_arguments()?;
            self.input.expect(b',')?;
            data.definition = self.aliasee()?;
            return Ok(());
        }
        let constant = self.input.eat_word(b"constant");
        if !constant && !self.input.eat_word(b"global") {
            return self.input.expected("`global`, `constant` or `alias`");
        }
        let offset = self.input.offset;
        let ty = self.memory_type()?;
        let mut variable = Variable { size: 0, constant, thread_local: prefix.thread_local, initializer: None };
        if !prefix.is_import || self.try_measure(ty).is_some() {
            let extent = self.measure(ty, offset)?.extent();
            (variable.size, data.align) = (extent.size, extent.align);
        }
        if !prefix.is_import {
            variable.initializer = Some(self.initializer(ty, symbol)?);
        }
        data.definition = Definition::Variable(variable);
        while self.input.eat(b',') {
            if !self.placement(data)? {
                return self.input.expected("`align`, `section`, `comdat` or metadata");
            }
        }
        self.function_attributes(&mut FunctionAttributes::default())
    }

    fn function_head(&mut self, data: &mut SymbolData, symbol: Symbol, entity: &Entity<'t>) -> Parse<BodyText<'t>> {
        let (convention, result) = (self.convention(), self.result()?);
        let mut signature = Signature { convention, result, ..Signature::new([], result.ty) };
        let (mut params, mut attributes) = (Vec::new(), FunctionAttributes::default());
        self.input.name(b'@')?;
        self.input.expect(b'(')?;
        self.list(b')', |parser| {
            if signature.fixed_params.is_some() {
                return parser.input.expected("nothing after `...`");
            } else if parser.input.eat_word(b"...") {
                signature.fixed_params = Some(signature.params.len() as u32);
            } else {
                signature.params.push(parser.parameter()?.param);
                let offset = parser.input.offset;
                params.push(((parser.input.peek() == b'%').then(|| parser.input.local()).transpose()?, offset));
            }
            Ok(())
        })?;
        let mut subprogram = None;
        while {
            self.function_attributes(&mut attributes)?;
            let mut next = self.input;
            if next.eat(b'!') && next.eat_word(b"dbg") {
                subprogram = super::debug::reference(&next);
            }
            self.placement(data)?
        } {}
        data.align = Align::max(data.align, attributes.align);
        let mut function = Function::new(signature);
        (function.attributes, function.aggregates) = (attributes.attributes, self.function.aggregates.clone());
        data.definition = Definition::Function(Box::new(function));
        Ok(BodyText { symbol, start: entity.head_end, end: entity.end, attributes, params, subprogram })
    }

    /// Reads `llvm.global_ctors` or `llvm.global_dtors`.
    fn structors(&mut self, entity: &Entity<'t>) -> Parse<Vec<(u32, Symbol)>> {
        const ENTRY_SIZE: u32 = 12;
        let unnamed = Symbol::new(self.context.outline.symbols.len() + self.context.outline.routines.len());
        let data = self.symbol(entity, unnamed, &mut Vec::new())?;
        let Some(initializer) = data.variable().and_then(|variable| variable.initializer.as_ref()) else {
            return Ok(Vec::new());
        };
        let byte = |offset: u32| {
            let run = initializer.runs[..initializer.runs.partition_point(|run| run.0 <= offset)].last();
            run.and_then(|(start, bytes)| bytes.get((offset - start) as usize)).copied().unwrap_or(0)
        };
        let functions = initializer.addresses.iter().filter(|word| word.offset % ENTRY_SIZE == 4).map(|word| {
            let (Place::Symbol(function), None, 0) = (word.target, word.base, word.addend) else {
                return fail(entity.name_offset, "a constructor or destructor must be a function");
            };
            let priority = u32::from_le_bytes([4, 3, 2, 1].map(|back| byte(word.offset - back)));
            Ok((if self.context.layout.arch.is_big_endian() { priority.swap_bytes() } else { priority }, function))
        });
        functions.collect()
    }
}

/// Makes each alias name a function or variable, not another alias.
fn resolve_aliases(module: &mut Module, has_body: impl Fn(Symbol) -> bool) -> Parse<()> {
    for alias in module.symbols.keys() {
        let (mut target, mut offset, mut steps) = (alias, 0i32, 0);
        while let (&Definition::Alias(next, more), ..MAX_NESTING) = (&module.symbols[target].definition, steps) {
            (target, offset, steps) = (next, offset.wrapping_add(more), steps + 1);
        }
        if steps > 0 {
            let data = &module.symbols[target];
            let has_content = has_body(target) || data.variable().is_some_and(|data| data.initializer.is_some());
            if !has_content || data.linkage == Linkage::AvailableExternally {
                let offset = module.symbols[alias].position.offset().unwrap_or(0);
                return fail(offset, "an alias must lead to a function or variable that this module defines");
            }
            module.symbols[alias].definition = Definition::Alias(target, offset);
        }
    }
    Ok(())
}
