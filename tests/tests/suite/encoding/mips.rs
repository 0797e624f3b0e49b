//! The MIPS table, in both byte orders.

use affirm_backend::ir::Arch;
use affirm_backend::machine::{Effects, Form, Opcode, Operand, ReferentId};
use affirm_backend::regs::Class;
use affirm_backend::target::mips::insts::{self, Field, HIGH, LOW, NOP, PREDICATES, TABLE};
use affirm_backend::target::mips::regs::{DOUBLE, GPR, HI, SINGLE, d, f, r};

use super::{Listing, linking};

/// The operands that a field takes, and some that it must refuse.
type Choices = (Vec<Vec<Operand>>, Vec<Vec<Operand>>);

fn each(operands: impl IntoIterator<Item = Operand>) -> Vec<Vec<Operand>> {
    operands.into_iter().map(|operand| vec![operand]).collect()
}

fn registers(class: Class) -> Choices {
    let (good, bad): (Vec<_>, _) = match class {
        GPR => ((1..32).chain([0]).map(r).collect(), [f(0), d(0), HI]),
        SINGLE => ((0..32).step_by(2).map(f).collect(), [f(1), d(0), r(2)]),
        _ => ((0..32).step_by(2).map(d).collect(), [f(0), f(1), r(2)]),
    };
    let bad = bad.map(Operand::read_reg).into_iter().chain([Operand::Imm(0)]);
    (each(good.into_iter().map(Operand::read_reg)), each(bad))
}

fn numbers(least: i32, greatest: i32) -> Choices {
    (each([1, least, greatest].map(Operand::Imm)), each([least - 1, greatest + 1].map(Operand::Imm)))
}

fn choices(field: Field, symbol: ReferentId) -> Choices {
    let with_piece = |(mut good, mut bad): Choices, piece| {
        good.extend(each([0, -4, 0x7fff, 0x8000, 0x1234_8765].map(|addend| Operand::Address(symbol, addend, piece))));
        bad.extend(each([0, HIGH + LOW - piece].map(|piece| Operand::Address(symbol, 0, piece))));
        (good, bad)
    };
    let fields = |fields: &[[i32; 2]]| fields.iter().map(|field| field.map(Operand::Imm).to_vec()).collect();
    match field {
        Field::Register(class, _) => registers(class),
        Field::Twice => registers(GPR),
        Field::Signed => with_piece(numbers(-0x8000, 0x7fff), LOW),
        Field::Upper => with_piece(numbers(0, 0xffff), HIGH),
        Field::Unsigned => numbers(0, 0xffff),
        Field::Distance => (each([20, -12].map(Operand::Imm)), each([2, 0x2_0004].map(Operand::Imm))),
        Field::Amount => numbers(0, 31),
        Field::Address => {
            let ((bases, no_bases), (offsets, no_offsets)) = (registers(GPR), choices(Field::Signed, symbol));
            let join = |bases: &[Vec<Operand>], offsets: &[Vec<Operand>]| {
                let with_offset = bases.iter().map(|base| vec![base[0], Operand::Imm(0)]);
                with_offset.chain(offsets.iter().map(|offset| vec![Operand::read_reg(r(9)), offset[0]])).collect()
            };
            (join(&bases, &offsets), join(&no_bases, &no_offsets))
        }
        Field::Extracted | Field::Inserted => {
            (fields(&[[3, 5], [0, 1], [0, 32], [31, 1], [1, 31]]), fields(&[[0, 0], [1, 32], [32, 1], [-1, 1]]))
        }
        Field::Symbol => (
            each([0, 8].map(|addend| Operand::Address(symbol, addend, 0))),
            each([Operand::Address(symbol, 2, 0), Operand::Address(symbol, 0, LOW), Operand::Imm(0)]),
        ),
        Field::Link => (each([Operand::Absent]), each([Operand::Imm(0)])),
        Field::Tied | Field::Target | Field::Predicate | Field::Text(_) => (vec![vec![]], vec![]),
    }
}

/// Lists a row with each choice for each field in turn.
fn list_row(listing: &mut Listing, opcode: Opcode, symbol: ReferentId) {
    let row = insts::row(opcode);
    if linking::lists(Arch::Mips, row.name) || row.info.effects.any(Effects::PSEUDO) {
        return;
    }
    let all: Vec<_> = row.format.iter().map(|&field| choices(field, symbol)).collect();
    let here = listing.block();
    listing.place(here);
    let operands = |varied: usize, choice: &[Operand]| {
        let pick = |index: usize| if index == varied { choice } else { &all[index].0[index % all[index].0.len()] };
        let mut operands: Vec<_> = (0..all.len()).flat_map(pick).copied().collect();
        match row.format.last() {
            Some(Field::Tied) => operands.push(operands[0]),
            Some(Field::Target) => operands.push(Operand::Block(here)),
            _ => {}
        }
        operands
    };
    let mut usual = operands(usize::MAX, &[]);
    listing.add(opcode, &usual);
    for (index, (good, bad)) in all.iter().enumerate() {
        // GNU as refuses a call through the register that it writes.
        let is_defined = |choice: &&Vec<Operand>| opcode != insts::JALR || choice[0].reg() != Some(r(31));
        good.iter().filter(is_defined).for_each(|choice| _ = listing.add(opcode, &operands(index, choice)));
        bad.iter().for_each(|choice| _ = listing.refuse(opcode, &operands(index, choice)));
    }
    match row.format.last() {
        Some(Field::Predicate) => {
            (0..PREDICATES.len() as u8).for_each(|predicate| listing.add(opcode, &usual).variant = predicate);
            listing.refuse(opcode, &usual).variant = PREDICATES.len() as u8;
        }
        Some(Field::Target) => listing.add(opcode, &usual).form = Form::Long,
        Some(Field::Tied) => {
            let other = if row.format[0] == Field::Register(DOUBLE, 6) { d(8) } else { r(8) };
            *usual.last_mut().unwrap() = Operand::read_reg(other);
            listing.refuse(opcode, &usual);
        }
        _ => listing.refuse(opcode, &usual).form = Form::Long,
    }
    if row.info.effects.any(Effects::DELAY_SLOT) {
        listing.add(NOP, &[]);
    }
}

/// Branches to both ends of their reach, and one word further.
fn list_reach(listing: &mut Listing) {
    let [behind, ahead] = [listing.block(), listing.block()];
    listing.place(behind);
    listing.gap(0x2_0000 - 4);
    listing.add(insts::B, &[Operand::Block(behind)]);
    listing.refuse(insts::B, &[Operand::Block(behind)]);
    listing.add(insts::BC1T, &[Operand::Block(behind)]).form = Form::Long;
    listing.refuse(insts::BC1F, &[Operand::Block(ahead)]);
    listing.add(NOP, &[]);
    listing.add(insts::BC1F, &[Operand::Block(ahead)]);
    listing.gap(0x2_0000 - 4);
    listing.place(ahead);
}

#[test]
#[ignore = "needs the cross binutils"]
fn every_row_is_encoded_as_gnu_as_does() {
    for arch in [Arch::Mips, Arch::Mipsel] {
        let mut listing = Listing::new(arch);
        let symbol = listing.external();
        (0..TABLE.len() as u16).for_each(|index| list_row(&mut listing, Opcode(Opcode::FIRST_OWN + index), symbol));
        list_reach(&mut listing);
        listing.pad_to(16);
        listing.check();
    }
}
