//! The interference graph over a table of ranges, for those that plan registers in place of [`prefer`](super::prefer).
//!
//! A node is a value's ranges that edges join, and gets one register. The default path builds no graph.

use cranelift_entity::EntityRef;

use super::ilp::weight;
use super::intervals::IntervalSets;
use super::palette::Kind;
use super::prefer::{Plan, points};
use super::ranges::{Affinity, RangeId, Ranges, Start};
use super::residence::Subject;
use crate::machine::VReg;
use crate::regs::{Reg, Units};

/// Ranges of one value that take one register.
#[derive(Debug)]
pub struct Node {
    pub vreg: VReg,
    pub kind: Kind,
    /// The registers that suit all of its operands and that nothing blocks while it lives, in allocation order.
    pub allowed: Vec<Reg>,
    /// One of its ranges.
    pub range: RangeId,
}

/// What a node wants to share a register with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Partner {
    Node(usize),
    Reg(Reg),
}

/// A copy that is saved if a node has its partner's register.
#[derive(Clone, Copy, Debug)]
pub struct Wish {
    pub node: usize,
    pub partner: Partner,
    pub weight: i64,
}

/// The points of one range at which it has its node's register.
#[derive(Clone, Debug)]
struct Piece {
    points: std::ops::Range<usize>,
    range: RangeId,
    node: usize,
    /// Whether its node reaches it over every edge, so that it has met the other such pieces of its block before.
    is_inherited: bool,
}

#[derive(Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub wishes: Vec<Wish>,
    /// By their first points, the inherited first.
    pieces: Vec<Piece>,
}

impl Graph {
    /// `blank` is a plan with nothing in it but what is blocked. `length` says for how many points a range takes part,
    /// and `joins` whether an entry is one node with the range of the same value that feeds it.
    pub fn new(
        subject: Subject<'_>,
        ranges: &Ranges,
        blank: &Plan,
        length: impl Fn(RangeId) -> usize,
        joins: impl Fn(RangeId, RangeId) -> bool,
    ) -> Graph {
        let (function, mut graph) = (subject.function, Graph::default());
        let mut sets = IntervalSets::default();
        sets.reset(ranges.all.len());
        let mut is_inherited: Vec<bool> = ranges.all.values().map(|range| range.start == Start::Entry).collect();
        let mut copies = Vec::new();
        for (from, &to) in function.blocks().flat_map(|from| function.successors[from].iter().map(move |to| (from, to)))
        {
            let entries = ranges.entries(to).zip(ranges.sources(function, from, to));
            for (entry, &source) in entries.filter(|it| ranges[it.0].is_needed) {
                if let Some(source) = source.filter(|&it| ranges[entry].start == Start::Entry && joins(it, entry)) {
                    sets.unite_empty(source.index(), entry.index());
                } else {
                    is_inherited[entry.index()] = false;
                    copies.extend(source.map(|source| (Affinity::Range(source, entry), from)));
                }
            }
        }
        let mut node_of = vec![None; ranges.all.len()];
        for (id, range) in ranges.all.iter().filter(|(id, range)| range.is_needed && length(*id) > 0) {
            let node = *node_of[sets.find(id.index())].get_or_insert_with(|| {
                let allowed = subject.palette.colours(range.kind).iter().map(|colour| colour.0).collect();
                graph.nodes.push(Node { vreg: range.vreg, kind: range.kind, allowed, range: id });
                graph.nodes.len() - 1
            });
            node_of[id.index()] = Some(node);
            let points = points(range).start..points(range).start + length(id);
            let blocked = blank.occupancy.taken(points.clone(), !Units::EMPTY);
            graph.nodes[node].allowed.retain(|&reg| {
                subject.palette.allowed().contains(range.class, reg) && !subject.isa.bank.units(reg).overlaps(blocked)
            });
            graph.pieces.push(Piece { points, range: id, node, is_inherited: is_inherited[id.index()] });
        }
        graph.pieces.sort_by_key(|piece| (piece.points.start, !piece.is_inherited));
        let block = |(Affinity::Range(id, _) | Affinity::Reg(id, _))| ranges[id].block;
        copies.extend(ranges.affinities.iter().map(|&affinity| (affinity, block(affinity))));
        let copies = copies.into_iter().map(|(affinity, block)| (affinity, weight(function.frequency(block))));
        graph.add_wishes(ranges, &node_of, copies);
        graph
    }

    fn add_wishes(
        &mut self,
        ranges: &Ranges,
        node_of: &[Option<usize>],
        copies: impl Iterator<Item = (Affinity, i64)>,
    ) {
        let mut partners: Vec<_> = node_of.iter().map(|node| node.map(Partner::Node)).collect();
        // A fixed definition that ends at the next gap is no node: it stays in the register of its first affinity.
        for &affinity in &ranges.affinities {
            if let Affinity::Reg(id, reg) = affinity
                && points(&ranges[id]).is_empty()
            {
                partners[id.index()].get_or_insert(Partner::Reg(reg));
            }
        }
        let wishes = copies.filter_map(|(affinity, weight)| {
            let (a, b) = match affinity {
                Affinity::Range(a, b) => (partners[a.index()]?, partners[b.index()]?),
                Affinity::Reg(a, reg) => (partners[a.index()]?, Partner::Reg(reg)),
            };
            let Partner::Node(node) = a.min(b) else { return None };
            (a != b).then_some(Wish { node, partner: a.max(b), weight })
        });
        let mut wishes: Vec<Wish> = wishes.collect();
        wishes.sort_by_key(|wish| (wish.node, wish.partner));
        let merge = |same: &[Wish]| Wish { weight: same.iter().map(|wish| wish.weight).sum(), ..same[0] };
        self.wishes = wishes.chunk_by(|a, b| (a.node, a.partner) == (b.node, b.partner)).map(merge).collect();
    }

    /// Calls `visit` with each piece of the words and then of the floats, and with the earlier ones that it overlaps.
    fn sweep(&self, mut visit: impl FnMut(&Piece, &[&Piece]) -> Option<()>) -> Option<()> {
        for of_words in [true, false] {
            let mut live: Vec<&Piece> = Vec::new();
            for piece in self.pieces.iter().filter(|piece| (self.nodes[piece.node].kind == Kind::Word) == of_words) {
                if live.last().is_some_and(|last| last.points.start < piece.points.start) {
                    live.retain(|other| other.points.end > piece.points.start);
                }
                visit(piece, &live)?;
                live.push(piece);
            }
        }
        Some(())
    }

    /// The pairs of nodes that are live together, each once and the lesser first; none if there are over `limit`.
    pub fn interferences(&self, limit: usize) -> Option<Vec<[usize; 2]>> {
        let mut pairs = Vec::new();
        self.sweep(|piece, live| {
            let new = if piece.is_inherited { &[] } else { live }.iter();
            pairs.extend(new.map(|other| [piece.node.min(other.node), piece.node.max(other.node)]));
            (pairs.len() <= limit).then_some(())
        })?;
        pairs.sort_unstable();
        pairs.dedup();
        Some(pairs)
    }

    /// Sets of the `wanted` nodes that are live together. Each pair that interferes is in one.
    pub fn cliques(&self, wanted: &[bool]) -> Vec<Vec<usize>> {
        let mut cliques: Vec<Vec<usize>> = Vec::new();
        self.sweep(|piece, live| {
            let clique: Vec<_> = live.iter().chain([&piece]).map(|it| it.node).filter(|&node| wanted[node]).collect();
            if wanted[piece.node] && clique.len() > 1 {
                cliques.pop_if(|last| last.iter().all(|node| clique.contains(node)));
                cliques.push(clique);
            }
            Some(())
        });
        cliques
    }

    /// Fills a blank plan with a register for each node.
    pub fn plan(&self, subject: Subject<'_>, registers: &[Reg], plan: &mut Plan, ranges: &mut Ranges) {
        for Piece { points, range, node, .. } in &self.pieces {
            let colour = (registers[*node], subject.isa.bank.units(registers[*node]));
            plan.assign(ranges, *range, colour, points.len() as u32);
        }
    }
}
