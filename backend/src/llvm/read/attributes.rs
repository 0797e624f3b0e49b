//! Attributes of functions, calls and parameters. Those that do not bear on code generation are skipped.

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, excerpt};
use super::outline::Outline;
use super::{Parse, Parser, fail, target};
use crate::ir::{Align, Arch, Attributes, Convention, Extension, Extent, Param, Passing, Type};

/// Which locals call for a stack protector.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Protection {
    #[default]
    Never,
    /// `ssp`
    Buffers,
    /// `sspstrong`
    Strong,
    /// `sspreq`
    Always,
}

#[derive(Clone, Copy, Default)]
pub(super) struct FunctionAttributes {
    pub(super) attributes: Attributes,
    pub(super) protection: Protection,
    /// The least array of bytes that counts as a buffer.
    pub(super) buffer_size: Option<u32>,
    pub(super) align: Align,
}

impl FunctionAttributes {
    fn merge(&mut self, other: &FunctionAttributes) {
        let (own, more) = (&mut self.attributes, other.attributes);
        own.features.hardware_divide |= more.features.hardware_divide;
        own.features.d32 |= more.features.d32;
        own.features.neon |= more.features.neon;
        own.frame_pointer |= more.frame_pointer;
        own.no_return |= more.no_return;
        own.cold |= more.cold;
        own.returns_twice |= more.returns_twice;
        self.protection = self.protection.max(other.protection);
        self.buffer_size = self.buffer_size.or(other.buffer_size);
        self.align = self.align.max(other.align);
    }

    /// Reads one attribute, whatever its name.
    fn read(&mut self, input: &mut Cursor, arch: Arch) -> Parse<()> {
        let start = *input;
        if input.peek() == b'"' {
            return self.read_string(input, arch);
        }
        match input.word() {
            b"" => return input.expected("an attribute"),
            b"noreturn" => self.attributes.no_return = true,
            b"cold" => self.attributes.cold = true,
            b"returns_twice" => self.attributes.returns_twice = true,
            b"ssp" => self.protection = self.protection.max(Protection::Buffers),
            b"sspstrong" => self.protection = self.protection.max(Protection::Strong),
            b"sspreq" => self.protection = Protection::Always,
            b"align" => {
                input.eat(b'=');
                self.align = alignment(input)?;
            }
            b"naked" | b"safestack" | b"shadowcallstack" => return start.unsupported("attribute"),
            _ if input.eat(b'=') => drop(input.number()?),
            _ => input.skip_arguments()?,
        }
        Ok(())
    }

    fn read_string(&mut self, input: &mut Cursor, arch: Arch) -> Parse<()> {
        let offset = input.offset;
        let key = input.raw_string()?;
        let value = if input.eat(b'=') { input.raw_string()? } else { b"" };
        match (key, value) {
            (b"target-features", _) => self.attributes.features = target::features(value, arch, offset)?,
            (b"frame-pointer", _) => self.attributes.frame_pointer = value != b"none",
            (b"stack-protector-buffer-size", _) => {
                self.buffer_size = str::from_utf8(value).ok().and_then(|size| size.parse().ok());
            }
            (b"use-soft-float", b"true") => {
                return fail(offset, "soft-float code is not supported; compile with `-mhard-float`");
            }
            (b"patchable-function-entry", b"0") | (b"function-instrument", b"xray-never") => {}
            _ if let Some(origin) = unsupported_origin(key) => {
                return fail(offset, format!("the attribute `{}`, from {origin}, is not supported", excerpt(key)));
            }
            _ => {}
        }
        Ok(())
    }
}

/// What in C gives rise to an attribute that asks for code or placement that is not made.
fn unsupported_origin(key: &[u8]) -> Option<&'static str> {
    Some(match key {
        b"interrupt" => "`__attribute__((interrupt))`",
        b"fentry-call" => "`-mfentry`",
        b"patchable-function-entry" => "`-fpatchable-function-entry`",
        b"split-stack" => "`-fsplit-stack`",
        b"xray-instruction-threshold" | b"function-instrument" => "`-fxray-instrument`",
        b"bss-section" | b"data-section" | b"rodata-section" | b"relro-section" | b"implicit-section-name" => {
            "`#pragma clang section`"
        }
        _ if key.starts_with(b"instrument-function-") => "`-pg` or `-finstrument-functions`",
        _ => return None,
    })
}

pub(super) fn read_groups(outline: &Outline, arch: Arch) -> Parse<FxHashMap<u32, FunctionAttributes>> {
    let read = |&(number, offset): &(u32, usize)| {
        let (mut input, mut group) = (outline.start.at(offset), FunctionAttributes::default());
        input.expect(b'{')?;
        while !input.eat(b'}') {
            group.read(&mut input, arch)?;
        }
        Ok((number, group))
    };
    outline.attribute_groups.iter().map(read).collect()
}

/// The number after `align`.
#[inline]
pub(super) fn alignment(input: &mut Cursor) -> Parse<Align> {
    let offset = input.offset;
    let bytes = input.number()?;
    if bytes.is_power_of_two() { Ok(Align::of(bytes)) } else { fail(offset, "an alignment must be a power of two") }
}

/// Where line breaks mean nothing, only the name tells an attribute from the start of the next instruction.
#[rustfmt::skip]
fn is_function_attribute(word: &[u8]) -> bool {
    matches!(word,
        b"alignstack" | b"allockind" | b"allocsize" | b"alwaysinline" | b"argmemonly" | b"builtin" | b"cold"
        | b"convergent" | b"hot" | b"inaccessiblemem_or_argmemonly" | b"inaccessiblememonly" | b"inlinehint"
        | b"memory" | b"minsize" | b"mustprogress" | b"naked" | b"nobuiltin" | b"nocallback" | b"nocf_check"
        | b"nocreateundeforpoison" | b"noduplicate" | b"nofree" | b"noimplicitfloat" | b"noinline" | b"nomerge"
        | b"nonlazybind" | b"noprofile" | b"norecurse" | b"noredzone" | b"noreturn" | b"nosync" | b"nounwind"
        | b"null_pointer_is_valid" | b"optdebug" | b"optnone" | b"optsize" | b"readnone" | b"readonly"
        | b"returns_twice" | b"safestack" | b"shadowcallstack" | b"speculatable" | b"ssp" | b"sspreq" | b"sspstrong"
        | b"strictfp" | b"uwtable" | b"vscale_range" | b"willreturn" | b"writeonly")
}

#[rustfmt::skip]
fn is_ignored_parameter_attribute(word: &[u8]) -> bool {
    matches!(word,
        b"noundef" | b"nonnull" | b"nocapture" | b"captures" | b"noalias" | b"readonly" | b"readnone" | b"writeonly"
        | b"writable" | b"dead_on_unwind" | b"dead_on_return" | b"returned" | b"immarg" | b"allocptr" | b"allocalign"
        | b"range" | b"dereferenceable" | b"dereferenceable_or_null" | b"elementtype" | b"initializes" | b"nofree"
        | b"nofpclass" | b"noext" | b"alignstack")
}

/// A parameter's attributes.
#[derive(Clone, Copy)]
pub(super) struct Annotated {
    pub(super) param: Param,
    pub(super) align: Option<Align>,
}

impl Parser<'_, '_> {
    /// Reads the attributes and references to groups that follow a parameter list.
    #[inline]
    pub(super) fn function_attributes(&mut self, all: &mut FunctionAttributes) -> Parse<()> {
        loop {
            let mut after = self.input;
            let is_attribute = match after.peek() {
                b'#' if after.ahead(1).is_ascii_digit() => {
                    self.input.advance(1);
                    match self.context.attribute_groups.get(&self.input.number()?) {
                        Some(group) => all.merge(group),
                        None => self.context.outline.dangling(after.offset)?,
                    }
                    continue;
                }
                b'"' => after.raw_string().is_ok(),
                _ => is_function_attribute(after.word()),
            };
            if !is_attribute || after.peek() == b':' {
                return Ok(());
            }
            all.read(&mut self.input, self.context.layout.arch)?;
        }
    }

    pub(super) fn convention(&mut self) -> Convention {
        let word = self.input.peek_word();
        let convention = match word {
            b"fastcc" | b"coldcc" => Convention::Fast,
            b"ccc" | b"arm_aapcs_vfpcc" => Convention::C,
            b"arm_aapcscc" => Convention::SoftFloat,
            _ => return Convention::C,
        };
        self.input.advance(word.len());
        convention
    }

    /// A result's attributes and type.
    pub(super) fn result(&mut self) -> Parse<Param> {
        let param = self.parameter_attributes(Type::Void)?.param;
        Ok(Param { ty: self.result_type()?, passing: Passing::Value, ..param })
    }

    /// A parameter's type and attributes.
    #[inline]
    pub(super) fn parameter(&mut self) -> Parse<Annotated> {
        let ty = self.value_type()?;
        self.parameter_attributes(ty)
    }

    fn parameter_attributes(&mut self, ty: Type) -> Parse<Annotated> {
        let (mut param, mut align) = (Param::new(ty), None);
        // Nearly every argument that clang writes starts with this one.
        self.input.eat_word(b"noundef");
        while self.input.peek().is_ascii_lowercase() {
            let start = self.input;
            match self.input.word() {
                word if is_ignored_parameter_attribute(word) => self.input.skip_arguments()?,
                b"zeroext" => param.extension = Extension::Zero,
                b"signext" => param.extension = Extension::Sign,
                b"inreg" => param.in_register = true,
                b"align" => align = Some(alignment(&mut self.input)?),
                b"byval" | b"sret" if ty != Type::Ptr => return fail(start.offset, "this attribute needs a pointer"),
                b"byval" => param.passing = Passing::Copy(self.pointee()?),
                b"sret" => param.passing = Passing::Result(self.pointee()?),
                b"inalloca" | b"preallocated" | b"byref" | b"nest" | b"swiftself" | b"swifterror" | b"swiftasync" => {
                    return start.unsupported("attribute");
                }
                _ => {
                    self.input = start;
                    break;
                }
            }
        }
        if let (Passing::Copy(extent) | Passing::Result(extent), Some(align)) = (&mut param.passing, align) {
            extent.align = align;
        }
        Ok(Annotated { param, align })
    }

    fn pointee(&mut self) -> Parse<Extent> {
        self.input.expect(b'(')?;
        let offset = self.input.offset;
        let ty = self.memory_type()?;
        self.input.expect(b')')?;
        Ok(self.measure(ty, offset)?.extent())
    }
}
