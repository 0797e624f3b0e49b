//! The skim: finds the top-level entities and numbers the symbols, passing over whatever stands in brackets.

use std::borrow::Cow;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::cursor::{Cursor, excerpt, unescape};
use super::intrinsic::Builtin;
use super::library::Routine;
use super::{Parse, fail};
use crate::ir::Symbol;

pub(super) type Names<'t, T> = FxHashMap<Cow<'t, [u8]>, T>;

/// What a name after `@` stands for.
#[derive(Clone, Copy)]
pub(super) enum Global {
    Symbol(Symbol),
    Intrinsic(Builtin),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EntityKind {
    Declaration,
    Definition,
    /// A variable or an alias.
    Data,
}

/// Where a symbol is written.
pub(super) struct Entity<'t> {
    pub(super) kind: EntityKind,
    pub(super) name: Cow<'t, [u8]>,
    pub(super) name_offset: usize,
    /// After `define`, `declare` or `=`.
    pub(super) start: usize,
    /// The body's `{`, or else the next entity.
    pub(super) head_end: usize,
    pub(super) end: usize,
}

/// Where everything stands, as offsets into the text.
pub(super) struct Outline<'t> {
    pub(super) start: Cursor<'t>,
    pub(super) source_name: String,
    pub(super) triple: Option<(String, usize)>,
    pub(super) data_layout: Option<(String, usize)>,
    /// The symbols that the text writes, by number.
    pub(super) symbols: Vec<Entity<'t>>,
    /// The library functions that only intrinsics call, numbered after those.
    pub(super) routines: Vec<Routine>,
    /// Variables whose name starts with `llvm.`.
    pub(super) special_variables: Vec<Entity<'t>>,
    pub(super) globals: Names<'t, Global>,
    /// Each named type's definition, and the offset of its name.
    pub(super) types: Names<'t, (usize, usize)>,
    /// The comdats of which the linker keeps every copy, so that they need no group.
    pub(super) unshared_comdats: Names<'t, ()>,
    pub(super) attribute_groups: Vec<(u32, usize)>,
    /// One more than the greatest number of a metadata node.
    pub(super) metadata_end: u64,
    pub(super) metadata: FxHashMap<u32, u32>,
    pub(super) module_flags: Option<usize>,
    /// The numbers of the `DIFile` and `DICompileUnit` nodes.
    pub(super) source_files: Vec<u32>,
    pub(super) compile_units: Vec<u32>,
}

/// The triple, read no further than where it stands.
pub(super) fn find_triple(text: &str) -> Option<String> {
    let mut input = Cursor::new(text);
    while !(input.eat_word(b"target") && input.eat_word(b"triple")) {
        input.skip_token().ok()?;
    }
    input.expect(b'=').and_then(|()| input.string()).ok()
}

fn starts_entity(mut input: Cursor) -> bool {
    match input.peek() {
        b'@' | b'%' | b'$' | b'!' | b'^' => input.ahead(1) != b'{' && input.skip_token().is_ok() && input.eat(b'='),
        _ if input.rest().is_empty() => true,
        _ => match input.word() {
            // A link-time summary has a field of this name too.
            b"module" => input.peek() != b':',
            word => matches!(
                word,
                b"define" | b"declare" | b"attributes" | b"target" | b"source_filename" | b"uselistorder"
            ),
        },
    }
}

fn skip_to_entity(input: &mut Cursor) -> Parse<()> {
    while !starts_entity(*input) {
        input.skip_token()?;
    }
    Ok(())
}

fn skip_to(input: &mut Cursor, byte: u8, what: &str) -> Parse<()> {
    while input.peek() != byte {
        if starts_entity(*input) {
            return input.expected(what);
        }
        input.skip_token()?;
    }
    Ok(())
}

fn assigned_string(input: &mut Cursor) -> Parse<(String, usize)> {
    input.expect(b'=')?;
    let offset = input.offset;
    Ok((input.string()?, offset))
}

impl<'t> Outline<'t> {
    pub(super) fn skim(text: &'t str) -> Parse<Self> {
        let mut input = Cursor::new(text);
        if !starts_entity(input) {
            return fail(input.offset, "this is not LLVM IR; for C source, run `clang -S -emit-llvm` on it first");
        }
        let mut outline = Outline {
            start: input,
            source_name: String::new(),
            triple: None,
            data_layout: None,
            symbols: Vec::new(),
            routines: Vec::new(),
            special_variables: Vec::new(),
            globals: Names::default(),
            types: Names::default(),
            unshared_comdats: Names::default(),
            attribute_groups: Vec::new(),
            metadata_end: 0,
            metadata: FxHashMap::default(),
            module_flags: None,
            source_files: Vec::new(),
            compile_units: Vec::new(),
        };
        let mut intrinsics = Vec::new();
        while !input.rest().is_empty() {
            match outline.entity(&mut input)? {
                None => {}
                Some(entity) if !entity.name.starts_with(b"llvm.") => outline.add_symbol(entity)?,
                Some(entity) if entity.kind == EntityKind::Data => outline.special_variables.push(entity),
                Some(entity) if entity.kind == EntityKind::Declaration => intrinsics.push(entity.name),
                Some(entity) => return fail(entity.name_offset, "an intrinsic cannot be defined"),
            }
        }
        outline.metadata_end = outline.metadata.keys().max().map_or(0, |&last| u64::from(last) + 1);
        intrinsics.into_iter().for_each(|name| outline.add_intrinsic(name));
        Ok(outline)
    }

    /// Refuses a reference to attributes or metadata that the text lacks, if a tool wrote it and so it must have lost
    /// its end. Text that is pasted together by hand often has such references, and no `source_filename`.
    #[cold]
    pub(super) fn dangling(&self, offset: usize) -> Parse<()> {
        if self.source_name.is_empty() { Ok(()) } else { fail(offset, "this is not defined; is the file cut short?") }
    }

    fn add_symbol(&mut self, entity: Entity<'t>) -> Parse<()> {
        if self.globals.insert(entity.name.clone(), Global::Symbol(Symbol::new(self.symbols.len()))).is_some() {
            return fail(entity.name_offset, format!("`@{}` is defined twice", excerpt(&entity.name)));
        }
        self.symbols.push(entity);
        Ok(())
    }

    fn add_intrinsic(&mut self, name: Cow<'t, [u8]>) {
        let builtin = Routine::for_intrinsic(&name).map_or(Builtin::named(&name), |routine| {
            let next = Symbol::new(self.symbols.len() + self.routines.len());
            let known = self.globals.entry(routine.name().into_bytes().into()).or_insert_with(|| {
                self.routines.push(routine);
                Global::Symbol(next)
            });
            if let Global::Symbol(symbol) = *known { Builtin::Library(routine, symbol) } else { Builtin::Unsupported }
        });
        self.globals.insert(name, Global::Intrinsic(builtin));
    }

    /// Passes one entity, and returns it if its name starts with `@`.
    fn entity(&mut self, input: &mut Cursor<'t>) -> Parse<Option<Entity<'t>>> {
        let first = *input;
        match input.peek() {
            b'@' => {
                let name = input.name(b'@')?;
                input.expect(b'=')?;
                let (kind, name_offset, start) = (EntityKind::Data, first.offset, input.offset);
                skip_to_entity(input)?;
                return Ok(Some(Entity { kind, name, name_offset, start, head_end: input.offset, end: input.offset }));
            }
            b'%' => {
                let name = input.name(b'%')?;
                input.expect(b'=')?;
                input.expect_word(b"type")?;
                if self.types.insert(name, (input.offset, first.offset)).is_some() {
                    return fail(first.offset, "this type is defined twice");
                }
                skip_to_entity(input)?;
            }
            b'!' | b'^' | b'$' => self.annotation(input)?,
            _ => match input.word() {
                b"define" => return function(input, EntityKind::Definition).map(Some),
                b"declare" => return function(input, EntityKind::Declaration).map(Some),
                b"source_filename" => {
                    input.expect(b'=')?;
                    self.source_name = String::from_utf8_lossy(&unescape(input.raw_string()?)).into();
                }
                b"target" if input.eat_word(b"triple") => self.triple = Some(assigned_string(input)?),
                b"target" if input.eat_word(b"datalayout") => self.data_layout = Some(assigned_string(input)?),
                b"attributes" => {
                    input.expect(b'#')?;
                    let number = input.number()?;
                    input.expect(b'=')?;
                    self.attribute_groups.push((number, input.offset));
                    input.skip_group()?;
                }
                b"module" if input.eat_word(b"asm") => {
                    if !input.string()?.trim().is_empty() {
                        return fail(first.offset, "module-level inline assembly is not supported");
                    }
                }
                b"uselistorder" | b"uselistorder_bb" => skip_to_entity(input)?,
                _ => return first.expected("a function, a variable, a type, attributes or metadata"),
            },
        }
        Ok(None)
    }

    /// Passes a metadata node, a summary entry or a comdat.
    fn annotation(&mut self, input: &mut Cursor<'t>) -> Parse<()> {
        let (sigil, number) = (input.peek(), input.digits(1).and_then(|(number, _)| u32::try_from(number).ok()));
        let name = input.name(sigil)?;
        input.expect(b'=')?;
        match (sigil, number) {
            (b'$', _) => {
                input.expect_word(b"comdat")?;
                if input.eat_word(b"nodeduplicate") {
                    self.unshared_comdats.insert(name, ());
                    return Ok(());
                }
                return if input.eat_word(b"any") { Ok(()) } else { input.unsupported("comdat kind") };
            }
            (b'!', Some(number)) => {
                self.metadata.insert(number, input.offset as u32);
                match super::debug::kind_of(*input) {
                    Some((b"DIFile", _)) => self.source_files.push(number),
                    Some((b"DICompileUnit", _)) => self.compile_units.push(number),
                    _ => {}
                }
            }
            (b'!', None) if *name == *b"llvm.module.flags" => self.module_flags = Some(input.offset),
            (b'^', _) => return skip_to_entity(input),
            _ => {}
        }
        super::metadata::skip_node(input)
    }
}

fn function<'t>(input: &mut Cursor<'t>, kind: EntityKind) -> Parse<Entity<'t>> {
    let start = input.offset;
    skip_to(input, b'@', "the function's name")?;
    let name_offset = input.offset;
    let name = input.name(b'@')?;
    let head_end;
    if kind == EntityKind::Definition {
        skip_to(input, b'{', "the function's body")?;
        head_end = input.offset;
        input.skip_group()?;
    } else {
        skip_to_entity(input)?;
        head_end = input.offset;
    }
    Ok(Entity { kind, name, name_offset, start, head_end, end: input.offset })
}
