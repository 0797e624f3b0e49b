//! An estimate of the cycles that finished code waits for its operands.

use crate::machine::{Effects, Function, Isa};
use crate::regs::Units;

/// The stall cycles of one call, on a machine that issues one instruction a cycle in order, with the table's latencies.
/// Each block starts with all results at hand, and counts as often as it is expected to run.
pub fn stall_cycles(isa: &Isa, function: &Function) -> f64 {
    // The results that are under way, each with the cycle at which it arrives.
    let mut pending: Vec<(Units, u32)> = Vec::new();
    let mut total = 0.0;
    for &block in &function.layout {
        let (mut cycle, mut stalls) = (0, 0);
        pending.clear();
        for inst in function.emitted(block) {
            let (info, (reads, writes)) = (&isa.row(function[inst].opcode).info, function.units(isa, inst));
            let start = pending.iter().filter(|it| it.0.overlaps(reads)).fold(cycle, |start, it| start.max(it.1));
            stalls += start - cycle;
            cycle = start + 1;
            pending.retain_mut(|(units, arrival)| {
                *units -= writes;
                *arrival > cycle && !info.effects.any(Effects::CALL)
            });
            if info.latency > 1 {
                pending.push((writes, start + u32::from(info.latency)));
            }
        }
        total += f64::from(stalls) * f64::from(function.frequency(block));
    }
    total
}
