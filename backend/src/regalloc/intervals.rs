//! Sets of disjoint intervals that merge unless they overlap: the coalescing of both registers and slots.

const END: u32 = u32::MAX;

/// How many steps all merges together may take for each interval, before only those go on that take one.
const STEPS_PER_INTERVAL: usize = 64;

/// An interval of points, both included, with a number of the caller's.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub first: u32,
    pub last: u32,
    pub tag: u32,
    next: u32,
}

#[derive(Clone, Copy, Debug)]
struct Set {
    parent: u32,
    head: u32,
    tail: u32,
}

/// Numbered sets, each a sorted list of intervals, under union-find.
#[derive(Debug, Default)]
pub struct IntervalSets {
    sets: Vec<Set>,
    intervals: Vec<Interval>,
    steps: usize,
}

impl IntervalSets {
    /// Starts again with that many empty sets.
    pub fn reset(&mut self, sets: usize) {
        self.sets.clear();
        self.sets.extend((0..sets as u32).map(|parent| Set { parent, head: END, tail: END }));
        self.intervals.clear();
        self.steps = 0;
    }

    /// Adds an empty set.
    #[inline]
    pub fn add(&mut self) -> usize {
        self.sets.push(Set { parent: self.sets.len() as u32, head: END, tail: END });
        self.sets.len() - 1
    }

    /// The set that a set has been merged into.
    #[inline]
    pub fn find(&mut self, mut set: usize) -> usize {
        while self.sets[set].parent as usize != set {
            let grandparent = self.sets[self.sets[set].parent as usize].parent;
            self.sets[set].parent = grandparent;
            set = grandparent as usize;
        }
        set
    }

    /// Merges two sets that are still empty.
    #[inline]
    pub fn unite_empty(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.sets[a.max(b)].parent = a.min(b) as u32;
    }

    /// Adds an interval after all that an unmerged set has.
    #[inline]
    pub fn push(&mut self, set: usize, first: u32, last: u32, tag: u32) {
        let (index, set) = (self.intervals.len() as u32, &mut self.sets[set]);
        match std::mem::replace(&mut set.tail, index) {
            END => set.head = index,
            tail => self.intervals[tail as usize].next = index,
        }
        self.intervals.push(Interval { first, last, tag, next: END });
    }

    /// Moves the end of a set's last interval.
    #[inline]
    pub fn extend(&mut self, set: usize, last: u32) {
        self.intervals[self.sets[set].tail as usize].last = last;
    }

    /// Moves the end of a set's last interval, if that is now `end`.
    #[inline]
    pub fn extend_from(&mut self, set: usize, end: u32, last: u32) -> bool {
        let tail = self.intervals.get_mut(self.sets[set].tail as usize).filter(|tail| tail.last == end);
        tail.map(|tail| tail.last = last).is_some()
    }

    /// The first and the last point of a set; none if it is empty or has been merged into another.
    #[inline]
    pub fn hull(&self, set: usize) -> Option<(u32, u32)> {
        let Set { head, tail, .. } = self.sets[set];
        (head != END).then(|| (self.intervals[head as usize].first, self.intervals[tail as usize].last))
    }

    /// A set's intervals in order.
    #[inline]
    pub fn iter(&self, set: usize) -> impl Iterator<Item = &Interval> + Clone {
        std::iter::successors(self.intervals.get(self.sets[set].head as usize), |it| {
            self.intervals.get(it.next as usize)
        })
    }

    /// Merges two sets unless they overlap. Gives the one that is kept, and then the other.
    pub fn try_merge(&mut self, a: usize, b: usize) -> Option<(usize, usize)> {
        let (a, b) = (self.find(a), self.find(b));
        let (hull_a, hull_b) = (self.hull(a)?, self.hull(b)?);
        let (early, late) = if hull_a.0 < hull_b.0 { (a, b) } else { (b, a) };
        if hull_a.1 < hull_b.0 || hull_b.1 < hull_a.0 {
            self.intervals[self.sets[early].tail as usize].next = self.sets[late].head;
        } else if a != b && self.steps < STEPS_PER_INTERVAL * self.intervals.len() && !self.overlap(a, b) {
            self.interleave(self.sets[early].head, self.sets[late].head);
        } else {
            return None;
        }
        self.sets[early].tail = self.sets[if hull_a.1 > hull_b.1 { a } else { b }].tail;
        self.sets[late] = Set { parent: early as u32, head: END, tail: END };
        Some((early, late))
    }

    fn overlap(&mut self, a: usize, b: usize) -> bool {
        let (mut a, mut b) = (self.sets[a].head, self.sets[b].head);
        while let (Some(x), Some(y)) = (self.intervals.get(a as usize), self.intervals.get(b as usize)) {
            self.steps += 1;
            if x.last < y.first {
                a = x.next;
            } else if y.last < x.first {
                b = y.next;
            } else {
                return true;
            }
        }
        false
    }

    /// Links two sorted lists into one, which starts at `current`.
    fn interleave(&mut self, mut current: u32, mut other: u32) {
        while other != END {
            let next = self.intervals[current as usize].next;
            if next == END || self.intervals[other as usize].first < self.intervals[next as usize].first {
                self.intervals[current as usize].next = other;
                other = next;
            }
            current = self.intervals[current as usize].next;
        }
    }
}
