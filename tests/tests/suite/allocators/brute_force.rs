//! The solver's spilling of tiny functions, against the cheapest way to play a game that knows nothing of its model.
//!
//! Between any two instructions, any value may be stored, loaded or dropped. An instruction needs its operands in
//! registers, and all edges into a block must leave the values in the same places.

use std::sync::Mutex;

use affirm_backend::ir::{Arch, Block};
use affirm_backend::machine::{Effects, Function, InstId, Isa, Operand, VReg};
use affirm_backend::{Compiler, Observer, Options, Spill, llvm};
use affirm_oracle::scatter::seeded_bytes;

const REGISTERS: u32 = 3;
const VALUES: usize = 5;
const NEVER: f32 = f32::INFINITY;

/// For each state, the least cost from there on. Bit `v` says that value `v` is in a register, and bit `VALUES + v`
/// that it is in memory.
type Costs = Vec<f32>;

fn states() -> std::ops::Range<usize> {
    0..1 << (2 * VALUES)
}

fn fits(state: usize) -> bool {
    (state % (1 << VALUES)).count_ones() <= REGISTERS
}

/// The costs before any number of stores, loads and drops.
fn shuffle(mut costs: Costs, frequency: f32) -> Costs {
    for (register, memory) in (0..VALUES).map(|value| (1 << value, 1 << (VALUES + value))) {
        for nowhere in states().filter(|state| state & (register | memory) == 0) {
            let [held, stored, both] = [register, memory, register | memory].map(|bits| nowhere | bits);
            costs[both] = costs[both].min(costs[held]).min(costs[stored]).min(costs[nowhere]);
            costs[held] = costs[held].min(costs[nowhere]).min(costs[both] + frequency);
            costs[stored] = costs[stored].min(costs[nowhere]).min(costs[both] + frequency);
        }
    }
    costs
}

struct Game<'a> {
    function: &'a Function,
    values: Vec<VReg>,
    /// The one block with several predecessors.
    merge: Block,
}

impl Game<'_> {
    /// The costs at the start of a block, up to the returns and to the edges into `merge`, which must deliver `agreed`.
    fn play(&self, block: Block, agreed: usize) -> Costs {
        let mut costs = vec![0.0; states().len()];
        for &next in &self.function.successors[block] {
            let arrive = |state| if state == agreed { 0.0 } else { NEVER };
            let later = if next == self.merge { states().map(arrive).collect() } else { self.play(next, agreed) };
            costs.iter_mut().zip(later).for_each(|(cost, later)| *cost += later);
        }
        let frequency = self.function.frequency(block);
        for &inst in self.function.code[block].iter().rev() {
            let mask = |is_def| {
                let operands = self.function.operands(inst).iter().filter_map(Operand::value);
                let bit = |vreg| 1 << self.values.iter().position(|&it| it == vreg).unwrap();
                operands.filter(|it| it.is_def() == is_def).fold(0, |mask, it| mask | bit(it.vreg))
            };
            let (uses, defs): (usize, usize) = (mask(false), mask(true));
            let write = |state: usize| (state | defs) & !(defs << VALUES);
            // A result may take the register of an operand.
            let read = |state: usize| {
                let kept = (0..=uses).filter(|dropped| dropped & !uses == 0).map(|dropped| write(state & !dropped));
                kept.filter(|&after| fits(after)).map(|after| costs[after]).fold(NEVER, f32::min)
            };
            let before = states().map(|state| if state & uses == uses && fits(state) { read(state) } else { NEVER });
            costs = shuffle(before.collect(), frequency);
        }
        costs
    }
}

#[derive(Default)]
struct Cheapest(Mutex<f32>);

impl Observer for Cheapest {
    fn observe(&self, stage: &'static str, _: &str, isa: &Isa, function: &mut Function) {
        if stage != "sched" {
            return;
        }
        let operands = function.blocks().flat_map(|block| &function.code[block]).flat_map(|&it| function.operands(it));
        let mut values: Vec<VReg> = operands.filter_map(Operand::value).map(|it| it.vreg).collect();
        values.sort();
        values.dedup();
        let is_branch = |inst: &&InstId| isa.row(function[**inst].opcode).info.effects.any(Effects::BRANCH);
        let branch = function.blocks().flat_map(|block| &function.code[block]).find(is_branch).unwrap();
        values.sort_by_key(|&vreg| {
            function.operands(*branch).iter().filter_map(Operand::value).any(|it| it.vreg == vreg)
        });
        let entrances = |to: &Block| function.blocks().filter(|&from| function.successors[from].contains(to)).count();
        let game = Game { function, values, merge: function.blocks().find(|block| entrances(block) > 1).unwrap() };
        // The last value is the one that the branch tests, and lives within one block.
        let last = (1 | 1 << VALUES) << (VALUES - 1);
        let is_somewhere = |state: usize| (state | state >> VALUES) % (1 << VALUES) == (1 << (VALUES - 1)) - 1;
        let agreements = states().filter(|&state| fits(state) && state & last == 0 && is_somewhere(state));
        let total = |agreed| game.play(Block::ENTRY, agreed)[0] + game.play(game.merge, agreed)[agreed];
        *self.0.lock().unwrap() = agreements.map(total).fold(NEVER, f32::min);
    }
}

/// A loop or a diamond, around and in which three values and a pointer are used at random.
fn program(seed: u64) -> String {
    let mut draws = seeded_bytes(seed).into_iter();
    let mut uses = |most: u8| {
        let count = draws.next().unwrap() % (most + 1);
        let store = |draw: u8| format!("store volatile i32 %v{}, ptr %p\n", draw % 3);
        draws.by_ref().take(count.into()).map(store).collect::<String>()
    };
    let loads: String = (0..3).map(|index| format!("%v{index} = load volatile i32, ptr %p\n")).collect();
    let test = "%w = load volatile i32, ptr %p\n%go = icmp ne i32 %w, 0\nbr i1 %go";
    let middle = match seed % 2 {
        0 => format!("br label %loop\nloop:\n{}{test}, label %loop, label %end, !prof !0\n", uses(3)),
        _ => format!(
            "{test}, label %a, label %b, !prof !0\na:\n{}br label %end\nb:\n{}br label %end\n",
            uses(3),
            uses(3)
        ),
    };
    let all: String = (0..3).map(|index| format!("store volatile i32 %v{index}, ptr %p\n")).collect();
    let body = format!("{loads}{}{middle}end:\n{}{all}", uses(1), uses(2));
    format!("define void @f(ptr %p) {{\n{body}ret void\n}}\n!0 = !{{!\"branch_weights\", i32 3, i32 1}}")
}

#[test]
fn the_solver_finds_the_cheapest_spilling_of_tiny_functions() {
    let reg_use = vec!["a0,a1,a2".into()];
    let options = Options { spill: Spill::Ilp, reg_use, ilp_work_limit: Some(1 << 30), ..Options::default() };
    let mut improved = 0;
    for text in (0..10).map(program) {
        let (cheapest, module) = (Cheapest::default(), llvm::read(&text, Some(Arch::Mips)).unwrap());
        let compiler = Compiler::new(Arch::Mips, &options).unwrap().with_observer(&cheapest);
        let found = compiler.object(&module).unwrap().statistics;
        let cheapest = (*cheapest.0.lock().unwrap() * 1000.0).round() as u64;
        assert_eq!((found.ilp_spill_optimal, found.ilp_spill_cost), (1, cheapest), "{text}");
        improved += u32::from(cheapest < found.ilp_spill_heuristic_cost);
    }
    assert!(improved >= 2, "the heuristic is beaten in only {improved} functions");
}
