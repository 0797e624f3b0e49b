//! Profiles: what one program is mostly made of. A few features at high density meet in ways that an even mixture of
//! all of them seldom does.

use std::ops::RangeInclusive;

use affirm_backend::ir::{Arch, Lane, Type};

use super::kernels;
use crate::dice::Dice;
use crate::host::long_double;

/// A kind of program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
pub enum Profile {
    /// Straight-line arithmetic on i32 in one function
    Words,
    /// Arithmetic on every usual integer width
    Integers,
    /// i1, i8 and i16, with junk above them
    Narrow,
    /// i64 on register pairs
    Pairs,
    /// f32, f64 and their conversions
    Floats,
    /// Address modes, unaligned accesses, walks and block copies
    Memory,
    /// Loops, irreducible graphs and switches
    Control,
    /// Direct, indirect, tail and variadic calls with up to 24 arguments
    Calls,
    /// More live integers than registers
    Pressure,
    /// More live f32 and f64 than registers
    FloatPressure,
    /// Frames beyond each offset range, under pressure
    Frames,
    /// Some of everything above
    Mixed,
    /// Functions longer than a conditional branch reaches
    FarBranches,
    /// Integers of 2 to 128 bits
    OddIntegers,
    /// Vector arithmetic, shuffles and reductions
    Vectors,
    /// Structs and arrays as values
    Aggregates,
    /// Over-aligned and variable-size stack memory
    DynamicStack,
    /// Jumps to label addresses
    ComputedGoto,
    /// x86_fp80, ppc_fp128 and their conversions
    LongDouble,
    /// Atomic accesses, updates and fences
    Atomics,
    /// One operation after another between memory operands, on scalars and whole registers
    Kernels,
    /// Many tiny functions that test an argument and hand over to another
    Thunks,
}

/// How often a campaign draws each profile.
const SHARES: [(Profile, u32); 22] = [
    (Profile::Words, 30),
    (Profile::Integers, 70),
    (Profile::Narrow, 50),
    (Profile::Pairs, 70),
    (Profile::Floats, 80),
    (Profile::Memory, 90),
    (Profile::Control, 100),
    (Profile::Calls, 100),
    (Profile::Pressure, 70),
    (Profile::FloatPressure, 60),
    (Profile::Frames, 40),
    (Profile::Mixed, 120),
    (Profile::FarBranches, 2),
    (Profile::OddIntegers, 25),
    (Profile::Vectors, 60),
    (Profile::Aggregates, 20),
    (Profile::DynamicStack, 30),
    (Profile::ComputedGoto, 18),
    (Profile::LongDouble, 25),
    (Profile::Atomics, 32),
    (Profile::Kernels, 90),
    (Profile::Thunks, 25),
];

/// One step of a function's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Statement {
    Arithmetic,
    Idiom,
    Conversion,
    Select,
    Load,
    Store,
    Update,
    Transfer,
    Local,
    Call,
    Diamond,
    Loop,
    Walk,
    Switch,
    Tangle,
    TwinGotos,
    Leave,
    Pressure,
    Members,
    DynamicLocal,
    SetJump,
    Atomic,
    Kernel,
    HandOver,
}

/// The weights of a program that has some of everything.
const USUAL: [(Statement, u32); 17] = {
    use Statement::*;
    [
        (Arithmetic, 40),
        (Idiom, 16),
        (Conversion, 12),
        (Select, 8),
        (Load, 8),
        (Store, 5),
        (Update, 3),
        (Transfer, 1),
        (Local, 2),
        (Call, 5),
        (Diamond, 5),
        (Loop, 4),
        (Walk, 1),
        (Switch, 1),
        (Tangle, 1),
        (Leave, 2),
        (Pressure, 1),
    ]
};

const ODD_WIDTHS: [u16; 16] = [2, 3, 7, 9, 15, 17, 24, 31, 33, 40, 48, 63, 65, 96, 127, 128];

/// A profile with its open choices made.
#[derive(Clone, Debug)]
pub(super) struct Recipe {
    pub profile: Profile,
    /// The types to compute in; one that stands here twice is drawn twice as often.
    pub types: Vec<Type>,
    pub statements: Vec<(Statement, u32)>,
    pub functions: RangeInclusive<u32>,
    pub params: RangeInclusive<u32>,
    /// How many phis a join has.
    pub carried: RangeInclusive<u32>,
}

impl Profile {
    pub(super) fn draw(dice: &mut Dice) -> Profile {
        dice.weighted(&SHARES, |share| share.1).0
    }

    fn types(self, dice: &mut Dice, arch: Arch) -> Vec<Type> {
        const I32: Type = Type::I32;
        match self {
            Profile::Words | Profile::Thunks => vec![I32],
            Profile::Kernels => kernels::types(),
            Profile::Integers => vec![I32, I32, I32, Type::I8, Type::I16, Type::I64, Type::I1],
            Profile::Narrow => vec![Type::I8, Type::I8, Type::I16, Type::I16, Type::I1, I32],
            Profile::Pairs => vec![Type::I64, Type::I64, Type::I64, I32],
            Profile::Floats => {
                vec![Type::F32, Type::F64, Type::F32, Type::F64, dice.pick(&[I32, Type::I64, Type::I16])]
            }
            Profile::LongDouble => {
                // The interpreter's `ppc_fp128` has 106 bits, so it rounds a wider integer where the machine does not.
                let widest = if arch == Arch::Ppc32 { Type::I64 } else { Type::Int(dice.pick(&[128, 65, 96])) };
                let others = [dice.pick(&[Type::F64, Type::F32]), dice.pick(&[I32, Type::I64, Type::I16, widest])];
                [long_double(arch); 3].into_iter().chain(others).collect()
            }
            Profile::Pressure => vec![I32, I32, I32, dice.pick(&[I32, Type::I8, Type::I64, Type::Ptr])],
            Profile::FloatPressure => vec![Type::F32, Type::F64, dice.pick(&[Type::F32, Type::F64, I32])],
            Profile::OddIntegers => (0..3).map(|_| Type::Int(dice.pick(&ODD_WIDTHS))).chain([I32]).collect(),
            Profile::Vectors => {
                let lanes = [Lane::Int(32), Lane::Int(8), Lane::Int(16), Lane::Int(64), Lane::F32, Lane::F64];
                // Most vector instructions serve only the types that fill a register exactly.
                let whole = (!dice.one_in(3)).then(|| dice.pick(&lanes));
                let count = dice.pick(&[4, 2, 4, 2, 8, 3, 1, 4, 8, 16]);
                let count = whole.map_or(count, |lane| 128 / Type::from(lane).bits() as u16);
                // The smallest variable holds 64 bytes.
                let lanes: Vec<_> = lanes.into_iter().filter(|&lane| Type::Vector(lane, count).bits() <= 512).collect();
                let (first, second) = (whole.unwrap_or_else(|| dice.pick(&lanes)), dice.pick(&lanes));
                vec![Type::Vector(first, count), Type::Vector(first, count), Type::Vector(second, count), first.into()]
            }
            _ => {
                let others = [I32, Type::I64, Type::F64, Type::F32, Type::I8, Type::I16, Type::Ptr, Type::I1];
                [I32, I32].into_iter().chain(others.into_iter().filter(|_| !dice.one_in(3))).collect()
            }
        }
    }

    /// The statements that it has more of than usual.
    fn emphasis(self) -> &'static [(Statement, u32)] {
        use Statement::*;
        match self {
            Profile::Words | Profile::Integers | Profile::OddIntegers => &[(Arithmetic, 60), (Idiom, 50), (Select, 10)],
            Profile::Narrow | Profile::Pairs | Profile::Floats | Profile::LongDouble => {
                &[(Arithmetic, 40), (Conversion, 25), (Select, 15)]
            }
            Profile::Memory => &[(Load, 40), (Store, 35), (Update, 25), (Transfer, 10), (Local, 8), (Walk, 10)],
            Profile::Control => &[(Diamond, 16), (Loop, 12), (Switch, 10), (Tangle, 8), (Leave, 10)],
            Profile::Calls => &[(Call, 60)],
            Profile::Pressure | Profile::FloatPressure => {
                &[(Pressure, 12), (Loop, 10), (Tangle, 2), (Call, 5), (SetJump, 1)]
            }
            Profile::Frames => &[(Local, 20), (Pressure, 12), (Call, 10), (Load, 15), (Store, 15), (SetJump, 3)],
            Profile::Mixed => &[],
            Profile::FarBranches => &[(Diamond, 20), (Loop, 20), (Switch, 4), (Leave, 10)],
            Profile::Vectors | Profile::Aggregates => &[(Members, 50), (Call, 5), (Local, 4)],
            Profile::DynamicStack => &[(DynamicLocal, 14), (Local, 14), (Call, 14), (Pressure, 5), (Load, 10)],
            Profile::Atomics => &[(Atomic, 50), (Local, 4), (Pressure, 4)],
            Profile::ComputedGoto => &[(Tangle, 25), (TwinGotos, 8)],
            Profile::Kernels => &[(Kernel, 1)],
            Profile::Thunks => &[(HandOver, 100), (Call, 5)],
        }
    }

    pub(super) fn recipe(self, dice: &mut Dice, arch: Arch) -> Recipe {
        let types = self.types(dice, arch);
        let mut statements: Vec<_> = USUAL.into_iter().filter(|usual| usual == &USUAL[0] || !dice.one_in(4)).collect();
        match self {
            Profile::Words | Profile::Thunks => statements.truncate(1),
            Profile::Kernels => statements.clear(),
            _ => {}
        }
        statements.extend(self.emphasis());
        let (functions, params, carried) = match self {
            Profile::Words => (1..=1, 1..=4, 0..=0),
            Profile::Kernels => (1..=1, 0..=2, 0..=0),
            Profile::Thunks => (6..=12, 1..=2, 0..=0),
            Profile::Calls => (2..=4, 0..=24, 0..=3),
            Profile::Pressure | Profile::FloatPressure => (1..=2, 2..=12, 2..=dice.pick(&[8, 16, 36])),
            Profile::Frames | Profile::DynamicStack => (1..=2, 1..=14, 0..=8),
            Profile::Mixed | Profile::Aggregates => (1..=3, 1..=9, 0..=5),
            _ => (1..=2, 2..=6, 0..=4),
        };
        Recipe { profile: self, types, statements, functions, params, carried }
    }
}
