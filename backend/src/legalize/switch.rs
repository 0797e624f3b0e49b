//! Lowers switches in O(n log n).
//!
//! Neighbouring cases with one target become ranges, and dense runs of ranges become clusters that are served by a
//! jump table or by testing a bit in a mask. A search tree, balanced by weight, leads to the clusters. A wide value is
//! switched on word by word from the top.

use std::ops::Range;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::draft::{Draft, Target, Words};
use super::integer::signedness;
use super::walk::Walk;
use crate::ir::BinaryOp::{And, Shl, Sub};
use crate::ir::{Block, Extension, IntCond, Op, Value};

/// The fewest ranges that are worth a jump table.
const TABLE_RANGES: usize = 4;
/// The most table entries for each range.
const SPARSENESS: i64 = 10;
/// The fewest comparisons that bit tests for one, two and three targets must save.
const BIT_TEST_COMPARISONS: [usize; 3] = [3, 5, 6];
/// At most this many clusters are tried one after another.
const CHAIN: usize = 3;

/// The values from `low` to `high`, which have one target.
#[derive(Clone, Copy)]
struct Case {
    low: i64,
    high: i64,
    target: Target,
    weight: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Compare,
    Bits,
    Table,
}

/// A run of cases that one method serves.
#[derive(Clone)]
struct Cluster {
    cases: Range<usize>,
    method: Method,
    /// The total weight of the clusters before it, and its own.
    before: f64,
    weight: f64,
}

/// A subtree yet to be made: in `block`, the word is known to lie within `bounds`.
struct Subtree {
    block: Block,
    clusters: Range<usize>,
    bounds: (i64, i64),
    default_weight: f64,
}

/// The switch on one word, and buffers for it.
#[derive(Default)]
pub struct Switch {
    cases: Vec<Case>,
    clusters: Vec<Cluster>,
    /// Where other values lead, unless there are none.
    default: Option<Target>,
    measured: bool,
    /// For each block, its position among the successors of the jump table being made, if it has one.
    positions: Vec<u32>,
}

impl Walk<'_> {
    pub fn switch(&mut self, block: Block, args: &[Value]) {
        let data = &self.input[block];
        let scalar = self.lane(args[0], 0);
        let is_signed =
            !self.draft.is_extended(&scalar, Extension::Zero) && self.draft.is_extended(&scalar, Extension::Sign);
        let words = self.draft.extended(&scalar, signedness(is_signed));
        let is_impossible =
            matches!(self.input[data.successors[0]].insts[..], [only] if self.input[only].op == Op::Unreachable);
        let default = self.edge_to(data.successors[0]).filter(|_| !is_impossible);
        let weight = |index: usize| data.weights.get(index).map_or(1.0, |&weight| f64::from(weight) + 0.01);

        let mut cases: Vec<(SmallVec<[i32; 2]>, Target, f64)> = Vec::with_capacity(args.len());
        for (index, &constant) in args.iter().enumerate().skip(1) {
            let Some(target) = self.edge_to(data.successors[index]) else { continue };
            let constant = self.lane(constant, 0);
            let key: Words = self.draft.extended(&constant, signedness(is_signed));
            let key = key.iter().rev().filter_map(|&word| self.draft.constant_of(word)).map(u32::cast_signed);
            cases.push((key.collect(), target, weight(index)));
        }
        cases.sort_unstable_by(|a, b| a.0.cmp(&b.0));

        let switch = &mut self.control.switch;
        (switch.default, switch.measured) = (default, !data.weights.is_empty());
        let mut pending: SmallVec<[_; 2]> = SmallVec::from_slice(&[(self.draft.current, &cases[..], 0)]);
        while let Some((block, cases, depth)) = pending.pop() {
            self.draft.current = block;
            switch.cases.clear();
            for run in cases.chunk_by(|a, b| a.0[depth] == b.0[depth]) {
                let mut target = run[0].1;
                if depth + 1 < words.len() {
                    target = self.draft.side_block().into();
                    pending.push((target.block, run, depth + 1));
                }
                let key = run[0].0[depth].into();
                switch.add(Case { low: key, high: key, target, weight: run.iter().map(|case| case.2).sum() });
            }
            switch.lower(self.draft, words[words.len() - 1 - depth], weight(0));
        }
    }
}

impl Switch {
    /// Adds a case above all others.
    fn add(&mut self, case: Case) {
        match self.cases.last_mut() {
            _ if self.default.is_some_and(|default| default.block == case.target.block) => {}
            Some(last) if last.target.block == case.target.block && last.high + 1 == case.low => {
                (last.high, last.weight) = (case.high, last.weight + case.weight);
            }
            _ => self.cases.push(case),
        }
    }

    fn lower(&mut self, draft: &mut Draft, word: Value, default_weight: f64) {
        let (least, greatest) = match draft.constant_of(word) {
            Some(bits) => (bits as i32, bits as i32),
            None => draft.known(word).signed_range(),
        };
        let bounds = (i64::from(least), i64::from(greatest));
        self.cases.retain_mut(|case| {
            (case.low, case.high) = (case.low.max(bounds.0), case.high.min(bounds.1));
            case.low <= case.high
        });
        self.find_clusters();
        let default_weight = if self.default.is_some() { default_weight } else { 0.0 };
        let whole = Subtree { block: draft.current, clusters: 0..self.clusters.len(), bounds, default_weight };
        let mut pending: SmallVec<[Subtree; 8]> = smallvec::smallvec![whole];
        while let Some(tree) = pending.pop() {
            draft.current = tree.block;
            if tree.clusters.len() <= CHAIN {
                self.chain(draft, word, tree)
            } else {
                pending.extend(self.fork(draft, word, tree))
            }
        }
    }

    fn span(&self, cases: &Range<usize>) -> (i64, i64) {
        (self.cases[cases.start].low, self.cases[cases.end - 1].high)
    }

    fn find_clusters(&mut self) {
        // Each case joins the runs before it for as long as the whole stays dense.
        let mut runs: SmallVec<[Range<usize>; 8]> = SmallVec::new();
        for index in 0..self.cases.len() {
            let mut run = index..index + 1;
            while let Some(joined) = runs.last().map(|last| last.start..run.end) {
                let (low, high) = self.span(&joined);
                if high - low >= (SPARSENESS * joined.len() as i64).max(32) {
                    break;
                }
                runs.pop();
                run = joined;
            }
            runs.push(run);
        }
        self.clusters.clear();
        let mut before = 0.0;
        for run in runs {
            let method = self.method(&run);
            let len = if method == Method::Compare { 1 } else { run.len() };
            for cases in run.step_by(len).map(|start| start..start + len) {
                let weight = self.cases[cases.clone()].iter().map(|case| case.weight).sum();
                self.clusters.push(Cluster { cases, method, before, weight });
                before += weight;
            }
        }
    }

    fn method(&self, run: &Range<usize>) -> Method {
        let (cases, (low, high)) = (&self.cases[run.clone()], self.span(run));
        let comparisons = cases.len() + cases.iter().filter(|case| case.low < case.high).count();
        let saves = |targets: usize| BIT_TEST_COMPARISONS.get(targets - 1).is_some_and(|&least| comparisons >= least);
        match () {
            () if high - low < 32 && saves(masks(cases, low).len()) => Method::Bits,
            () if cases.len() >= TABLE_RANGES => Method::Table,
            () => Method::Compare,
        }
    }

    fn branch(&self, draft: &mut Draft, condition: Value, yes: (Target, f64), no: (Target, f64)) {
        draft.blocks[draft.current].measured = self.measured;
        draft.branch(condition, yes.0, no.0, (yes.1 / (yes.1 + no.1)) as f32);
    }

    /// Divides the clusters where their weight is halved.
    fn fork(&self, draft: &mut Draft, word: Value, tree: Subtree) -> [Subtree; 2] {
        let clusters = &self.clusters[tree.clusters.clone()];
        let (start, last) = (clusters[0].before, &clusters[clusters.len() - 1]);
        let end = last.before + last.weight;
        let lighter = clusters.partition_point(|cluster| 2.0 * cluster.before + cluster.weight < start + end);
        let middle = tree.clusters.start + lighter.clamp(1, clusters.len() - 1);
        let (pivot, before) = (self.span(&self.clusters[middle].cases).0, self.clusters[middle].before);
        let default_weight = tree.default_weight / 2.0;
        let (below, above) = (draft.side_block(), draft.side_block());
        let is_below = draft.compare_with(IntCond::Slt, word, pivot as u32);
        let weights = [before - start, end - before].map(|weight| weight + default_weight + f64::MIN_POSITIVE);
        self.branch(draft, is_below, (below.into(), weights[0]), (above.into(), weights[1]));
        [
            Subtree {
                block: above,
                clusters: middle..tree.clusters.end,
                bounds: (pivot, tree.bounds.1),
                default_weight,
            },
            Subtree {
                block: below,
                clusters: tree.clusters.start..middle,
                bounds: (tree.bounds.0, pivot - 1),
                default_weight,
            },
        ]
    }

    /// The values that a cluster serves. It starts at zero if a few more entries or bits save a subtraction.
    fn served(&self, cluster: &Cluster) -> (i64, i64) {
        let (low, high) = self.span(&cluster.cases);
        let has_room = match cluster.method {
            Method::Compare => false,
            Method::Bits => high < 32,
            Method::Table => low <= SPARSENESS,
        };
        let is_first_positive = low > 0 && self.cases[..cluster.cases.start].last().is_none_or(|case| case.high < 0);
        (if has_room && is_first_positive { 0 } else { low }, high)
    }

    /// Tries a few clusters in turn, the heaviest first.
    fn chain(&mut self, draft: &mut Draft, word: Value, tree: Subtree) {
        let mut clusters: SmallVec<[Cluster; CHAIN]> = self.clusters[tree.clusters].iter().cloned().collect();
        clusters.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let mut bounds = tree.bounds;
        for (index, cluster) in clusters.iter().enumerate() {
            let (low, high) = self.served(cluster);
            let is_last = index + 1 == clusters.len();
            let is_certain = is_last && self.default.is_none() || low <= bounds.0 && bounds.1 <= high;
            let rest = clusters[index + 1..].iter().map(|cluster| cluster.weight).sum::<f64>() + tree.default_weight;
            let next = if is_certain {
                None
            } else {
                self.default.filter(|_| is_last).or_else(|| Some(draft.side_block().into()))
            };
            let inside = match cluster.method {
                Method::Compare => self.cases[cluster.cases.start].target,
                _ => draft.side_block().into(),
            };
            match next {
                Some(next) => {
                    let is_inside = is_within(draft, word, (low, high), bounds);
                    self.branch(draft, is_inside, (inside, cluster.weight), (next, rest));
                }
                None => draft.jump(inside),
            }
            if cluster.method != Method::Compare {
                draft.current = inside.block;
                let offset = draft.immediate(Sub, word, low as u32);
                match cluster.method {
                    Method::Bits => self.test_bits(draft, offset, cluster, low, tree.default_weight / 2.0),
                    _ => self.jump_table(draft, offset, cluster, low, tree.default_weight / 2.0),
                }
            }
            let Some(next) = next.filter(|_| !is_last) else { return };
            draft.current = next.block;
            bounds = (
                if low <= bounds.0 { bounds.0.max(high + 1) } else { bounds.0 },
                if high >= bounds.1 { bounds.1.min(low - 1) } else { bounds.1 },
            );
        }
        match self.default {
            Some(default) => draft.jump(default),
            None => draft.terminate(Op::Unreachable, &[], &[]),
        }
    }

    fn test_bits(&self, draft: &mut Draft, offset: Value, cluster: &Cluster, low: i64, default_weight: f64) {
        let mut masks = masks(&self.cases[cluster.cases.clone()], low);
        masks.sort_by(|a, b| b.2.total_cmp(&a.2));
        let covered = masks.iter().fold(0u32, |all, mask| all | mask.1);
        let default = self.default.filter(|_| covered.count_ones() <= covered.ilog2());
        let (last, mut rest) = match default {
            Some(default) => (default, cluster.weight + default_weight),
            None => (masks.pop().expect("a cluster has a case").0, cluster.weight),
        };
        let one = draft.word(1);
        let bit = draft.binary(Shl, one, offset);
        for (target, mask, weight) in masks {
            let (masked, next) = (draft.immediate(And, bit, mask), draft.side_block());
            let is_match = draft.compare_with(IntCond::Ne, masked, 0);
            rest -= weight;
            self.branch(draft, is_match, (target, weight), (next.into(), rest.max(0.0)));
            draft.current = next;
        }
        draft.jump(last);
    }

    fn jump_table(&mut self, draft: &mut Draft, offset: Value, cluster: &Cluster, low: i64, default_weight: f64) {
        self.positions.resize(self.positions.len().max(draft.blocks.len()), 0);
        let mut targets: Vec<(Target, f32)> = Vec::new();
        let mut position_of = |target: Target, weight: f64| {
            let position = &mut self.positions[target.block.index()];
            if targets.get(*position as usize).is_none_or(|listed| listed.0.block != target.block) {
                *position = targets.len() as u32;
                targets.push((target, 0.0));
            }
            targets[*position as usize].1 += weight as f32;
            *position
        };
        let (mut table, mut hole) = (Vec::new(), None);
        for case in &self.cases[cluster.cases.clone()] {
            if table.len() < (case.low - low) as usize {
                let hole =
                    *hole.get_or_insert_with(|| position_of(self.default.unwrap_or(case.target), default_weight));
                table.resize((case.low - low) as usize, hole);
            }
            table.resize((case.high - low) as usize + 1, position_of(case.target, case.weight));
        }
        let table = draft.tables.push(table);
        draft.blocks[draft.current].measured = self.measured;
        draft.terminate(Op::JumpTable(table), &[offset], &targets);
    }
}

/// For each target of cases that span at most 32 values from `low`: the bits of its values, and their weight.
fn masks(cases: &[Case], low: i64) -> SmallVec<[(Target, u32, f64); 4]> {
    let mut masks: SmallVec<[(Target, u32, f64); 4]> = SmallVec::new();
    for case in cases {
        let bits = ((2u64 << (case.high - low)) - (1 << (case.low - low))) as u32;
        match masks.iter_mut().find(|mask| mask.0.block == case.target.block) {
            Some(mask) => (mask.1, mask.2) = (mask.1 | bits, mask.2 + case.weight),
            None => masks.push((case.target, bits, case.weight)),
        }
    }
    masks
}

/// Whether a word that lies within `bounds` lies in a range.
fn is_within(draft: &mut Draft, word: Value, (low, high): (i64, i64), bounds: (i64, i64)) -> Value {
    match () {
        () if low == high => draft.compare_with(IntCond::Eq, word, low as u32),
        () if low <= bounds.0 && low != 0 => draft.compare_with(IntCond::Slt, word, (high + 1) as u32),
        () if high >= bounds.1 => draft.compare_with(IntCond::Sge, word, low as u32),
        () => {
            let offset = draft.immediate(Sub, word, low as u32);
            draft.compare_with(IntCond::Ule, offset, (high - low) as u32)
        }
    }
}
