//! Rules for sums and products of 64 bits. There is no carry flag, but HI and LO accumulate products.

use smallvec::SmallVec;

use super::integer::plain;
use super::{Operation, source};
use crate::ir::{BinaryOp, Extension, Op, Value};
use crate::machine::{Opcode, Operand, VReg};
use crate::select::Selection;
use crate::target::mips::insts::*;

/// The most products that one sum gathers, since all their factors are live until then.
const MAX_PRODUCTS: usize = 4;

pub(super) fn select(cx: &mut Selection<'_>, value: Value) {
    let [low, high] = cx.result_pair(value);
    let Op::Binary(op, _) = cx.op(value) else {
        if cx.is_needed(high) {
            multiply(cx, MULT, value);
            return read_accumulator(cx, [low, high]);
        }
        return define_low(cx, MUL, cx.args(value), low);
    };
    let [a, b] = words(cx, value);
    if !cx.is_needed(high) {
        define_low(cx, if op == BinaryOp::Sub { SUBU } else { ADDU }, [a[0], b[0]], low);
    } else if accumulate(cx, value) {
        read_accumulator(cx, [low, high]);
    } else if op == BinaryOp::Sub {
        subtract(cx, a, b, [low, high]);
    } else {
        add(cx, a, b, [low, high]);
    }
}

fn words(cx: &Selection<'_>, sum: Value) -> [[Value; 2]; 2] {
    cx.args(sum).map(|pair| cx.args(pair))
}

fn define_low(cx: &mut Selection<'_>, opcode: Opcode, [a, b]: [Value; 2], low: VReg) {
    if cx.is_needed(low) {
        plain(cx, opcode, a, b).define(cx, low);
    }
}

fn read_accumulator(cx: &mut Selection<'_>, [low, high]: [VReg; 2]) {
    if cx.is_needed(low) {
        cx.emit(MFLO, &[Operand::def(low)]);
    }
    cx.emit(MFHI, &[Operand::def(high)]);
}

/// Emits the row `signed`, or the one after it for an unsigned product.
fn multiply(cx: &mut Selection<'_>, signed: Opcode, product: Value) {
    let factors = cx.args::<2>(product).map(|factor| source(cx, factor));
    cx.emit(Opcode(signed.0 + u16::from(cx.op(product) != Op::MulWide(Extension::Sign))), &factors);
}

/// Takes a sum apart into a pair, and a product with the row that adds it to that pair or subtracts it.
fn split_product(cx: &Selection<'_>, sum: Value) -> Option<([Value; 2], (Opcode, Value))> {
    let Op::Binary(op, _) = cx.op(sum) else { return None };
    let [a, b] = words(cx, sum);
    match (cx.wide_product(b), op) {
        (Some((product, _)), BinaryOp::Sub) => Some((a, (MSUB, product))),
        (Some((product, _)), _) => Some((a, (MADD, product))),
        (None, BinaryOp::Sub) => None,
        (None, _) => Some((b, (MADD, cx.wide_product(a)?.0))),
    }
}

/// Computes a sum in HI and LO, if it has a product among its terms.
fn accumulate(cx: &mut Selection<'_>, sum: Value) -> bool {
    let Some((mut start, last)) = split_product(cx, sum) else { return false };
    let mut products = SmallVec::<[_; MAX_PRODUCTS]>::from_slice(&[last]);
    while products.len() < MAX_PRODUCTS
        && let Some((rest, product)) = cx.fold_pair(start).and_then(|sum| split_product(cx, sum))
    {
        start = rest;
        products.push(product);
    }
    if let Some((product, _)) = cx.wide_product(start) {
        multiply(cx, MULT, product);
    } else {
        for (opcode, word) in [MTLO, MTHI].into_iter().zip(start) {
            let word = source(cx, word);
            cx.emit(opcode, &[word]);
        }
    }
    products.into_iter().rev().for_each(|(opcode, product)| multiply(cx, opcode, product));
    true
}

/// The word that `opcode` makes of two high words, either of which is often zero.
fn high_word(cx: &mut Selection<'_>, opcode: Opcode, a: Value, b: Value) -> Operand {
    match (cx.int(a), cx.int(b)) {
        (_, Some(0)) => source(cx, a),
        (Some(0), _) if opcode == ADDU => source(cx, b),
        _ => plain(cx, opcode, a, b).temporary(cx),
    }
}

fn add(cx: &mut Selection<'_>, a: [Value; 2], b: [Value; 2], [low, high]: [VReg; 2]) {
    let (x, y) = if cx.int(a[0]).is_some() { (b[0], a[0]) } else { (a[0], b[0]) };
    plain(cx, ADDU, x, y).define(cx, low);
    // The sum is below both terms if it has carried. Comparing with the one that lives on lets it replace the other.
    let is_updated = |term| cx.has_one_use(term) || matches!(cx.op(term), Op::Phi(_));
    let witness = if cx.int(y).is_some() || is_updated(x) { y } else { x };
    let (upper, carry) = (high_word(cx, ADDU, a[1], b[1]), Operation::binary(cx, SLTU, Operand::read(low), witness));
    if upper == super::zero() {
        return carry.define(cx, high);
    }
    Operation::new(ADDU, &[upper, carry.temporary(cx)]).define(cx, high);
}

fn subtract(cx: &mut Selection<'_>, a: [Value; 2], b: [Value; 2], [low, high]: [VReg; 2]) {
    let borrow = plain(cx, SLTU, a[0], b[0]).temporary(cx);
    define_low(cx, SUBU, [a[0], b[0]], low);
    Operation::new(SUBU, &[high_word(cx, SUBU, a[1], b[1]), borrow]).define(cx, high);
}
