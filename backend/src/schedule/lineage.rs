//! Minimum register instruction sequencing (Govindarajan, Yang, Amaral, Zhang and Gao, 2003).
//!
//! Requires: a region whose graph is built and of which nothing is placed.
//! Ensures: more edges, and no cycle. Whatever the selector then does, each lineage needs one register.
//!
//! A *lineage* is a chain of nodes in which each is the last to read the result of the one before, and so inherits its
//! register. Two lineages are fused by ending one before the other starts.

use super::region::{Nodes, Region};
use crate::regs::Class;

/// A chain of values that can share one register.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lineage {
    /// The node that defines the first.
    start: usize,
    /// The node that is the last to read the last.
    end: usize,
    class: Option<Class>,
}

/// Forms and fuses the lineages of a region. `lineages` is a buffer.
pub(super) fn prepare(region: &mut Region, lineages: &mut Vec<Lineage>) {
    lineages.clear();
    form(region, lineages);
    fuse(region, lineages);
}

fn form(region: &mut Region, lineages: &mut Vec<Lineage>) {
    let mut unassigned: Nodes = region.unplaced.iter().filter(|&node| !region.nodes[node].users.is_empty()).collect();
    while let Some(start) = unassigned.iter().min_by_key(|&node| std::cmp::Reverse(region.nodes[node].delay)) {
        let (mut end, class) = (start, region.nodes[start].class);
        while unassigned.contains(end) && region.nodes[end].class == class {
            unassigned = unassigned.without(end);
            // The lowest user among those that no other waits for.
            let users = region.nodes[end].users;
            let last = users.iter().filter(|&user| users.iter().all(|other| !region.precedes(user, other)));
            end = last.min_by_key(|&user| (region.nodes[user].delay, !user)).expect("the graph has no cycle");
            users.without(end).iter().for_each(|other| region.order(other, end));
        }
        lineages.push(Lineage { start, end, class });
    }
}

fn fuse(region: &mut Region, lineages: &mut Vec<Lineage>) {
    let mut index = 0;
    while let Some(&first) = lineages.get(index) {
        let can_follow = |second: &Lineage| {
            second.class == first.class
                && region.precedes(first.start, second.end)
                && !region.precedes(second.start, first.end)
        };
        // A lineage cannot follow itself, since its start precedes its end. The first to end leaves room for most.
        let followers = lineages.iter().copied().enumerate().filter(|(_, second)| can_follow(second));
        let Some((place, second)) = followers.min_by_key(|(_, second)| second.end) else {
            index += 1;
            continue;
        };
        if first.end != second.start {
            region.order(first.end, second.start);
        }
        lineages[index].end = second.end;
        lineages.remove(place);
        index -= usize::from(place < index);
    }
}
