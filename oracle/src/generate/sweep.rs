//! The boundary sweep: every scalar operation at every width, on the operands at which carries, signs, roundings and
//! encodings change.
//!
//! A case is one operation on one type. Either all operands arrive in registers, or one is each of a list of constants
//! in turn. The runs are all combinations of the other operands' edges, with junk above the narrow ones.

use std::sync::LazyLock;

use affirm_backend::ir::{
    Arch, BinaryOp, CastOp, Definition, Features, Flags, FloatCond, Function, IntCond, Linkage, Op, OverflowOp, Param,
    Signature, Symbol, TernaryOp, Type, UnaryOp, Value, Variable,
};

use super::body::Body;
use super::{Profile, Program};
use crate::case::{Case, Run};
use crate::dice::{Dice, FLOAT_EDGES, float_bits, ones};
use crate::invocation::{Argument, Invocation};

const FLOATS: [Type; 2] = [Type::F32, Type::F64];
const USUAL_WIDTHS: [u16; 5] = [32, 64, 8, 16, 1];
const WIDE_WIDTHS: [u16; 4] = [128, 65, 96, 127];

/// Bits with no pattern, for an ordinary operand and for junk.
const NOISE: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;

/// What is done with a result.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sink {
    Store,
    Branch,
    Select,
}

/// One case of the sweep.
#[derive(Clone, Copy)]
struct Point {
    op: Op,
    from: Type,
    to: Type,
    sink: Sink,
    /// The index of the operand that is a constant.
    constant: Option<usize>,
    hardware_divide: bool,
}

/// The usual types come first, so that the start of the sweep is a useful one.
static POINTS: LazyLock<Vec<Point>> = LazyLock::new(|| {
    let odd = (2..64).filter(|width| !USUAL_WIDTHS.contains(width));
    let types = USUAL_WIDTHS.map(Type::Int).into_iter().chain(FLOATS);
    let mut points = Vec::new();
    for from in types.chain(WIDE_WIDTHS.into_iter().chain(odd).map(Type::Int)) {
        for (op, to) in operations(from) {
            let is_comparison = matches!(op, Op::ICmp(_) | Op::FCmp(_));
            for &sink in &[Sink::Store, Sink::Branch, Sink::Select][..if is_comparison { 3 } else { 1 }] {
                for constant in [None].into_iter().chain((0..arity(op)).map(Some)) {
                    let point = Point { op, from, to, sink, constant, hardware_divide: false };
                    points.push(point);
                    points.extend(is_division(op).then_some(Point { hardware_divide: true, ..point }));
                }
            }
        }
    }
    points
});

/// How many cases the sweep has for each target.
pub fn count() -> u64 {
    POINTS.len() as u64
}

fn arity(op: Op) -> usize {
    match op {
        Op::Unary(..) | Op::Cast(..) => 1,
        Op::Ternary(_) => 3,
        _ => 2,
    }
}

fn is_division(op: Op) -> bool {
    matches!(op, Op::Binary(BinaryOp::UDiv | BinaryOp::SDiv | BinaryOp::URem | BinaryOp::SRem, _))
}

/// The operations on a type, and the conversions between it and the usual ones, each with its result's type.
fn operations(ty: Type) -> Vec<(Op, Type)> {
    use {BinaryOp::*, OverflowOp::*, TernaryOp::*, UnaryOp::*};
    let (binary, unary, ternary): (&[_], &[_], _) = if ty.is_float() {
        (
            &[FAdd, FSub, FMul, FDiv, FRem, CopySign, MinNum, MaxNum, Minimum, Maximum],
            &[FNeg, FAbs, Sqrt, Floor, Ceil, Trunc, Round, RoundEven, Rint, NearbyInt],
            [Fma, MulAdd],
        )
    } else {
        (
            &[
                Add, Sub, Mul, UDiv, SDiv, URem, SRem, And, Or, Xor, Shl, LShr, AShr, UMin, UMax, SMin, SMax, UAddSat,
                SAddSat, USubSat, SSubSat, UShlSat, SShlSat,
            ],
            &[Abs, Ctlz, Cttz, Ctpop, BitReverse, ByteSwap][..if ty.bits().is_multiple_of(16) { 6 } else { 5 }],
            [FunnelLeft, FunnelRight],
        )
    };
    let mut ops: Vec<_> = binary.iter().map(|&op| (Op::Binary(op, Flags::NONE), ty)).collect();
    ops.extend(unary.iter().map(|&op| (Op::Unary(op, Flags::NONE), ty)));
    ops.extend(ternary.map(|op| (Op::Ternary(op), ty)));
    if ty.is_float() {
        ops.extend(FloatCond::ALL.map(|condition| (Op::FCmp(condition), Type::I1)));
    } else {
        ops.extend([UAdd, SAdd, USub, SSub, UMul, SMul].map(|op| (Op::Overflow(op), ty)));
        ops.extend(IntCond::ALL.map(|condition| (Op::ICmp(condition), Type::I1)));
    }
    let is_usual = |ty: Type| ty.is_float() || USUAL_WIDTHS.contains(&(ty.bits() as u16));
    let all = (1..=64).chain(WIDE_WIDTHS).map(Type::Int).chain(FLOATS);
    for to in all.filter(|&to| to != ty && (is_usual(ty) || is_usual(to))) {
        ops.extend(casts(ty, to).into_iter().map(|op| (Op::Cast(op, Flags::NONE), to)));
    }
    ops
}

fn casts(from: Type, to: Type) -> Vec<CastOp> {
    use CastOp::*;
    let mut casts = match (from.is_float(), to.is_float(), to.bits() > from.bits()) {
        (false, false, true) => vec![ZExt, SExt],
        (false, false, false) => vec![Trunc],
        (true, true, true) => vec![FpExt],
        (true, true, false) => vec![FpTrunc],
        (false, true, _) => vec![SiToFp, UiToFp],
        (true, false, _) => vec![FpToSi, FpToUi, FpToSiSat, FpToUiSat],
    };
    casts.extend((from.bits() == to.bits()).then_some(Bitcast));
    casts
}

/// The bits of some values of a type, each once.
fn distinct(ty: Type, values: impl IntoIterator<Item = u128>) -> Vec<u128> {
    let mut values: Vec<_> = values.into_iter().map(|value| value & ones(ty.bits())).collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// The few values that are tried in every combination.
fn edges(ty: Type) -> Vec<u128> {
    if ty.is_float() {
        let (largest, least_normal) =
            if ty == Type::F32 { (f32::MAX.into(), f32::MIN_POSITIVE.into()) } else { (f64::MAX, f64::MIN_POSITIVE) };
        let values = [0.0, -0.0, 1.0, -1.0, -1.5, 1.0 / 3.0, f64::INFINITY, -f64::INFINITY, f64::NAN];
        return distinct(ty, values.into_iter().chain([largest, least_normal]).map(|x| float_bits(ty, x)).chain([1]));
    }
    let (width, sign) = (u128::from(ty.bits()), 1 << (ty.bits() - 1));
    let words = [31, 32, 33, 1 << 31, ones(32), 1 << 32, ones(64), 1 << 64].into_iter().filter(|_| width > 32);
    distinct(ty, [0, 1, 2, width - 1, sign - 1, sign, sign + 1, !1, !0, NOISE].into_iter().chain(words))
}

/// The many values that are tried as constants, and as the only operand.
fn constants(ty: Type) -> Vec<u128> {
    if ty.is_float() {
        let signed = FLOAT_EDGES.into_iter().chain([2.0, 31.0, 0.125]).flat_map(|x| [x, -x]);
        return distinct(ty, edges(ty).into_iter().chain(signed.map(|x| float_bits(ty, x))));
    }
    let fields = [7, 8, 12, 15, 16].into_iter().flat_map(|bits| [(1u128 << bits) - 1, 1 << bits, (1 << bits) + 1]);
    let signed = fields.chain([3, 7, 10]).flat_map(|value| [value, value.wrapping_neg()]);
    let masks = [5, 8, 16, 24, 0x3fc, 0xff00_0000, 0xf000_000f, 0xffff_0000, 0x1234_8000, 0x7fff_ffff];
    // Just above half way between two floats, where rounding twice goes wrong, and exactly half way.
    let halves = [(53, 24), (62, 24), (63, 24), (63, 53), (31, 24)].map(|(top, digits)| 1 << top | 1 << (top - digits));
    let roundings = halves.into_iter().flat_map(|half: u128| [half, half + 1, (half + 1).wrapping_neg()]);
    distinct(ty, edges(ty).into_iter().chain(signed).chain(masks).chain(roundings))
}

/// The parameters that carry a value of a type, each of which every ABI can pass.
fn carriers(ty: Type) -> Vec<Type> {
    match ty {
        Type::Int(..=32) => vec![Type::I32],
        Type::Int(bits) => vec![Type::I64; bits.div_ceil(64).into()],
        _ => vec![ty],
    }
}

impl Point {
    fn variables(self) -> impl Iterator<Item = usize> {
        (0..arity(self.op)).filter(move |&index| Some(index) != self.constant)
    }

    /// The constants of each function. A division that is undefined spoils a whole run, so those that can make it so
    /// stand alone.
    fn constant_groups(self) -> Vec<Vec<u128>> {
        if self.constant.is_none() {
            return vec![vec![0]];
        }
        let bits = self.from.bits();
        let is_risky = |value: &u128| is_division(self.op) && [0, ones(bits), 1 << (bits - 1)].contains(value);
        let (risky, safe): (Vec<_>, Vec<_>) = constants(self.from).into_iter().partition(is_risky);
        risky.into_iter().map(|value| vec![value]).chain([safe]).collect()
    }

    fn argument_lists(self) -> Vec<Vec<Argument>> {
        let mut lists = vec![Vec::new()];
        for index in self.variables() {
            let values = match arity(self.op) {
                1 => constants(self.from),
                3 if index < 2 => edges(self.from).into_iter().step_by(3).collect(),
                _ => edges(self.from),
            };
            let extended = |list: &Vec<Argument>, value: u128| {
                let bits = value | NOISE & !ones(self.from.bits());
                let parts = carriers(self.from).into_iter().zip([bits, bits >> 64]);
                list.iter().cloned().chain(parts.map(|(ty, bits)| Argument::Bits(bits & ones(ty.bits())))).collect()
            };
            lists = lists.iter().flat_map(|list| values.iter().map(|&value| extended(list, value))).collect();
        }
        lists
    }

    fn add_function(self, program: &mut Program, name: String, constants: &[u128]) -> Symbol {
        let mut signature = Signature::new([], Type::Void);
        signature.params.extend(self.variables().flat_map(|_| carriers(self.from)).map(Param::new));
        let mut function = Function::new(signature);
        function.attributes.features = program.features;
        let symbol = program.add_symbol(name, Linkage::External, Definition::Variable(Variable::default()));
        let dice = &mut Dice::new(&[]);
        let mut body = Body::new(dice, program, symbol, function, 0);
        let variables: Vec<_> = (0..self.variables().count()).map(|index| body.carried(self.from, index)).collect();
        for &bits in constants {
            let mut operands = variables.clone();
            if let Some(index) = self.constant {
                operands.insert(index, body.constant(self.from, bits));
            }
            body.apply(self, &operands);
        }
        body.emit(Op::Return, Type::Void, &[]);
        let function = Box::new(body.function);
        program.module.symbols[symbol].definition = Definition::Function(function);
        symbol
    }
}

impl Body<'_, '_> {
    /// The variable operand of that index, from its parameters.
    fn carried(&mut self, ty: Type, index: usize) -> Value {
        let count = carriers(ty).len();
        let low = self.convert(self.function.param(index * count), ty);
        if count == 1 {
            return low;
        }
        let high = self.cast(CastOp::ZExt, self.function.param(index * count + 1), ty);
        let high = self.immediate(BinaryOp::Shl, high, 64u32);
        self.binary(BinaryOp::Or, high, low)
    }

    fn apply(&mut self, point: Point, operands: &[Value]) {
        let ty = match point.op {
            Op::Overflow(_) => self.program.structure(&mut self.function, &[point.to, Type::I1]),
            _ => point.to,
        };
        let result = self.emit(point.op, ty, operands);
        match point.sink {
            Sink::Store => self.observe(result),
            Sink::Select => {
                let chosen = self.select(result, operands[0], operands[1]);
                self.observe(chosen);
            }
            Sink::Branch => {
                let (taken, next, mark) = (self.function.add_block(), self.function.add_block(), self.word(1));
                self.function.terminate(self.block, Op::Branch, &[result], &[taken, next]);
                self.block = taken;
                self.observe(mark);
                self.function.terminate(taken, Op::Jump, &[], &[next]);
                self.block = next;
            }
        }
    }
}

/// The case of that number, which is below [`count`].
pub(super) fn case(number: u64, arch: Arch) -> Case {
    let point = POINTS[number as usize];
    let mut program = Program::new(&mut Dice::new(&[]), arch, Profile::Words);
    program.features = Features { hardware_divide: point.hardware_divide && arch == Arch::Arm, ..Features::default() };
    let mut runs = Vec::new();
    for (index, constants) in point.constant_groups().iter().enumerate() {
        let function = point.add_function(&mut program, format!("f{index}"), constants);
        runs.extend(point.argument_lists().into_iter().map(|arguments| Run::from(Invocation { function, arguments })));
    }
    Case { module: program.finish(), runs, states_runs: true, flags: Default::default() }
}
