//! The o32 calling convention.
//!
//! Arguments are laid out as the members of a struct, whose first four words travel in `$a0` to `$a3` though the caller
//! reserves their place. Up to two leading floats travel in `$f12` and `$f14` instead, unless the callee is variadic.
//! `fastcc` has more registers of both kinds, and takes them independently.

use super::insts::{SLL, SRA, SRL};
use super::regs::{V0, d, f, r};
use crate::ir::{Convention, Extension, Extent, Function, Passing, Signature, Type};
use crate::regs::Reg;
use crate::select::{Assignment, Home, Placement};

/// The registers that carry the first words of the arguments.
pub(super) static ARGUMENTS: [Reg; 4] = [r(4), r(5), r(6), r(7)];
/// The bytes that every caller reserves for those.
const RESERVED: u32 = 16;

static FAST_ARGUMENTS: [Reg; 10] = [r(4), r(5), r(6), r(7), r(8), r(9), r(10), r(11), r(12), r(13)];
static RESULTS: [Reg; 4] = [r(2), r(3), r(4), r(5)];

/// How places are handed out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    /// As o32 does for arguments.
    Struct,
    /// Words and floats each take the next of their own registers, and then the stack.
    Independent,
}

pub(super) fn assign(
    function: &Function,
    signature: &Signature,
    big_endian: bool,
    out: &mut Assignment,
) -> Result<(), String> {
    let is_variadic = signature.fixed_params.is_some();
    let is_fast = signature.convention == Convention::Fast;
    let mut types = signature.params.iter().chain([&signature.result]).map(|param| param.ty);
    if let Some(vector) = types.find(|ty| !is_fast && ty.lanes().is_some() && ty.scalar().bits() % 32 != 0) {
        return Err(format!("passing `{}` packed into words is not supported", function.type_name(vector)));
    }

    let result = signature.result.ty;
    let start = Cursor { function, big_endian, rule: Rule::Independent, words: &RESULTS, floats: &[0, 2], offset: 0 };
    let mut cursor = start;
    cursor.value(result, &mut out.results);
    if cursor.offset != 0 || result.lanes().is_some() && result.scalar().is_float() && !is_fast {
        out.results.clear();
        Cursor { words: &[], floats: &[], ..start }.value(result, &mut out.results);
        out.result_address = Some(Home::Reg(ARGUMENTS[0]));
    }

    cursor = match is_fast && !is_variadic {
        true => Cursor { words: &FAST_ARGUMENTS, floats: &[12, 14, 16, 18, 4, 6, 8, 10], offset: RESERVED, ..start },
        false => Cursor { rule: Rule::Struct, words: &[], floats: if is_variadic { &[] } else { &[12, 14] }, ..start },
    };
    if out.result_address.is_some() {
        cursor.word();
    }
    for param in &signature.params {
        match param.passing {
            Passing::Copy(extent) => out.arguments.push(cursor.copy(extent)),
            // The last bytes of a struct stand where a load of the whole word puts them.
            _ if big_endian && param.in_register && matches!(param.ty, Type::Int(..32)) => {
                let (home, padding) = (cursor.word(), 32 - param.ty.bits() as u8);
                let down = if param.extension == Extension::Sign { SRA } else { SRL };
                out.arguments.push(Placement::Raised { home, padding, shifts: [SLL, down] });
            }
            _ => cursor.value(param.ty, &mut out.arguments),
        }
        if let Passing::Result(_) = param.passing {
            out.returned_address = Some(V0);
        }
    }
    (out.stack_size, out.reserved_size) = (cursor.offset.max(RESERVED), RESERVED);
    out.registers_taken[0] = cursor.offset.min(RESERVED) / 4;
    Ok(())
}

/// The places that are still free.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    function: &'a Function,
    big_endian: bool,
    rule: Rule,
    /// The word registers under [`Rule::Independent`].
    words: &'static [Reg],
    /// The numbers of the float registers.
    floats: &'static [u8],
    /// The next byte of the argument area.
    offset: u32,
}

impl Cursor<'_> {
    fn value(&mut self, ty: Type, out: &mut Vec<Placement>) {
        match ty {
            Type::Aggregate(id) => {
                self.function.aggregates[id].fields.iter().for_each(|field| self.value(field.ty, out))
            }
            Type::Vector(lane, count) => {
                if self.rule == Rule::Struct {
                    self.floats = &[];
                    self.take(0, if ty.bits() > 32 { 8 } else { 4 });
                }
                (0..count).for_each(|_| self.value(lane.into(), out))
            }
            Type::F32 | Type::F64 => out.push(self.float(ty == Type::F64)),
            Type::DoubleDouble => out.extend([self.float(true), self.float(true)]),
            _ => {
                if ty.bits() > 32 && self.words.is_empty() && (self.rule == Rule::Struct || self.offset != 0) {
                    self.take(0, 8);
                }
                let first = out.len();
                out.extend((0..ty.bits().div_ceil(32)).map(|_| Placement::Whole(self.word())));
                if self.big_endian {
                    out[first..].reverse();
                }
            }
        }
    }

    fn take(&mut self, size: u32, align: u32) -> u32 {
        let offset = self.offset.checked_next_multiple_of(align).unwrap_or(u32::MAX);
        self.offset = offset.saturating_add(size);
        offset
    }

    /// The registers that carry the words from `offset` on.
    fn carriers(&self, offset: u32) -> &'static [Reg] {
        ARGUMENTS.get(offset as usize / 4..).filter(|_| self.rule == Rule::Struct).unwrap_or(&[])
    }

    fn word(&mut self) -> Home {
        if let Some(&reg) = self.words.split_off_first() {
            return Home::Reg(reg);
        }
        if self.rule == Rule::Struct {
            self.floats = &[];
        }
        let offset = self.take(4, 4);
        self.carriers(offset).first().map_or(Home::Stack(offset), |&reg| Home::Reg(reg))
    }

    fn float(&mut self, is_double: bool) -> Placement {
        let (size, register) = (if is_double { 8 } else { 4 }, self.floats.split_off_first());
        let offset = if register.is_none() || self.rule == Rule::Struct { self.take(size, size) } else { 0 };
        match (register, self.carriers(offset)) {
            (Some(&number), _) => Placement::Whole(Home::Reg(if is_double { d(number) } else { f(number) })),
            (_, &[first, second, ..]) if is_double => {
                let (low, high) = if self.big_endian { (second, first) } else { (first, second) };
                Placement::Words(Home::Reg(low), Some(Home::Reg(high)))
            }
            (_, &[word, ..]) => Placement::Words(Home::Reg(word), None),
            _ => Placement::Whole(Home::Stack(offset)),
        }
    }

    fn copy(&mut self, extent: Extent) -> Placement {
        if self.rule == Rule::Struct {
            self.floats = &[];
        }
        let words = extent.size.div_ceil(4);
        let offset = self.take(words.saturating_mul(4), extent.align.bytes().clamp(4, 8));
        let carriers = self.carriers(offset);
        let regs = &carriers[..carriers.len().min(words as usize)];
        Placement::Bytes { regs, offset: offset + 4 * regs.len() as u32 }
    }
}
