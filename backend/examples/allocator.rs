//! A register allocator to start from. docs/allocators.md describes the protocol.
//!
//!     cargo build --example allocator
//!     affirmc a.ll --regalloc external --regalloc-command target/debug/examples/allocator
//!
//! It colours greedily, the dearest value first, and asks to spill those for which no register is left.

use std::io::{self, Write};

use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Request {
    version: u32,
    registers: Vec<Register>,
    values: Vec<Value>,
    interferences: Vec<[usize; 2]>,
    affinities: Vec<Affinity>,
}

#[derive(Deserialize)]
struct Register {
    units: Vec<u8>,
}

#[derive(Deserialize)]
struct Value {
    allowed: Vec<usize>,
    spill_cost: Option<f64>,
}

#[derive(Deserialize)]
struct Affinity {
    value: usize,
    other: Option<usize>,
    register: Option<usize>,
    weight: f64,
}

fn answer(request: &Request) -> serde_json::Value {
    let Request { version: 1, registers, values, interferences, affinities } = request else {
        return json!({"version": 1, "error": format!("version {} is unknown", request.version)});
    };
    // Two registers overlap if they share a unit, and there are at most 128 units.
    let units: Vec<u128> = registers.iter().map(|it| it.units.iter().map(|unit| 1 << unit).sum()).collect();
    let (mut neighbours, mut wishes) = (vec![Vec::new(); values.len()], vec![Vec::new(); values.len()]);
    for &[a, b] in interferences {
        neighbours[a].push(b);
        neighbours[b].push(a);
    }
    for affinity in affinities {
        [affinity.value].into_iter().chain(affinity.other).for_each(|value| wishes[value].push(affinity));
    }

    // The unspillable values come first. They fit if the most constrained lead and each takes the first free register.
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by_key(|&value| (values[value].allowed.len(), usize::MAX - neighbours[value].len()));
    let cost = |value: usize| values[value].spill_cost.unwrap_or(f64::INFINITY);
    order.sort_by(|&a, &b| cost(b).total_cmp(&cost(a)));

    let mut assignment: Vec<Option<usize>> = vec![None; values.len()];
    for value in order {
        let taken = neighbours[value].iter().filter_map(|&other| assignment[other]).fold(0, |all, it| all | units[it]);
        let saving = |&register: &usize| {
            let partner =
                |wish: &Affinity| wish.register.or_else(|| assignment[wish.value].or(assignment[wish.other?]));
            wishes[value].iter().filter(|wish| partner(wish) == Some(register)).map(|wish| wish.weight).sum::<f64>()
        };
        let mut free = values[value].allowed.iter().copied().filter(|&register| units[register] & taken == 0);
        assignment[value] = match values[value].spill_cost {
            Some(_) => free.min_by(|a, b| saving(b).total_cmp(&saving(a))),
            None => free.next(),
        };
    }
    let spills: Vec<usize> = (0..values.len()).filter(|&value| assignment[value].is_none()).collect();
    if spills.is_empty() { json!({"version": 1, "assign": assignment}) } else { json!({"version": 1, "spill": spills}) }
}

fn main() -> io::Result<()> {
    for line in io::stdin().lines() {
        writeln!(io::stdout(), "{}", answer(&serde_json::from_str(&line?)?))?;
        io::stdout().flush()?;
    }
    Ok(())
}
