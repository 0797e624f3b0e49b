//! Legalisation keeps what a program does, and delivers legal IR, whatever the machine has.

use std::fmt::Write;
use std::fs;

use affirm_backend::analysis::Flow;
use affirm_backend::ir::{self, Align, Arch, Definition, Module, Op};
use affirm_backend::legalize::{Atomics, Indexing, Legalizer, Native, Stepping};
use affirm_backend::llvm;
use affirm_backend::verify_ir;
use affirm_oracle::compare::check_rewrite;
use affirm_oracle::generate::{self, Mix};
use affirm_oracle::interpret::Interpreter;
use affirm_oracle::invocation::{Argument, Invocation, Limits};
use affirm_oracle::observation::Ending;
use affirm_oracle::scatter::{permute, seeded_bytes};
use affirm_oracle::verdict::Verdict;
use affirm_tests::contract::ensure_legal;
use affirm_tests::corpus::Program;
use anyhow::{Context, Result, bail, ensure};

/// A machine that has each optional operation if its bit of `choices` is set.
fn machine(arch: Arch, choices: u64) -> Native {
    let has = |bit: u32| choices >> bit & 1 == 1;
    Native {
        vectors: None,
        big_endian: arch.is_big_endian(),
        stack_align: Align::of(if has(0) { 16 } else { 8 }),
        va_list_size: if arch == Arch::Ppc32 { 12 } else { 4 },
        indexing: Indexing {
            word_shifts: (choices >> 18) as u32 & 7,
            half_shifts: 1,
            float_shifts: 0,
            with_offset: has(21),
            stepping: [Stepping::Never, Stepping::Before, Stepping::After][(choices >> 22) as usize % 3],
        },
        divide: has(1),
        remainder: has(1) && has(2),
        pair_add: has(3),
        pair_compare: has(4),
        funnel_shift: has(5),
        count_trailing_zeros: has(6),
        byte_swap: has(7),
        bit_reverse: has(8),
        square_root: has(9),
        multiply_add: has(10),
        int_to_float: has(11),
        unsigned_float: has(12),
        float_bits: has(13),
        unaligned_word: has(14),
        unaligned_half: has(15),
        f32_align: Align::of(if has(16) { 1 } else { 4 }),
        f64_align: Align::of(if has(16) { 1 } else { 8 }),
        copy_through_f64: has(17),
        aeabi_routines: arch == Arch::Arm,
        atomics: [Atomics::ReservingWords, Atomics::Reserving, Atomics::Locking][(choices >> 32) as usize % 3],
        fences_lead: has(31),
    }
}

/// The barest and the richest machine, one in each byte order.
const EXTREMES: [(Arch, u64); 2] = [(Arch::Mips, 0), (Arch::Arm, !0)];

/// The module with each function legalised, verified and held to the contract.
fn legalized(module: &Module, native: &Native) -> Result<Module> {
    let (mut legalizer, mut legal) = (Legalizer::default(), module.clone());
    for (symbol, function) in module.defined_functions() {
        let name = &module.symbols[symbol].name;
        let function = legalizer.run(module, function, &flow_of(function), native);
        verify_ir::verify(function, module).with_context(|| format!("@{name}"))?;
        ensure_legal(function, native).with_context(|| format!("@{name}"))?;
        legal.symbols[symbol].definition = Definition::Function(Box::new(function.clone()));
    }
    Ok(legal)
}

#[test]
fn generated_programs_do_the_same_once_legalised() -> Result<()> {
    let cases = std::env::var("AFFIRM_CASES").map_or(Ok(1000), |cases| cases.parse())?;
    let mut agreed = 0;
    for seed in 0..cases {
        let arch = Arch::ALL[seed as usize % Arch::ALL.len()];
        let case = generate::case(&seeded_bytes(seed), arch, &Mix::default());
        let legal = legalized(&case.module, &machine(arch, permute(seed))).with_context(|| format!("seed {seed}"))?;

        match check_rewrite(&case.module, &legal, &case.invocations(), Limits::default()) {
            Verdict::Agreed => agreed += 1,
            Verdict::Inconclusive(why) => eprintln!("seed {seed}: {why}"),
            failed => bail!("seed {seed}: {failed}"),
        }
    }
    ensure!(agreed * 100 >= cases * 95, "only {agreed} of {cases} programs could be compared");
    Ok(())
}

const WIDTHS: [u32; 15] = [1, 3, 8, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 96, 128];

/// Integers of a width at the edges of words, of signs and of shift amounts.
fn boundary_integers(bits: u32) -> Vec<u128> {
    let (sign, mask) = (1u128 << (bits - 1), u128::MAX >> (128 - bits));
    let small = [0, 1, 2, 3, 7, 10, 14, 31, 32, 33, 64, u128::from(bits) - 1];
    let large = [0x8000_0000, 0xffff_ffff, 1 << 32, 0x8000_0080_0000_0001, 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835];
    let mut values: Vec<u128> = small
        .into_iter()
        .chain(large)
        .chain([sign - 1, sign, sign + 1, !0, !6, !7])
        .map(|value| value & mask)
        .collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// The bits of boundary values of a scalar type, each with its spelling.
fn boundary_values(ty: &str) -> Vec<(u128, String)> {
    if let Some(bits) = ty.strip_prefix('i').and_then(|bits| bits.parse().ok()) {
        return boundary_integers(bits).into_iter().map(|value| (value, value.to_string())).collect();
    }
    let powers = [7, 31, 32, 63, 64, 100, 127].map(|power| 2f64.powi(power));
    let sizes = [0.0, 0.5, 1.0, 2.5, 3e9, 1e19, f64::INFINITY].into_iter().chain(powers);
    let spell = |number: f64| match ty {
        "float" => ((number as f32).to_bits().into(), format!("0x{:016X}", f64::from(number as f32).to_bits())),
        _ => (number.to_bits().into(), format!("0x{:016X}", number.to_bits())),
    };
    sizes.flat_map(|size| [size, -size]).chain([f64::NAN]).map(spell).collect()
}

/// The bits of what an invocation returns, with one pattern for all NaNs, if it is defined and wholly known.
fn known_result(interpreter: &mut Interpreter, invocation: &Invocation) -> Option<Vec<u128>> {
    let Ending::Returned(scalars) = interpreter.run(invocation).ok()?.ending else { return None };
    scalars.iter().map(|scalar| if scalar.is_nan() { Some(!0) } else { scalar.bits() }).collect()
}

/// Checks a body that computes `%r` from `%a` and `%b`, on all pairs of boundary values. `%b` is tried both as a
/// parameter and as a constant.
fn sweep(ty: &str, result: &str, body: &str) -> Result<()> {
    let values = boundary_values(ty);
    let is_binary = body.contains("%b");
    let constants = values.iter().map(|value| (value.1.as_str(), std::slice::from_ref(value)));
    let variants: Vec<_> = [("%b", &values[..])].into_iter().chain(constants).collect();
    let mut text = String::new();
    for (index, (operand, _)) in variants.iter().enumerate() {
        let body = body.replace(if is_binary || index == 0 { "%b" } else { "%a" }, operand);
        writeln!(text, "define {result} @f{index}({ty} %a, {ty} %b) {{\n{body}\nret {result} %r\n}}")?;
    }
    for (arch, choices) in EXTREMES {
        let module = llvm::read(&text, Some(arch)).with_context(|| body.to_owned())?;
        let legal = legalized(&module, &machine(arch, choices)).with_context(|| format!("{arch}: {body}"))?;
        let [mut before, mut after] = [&module, &legal].map(|module| Interpreter::new(module, Limits::default()));
        let mut compared = 0;
        for ((function, _), (_, seconds)) in module.defined_functions().zip(&variants) {
            let seconds = if is_binary { seconds } else { &seconds[..1] };
            for pair in values.iter().flat_map(|a| seconds.iter().map(|b| [a.0, b.0])) {
                let invocation = Invocation { function, arguments: pair.map(Argument::Bits).into() };
                let Some(expected) = known_result(&mut before, &invocation) else { continue };
                let actual = known_result(&mut after, &invocation);
                ensure!(
                    actual.as_ref() == Some(&expected),
                    "{arch}: {body}\n{invocation:x?}\n{actual:x?}, not {expected:x?}"
                );
                compared += 1;
            }
        }
        ensure!(compared > 0, "{arch}: {body}: nothing is defined");
    }
    Ok(())
}

#[test]
fn integer_arithmetic_is_right_at_every_width() -> Result<()> {
    for ty in WIDTHS.map(|bits| format!("i{bits}")) {
        for op in ["add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "and", "or", "xor", "shl", "lshr", "ashr"] {
            sweep(&ty, &ty, &format!("%r = {op} {ty} %a, %b"))?;
        }
        for op in ["udiv exact", "sdiv exact"] {
            sweep(&ty, &ty, &format!("%r = {op} {ty} %a, %b"))?;
        }
        for cond in ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"] {
            sweep(&ty, "i1", &format!("%r = icmp {cond} {ty} %a, %b"))?;
        }
    }
    Ok(())
}

#[test]
fn integer_intrinsics_are_right_at_every_width() -> Result<()> {
    for (bits, ty) in WIDTHS.map(|bits| (bits, format!("i{bits}"))) {
        let call = |result: &str, name: &str, operands: &str| {
            sweep(&ty, result, &format!("%r = call {result} @llvm.{name}.{ty}({})", operands.replace('T', &ty)))
        };
        for name in
            ["umin", "umax", "smin", "smax", "uadd.sat", "sadd.sat", "usub.sat", "ssub.sat", "ushl.sat", "sshl.sat"]
        {
            call(&ty, name, "T %a, T %b")?;
        }
        for name in ["uadd", "sadd", "usub", "ssub", "umul", "smul"] {
            call(&format!("{{ {ty}, i1 }}"), &format!("{name}.with.overflow"), "T %a, T %b")?;
        }
        for operands in ["T %a, T %a, T %b", "T %a, T -2, T %b", "T %a, T %b, T -1"] {
            ["fshl", "fshr"].into_iter().try_for_each(|name| call(&ty, name, operands))?;
        }
        ["abs", "ctlz", "cttz"].into_iter().try_for_each(|name| call(&ty, name, "T %a, i1 false"))?;
        let swaps = (bits % 16 == 0).then_some("bswap");
        ["ctpop", "bitreverse"].into_iter().chain(swaps).try_for_each(|name| call(&ty, name, "T %a"))?;
    }
    Ok(())
}

#[test]
fn operations_on_extended_operands_are_right_in_fewer_words() -> Result<()> {
    for (narrow, wide) in [("i8", "i32"), ("i16", "i64"), ("i31", "i64"), ("i32", "i64"), ("i64", "i128")] {
        for (left, right) in [("zext", "zext"), ("sext", "sext"), ("zext", "sext")] {
            let extended = format!("%x = {left} {narrow} %a to {wide}\n%y = {right} {narrow} %b to {wide}");
            for op in ["add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "ashr"] {
                sweep(narrow, wide, &format!("{extended}\n%r = {op} {wide} %x, %y"))?;
            }
            for cond in ["eq", "ult", "ugt", "slt", "sle"] {
                sweep(narrow, "i1", &format!("{extended}\n%r = icmp {cond} {wide} %x, %y"))?;
            }
        }
    }
    Ok(())
}

#[test]
fn floats_and_their_conversions_are_right() -> Result<()> {
    for (float, suffix) in [("float", "f32"), ("double", "f64")] {
        for name in ["copysign", "minnum", "maxnum", "minimum", "maximum"] {
            sweep(float, float, &format!("%r = call {float} @llvm.{name}.{suffix}({float} %a, {float} %b)"))?;
        }
        for ty in WIDTHS.map(|bits| format!("i{bits}")) {
            for sign in ["u", "s"] {
                sweep(&ty, float, &format!("%r = {sign}itofp {ty} %a to {float}"))?;
                sweep(float, &ty, &format!("%r = fpto{sign}i {float} %a to {ty}"))?;
                sweep(float, &ty, &format!("%r = call {ty} @llvm.fpto{sign}i.sat.{ty}.{suffix}({float} %a)"))?;
            }
        }
    }
    Ok(())
}

#[test]
fn memory_and_bitcasts_agree_on_the_order_of_bits() -> Result<()> {
    let vectors = [
        (8, "<8 x i1>"),
        (24, "<8 x i3>"),
        (24, "<3 x i8>"),
        (64, "<2 x float>"),
        (96, "<2 x i48>"),
        (128, "<2 x double>"),
    ];
    for (bits, vector) in vectors {
        let ty = format!("i{bits}");
        for align in [1, 2, 8] {
            let slot = format!("%s = alloca [32 x i8], align 16\n%p = getelementptr i8, ptr %s, i32 {align}");
            let store = format!("%v = bitcast {ty} %a to {vector}\nstore {vector} %v, ptr %p, align {align}");
            sweep(&ty, &ty, &format!("{slot}\n{store}\n%r = load {ty}, ptr %p, align {align}"))?;
            let load = format!("%v = load {vector}, ptr %p, align {align}\n%r = bitcast {vector} %v to {ty}");
            sweep(&ty, &ty, &format!("{slot}\nstore {ty} %a, ptr %p, align {align}\n{load}"))?;
        }
    }
    Ok(())
}

/// A body that switches on `%a` over these values, to one of `targets` blocks each.
fn switch_over(ty: &str, values: impl Iterator<Item = i64>, targets: usize) -> String {
    let cases: String =
        values.enumerate().map(|(index, value)| format!("{ty} {value}, label %t{} ", index % targets)).collect();
    let blocks: String = (0..targets).map(|target| format!("t{target}:\nbr label %end\n")).collect();
    let incoming: String = (0..targets).map(|target| format!(", [{target}, %t{target}]")).collect();
    format!("entry:\nswitch {ty} %a, label %end [{cases}]\n{blocks}end:\n%r = phi i32 [-1, %entry]{incoming}")
}

#[test]
fn switches_of_every_shape_reach_the_right_block() -> Result<()> {
    for ty in ["i8", "i32", "i64"] {
        for (start, step, count) in [(1, 1, 3), (1, 1, 9), (-8, 1, 45), (2, 4, 8), (-7, 17, 7), (3, 7, 12)] {
            for targets in [1, 2, 5] {
                sweep(
                    ty,
                    "i32",
                    &switch_over(ty, (0..count).map(|index| start + step * index), targets.min(count as usize)),
                )?;
            }
        }
    }
    Ok(())
}

#[test]
fn a_switch_of_fifty_thousand_cases_is_served() -> Result<()> {
    for step in [1, 1000] {
        let body = switch_over("i32", (0..50_000).map(|index| step * index), 50_000);
        let module = llvm::read(&format!("define i32 @f(i32 %a) {{\n{body}\nret i32 %r\n}}"), Some(Arch::Arm))?;
        let (legal, function) = (legalized(&module, &machine(Arch::Arm, 0))?, module.find("f").context("no @f")?);
        let invocation = Invocation { function, arguments: vec![Argument::Bits(31_415 * step as u128)] };
        let limits = Limits { fuel: 100, ..Limits::default() };
        assert_eq!(known_result(&mut Interpreter::new(&legal, limits), &invocation), Some(vec![31_415]));
    }
    Ok(())
}

#[test]
fn a_loop_that_runs_once_folds_like_straight_code() -> Result<()> {
    let body = "entry:\nbr label %loop\nloop:\n%i = phi i32 [40, %entry], [%r, %loop]\n%s = sub i32 %i, 35\n\
        %r = shl i32 %a, %s\n%z = and i32 %b, 1\n%c = icmp ugt i32 %z, 1\nbr i1 %c, label %loop, label %end\nend:";
    sweep("i32", "i32", body)
}

#[test]
fn a_tail_call_gets_a_return_of_its_own() -> Result<()> {
    // The loop that runs once makes the walk repeat, on a graph in which nothing reaches `end`.
    let text = "declare i32 @g(i32)\ndefine i32 @f(i1 %a) {\nentry:\nbr label %loop\n\
        loop:\n%i = phi i32 [1, %entry], [2, %loop]\nbr i1 false, label %loop, label %fork\n\
        fork:\nbr i1 %a, label %x, label %y\nx:\n%p = tail call i32 @g(i32 %i)\nbr label %end\n\
        y:\n%q = tail call i32 @g(i32 7)\nbr label %end\nend:\n%r = phi i32 [%p, %x], [%q, %y]\nret i32 %r\n}";
    let legal = legalized(&llvm::read(text, Some(Arch::Arm))?, &machine(Arch::Arm, 0))?;
    let (_, function) = legal.defined_functions().next().context("no function")?;
    assert_eq!(function.values.values().filter(|inst| inst.op == Op::Return).count(), 2);
    Ok(())
}

#[test]
fn indirect_jumps_reach_their_labels_whether_or_not_they_share_targets() -> Result<()> {
    for second in ["label %y, label %x", "label %y, label %x, label %end"] {
        let text = format!(
            "define i32 @f(i1 %a, i1 %b) {{\nentry:\n%p = select i1 %b, ptr blockaddress(@f, %x), ptr blockaddress(@f, %y)\n\
            br i1 %a, label %one, label %two\none:\nindirectbr ptr %p, [label %x, label %y]\n\
            two:\nindirectbr ptr %p, [{second}]\nx:\n%i = phi i32 [1, %one], [2, %two]\nret i32 %i\n\
            y:\n%j = phi i32 [3, %one], [4, %two]\nret i32 %j\nend:\nret i32 5\n}}"
        );
        let module = llvm::read(&text, Some(Arch::Arm))?;
        let (legal, function) = (legalized(&module, &machine(Arch::Arm, 0))?, module.find("f").context("no @f")?);
        for bits in 0..4 {
            let invocation =
                Invocation { function, arguments: vec![Argument::Bits(bits & 1), Argument::Bits(bits >> 1)] };
            assert_eq!(check_rewrite(&module, &legal, &[invocation], Limits::default()), Verdict::Agreed);
        }
    }
    Ok(())
}

#[test]
fn loops_make_ten_trips_and_cold_paths_are_rare() -> Result<()> {
    let text = "declare void @g()\ndeclare void @abort() noreturn\ndefine void @f(i1 %a, i1 %b, i1 %c) {\n\
        br i1 %a, label %fail, label %outer\nfail:\ncall void @abort()\nunreachable\nouter:\nbr label %inner\n\
        inner:\ncall void @g()\nbr i1 %b, label %inner, label %latch\nlatch:\nbr i1 %c, label %outer, label %end\n\
        end:\nret void\n}";
    let module = llvm::read(text, Some(Arch::Arm))?;
    let mut legalizer = Legalizer::default();
    let (_, function) = module.defined_functions().next().context("no function")?;
    let legal = legalizer.run(&module, function, &flow_of(function), &machine(Arch::Arm, 0)).clone();
    let frequencies = legalizer.frequencies();
    let ending_in = |op| legal.blocks.values().position(|block| block.insts.iter().any(|&value| legal[value].op == op));
    assert!(frequencies[ending_in(Op::Unreachable).context("no cold block")?] < 0.001);
    assert!((frequencies[ending_in(Op::Return).context("no return")?] - 1.0).abs() < 0.001);
    assert!((frequencies.iter().copied().fold(0.0, f32::max) - 100.0).abs() < 0.1);
    Ok(())
}

#[test]
fn the_check_of_the_contract_rejects_what_is_not_legal() -> Result<()> {
    for (line, complaint) in
        [("udiv i32 %a, %a", "lacks"), ("sub i32 %a, 1", "canonical"), ("add i32 1, 2", "constant")]
    {
        let module = llvm::read(&format!("define i32 @f(i32 %a) {{\n%r = {line}\nret i32 %r\n}}"), Some(Arch::Mips))?;
        let (_, function) = module.defined_functions().next().context("no function")?;
        let error = ensure_legal(function, &machine(Arch::Mips, 0)).err().context("it is accepted")?;
        assert!(format!("{error:#}").contains(complaint), "{error:#}");
    }
    Ok(())
}

#[test]
#[ignore = "needs clang and the corpus's sources"]
fn the_corpus_legalises_to_legal_ir() -> Result<()> {
    for program in Program::all()? {
        for (arch, choices) in [(Arch::Mips, 0), (Arch::Arm, !0)] {
            for file in program.ir(arch)? {
                let module = llvm::read(&fs::read_to_string(&file)?, Some(arch))?;
                legalized(&module, &machine(arch, choices)).with_context(|| file.display().to_string())?;
            }
        }
    }
    Ok(())
}

fn flow_of(function: &ir::Function) -> Flow {
    let mut flow = Flow::default();
    flow.compute_ir(function);
    flow
}
