//! Atomic accesses and updates.
//!
//! One that the machine has stands between the fences that its ordering asks for. Any other update is a loop around
//! `CompareSwap`, of the enclosing word if the machine has nothing narrower. What is too wide or misaligned for the
//! machine goes to libatomic, as it does in llc's and gcc's code, with which it must share that library's locks.

use smallvec::{SmallVec, smallvec};

use super::Atomics;
use super::draft::{Draft, Words};
use super::integer::{Scalar, word_count};
use super::known::{Known, low_mask};
use super::walk::Walk;
use crate::ir::BinaryOp::*;
use crate::ir::Extension::{self, Any, Zero};
use crate::ir::{Access, Align, Block, Extent, Flags, IntCond, Op, Ordering, RmwOp, Type, Value};

/// How often a loop is expected to find that another thread was faster.
const CONTENTION: f32 = 0.1;

/// The memory of an atomic operation.
#[derive(Clone, Copy)]
struct Location {
    address: Value,
    access: Access,
    ordering: Ordering,
    bits: u32,
    way: Way,
}

/// How a location is updated.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Directly,
    WithinWord,
    /// By libatomic's routines for eight aligned bytes.
    PairRoutines,
    /// By those that take a size, and values in memory.
    GeneralRoutines,
}

impl Location {
    fn is_in_library(self) -> bool {
        matches!(self.way, Way::PairRoutines | Way::GeneralRoutines)
    }

    fn ty(self) -> Type {
        Type::Int(self.bits as u16)
    }
}

/// The number of an ordering in C's `memory_order`.
fn c_order(ordering: Ordering) -> u32 {
    [0, 2, 3, 4, 5][ordering as usize]
}

fn pair_routine(op: RmwOp) -> Option<&'static str> {
    Some(match op {
        RmwOp::Exchange => "__atomic_exchange_8",
        RmwOp::Nand => "__atomic_fetch_nand_8",
        RmwOp::Binary(Add) => "__atomic_fetch_add_8",
        RmwOp::Binary(Sub) => "__atomic_fetch_sub_8",
        RmwOp::Binary(And) => "__atomic_fetch_and_8",
        RmwOp::Binary(Or) => "__atomic_fetch_or_8",
        RmwOp::Binary(Xor) => "__atomic_fetch_xor_8",
        RmwOp::Binary(_) => return None,
    })
}

impl Walk<'_> {
    /// Expands an `AtomicRmw`, a `CmpXchg`, or a load or store that has an ordering.
    pub fn atomic(&mut self, value: Value, access: Access) {
        let (op, args) = (self.input[value].op, self.input.args(value));
        let (address, ty) = match op {
            Op::Store(_) => (args[1], self.input[args[0]].ty),
            Op::CmpXchg(_) => (args[0], self.input[args[1]].ty),
            _ => (args[0], self.input[value].ty),
        };
        let address = self.single(address);
        let location = self.draft.locate(address, access, ty.bits());
        self.draft.fence_before(location, !matches!(op, Op::Load(_)));
        let parts = match op {
            Op::Load(_) => self.atomic_load(location, ty),
            Op::Store(_) => return self.atomic_store(location, args[0]),
            Op::AtomicRmw(op, _) => self.atomic_update(location, op, args[1], self.survey.usage(value).count > 0),
            _ => self.compare_exchange(location, args[1], args[2]),
        };
        if location.ordering.on_failure() != Ordering::Relaxed {
            self.draft.fence(location, Ordering::Acquire);
        }
        self.define(value, &parts);
    }

    fn bits_of(&mut self, value: Value) -> Scalar {
        let registers = self.registers(value);
        self.pack(self.input[value].ty, &registers)
    }

    /// Whether the ordinary access to a value of that type is one atomic instruction.
    fn is_ordinary(&self, location: Location, ty: Type) -> bool {
        !location.is_in_library() && (ty.bits() <= 32 || ty == Type::F64 && self.draft.is_locking())
    }

    fn atomic_load(&mut self, location: Location, ty: Type) -> Words {
        if self.is_ordinary(location, ty) {
            return self.draft.load_scalar(location.address, location.access, ty, Any);
        }
        let words = self.draft.load_wide(location);
        self.unpack(ty, &Scalar::new(words, location.bits))
    }

    fn atomic_store(&mut self, location: Location, value: Value) {
        let is_consistent = location.ordering == Ordering::SeqCst;
        // An exchange is cheaper than a store and a fence.
        if is_consistent && self.draft.is_locking() && location.way == Way::Directly && location.bits <= 32 {
            self.atomic_update(location, RmwOp::Exchange, value, false);
            return;
        }
        if self.is_ordinary(location, self.input[value].ty) {
            let scalar = self.lane(value, 0);
            self.draft.store_scalar(location.address, location.access, &scalar);
        } else {
            let bits = self.bits_of(value);
            self.draft.store_wide(location, &bits);
        }
        if is_consistent && !self.draft.native.fences_lead && !location.is_in_library() {
            self.draft.emit(Op::Fence(Ordering::SeqCst), Type::Void, &[]);
        }
    }

    fn atomic_update(&mut self, location: Location, op: RmwOp, operand: Value, is_used: bool) -> Words {
        let (ty, bits) = (self.input[operand].ty, self.bits_of(operand));
        let old = self.draft.update_at_once(location, op, &bits, is_used).unwrap_or_else(|| {
            let (operand, attempt) = (self.lane(operand, 0), self.draft.begin_attempt(location));
            let old = Scalar::new(self.unpack(ty, &attempt.old), location.bits);
            let new = match op {
                RmwOp::Exchange => operand.words,
                RmwOp::Binary(op) => self.arithmetic(Op::Binary(op, Flags::NONE), ty, &[old, operand]).words,
                RmwOp::Nand => {
                    let both = self.draft.bitwise(And, &old.words, &operand.words);
                    self.draft.complement(&both)
                }
            };
            let new = self.pack(ty, &new);
            self.draft.end_attempt(attempt, &new)
        });
        self.unpack(ty, &Scalar::new(old, location.bits))
    }

    /// A weak exchange is as strong as any other.
    fn compare_exchange(&mut self, location: Location, expected: Value, new: Value) -> Words {
        let (expected, new) = (self.lane(expected, 0), self.lane(new, 0));
        let mut parts = if location.way == Way::WithinWord {
            let attempt = self.draft.begin_attempt(location);
            let is_expected = self.draft.compare_integers(IntCond::Eq, &attempt.old, &expected);
            let chosen = self.draft.select_words(is_expected, &new.words, &attempt.old.words);
            self.draft.end_attempt(attempt, &Scalar::new(chosen, location.bits))
        } else {
            self.draft.compare_swap(location, &expected, &new)
        };
        parts.push(self.draft.compare_integers(IntCond::Eq, &Scalar::new(parts.clone(), location.bits), &expected));
        parts
    }
}

/// One round of a loop that computes a location's new value from its old one.
struct Attempt {
    /// What is swapped, and the number of the old value's lowest bit in it if that is a larger word.
    whole: Location,
    shift: Option<Value>,
    /// What that is thought to hold.
    guess: Scalar,
    old: Scalar,
}

impl Draft {
    fn is_locking(&self) -> bool {
        self.native.atomics == Atomics::Locking
    }

    fn locate(&self, address: Value, access: Access, bits: u32) -> Location {
        let way = match (bits, self.native.atomics) {
            _ if bits > 64 || bits > 8 * access.align.bytes().min(8) => Way::GeneralRoutines,
            (64, Atomics::ReservingWords) => Way::PairRoutines,
            (..32, Atomics::ReservingWords) => Way::WithinWord,
            _ => Way::Directly,
        };
        let ordering = access.ordering.unwrap_or(Ordering::SeqCst);
        let (align, relaxed) = (self.alignment(address, access.align), Some(Ordering::Relaxed));
        Location { address, access: Access { align, ordering: relaxed, ..access }, ordering, bits, way }
    }

    /// The library has its own fences. A locking machine needs one only to keep the compiler's order.
    fn fence(&mut self, location: Location, ordering: Ordering) {
        if !location.is_in_library() {
            let ordering = if self.is_locking() { Ordering::AcqRel } else { ordering };
            self.emit(Op::Fence(ordering), Type::Void, &[]);
        }
    }

    fn fence_before(&mut self, location: Location, writes: bool) {
        match location.ordering {
            Ordering::SeqCst if writes || self.native.fences_lead => self.fence(location, Ordering::SeqCst),
            Ordering::Release | Ordering::AcqRel => self.fence(location, Ordering::Release),
            _ => {}
        }
    }

    /// An atomic operation of the machine's, whose result has that extension.
    fn atomic_operation(&mut self, op: Op, location: Location, operands: &[&[Value]], extension: Extension) -> Words {
        let mut args: Words = smallvec![location.address];
        args.extend(operands.iter().map(|words| self.join(location.ty(), words)));
        let result = self.emit(op, location.ty(), &args);
        match location.bits {
            32 => smallvec![result],
            64 => smallvec![self.part(result, 0), self.part(result, 1)],
            bits => {
                let word = self.emit(Op::Part(0, extension), Type::I32, &[result]);
                self[word].known = Known::extended(bits, extension);
                smallvec![word]
            }
        }
    }

    /// Loads what no ordinary access loads at once.
    fn load_wide(&mut self, location: Location) -> Words {
        match location.way {
            Way::GeneralRoutines => self.call_general("__atomic_load", location, &[None], 0),
            Way::PairRoutines => self.call_for_pair("__atomic_load_8", location, None, Type::I64),
            _ if self.is_locking() => {
                let double = self.emit(Op::Load(location.access), Type::F64, &[location.address]);
                self.bits_of_float(double)
            }
            _ => self.atomic_operation(Op::Load(location.access), location, &[], Any),
        }
    }

    fn store_wide(&mut self, location: Location, new: &Scalar) {
        match location.way {
            Way::GeneralRoutines => _ = self.call_general("__atomic_store", location, &[Some(new)], 0),
            Way::PairRoutines => _ = self.call_for_pair("__atomic_store_8", location, Some(new), Type::Void),
            _ if self.is_locking() => {
                let double = self.float_from_bits(&new.words);
                self.emit(Op::Store(location.access), Type::Void, &[double, location.address]);
            }
            _ => {
                let attempt = self.begin_attempt(location);
                self.end_attempt(attempt, new);
            }
        }
    }

    /// Updates a location and gives its old value, if that takes no loop here.
    fn update_at_once(&mut self, location: Location, op: RmwOp, operand: &Scalar, is_used: bool) -> Option<Words> {
        let is_bitwise = matches!(op, RmwOp::Binary(And | Or | Xor));
        let (op, word) = match (location.way, op) {
            (Way::GeneralRoutines, RmwOp::Exchange) => {
                return Some(self.call_general("__atomic_exchange", location, &[Some(operand), None], 1));
            }
            (Way::PairRoutines, _) => {
                return Some(self.call_for_pair(pair_routine(op)?, location, Some(operand), Type::I64));
            }
            (Way::WithinWord, _) if is_bitwise => return Some(self.update_within_word(location, op, operand)),
            _ if location.way != Way::Directly || location.bits > 32 => return None,
            (_, RmwOp::Binary(Sub)) => (RmwOp::Binary(Add), self.negate(operand.low())),
            (_, RmwOp::Exchange | RmwOp::Binary(Add)) => (op, operand.low()),
            _ if is_bitwise && !(is_used && self.is_locking()) => (op, operand.low()),
            _ => return None,
        };
        Some(self.atomic_operation(Op::AtomicRmw(op, location.access), location, &[&[word]], Any))
    }

    /// The word around a narrow location, and the number of the location's lowest bit in it.
    fn enclosing_word(&mut self, location: Location) -> (Location, Value) {
        let (address, offset) = match location.access.align >= Align::WORD {
            true => (location.address, self.word(0)),
            false => (self.immediate(And, location.address, !3), self.immediate(And, location.address, 3)),
        };
        let byte = self.immediate(Xor, offset, self.byte_offset(4, 0, location.bits / 8));
        let access = Access { align: Align::WORD, ..location.access };
        (Location { address, access, bits: 32, way: Way::Directly, ..location }, self.immediate(Shl, byte, 3))
    }

    /// `And`, `Or` or `Xor` with an operand that leaves the rest of the word as it is.
    fn update_within_word(&mut self, location: Location, op: RmwOp, operand: &Scalar) -> Words {
        let (whole, shift) = self.enclosing_word(location);
        let neutral = if op == RmwOp::Binary(And) { u32::MAX } else { 0 };
        let changes = self.immediate(Xor, operand.low(), neutral);
        let changes = self.immediate(And, changes, low_mask(location.bits));
        let changes = self.binary(Shl, changes, shift);
        let word = self.immediate(Xor, changes, neutral);
        let old = self.atomic_operation(Op::AtomicRmw(op, whole.access), whole, &[&[word]], Any)[0];
        smallvec![self.binary(LShr, old, shift)]
    }

    /// Stores `new` if the location holds `expected`, and gives what it held.
    fn compare_swap(&mut self, location: Location, expected: &Scalar, new: &Scalar) -> Words {
        if !location.is_in_library() {
            let expected = self.extended(expected, Zero);
            return self.atomic_operation(Op::CompareSwap(location.access), location, &[&expected, &new.words], Zero);
        }
        let (slot, access) = self.buffer(location, Some(expected));
        let orders = [location.ordering, location.ordering.on_failure()].map(|it| self.word(c_order(it)));
        let (before, after) = ([location.address, slot], as_words(&orders));
        if location.way == Way::PairRoutines {
            let arguments = [&as_words(&before)[..], &[(Type::I64, &new.words)], &after].concat();
            self.call_routine("__atomic_compare_exchange_8", &arguments, Type::Void);
        } else {
            let (size, new) = (self.word(location.bits / 8), self.buffer(location, Some(new)).0);
            let words = [size, location.address, slot, new, orders[0], orders[1]];
            self.call_routine("__atomic_compare_exchange", &as_words(&words), Type::Void);
        }
        self.load_integer(slot, access, location.bits, Zero)
    }

    /// Starts a loop. The first guess need not be read at once, since the swap checks it.
    fn begin_attempt(&mut self, location: Location) -> Attempt {
        let enclosing = (location.way == Way::WithinWord).then(|| self.enclosing_word(location));
        let (whole, shift) = enclosing.map_or((location, None), |(word, shift)| (word, Some(shift)));
        let access = Access { volatile: true, ..Access::plain(whole.access.align) };
        let (first, body) = (self.load_integer(whole.address, access, whole.bits, Zero), self.main_block());
        let start = self.target(body, &first);
        self.jump(start);
        self.current = body;
        let guess = Scalar::new(self.add_phis(&vec![Type::I32; word_count(whole.bits)]).collect(), whole.bits);
        if whole.bits < 32 {
            self[guess.low()].known = Known::extended(whole.bits, Zero);
        }
        let old = shift.map_or_else(|| guess.words.clone(), |shift| smallvec![self.binary(LShr, guess.low(), shift)]);
        Attempt { whole, shift, guess, old: Scalar::new(old, location.bits) }
    }

    /// Ends the loop, which repeats until the swap succeeds, and gives the old value.
    fn end_attempt(&mut self, Attempt { whole, shift, guess, old }: Attempt, new: &Scalar) -> Words {
        let mut words = new.words.clone();
        if let Some(shift) = shift {
            let changes = self.binary(Xor, old.low(), new.low());
            let changes = self.immediate(And, changes, low_mask(old.bits));
            let changes = self.binary(Shl, changes, shift);
            words[0] = self.binary(Xor, guess.low(), changes);
        }
        let found = self.compare_swap(whole, &guess, &Scalar::new(words, whole.bits));
        let has_failed = self.compare_words(IntCond::Ne, &found, &guess.words);
        let (again, exit) = (self.target(self.current, &found), self.main_block());
        self.branch(has_failed, again, exit.into(), CONTENTION);
        self.current = exit;
        if shift.is_some() { old.words } else { found }
    }

    /// Stack memory for one value of a location, with its content if it has any yet.
    fn buffer(&mut self, location: Location, content: Option<&Scalar>) -> (Value, Access) {
        let extent = Extent { size: location.bits / 8, align: Align::of(8).min(self.native.stack_align) };
        let (slot, access) = (self.emit(Op::Alloca(extent), Type::I32, &[]), Access::plain(extent.align));
        self[slot].home = Block::ENTRY;
        content.inspect(|content| self.store_integer(slot, access, content));
        (slot, access)
    }

    /// Calls `name(size, address, buffer..., ordering)`, and loads the buffer of that index.
    fn call_general(&mut self, name: &'static str, at: Location, contents: &[Option<&Scalar>], result: usize) -> Words {
        let buffers: SmallVec<[_; 2]> = contents.iter().map(|&content| self.buffer(at, content)).collect();
        let mut words: Words = smallvec![self.word(at.bits / 8), at.address];
        words.extend(buffers.iter().map(|buffer| buffer.0).chain([self.word(c_order(at.ordering))]));
        self.call_routine(name, &as_words(&words), Type::Void);
        self.load_integer(buffers[result].0, buffers[result].1, at.bits, Any)
    }

    /// Calls `name(address, operand, ordering)`, or the same with no operand.
    fn call_for_pair(&mut self, name: &'static str, at: Location, operand: Option<&Scalar>, result: Type) -> Words {
        let words = [at.address, self.word(c_order(at.ordering))];
        let mut arguments = as_words(&words);
        arguments.insert_many(1, operand.map(|operand| (Type::I64, &operand.words[..])));
        self.call_routine(name, &arguments, result)
    }
}

/// Each word as an argument of its own.
fn as_words(words: &[Value]) -> SmallVec<[(Type, &[Value]); 6]> {
    words.chunks(1).map(|word| (Type::I32, word)).collect()
}
