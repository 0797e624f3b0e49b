//! Measures the default allocator against the solver's optimum and against regalloc2, for docs/allocators.md.

mod outside;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::Duration;

use affirm_backend::ir::{Arch, Definition, Linkage, Module};
use affirm_backend::machine::{Function, Isa, Opcode, Operand};
use affirm_backend::{Coalesce, Compiler, Observer, Options, Spill, Statistics, llvm};
use affirm_tests::corpus::Program;
use anyhow::Result;
use clap::Parser;

use outside::Regalloc2;

/// Measures the default allocator against the solver's optimum or against regalloc2.
#[derive(Parser)]
struct Arguments {
    /// What to measure against
    #[arg(value_enum)]
    against: Against,
    /// The IR to compile [default: the whole corpus]
    files: Vec<PathBuf>,
    /// The machine
    #[arg(long, value_enum, default_value = "ppc32")]
    target: Arch,
    /// Leave out the functions with more IR instructions
    #[arg(long, value_name = "N", default_value_t = usize::MAX)]
    max_instructions: usize,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Against {
    Ilp,
    Regalloc2,
}

/// Each function's spills, reloads, copies and constants, weighted by how often they run in one call.
#[derive(Default)]
struct Weighted(Mutex<HashMap<String, [f64; 4]>>);

impl Observer for Weighted {
    fn observe(&self, stage: &'static str, name: &str, _: &Isa, function: &mut Function) {
        let mut sums = [0.0; 4];
        for block in function.blocks().filter(|_| stage == "regalloc") {
            for &inst in &function.code[block] {
                let kind = match (function[inst].opcode, function.operands(inst)) {
                    (Opcode::COPY, [Operand::InSlot(_), ..]) => 0,
                    (_, operands) if operands.iter().any(|it| matches!(it, Operand::InSlot(_))) => 1,
                    (Opcode::COPY, [_, Operand::Constant(_), ..]) => 3,
                    (Opcode::COPY | Opcode::SWAP, _) => 2,
                    _ => continue,
                };
                sums[kind] += f64::from(function.frequency(block));
            }
        }
        let mut all = self.0.lock().unwrap();
        all.entry(name.into()).or_default().iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
    }
}

/// What one way of allocating makes of the modules.
#[derive(Default)]
struct Run {
    functions: Vec<Statistics>,
    weighted: Vec<[f64; 4]>,
    /// In the stages `spill` and `regalloc`.
    time: Duration,
}

impl Run {
    fn new(modules: &[Module], options: &Options, outside: Option<&Regalloc2>) -> Result<Run> {
        let mut run = Run::default();
        for module in modules {
            let weighted = Weighted::default();
            let mut compiler = Compiler::new(module.arch, options)?.with_timing().with_observer(&weighted);
            if let Some(outside) = outside {
                compiler = compiler.with_allocator(outside.clone());
            }
            let output = compiler.object(module)?;
            let is_allocation = |phase: &str| phase.starts_with("spill") || phase.starts_with("regalloc");
            run.time += output.times.phases().filter(|it| is_allocation(it.0)).map(|it| it.1).sum::<Duration>();
            run.functions.extend(output.functions.iter().map(|it| it.statistics));
            run.weighted.extend(output.functions.iter().map(|it| weighted.0.lock().unwrap()[&it.name]));
        }
        Ok(run)
    }

    /// Prints its row. The sums are ruled by the deepest loops, so it also counts functions.
    fn print(&self, name: &str, default: &Run) {
        let [spills, reloads, copies, constants] =
            [0, 1, 2, 3].map(|kind| self.weighted.iter().map(|sums| sums[kind]).sum::<f64>());
        let total = |sums: &[f64; 4]| sums.iter().sum::<f64>();
        let pairs = || self.weighted.iter().map(total).zip(default.weighted.iter().map(total));
        let fewer = pairs().filter(|(ours, default)| *ours < default * 0.99).count();
        let more = pairs().filter(|(ours, default)| *ours > default * 1.01).count();
        let time = self.time.as_secs_f64();
        println!(
            "| {name} | {spills:.0} | {reloads:.0} | {copies:.0} | {constants:.0} | {fewer} | {more} | {time:.3} |"
        );
    }

    /// Prints how far the heuristic is from the optimum, where `read` gives: optimal, too large, and the two costs.
    fn print_gap(&self, name: &str, read: fn(&Statistics) -> [u64; 4]) {
        let all: Vec<_> = self.functions.iter().map(read).collect();
        let solved: Vec<_> = all.iter().filter(|it| it[0] == 1).collect();
        let percent = |part: usize, whole: usize| 100.0 * part as f64 / whole as f64;
        let [heuristic, optimum] = [2, 3].map(|index| solved.iter().map(|it| it[index] as f64).sum::<f64>());
        println!(
            "{name}: {:.1}% of {} functions solved, {} too large; of the solved, the heuristic is optimal in {:.1}%, \
             and costs {:.1}% more in sum",
            percent(solved.len(), all.len()),
            all.len(),
            all.iter().filter(|it| it[1] == 1).count(),
            percent(solved.iter().filter(|it| it[2] == it[3]).count(), solved.len()),
            100.0 * (heuristic / optimum - 1.0),
        );
    }
}

fn read(path: &PathBuf, arguments: &Arguments) -> Result<Module> {
    let mut module = llvm::read(&std::fs::read_to_string(path)?, Some(arguments.target))?;
    for symbol in module.symbols.values_mut() {
        let size = symbol.function().map(|function| function.blocks.values().map(|block| block.insts.len()).sum());
        // Data goes too, since it may hold the addresses of such a function's blocks.
        if size.map_or(matches!(symbol.definition, Definition::Variable(_)), |size: usize| {
            size > arguments.max_instructions
        }) {
            symbol.linkage = Linkage::AvailableExternally;
        }
    }
    Ok(module)
}

fn main() -> Result<()> {
    let mut arguments = Arguments::parse();
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    if arguments.files.is_empty() {
        for program in Program::all()? {
            arguments.files.extend(program.ir(arguments.target)?);
        }
    }
    let modules = arguments.files.iter().map(|path| read(path, &arguments)).collect::<Result<Vec<_>>>()?;
    let options = &arguments.options;
    let default = Run::new(&modules, options, None)?;
    println!("{} functions\n", default.functions.len());
    println!("| | Spills | Reloads | Copies | Constants | Functions with fewer | With more | Seconds |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    default.print("default", &default);
    match arguments.against {
        Against::Ilp => {
            let spilled = Run::new(&modules, &Options { spill: Spill::Ilp, ..options.clone() }, None)?;
            spilled.print("`--spill ilp`", &default);
            let coalesced = Run::new(&modules, &Options { coalesce: Coalesce::Ilp, ..options.clone() }, None)?;
            coalesced.print("`--coalesce ilp`", &default);
            spilled.print_gap("\nspilling", |it| {
                [it.ilp_spill_optimal, it.ilp_spill_too_large, it.ilp_spill_heuristic_cost, it.ilp_spill_cost]
            });
            coalesced.print_gap("coalescing", |it| {
                [
                    it.ilp_coalesce_optimal,
                    it.ilp_coalesce_too_large,
                    it.ilp_coalesce_heuristic_cost,
                    it.ilp_coalesce_cost,
                ]
            });
        }
        Against::Regalloc2 => {
            let outside = Regalloc2::default();
            let run = Run::new(&modules, options, Some(&outside))?;
            let time = Duration::from_nanos(outside.nanoseconds.load(Ordering::Relaxed));
            Run { time, ..run }.print("regalloc2", &default);
        }
    }
    Ok(())
}
