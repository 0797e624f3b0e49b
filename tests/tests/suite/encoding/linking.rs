//! The rows and relocations of position-independent code and thread-local storage. Such code refuses absolute addresses.

use affirm_backend::ir::Arch;
use affirm_backend::machine::Operand::{Absent, Address, Block, Imm};
use affirm_backend::machine::{Form, Operand};
use affirm_backend::target::ia32::Piece;
use affirm_backend::target::ppc32::format::piece;
use affirm_backend::target::{arm, mips, ppc32};

use super::Listing;

/// Whether a row is listed here, and so not with the rest of its table.
pub fn lists(arch: Arch, row: &str) -> bool {
    let rows: &[&str] = match arch {
        Arch::Ia32 => &["CALL_NEXT", "ADD_TABLE", "LOAD_THREAD", "RESOLVE_THREAD"],
        Arch::Arm => &["ADDRESS", "TABLE_ENTRY", "IN_THREAD", "THREAD_ENTRY", "RESOLVER_ARGUMENT"],
        Arch::Ppc32 => &["FIND_ANCHOR", "ADD_THREAD"],
        Arch::Mips | Arch::Mipsel => &["GP_DISTANCE"],
    };
    rows.contains(&row)
}

fn registers<const N: usize>(listing: &Listing, names: [&str; N]) -> [Operand; N] {
    names.map(|name| Operand::read_reg(listing.reg(name)))
}

#[test]
#[ignore = "needs the cross binutils"]
fn ia32_encodes_as_gnu_as_does() {
    let mut listing = Listing::position_independent(Arch::Ia32);
    let (symbol, variable) = (listing.external(), listing.thread_local());
    let (entry, regs) = (Piece::Entry.of(symbol, 0), registers(&listing, ["eax", "ebx", "ebp", "edi"]));
    for (reg, base) in regs.into_iter().zip(regs.into_iter().rev()) {
        let rows: &[(&str, &[Operand])] = &[
            ("CALL_NEXT", &[]),
            ("ADD_TABLE", &[reg, reg]),
            ("LOAD_THREAD", &[reg, Imm(0)]),
            ("LOAD_THREAD", &[reg, Imm(20)]),
            ("RESOLVE_THREAD", &[Address(variable, 0, 0)]),
            ("LEA", &[reg, base, Piece::FromTable.of(symbol, -4)]),
            ("STORE", &[base, Piece::FromTable.of(symbol, 0x1234), reg, Imm(4), Imm(1)]),
            ("MOV_LOAD", &[reg, base, entry]),
            ("CALL_VIA_LOAD", &[base, entry]),
            ("CMP_LOAD", &[base, entry, reg]),
            ("PUSH_LOAD", &[base, entry]),
            ("CALL", &[Piece::Stub.of(symbol, 0)]),
            ("LEA", &[reg, base, Piece::InThread.of(variable, 0)]),
            ("ADD_LOAD", &[reg, reg, base, Piece::ThreadEntry.of(variable, 0)]),
        ];
        rows.iter().for_each(|(name, operands)| _ = listing.add(listing.opcode(name), operands));
    }
    for piece in [Piece::Whole, Piece::Stub, Piece::AbsoluteThreadEntry] {
        listing.refuse(listing.opcode("MOV_LOAD"), &[regs[0], Absent, piece.of(symbol, 0)]);
    }
    listing.refuse(listing.opcode("CALL"), &[entry]);
    listing.check();
}

#[test]
#[ignore = "needs the cross binutils"]
fn arm_encodes_as_gnu_as_does() {
    use arm::insts::*;
    let mut listing = Listing::position_independent(Arch::Arm);
    let (symbol, variable) = (listing.external(), listing.thread_local());
    for reg in registers(&listing, ["r0", "r9", "lr"]) {
        [0, 0x7fff, -0x7ff0].iter().for_each(|&addend| _ = listing.add(ADDRESS, &[reg, Address(symbol, addend, 0)]));
        listing.refuse(ADDRESS, &[reg, Address(symbol, -0x7ff1, 0)]);
        listing.add(TABLE_ENTRY, &[reg, Address(symbol, 0, 0)]);
        for opcode in [IN_THREAD, THREAD_ENTRY, RESOLVER_ARGUMENT] {
            listing.add(opcode, &[reg, Address(variable, 0, 0)]);
            listing.refuse(opcode, &[reg, Address(variable, 4, 0)]);
            listing.refuse(opcode, &[reg, Address(variable, 0, 0)]).variant = 2;
        }
        listing.refuse(MOVW, &[reg, Address(symbol, 0, 0)]);
    }
    listing.check();
}

#[test]
#[ignore = "needs the cross binutils"]
fn ppc32_encodes_as_gnu_as_does() {
    use ppc32::insts::*;
    let mut listing = Listing::position_independent(Arch::Ppc32);
    let (symbol, variable, [to, base]) =
        (listing.external(), listing.thread_local(), registers(&listing, ["r3", "r30"]));
    // Distances come before the anchor and after it.
    for addend in [0, -4, 0x1_8000] {
        listing.add(ADDIS, &[to, base, Address(symbol, addend, piece::DISTANCE_ADJUSTED)]);
        listing.add(ADDI, &[to, base, Address(symbol, addend, piece::DISTANCE_LOW)]);
        listing.add(LWZ, &[to, base, Address(symbol, addend, piece::DISTANCE_LOW)]);
        if addend == -4 {
            listing.add(FIND_ANCHOR, &[base]);
        }
    }
    for (opcode, referent, piece) in [
        (LWZ, symbol, piece::ENTRY),
        (ADDIS, variable, piece::THREAD_ADJUSTED),
        (ADDI_THREAD, variable, piece::THREAD_LOW),
        (LWZ, variable, piece::THREAD_ENTRY),
        (ADD_THREAD, variable, piece::THREAD_MARK),
        (ADDI_THREAD, variable, piece::RESOLVER_ARGUMENT),
    ] {
        listing.add(opcode, &[to, base, Address(referent, 0, piece)]);
        listing.refuse(opcode, &[to, base, Address(referent, 4, piece)]);
    }
    listing.add(BL, &[Address(variable, 0, piece::RESOLVER)]);
    listing.add(BL, &[Address(symbol, 0, piece::STUB)]);
    listing.refuse(LIS, &[to, Address(symbol, 0, piece::ADJUSTED)]);
    listing.refuse(FIND_ANCHOR, &[base]);
    listing.check();
}

#[test]
#[ignore = "needs the cross binutils"]
fn mips_encodes_as_gnu_as_does() {
    use mips::insts::*;
    for arch in [Arch::Mips, Arch::Mipsel] {
        let mut listing = Listing::position_independent(arch);
        let (symbol, variable, [to, base]) =
            (listing.external(), listing.thread_local(), registers(&listing, ["t9", "s0"]));
        let [behind, ahead] = [listing.block(), listing.block()];
        listing.place(behind);
        for gap in [4, 0x8000, 0x2_0000] {
            listing.add(GP_DISTANCE, &[to]);
            listing.gap(gap);
            for target in [behind, ahead].map(Block) {
                for (opcode, operands) in [(B, &[target][..]), (BNE, &[to, base, target])] {
                    listing.add(opcode, operands).form = Form::Long;
                    listing.add(NOP, &[]);
                }
            }
        }
        listing.place(ahead);
        for (opcode, referent, piece) in [
            (LW, symbol, ENTRY),
            (LW, symbol, CALL_ENTRY),
            (LW, variable, THREAD_ENTRY),
            (ADDIU, variable, THREAD_LOW),
            (ADDIU, variable, RESOLVER_ARGUMENT),
        ] {
            listing.add(opcode, &[to, base, Address(referent, 0, piece)]);
            listing.refuse(LUI, &[to, Address(referent, 0, piece)]);
        }
        listing.add(LUI, &[to, Address(variable, 0, THREAD_HIGH)]);
        listing.refuse(LW, &[to, base, Address(symbol, 4, CALL_ENTRY)]);
        listing.refuse(LUI, &[to, Address(symbol, 0, HIGH)]);
        listing.refuse(JAL, &[Address(symbol, 0, 0)]);
        listing.pad_to(16);
        listing.check();
    }
}
