//! The calling conventions, calls and returns.
//!
//! C passes everything on the stack, but for `inreg`. `fastcc` passes as if everything were `inreg`, with more
//! registers for floats.

use super::address::{self, Address, join};
use super::insts::*;
use super::regs::{EAX, ECX, EDX, SINGLE, WORD, XMM};
use super::store::store_whole;
use crate::ir::{Align, Convention, Extent, Function, Passing, Signature, Type};
use crate::machine::{Constant, Operand, SlotKind, VReg};
use crate::regs::Reg;
use crate::select::{Assignment, Base, CallSite, Callee, Home, Placement, Selection};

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
    if signature.convention != Convention::Fast
        && let Some(vector) = signature.vector()
    {
        return Err(format!("passing `{}` in SSE registers is not supported", function.type_name(vector)));
    }
    let is_variadic = signature.fixed_params.is_some();
    let is_fast = signature.convention == Convention::Fast && !is_variadic;
    let mut registers = Registers::new(is_fast);
    let mut home = |out: &mut Assignment, part: Type, in_register: bool| {
        let register = if is_fast || in_register && !is_variadic { registers.take(part) } else { None };
        register.unwrap_or_else(|| Home::Stack(out.take_stack(part.bits() / 8, 4)))
    };
    if !assign_result(function, signature, is_fast, out) {
        out.result_address = Some(home(out, Type::I32, false));
    }
    for param in &signature.params {
        if let Passing::Copy(Extent { size, align }) = param.passing {
            let offset = out.take_stack(size.max(1).saturating_add(3) & !3, align.bytes().max(4));
            out.arguments.push(Placement::Bytes { regs: &[], offset });
            continue;
        }
        function.for_each_part(param.ty, &mut |part| {
            let home = home(out, part, param.in_register);
            out.arguments.push(Placement::Whole(home));
        });
    }
    let sret = signature.params.iter().position(|param| matches!(param.passing, Passing::Result(_)));
    if !is_fast && (out.result_address.is_some() || sret.is_some() && signature.result.ty == Type::Void) {
        out.returned_address = Some(EAX);
        let is_first_on_stack = out.result_address.is_some() || sret == Some(0) && !signature.params[0].in_register;
        out.callee_pops = if is_first_on_stack { 4 } else { 0 };
    }
    out.stores_downwards = true;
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
    let (opcode, target) = match (call.callee, call.is_tail) {
        (Callee::Direct(referent), true) => (TAIL, Operand::Address(referent, 0, 0)),
        (Callee::Direct(referent), false) => (CALL, Operand::Address(referent, 0, 0)),
        (Callee::Indirect(target), true) => (TAIL_VIA, Operand::read(target).fixed(ECX)),
        (Callee::Indirect(target), false) => (CALL_VIA, Operand::read(target).or_slot()),
    };
    let opcode = if call.assignment.callee_pops > 0 { CALL_POPPING } else { opcode };
    cx.emit(opcode, &join([&[target], &call.operands]));
    for parts in x87_values(cx, &call.special) {
        pop_x87(cx, parts);
    }
}

pub fn ret(cx: &mut Selection<'_>, uses: &[Operand], special: &[VReg]) {
    for parts in x87_values(cx, special).into_iter().rev() {
        push_x87(cx, parts);
    }
    match cx.own_assignment().callee_pops {
        0 => cx.emit(RET, uses),
        bytes => cx.emit(RET_POPPING, &join([&[Operand::Imm(bytes as i32)], uses])),
    };
}

/// The values on the x87 stack, from its top: each is a float, or the three words of an `x86_fp80`.
fn x87_values<'p>(cx: &Selection<'_>, mut parts: &'p [VReg]) -> smallvec::SmallVec<[&'p [VReg]; 2]> {
    let count = |first: &VReg| if cx.function.vregs[*first].class == WORD { 3 } else { 1 };
    std::iter::from_fn(|| parts.split_off(..count(parts.first()?))).collect()
}

/// The memory through which a value passes to or from the x87 stack, and its index in a list of rows by size.
fn x87_memory(cx: &mut Selection<'_>, parts: &[VReg]) -> (Address, usize) {
    let (slot, size) = match cx.function.vregs[parts[0]].class {
        WORD => (cx.function.add_slot(SlotKind::Local, Extent { size: 12, align: Align::WORD }), 2),
        class => (cx.transfer_slot(), usize::from(class != SINGLE)),
    };
    (address::at(cx, Base::Slot(slot), 0), size)
}

fn push_x87(cx: &mut Selection<'_>, parts: &[VReg]) {
    if let &[float] = parts
        && let Some(Constant::Bits(bits)) = cx.function.constant(float)
    {
        let (opcode, size) = if cx.function.vregs[float].class == SINGLE { (FLDS, 4) } else { (FLDL, 8) };
        address::pooled(cx.function, &bits.to_le_bytes()[..size]).emit(cx, opcode, &[], &[]);
        return;
    }
    let (memory, size) = x87_memory(cx, parts);
    for (offset, &part) in (0..).step_by(4).zip(parts) {
        store_whole(cx, part, &memory.clone().plus(offset));
    }
    memory.emit(cx, [FLDS, FLDL, FLDT][size], &[], &[]);
}

fn pop_x87(cx: &mut Selection<'_>, parts: &[VReg]) {
    if !parts.iter().any(|&part| cx.is_needed(part)) {
        cx.emit(FPOP, &[]);
        return;
    }
    let (memory, size) = x87_memory(cx, parts);
    memory.emit(cx, [FSTPS, FSTPL, FSTPT][size], &[], &[]);
    for (offset, &part) in (0..).step_by(4).zip(parts) {
        let opcode = load_of(cx.function.vregs[part].class);
        memory.clone().plus(offset).emit(cx, opcode, &[Operand::def(part)], &[]);
    }
}
