//! The calling conventions, calls and returns.
//!
//! C passes everything on the stack, but for `inreg`. `fastcc` passes as if everything were `inreg`, with more
//! registers for floats.

use super::address::join;
use super::format::Piece;
use super::insts::*;
use super::regs::{EAX, EBX, ECX, EDX, XMM};
use super::{halves, x87};
use crate::ir::{Convention, Extent, Function, Passing, Signature, Type};
use crate::machine::{Operand, VReg};
use crate::regs::Reg;
use crate::select::{Assignment, CallSite, Callee, Home, Lane, Placement, Selection};

/// The registers of arguments and results, which are also all the words that a call destroys.
const WORDS: [Reg; 3] = [EAX, EDX, ECX];

/// The registers that are left for arguments, or for results.
struct Registers {
    words: &'static [Reg],
    floats: &'static [Reg],
}

impl Registers {
    fn new(is_fast: bool) -> Registers {
        Registers { words: &WORDS, floats: &XMM[..if is_fast { 4 } else { 3 }] }
    }

    fn take(&mut self, part: Type) -> Option<Home> {
        if part.is_float() { &mut self.floats } else { &mut self.words }.split_off_first().map(|&reg| Home::Reg(reg))
    }
}

pub fn assign(function: &Function, signature: &Signature, out: &mut Assignment) -> Result<(), String> {
    let is_packed =
        |ty| if signature.convention == Convention::Fast { Ok(false) } else { Lane::is_packed(function, ty) };
    let is_variadic = signature.fixed_params.is_some();
    let is_fast = signature.convention == Convention::Fast && !is_variadic;
    let mut registers = Registers::new(is_fast);
    let home = |registers: &mut Registers, out: &mut Assignment, part: Type, in_register: bool| {
        let register = if is_fast || in_register && !is_variadic { registers.take(part) } else { None };
        register.unwrap_or_else(|| Home::Stack(out.take_stack(part.bits() / 8, 4)))
    };
    let fits = match is_packed(signature.result.ty)? {
        true => halves::assign_result(signature.result.ty, out),
        false => assign_result(function, signature, is_fast, out),
    };
    if !fits {
        out.result_address = Some(home(&mut registers, out, Type::I32, false));
    }
    for param in &signature.params {
        if let Passing::Copy(Extent { size, align }) = param.passing {
            let offset = out.take_stack(size.max(1).saturating_add(3) & !3, align.bytes().max(4));
            out.arguments.push(Placement::Bytes { regs: &[], offset });
            continue;
        }
        if is_packed(param.ty)? {
            registers.floats = if is_variadic { &[] } else { registers.floats };
            halves::assign_argument(param.ty, &mut registers.floats, out);
            continue;
        }
        function.for_each_part(param.ty, &mut |part| {
            let home = home(&mut registers, out, part, param.in_register);
            out.arguments.push(Placement::Whole(home));
        });
    }
    let sret = signature.params.iter().position(|param| matches!(param.passing, Passing::Result(_)));
    if !is_fast && (out.result_address.is_some() || sret.is_some() && signature.result.ty == Type::Void) {
        out.returned_address = Some(EAX);
        let is_first_on_stack = out.result_address.is_some() || sret == Some(0) && !signature.params[0].in_register;
        out.callee_pops = if is_first_on_stack { 4 } else { 0 };
    }
    out.stores_downwards = !out.has_vectors;
    out.leaves_no_tail_register = registers.words.is_empty();
    Ok(())
}

/// Places the result in registers, or else in memory, and tells which.
fn assign_result(function: &Function, signature: &Signature, is_fast: bool, out: &mut Assignment) -> bool {
    let (result, mut registers, mut fits) = (signature.result, Registers::new(is_fast), true);
    let mut x87_room = 2;
    if result.ty == Type::F80 {
        out.results.extend([Placement::Special; 3]);
        return true;
    }
    function.for_each_part(result.ty, &mut |part| {
        if part.is_float() && !is_fast && !result.in_register {
            x87_room -= 1;
            fits &= x87_room >= 0;
            out.results.push(Placement::Special);
        } else if let Some(home) = registers.take(part) {
            out.results.push(Placement::Whole(home));
        } else {
            fits = false;
        }
    });
    if !fits {
        let mut size = 0;
        out.results.clear();
        function.for_each_part(result.ty, &mut |part| {
            out.results.push(Placement::Whole(Home::Stack(size)));
            size += part.bits() / 8;
        });
    }
    fits
}

pub fn call(cx: &mut Selection<'_>, call: &CallSite<'_>) {
    let mut table = None;
    let (opcode, target) = match (call.callee, call.is_tail) {
        (Callee::Direct(referent), false) if cx.needs_stub(referent) => {
            table = Some(Operand::read(cx.table_base()).fixed(EBX));
            (CALL, Piece::Stub.of(referent, 0))
        }
        (Callee::Direct(referent), true) => (TAIL, Operand::Address(referent, 0, 0)),
        (Callee::Direct(referent), false) => (CALL, Operand::Address(referent, 0, 0)),
        (Callee::Indirect(target), true) => (TAIL_VIA, Operand::read(target).fixed(ECX)),
        (Callee::Indirect(target), false) => (CALL_VIA, Operand::read(target).or_slot()),
    };
    let opcode = if call.assignment.callee_pops > 0 && !call.is_tail { CALL_POPPING } else { opcode };
    cx.emit(opcode, &join([&[target], table.as_slice(), &call.operands]));
    for parts in x87::values(cx, &call.special) {
        x87::pop(cx, parts, None);
    }
}

pub fn ret(cx: &mut Selection<'_>, uses: &[Operand], special: &[VReg]) {
    for parts in x87::values(cx, special).into_iter().rev() {
        x87::push(cx, parts);
    }
    match cx.own_assignment().callee_pops {
        0 => cx.emit(RET, uses),
        bytes => cx.emit(RET_POPPING, &join([&[Operand::Imm(bytes as i32)], uses])),
    };
}
