//! What each register and each spilled word holds at a point of the symbolic walk.

use std::fmt;

use crate::machine::VReg;
use crate::regs::{Reg, Units};

/// An address on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Address {
    /// What it is measured from: [`Address::FIXED`], or the number of a run-time move of the stack pointer. After a
    /// move, offsets are those that would hold if the whole frame had moved along.
    pub anchor: u32,
    pub offset: i32,
}

impl Address {
    /// The anchor of the incoming arguments.
    pub const FIXED: u32 = 0;

    #[inline]
    pub fn fixed(offset: i32) -> Address {
        Address { anchor: Address::FIXED, offset }
    }

    #[inline]
    pub fn plus(self, displacement: i32) -> Address {
        Address { offset: self.offset.wrapping_add(displacement), ..self }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:+}", if self.anchor == Address::FIXED { "incoming" } else { "moved" }, self.offset)
    }
}

/// A symbolic value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token {
    Nothing,
    Value(VReg),
    /// What the caller left at this offset among the incoming arguments.
    Argument(i32),
    Address(Address),
}

/// What a place holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Content {
    pub token: Token,
    /// The bytes that a copy must move to keep it.
    pub size: u8,
    /// The preserved register whose entry value it is, besides being the token.
    pub entry_of: Option<Reg>,
}

impl Content {
    pub const NOTHING: Content = Content::of(Token::Nothing, 0);

    #[inline]
    pub const fn of(token: Token, size: u8) -> Content {
        Content { token, size, entry_of: None }
    }

    #[inline]
    pub const fn address(address: Address) -> Content {
        Content::of(Token::Address(address), 4)
    }
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.token {
            Token::Nothing if self.entry_of.is_some() => f.write_str("a caller's register"),
            Token::Nothing => f.write_str("nothing known"),
            Token::Value(vreg) => write!(f, "{vreg}"),
            Token::Argument(offset) => write!(f, "the {} bytes of the argument at {offset}", self.size),
            Token::Address(address) => write!(f, "the address {address}"),
        }
    }
}

/// The contents of the registers. Units are only visited when a write cuts across the registers written before.
#[derive(Debug)]
pub(super) struct Registers {
    /// What each register was last given; none if a write to another register has taken one of its units since.
    contents: [Option<Content>; 256],
    /// The register that last took each unit.
    owners: [Reg; Units::CAPACITY],
    /// The units that nothing has destroyed since they were written.
    filled: Units,
    /// The preserved units that hold what they held at entry.
    pub pristine: Units,
}

impl Default for Registers {
    fn default() -> Registers {
        let owners = [Reg::UNASSIGNED; Units::CAPACITY];
        Registers { contents: [None; 256], owners, filled: Units::EMPTY, pristine: Units::EMPTY }
    }
}

impl Registers {
    /// Forgets which registers overlap, since the next function may be for another bank.
    pub fn reset(&mut self) {
        for owner in &mut self.owners {
            self.contents[std::mem::replace(owner, Reg::UNASSIGNED).index()] = None;
        }
        self.contents[Reg::UNASSIGNED.index()] = None;
    }

    #[inline]
    pub fn get(&self, reg: Reg, units: Units) -> Content {
        self.contents[reg.index()].filter(|_| self.filled.contains(units)).unwrap_or(Content::NOTHING)
    }

    #[inline]
    pub fn holds_value(&self, reg: Reg, units: Units, vreg: VReg) -> bool {
        matches!(self.contents[reg.index()], Some(Content { token: Token::Value(held), .. }) if held == vreg)
            && self.filled.contains(units)
    }

    /// Records what a register holds, without its being written.
    #[inline]
    pub fn assume(&mut self, reg: Reg, units: Units, content: Content) {
        if self.contents[reg.index()].is_none() {
            self.take_units(reg, units);
        }
        self.contents[reg.index()] = Some(content);
        self.filled |= units;
    }

    fn take_units(&mut self, reg: Reg, units: Units) {
        for unit in units.iter() {
            self.contents[std::mem::replace(&mut self.owners[unit.index()], reg).index()] = None;
        }
    }

    /// Forgets the contents of units that are not written.
    #[inline]
    pub fn forget(&mut self, units: Units) {
        self.filled -= units;
    }

    #[inline]
    pub fn destroy(&mut self, units: Units) {
        self.filled -= units;
        self.pristine -= units;
    }
}

/// The contents of the words that hold spilled values.
#[derive(Debug, Default)]
pub(super) struct Words {
    words: Vec<Word>,
    /// How many stores there have been, and how many of them are forgotten.
    stores: u32,
    forgotten: u32,
}

#[derive(Clone, Copy, Debug)]
struct Word {
    content: Content,
    /// The number of the store that wrote it last.
    store: u32,
    /// That store's size if this is its first word, else 0.
    size: u8,
}

impl Words {
    pub fn reset(&mut self, count: usize) {
        self.words.clear();
        self.words.resize(count, Word { content: Content::NOTHING, store: 0, size: 0 });
        (self.stores, self.forgotten) = (0, 0);
    }

    #[inline]
    pub fn forget_all(&mut self) {
        self.forgotten = self.stores;
    }

    /// What one store of that very size left from word `first` on.
    #[inline]
    pub fn load(&self, first: usize, size: u8) -> Content {
        let head = &self.words[first];
        let is_intact = head.store > self.forgotten
            && head.size == size
            && (1..usize::from(size / 4)).all(|index| self.words[first + index].store == head.store);
        if is_intact { head.content } else { Content::NOTHING }
    }

    #[inline]
    pub fn store(&mut self, first: usize, size: u8, content: Content) {
        self.stores += 1;
        self.words[first] = Word { content, store: self.stores, size };
        for index in 1..usize::from(size / 4) {
            self.words[first + index] = Word { content, store: self.stores, size: 0 };
        }
    }
}
