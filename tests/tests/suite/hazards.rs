//! The generator often makes each of the things that 32-bit back ends get wrong. What only shows in machine code, such
//! as memory phis and long branches, is in a campaign's reach.

use affirm_backend::ir::BinaryOp::{AShr, LShr, SDiv, Shl, UDiv};
use affirm_backend::ir::{
    Align, Arch, CastOp, Extension, Function, Intrinsic, Module, Op, Param, Passing, Signature, Type, Value,
};
use affirm_oracle::generate::Mix;

const CASES: u64 = 3000;
/// One case in 500, which a campaign meets more than once a second.
const OFTEN: usize = 6;

/// An instruction in its function.
#[derive(Clone, Copy)]
struct Site<'a> {
    function: &'a Function,
    value: Value,
    op: Op,
    ty: Type,
}

impl<'a> Site<'a> {
    fn of(function: &'a Function, value: Value) -> Site<'a> {
        Site { function, value, op: function[value].op, ty: function[value].ty }
    }

    fn args(self) -> &'a [Value] {
        self.function.args(self.value)
    }

    fn arg(self, index: usize) -> Site<'a> {
        Site::of(self.function, self.args()[index])
    }

    fn is_narrow(self) -> bool {
        matches!(self.ty, Type::Int(1 | 8 | 16))
    }

    fn shifts_pair_by(self, count: u64) -> bool {
        matches!(self.op, Op::Binary(Shl | LShr | AShr, _))
            && self.ty == Type::I64
            && self.arg(1).op == Op::Const(count)
    }

    fn converts(self, op: CastOp, from: Type, to: Type) -> bool {
        matches!(self.op, Op::Cast(own, _) if own == op) && (self.arg(0).ty, self.ty) == (from, to)
    }

    fn calls(self, suits: impl Fn(&Signature, &[Param]) -> bool) -> bool {
        let Op::Call(id, _) = self.op else { return false };
        suits(&self.function.signatures[id], &self.function.signatures[id].params)
    }

    fn beside(self, suits: impl Fn(Site<'_>) -> bool) -> bool {
        sites(self.function).any(suits)
    }

    fn has_frame_over(self, size: u32) -> bool {
        matches!(self.op, Op::Alloca(extent) if extent.size > size)
    }
}

fn sites(function: &Function) -> impl Iterator<Item = Site<'_>> {
    function.blocks.values().flat_map(|block| &block.insts).map(|&value| Site::of(function, value))
}

fn has_types(params: &[Param], types: &[Type]) -> bool {
    params.windows(types.len()).any(|run| run.iter().map(|param| &param.ty).eq(types))
}

fn rounds_twice(bits: u64) -> bool {
    bits >> 54 != 0 && (bits as f64 as f32) != bits as f32
}

type Hazard = (&'static str, fn(Site<'_>) -> bool);

const HAZARDS: [Hazard; 36] = [
    ("i64 shift by 0", |it| it.shifts_pair_by(0)),
    ("i64 shift by 31", |it| it.shifts_pair_by(31)),
    ("i64 shift by 32", |it| it.shifts_pair_by(32)),
    ("i64 shift by 33", |it| it.shifts_pair_by(33)),
    ("i64 shift by 63", |it| it.shifts_pair_by(63)),
    ("signed i64 comparison", |it| matches!(it.op, Op::ICmp(order) if order.is_signed()) && it.arg(0).ty == Type::I64),
    ("unsigned i64 to float", |it| it.converts(CastOp::UiToFp, Type::I64, Type::F32)),
    ("double to unsigned i64", |it| it.converts(CastOp::FpToUi, Type::F64, Type::I64)),
    ("an i64 that rounds twice", |it| {
        (0..it.args().len())
            .any(|at| it.arg(at).ty == Type::I64 && matches!(it.arg(at).op, Op::Const(bits) if rounds_twice(bits)))
    }),
    ("narrow comparison", |it| matches!(it.op, Op::ICmp(_)) && it.arg(0).is_narrow()),
    ("narrow division", |it| matches!(it.op, Op::Binary(SDiv | UDiv, _)) && it.is_narrow()),
    ("narrow right shift", |it| matches!(it.op, Op::Binary(LShr | AShr, _)) && it.is_narrow()),
    ("narrow switch", |it| it.op == Op::Switch && it.arg(0).is_narrow()),
    ("extended argument", |it| it.calls(|_, params| params.iter().any(|param| param.extension != Extension::Any))),
    ("extended result", |it| it.op == Op::Return && it.function.signature.result.extension != Extension::Any),
    ("division by an extreme", |it| {
        matches!(it.op, Op::Binary(SDiv | UDiv, _))
            && matches!(it.arg(1).op, Op::Const(0x7fff_ffff..=0x8000_0001 | 0xffff_ffff))
    }),
    ("negative zero", |it| it.ty == Type::F64 && (0..it.args().len()).any(|at| it.arg(at).op == Op::Const(1 << 63))),
    ("swapped phis", |it| {
        let takes_it = |&other: &Value| other != it.value && it.function.args(other).contains(&it.value);
        matches!(it.op, Op::Phi(_))
            && it.args().iter().any(|other| matches!(it.function[*other].op, Op::Phi(_)) && takes_it(other))
    }),
    ("one value twice", |it| matches!(it.op, Op::Binary(..)) && it.args()[0] == it.args()[1]),
    ("two edges to one block", |it| {
        it.op == Op::Branch && it.function.blocks.values().any(|block| matches!(block.successors[..], [a, b] if a == b))
    }),
    ("a block that nothing reaches", |it| {
        let blocks = &it.function.blocks;
        it.op == Op::Return
            && blocks.keys().skip(1).any(|to| !blocks.values().any(|from| from.successors.contains(&to)))
    }),
    ("unaligned double", |it| matches!(it.op, Op::Load(access) if access.align == Align::BYTE) && it.ty == Type::F64),
    ("frame over 4 KiB", |it| it.has_frame_over(4096)),
    ("frame over 32 KiB", |it| it.has_frame_over(32_768)),
    ("over-aligned local", |it| matches!(it.op, Op::Alloca(extent) if extent.align.bytes() > 16)),
    ("variable-size local beside stack arguments", |it| {
        matches!(it.op, Op::DynamicAlloca(_)) && it.beside(|other| other.calls(|_, params| params.len() > 8))
    }),
    ("setjmp", |it| matches!(it.op, Op::Call(_, flags) if flags.returns_twice)),
    ("trap", |it| it.op == Op::Intrinsic(Intrinsic::Trap)),
    ("20 arguments", |it| it.calls(|_, params| params.len() >= 20)),
    ("i64 after one word", |it| {
        it.calls(|_, params| has_types(&params[..params.len().min(2)], &[Type::I32, Type::I64]))
    }),
    ("a float that back-fills", |it| it.calls(|_, params| has_types(params, &[Type::F32, Type::F64, Type::F32]))),
    ("a struct split over registers and stack", |it| {
        it.calls(|_, params| {
            params.iter().take(3).any(|param| matches!(param.passing, Passing::Copy(it) if it.size > 16))
        })
    }),
    ("a struct result", |it| it.calls(|_, params| params.iter().any(|it| matches!(it.passing, Passing::Result(_))))),
    ("variadic double", |it| {
        it.calls(|own, params| own.fixed_params.is_some_and(|fixed| has_types(&params[fixed as usize..], &[Type::F64])))
    }),
    ("indirect call with every register taken", |it| {
        it.calls(|_, params| params.len() > 12) && !it.arg(0).op.is_constant()
    }),
    ("unused float result", |it| {
        it.calls(|own, _| own.result.ty.is_float()) && !it.beside(|other| other.args().contains(&it.value))
    }),
];

#[test]
fn every_hazard_is_generated_often() {
    let programs =
        (0..CASES).zip(Arch::ALL.into_iter().cycle()).map(|(seed, arch)| Mix::default().case(seed, arch).module);
    let programs: Vec<Module> = programs.collect();
    let count = |is_hazard| {
        programs.iter().filter(|it| it.defined_functions().any(|(_, function)| sites(function).any(is_hazard))).count()
    };
    let rare: Vec<_> =
        HAZARDS.iter().map(|&(name, is_hazard)| (name, count(is_hazard))).filter(|it| it.1 < OFTEN).collect();
    assert_eq!(rare, []);
}
