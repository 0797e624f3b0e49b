//! Linear programs over binary variables, with whole coefficients so that an answer can be checked exactly.

use rustc_hash::FxHashSet;

/// A decision: settled already, or a variable of the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bit {
    Known(bool),
    Variable(usize),
}

impl Bit {
    pub const NO: Bit = Bit::Known(false);
    pub const YES: Bit = Bit::Known(true);

    /// Its value in an answer.
    pub fn is_set(self, values: &[bool]) -> bool {
        match self {
            Bit::Known(value) => value,
            Bit::Variable(index) => values[index],
        }
    }
}

/// A sum of variables with coefficients that is at most, or exactly, the bound.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Row {
    pub terms: Vec<(usize, i32)>,
    pub bound: i32,
    pub is_equation: bool,
}

impl Row {
    fn at_most(terms: impl IntoIterator<Item = (Bit, i32)>, mut bound: i32) -> Row {
        let mut variables = Vec::new();
        for (bit, coefficient) in terms.into_iter().filter(|term| term.1 != 0) {
            match bit {
                Bit::Known(value) => bound -= coefficient * i32::from(value),
                Bit::Variable(index) => variables.push((index, coefficient)),
            }
        }
        variables.sort_unstable();
        let sums = variables.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|term| term.1).sum()));
        Row { terms: sums.filter(|term| term.1 != 0).collect(), bound, is_equation: false }
    }

    fn holds(&self, values: &[bool]) -> bool {
        let sum: i32 = self.terms.iter().filter(|term| values[term.0]).map(|term| term.1).sum();
        sum == self.bound || sum < self.bound && !self.is_equation
    }
}

/// A cost to minimise, and the rows that must hold.
#[derive(Debug, Default)]
pub struct Model {
    /// What each variable costs when it is set.
    pub costs: Vec<i64>,
    pub rows: Vec<Row>,
    /// How many terms the rows have together.
    pub size: usize,
    known_rows: FxHashSet<Row>,
}

impl Model {
    /// Adds a variable.
    pub fn bit(&mut self) -> Bit {
        self.costs.push(0);
        Bit::Variable(self.costs.len() - 1)
    }

    /// Adds to what a decision costs. What is settled costs the same in every answer, and is left out.
    pub fn pay(&mut self, bit: Bit, cost: i64) {
        if let Bit::Variable(index) = bit {
            self.costs[index] += cost;
        }
    }

    /// Adds a cost that is due when `bit` is set and `unless` is not.
    pub fn pay_unless(&mut self, bit: Bit, unless: Bit, cost: i64) {
        match (bit, unless) {
            (Bit::NO, _) | (_, Bit::YES) => {}
            (_, Bit::NO) => self.pay(bit, cost),
            (Bit::YES, _) => self.pay(unless, -cost),
            _ => {
                let is_due = self.bit();
                self.pay(is_due, cost);
                self.at_most([(bit, 1), (unless, -1), (is_due, -1)], 0);
            }
        }
    }

    /// Bounds a sum from above.
    pub fn at_most(&mut self, terms: impl IntoIterator<Item = (Bit, i32)>, bound: i32) {
        let row = Row::at_most(terms, bound);
        if row.terms.iter().map(|term| term.1.max(0)).sum::<i32>() > row.bound {
            self.add(row);
        }
    }

    /// Requires `then` wherever `bit` is set.
    pub fn implies(&mut self, bit: Bit, then: Bit) {
        self.at_most([(bit, 1), (then, -1)], 0);
    }

    /// Requires at least one of the decisions.
    pub fn any(&mut self, bits: impl IntoIterator<Item = Bit>) {
        self.at_most(bits.into_iter().map(|bit| (bit, -1)), -1);
    }

    /// Requires exactly one of the decisions.
    pub fn one(&mut self, bits: impl IntoIterator<Item = Bit>) {
        self.add(Row { is_equation: true, ..Row::at_most(bits.into_iter().map(|bit| (bit, 1)), 1) });
    }

    fn add(&mut self, row: Row) {
        if self.known_rows.insert(row.clone()) {
            self.size += row.terms.len();
            self.rows.push(row);
        }
    }

    /// The number of the first row that an answer breaks.
    pub fn broken_row(&self, values: &[bool]) -> Option<usize> {
        self.rows.iter().position(|row| !row.holds(values))
    }
}
