//! The operands of each field of ARM's table.

use affirm_backend::ir::{Arch, Block};
use affirm_backend::machine::{Effects, Opcode, Operand, ReferentId};
use affirm_backend::regs::Reg;
use affirm_backend::target::arm::insts::{self, Addressing, Field};
use affirm_backend::target::arm::modifier::*;
use affirm_backend::target::arm::regs::{LR, PC, SP, d, q, r, s};

use super::{Listing, linking};

/// Lists of operands for one field.
type Choices = Vec<Vec<Operand>>;

/// Stands for the register that a tied operand must have.
const TIED: Operand = Operand::Absent;

fn reg(reg: Reg) -> Operand {
    Operand::read_reg(reg)
}

fn registers(regs: impl IntoIterator<Item = Reg>) -> Choices {
    regs.into_iter().map(|it| vec![reg(it)]).collect()
}

fn numbers<const N: usize>(lists: impl IntoIterator<Item = [i32; N]>) -> Choices {
    lists.into_iter().map(|list| list.map(Operand::Imm).to_vec()).collect()
}

fn constant_shifts() -> impl Iterator<Item = i32> {
    [LSL, LSR, ASR, ROR].into_iter().flat_map(|kind| [1, 16, 31].map(|amount| shift(kind, amount)))
}

fn flexible() -> [Choices; 2] {
    let rotated = (0..16).flat_map(|by| [1, 0x81, 0x3c, 0xff].map(|byte: i32| [byte.rotate_right(2 * by)]));
    let mut good = [registers([r(9), r(0), LR]), numbers(rotated.chain([[0]]))].concat();
    good.extend(constant_shifts().map(|modifier| vec![reg(r(12)), Operand::Imm(modifier)]));
    good.extend([LSL, LSR, ASR, ROR].map(|kind| vec![reg(r(3)), Operand::Imm(kind | BY_REGISTER), reg(LR)]));
    let mut bad = [registers([s(0), PC]), numbers([[0x101], [0x102], [-1], [0x1fe]])].concat();
    let modifiers = [LSR, ASR, ROR, shift(LSL, 32), BY_REGISTER, SUBTRACT];
    bad.extend(modifiers.map(|modifier| vec![reg(r(1)), Operand::Imm(modifier)]));
    [good, bad]
}

fn address(addressing: Addressing, writes_back: bool) -> [Choices; 2] {
    let (offsets, base, index) = (addressing.offsets(), reg(r(10)), reg(r(11)));
    let edges = [0, offsets.step, -offsets.step, offsets.min, offsets.max].map(Operand::Imm);
    let mut good: Choices = [base, reg(SP), reg(LR)].iter().flat_map(|&base| edges.map(|it| vec![base, it])).collect();
    let mut bad = [offsets.min - offsets.step, offsets.max + 1].map(|it| vec![base, Operand::Imm(it)]).to_vec();
    let modified = |offset, modifier| vec![base, offset, Operand::Imm(modifier), base];
    bad.extend([modified(edges[1], SUBTRACT), modified(edges[1], PRE_INDEX | POST_INDEX), vec![reg(d(0)), edges[0]]]);
    bad.push(vec![base, edges[1], Operand::Imm(POST_INDEX), index]);

    let indexed = [vec![base, index], modified(index, SUBTRACT)];
    let scaled = constant_shifts().map(|modifier| modified(index, modifier));
    let stepped = [PRE_INDEX, POST_INDEX]
        .into_iter()
        .filter(|_| writes_back)
        .flat_map(|indexing| edges.into_iter().chain([index]).map(move |offset| modified(offset, indexing)));
    (if addressing == Addressing::Float { &mut bad } else { &mut good }).extend(indexed.into_iter().chain(stepped));
    (if addressing == Addressing::Word { &mut good } else { &mut bad }).extend(scaled);
    if addressing == Addressing::Float {
        bad.push(vec![base, Operand::Imm(2)]);
    }
    [good, bad]
}

/// What a field takes and what it refuses. The first choices of a row's fields name different registers.
fn choices(opcode: Opcode, position: usize, external: ReferentId, block: Block) -> [Choices; 2] {
    let address_of = |addends: &[i32]| addends.iter().map(|&it| vec![Operand::Address(external, it, 0)]).collect();
    match insts::row(opcode).format[position] {
        Field::Core(_) => [registers([r(4 + position as u8), r(0), r(1), r(8), LR]), registers([s(0), PC])],
        Field::Base => [registers([r(7), r(2), r(12)]), registers([s(0), PC])],
        Field::Distance => [numbers([[16], [-20], [0]]), numbers([[2], [1 << 26]])],
        Field::CorePair(at) => {
            let pairs = |pairs: &[[u8; 2]]| pairs.iter().map(|pair| pair.map(r).map(reg).to_vec()).collect();
            [pairs(&[if at == 0 { [10, 11] } else { [4, 5] }, [0, 1], [8, 9]]), pairs(&[[1, 2], [2, 4], [14, 15]])]
        }
        Field::Single(_) => [registers([0, 1, 10, 21, 30, 31].map(s)), registers([r(0), d(0)])],
        Field::Double(_) => [registers([0, 1, 10, 15, 16, 31].map(d)), registers([r(0), s(0)])],
        Field::Quad(_) | Field::QuadList => [registers([0, 1, 7, 8, 15].map(q)), registers([r(0), d(0)])],
        Field::Lane(..) => {
            let lanes = |lanes: &[(Reg, i32)]| lanes.iter().map(|it| vec![reg(it.0), Operand::Imm(it.1)]).collect();
            [lanes(&[(d(0), 0), (d(15), 1), (d(16), 0), (d(31), 1)]), lanes(&[(d(0), 2), (q(0), 0)])]
        }
        Field::LeftBy(bits) | Field::RightBy(bits) => {
            [numbers([[1], [i32::from(bits) - 1]]), numbers([[0], [bits.into()], [-1]])]
        }
        Field::Tied(_) => [vec![vec![TIED]], registers([r(12)])],
        Field::Flexible => flexible(),
        Field::Address(addressing) => address(addressing, opcode != insts::LDR_PC),
        Field::Half(_) => [
            [numbers([[0], [0xfff], [0x1000], [0xffff]]), address_of(&[0, 0x7fff, -0x8000])].concat(),
            [numbers([[-1], [0x10000]]), address_of(&[0x8000, -0x8001])].concat(),
        ],
        Field::Extracted | Field::Inserted => {
            [numbers([[0, 1], [0, 32], [31, 1], [5, 9]]), numbers([[0, 0], [0, 33], [31, 2], [32, 1], [-1, 4]])]
        }
        Field::FloatByte => [numbers((0..256).map(|byte| [byte])), numbers([[-1], [256]])],
        Field::Target => [vec![vec![Operand::Block(block)]], numbers([[0]])],
        Field::Symbol(_) => [address_of(&[0]), address_of(&[4])],
        Field::List | Field::Stacked(_) => {
            [numbers([[0x3], [0x10], [0x4000], [0x5fff], [0x8ff0], [0x8000]]), numbers([[0], [0x2001], [0x10000]])]
        }
        Field::DoubleList => [numbers([[0x100], [0xff00], [0xffff], [-0x10000]]), numbers([[0], [0x500], [0x1ffff]])],
        Field::Sequence(_) => unreachable!("sequences are listed with position-independent code"),
        Field::Text(_) => [vec![vec![]], vec![]],
    }
}

/// Adds a row with every condition, and with each choice for each field in turn.
fn list_row(listing: &mut Listing, opcode: Opcode, external: ReferentId, block: Block) {
    let row = insts::row(opcode);
    let fields: Vec<_> = (0..row.format.len()).map(|position| choices(opcode, position, external, block)).collect();
    let operands = |varied: usize, choice: &[Operand]| {
        let mut operands = Vec::new();
        for (position, [good, _]) in fields.iter().enumerate() {
            match (row.format[position], if position == varied { choice } else { &good[0] }) {
                (Field::Tied(def), [TIED]) => operands.push(operands[usize::from(def)]),
                (_, choice) => operands.extend_from_slice(choice),
            }
        }
        operands
    };
    for (position, [good, bad]) in fields.iter().enumerate() {
        good.iter().for_each(|choice| _ = listing.add(opcode, &operands(position, choice)));
        bad.iter().for_each(|choice| _ = listing.refuse(opcode, &operands(position, choice)));
    }
    for variant in 1..=16 {
        let is_condition = (2..16).contains(&variant) && row.bits >> 28 == 0;
        let list = if is_condition { Listing::add } else { Listing::refuse };
        list(listing, opcode, &operands(usize::MAX, &[])).variant = variant;
    }
}

#[test]
#[ignore = "needs the cross binutils"]
fn every_row_encodes_as_gnu_as_assembles_it() {
    let mut listing = Listing::new(Arch::Arm);
    let (external, start, end) = (listing.external(), listing.block(), listing.block());
    let (isa, reach) = (listing.isa(), insts::row(insts::B).info.offsets);
    let [back, forth] = [start, end].map(|block| [Operand::Block(block)]);
    // Each branch stands at the very edge of its reach, and its refused twin one word beyond.
    listing.place(start);
    listing.refuse(insts::B, &forth);
    listing.gap(4);
    listing.add(insts::B, &forth);
    listing.gap(reach.min.unsigned_abs() - 8);
    listing.add(insts::B, &back);
    listing.refuse(insts::B, &back);
    listing.gap((reach.max + reach.min) as u32);
    listing.place(end);

    for opcode in isa.opcodes() {
        if isa.row(opcode).info.effects.any(Effects::PSEUDO) {
            listing.refuse(opcode, &[]);
        } else if !linking::lists(Arch::Arm, isa.row(opcode).name) {
            list_row(&mut listing, opcode, external, end);
        }
    }
    listing.refuse(insts::LDR, &[reg(r(1)), reg(r(1)), Operand::Imm(4), Operand::Imm(POST_INDEX), reg(r(1))]);
    listing.check();
}
