//! The operands of each field of PowerPC's table.

use affirm_backend::ir::{Arch, Block};
use affirm_backend::machine::Operand::{Absent, Address, Imm};
use affirm_backend::machine::{Effects, Form, Opcode, Operand, ReferentId};
use affirm_backend::regs::Reg;
use affirm_backend::target::ppc32::format::{Field, File, Variant, piece};
use affirm_backend::target::ppc32::insts::{self, B, BC, LWZU, LWZUX};
use affirm_backend::target::ppc32::regs::{CA, R0, f, r};

use super::{Listing, linking};

/// What a field takes and what it refuses. The first choices of a row's fields name different registers.
fn choices(field: Field, position: u8, external: ReferentId, block: Block) -> [Vec<Operand>; 2] {
    let registers = |file: File, least: u8| {
        let (first, count, _) = file.layout();
        let numbers = [(3 + position) % count, least, 21 % count, 10 % count, count - 1];
        let outside = [first.0.checked_sub(1).map_or(CA, Reg), Reg(first.0 + count)];
        [numbers.map(|number| Reg(first.0 + number)).to_vec(), outside.to_vec()]
            .map(|regs| regs.into_iter().map(Operand::read_reg).collect::<Vec<_>>())
    };
    let pieces = |pieces: &[u8]| -> Vec<Operand> {
        pieces.iter().flat_map(|&piece| [0, -4, 0x1_8000].map(|addend| Address(external, addend, piece))).collect()
    };
    let numbers =
        |least: i32, greatest: i32| [[1, least, greatest].map(Imm).to_vec(), vec![Imm(least - 1), Imm(greatest + 1)]];
    let and =
        |[good, bad]: [Vec<Operand>; 2], more_good, more_bad| [[good, more_good].concat(), [bad, more_bad].concat()];
    match field {
        Field::Register(file, _) => and(registers(file, 0), vec![], vec![Imm(0), Absent]),
        Field::Base => and(registers(File::General, 1), vec![], vec![Operand::read_reg(R0), Absent]),
        Field::BaseOrZero => and(registers(File::General, 1), vec![Absent], vec![Operand::read_reg(R0)]),
        Field::Displacement => and(numbers(-0x8000, 0x7fff), pieces(&[piece::LOW]), pieces(&[0, piece::ADJUSTED])),
        Field::Signed => {
            and(numbers(-0x8000, 0x7fff), pieces(&[piece::LOW, piece::HIGH, piece::ADJUSTED]), pieces(&[0]))
        }
        Field::Unsigned => and(numbers(0, 0xffff), pieces(&[piece::LOW]), pieces(&[0, piece::ADJUSTED])),
        Field::Distance => [[12, -0x8000, 0x7ffc], [2, -0x8004, 0x8000]].map(|numbers| numbers.map(Imm).to_vec()),
        Field::Five(_) => numbers(0, 31),
        Field::Same(_) => [vec![Absent], [r(20), f(20)].map(Operand::read_reg).to_vec()],
        Field::Target => [vec![Operand::Block(block)], vec![Imm(0)]],
        Field::Thread => unreachable!("it is listed with position-independent code"),
        Field::Callee => [pieces(&[0])[..1].to_vec(), pieces(&[piece::LOW])],
    }
}

fn list_row(listing: &mut Listing, opcode: Opcode, external: ReferentId) {
    let (format, block) = (insts::row(opcode).format, listing.block());
    listing.place(block);
    let all: Vec<_> = (0..).zip(format.fields).map(|(at, &field)| choices(field, at, external, block)).collect();
    // The first choice for each field but one. A field that repeats another follows it, unless it is that one.
    let with = |changed: Option<(usize, Operand)>| {
        let mut operands: Vec<_> = all.iter().map(|[good, _]| good[0]).collect();
        changed.into_iter().for_each(|(position, operand)| operands[position] = operand);
        if let (Some(&Field::Same(index)), Some(Absent)) = (format.fields.last(), operands.last()) {
            *operands.last_mut().unwrap() = operands[usize::from(index)];
        }
        operands
    };
    for (position, [good, bad]) in all.iter().enumerate() {
        good.iter().for_each(|&operand| _ = listing.add(opcode, &with(Some((position, operand)))));
        bad.iter().for_each(|&operand| _ = listing.refuse(opcode, &with(Some((position, operand)))));
    }
    let (operands, variants) = match format.variant {
        Variant::None => (with(None), 1),
        Variant::Record => (with(None), 2),
        Variant::Branch | Variant::Guard => (with(None), 8),
    };
    (0..variants).for_each(|variant| listing.add(opcode, &operands).variant = variant);
    listing.refuse(opcode, &operands).variant = variants;
    if let Some((_, fewer)) = operands.split_last() {
        listing.refuse(opcode, fewer);
    }
    if opcode != BC {
        listing.refuse(opcode, &operands).form = Form::Long;
    }
}

/// Branches to the ends of a row's reach, and a word beyond.
fn list_reach(listing: &mut Listing, opcode: Opcode) {
    let (reach, [start, end]) = (insts::row(opcode).info.offsets, [(); 2].map(|()| listing.block()));
    listing.place(start);
    listing.refuse(opcode, &[Operand::Block(end)]);
    listing.gap(4);
    listing.add(opcode, &[Operand::Block(end)]);
    listing.gap(reach.max as u32 - 4);
    listing.place(end);
    listing.add(opcode, &[Operand::Block(start)]);
    listing.refuse(opcode, &[Operand::Block(start)]);
    for variant in (0..8).filter(|_| opcode == BC) {
        let branch = listing.add(opcode, &[Operand::Block(start)]);
        (branch.variant, branch.form) = (variant, Form::Long);
    }
}

#[test]
#[ignore = "needs the cross binutils"]
fn every_row_is_encoded_as_gnu_as_encodes_it() {
    let mut listing = Listing::new(Arch::Ppc32);
    let (isa, external) = (listing.isa(), listing.external());
    for opcode in isa.opcodes() {
        if isa.row(opcode).info.effects.any(Effects::PSEUDO) {
            listing.refuse(opcode, &[]);
        } else if !linking::lists(Arch::Ppc32, isa.row(opcode).name) {
            list_row(&mut listing, opcode, external);
        }
    }
    let base = Operand::read_reg(r(3));
    listing.refuse(LWZU, &[base, base, Imm(4), base]);
    listing.refuse(LWZUX, &[base; 4]);
    [BC, B].into_iter().for_each(|opcode| list_reach(&mut listing, opcode));
    listing.check();
}
