//! Vectors and aggregates: their types, and what puts them together and takes them apart.

use affirm_backend::ir::{Aggregate, AggregateKind, BinaryOp, CastOp, Field, Function, Lane, Op, Type, Value};

use super::Program;
use super::arithmetic::SHIFTS;
use super::body::Body;
use crate::dice::Dice;
use crate::invocation;

impl Program {
    /// The size and ABI alignment of a scalar or aggregate.
    fn layout(&self, ty: Type) -> (u32, u32) {
        if let Type::Aggregate(id) = ty {
            return (self.aggregates[id].size, self.aggregates[id].align);
        }
        let bytes = ty.bits().div_ceil(8);
        let align = bytes.next_power_of_two().min(self.module.arch.doubleword_align());
        (bytes.next_multiple_of(align), align)
    }

    fn aggregate(&mut self, kind: AggregateKind, members: &[Type]) -> Type {
        let mut aggregate = Aggregate { kind, fields: Vec::new(), size: 0, align: 1 };
        for &ty in members {
            let (size, align) = self.layout(ty);
            let align = if kind == AggregateKind::Packed { 1 } else { align };
            let offset = aggregate.size.next_multiple_of(align);
            aggregate.fields.push(Field { ty, offset });
            (aggregate.size, aggregate.align) = (offset + size, aggregate.align.max(align));
        }
        aggregate.size = aggregate.size.next_multiple_of(aggregate.align);
        let known = self.aggregates.keys().find(|&id| self.aggregates[id] == aggregate);
        Type::Aggregate(known.unwrap_or_else(|| self.aggregates.push(aggregate)))
    }

    /// A struct type, for use in `function`.
    pub fn structure(&mut self, function: &mut Function, members: &[Type]) -> Type {
        let ty = self.aggregate(AggregateKind::Struct, members);
        function.aggregates.clone_from(&self.aggregates);
        ty
    }

    /// Adds struct and array types to the recipe; a later one may hold an earlier one.
    pub fn add_aggregates(&mut self, dice: &mut Dice) {
        self.recipe.types.retain(|&ty| ty != Type::Ptr);
        for _ in 0..2 {
            let mut members: Vec<_> = (0..dice.within(1..=4)).map(|_| dice.pick(&self.recipe.types)).collect();
            let kind = dice.pick(&[AggregateKind::Struct, AggregateKind::Packed, AggregateKind::Array(members[0])]);
            if let AggregateKind::Array(element) = kind {
                members.fill(element);
            }
            let ty = self.aggregate(kind, &members);
            self.recipe.types.extend([ty; 2]);
        }
    }
}

impl Body<'_, '_> {
    pub fn member_types(&self, ty: Type) -> Vec<Type> {
        invocation::member_types(&self.function, ty).unwrap_or_default()
    }

    /// The index of a lane, which may be known only at run time.
    fn lane_index(&mut self, count: u16) -> Value {
        let index = self.dice.below(count.into());
        if self.dice.one_in(4) { self.index(count.ilog2()) } else { self.word(index) }
    }

    /// A vector or aggregate with every member set in turn.
    pub fn assemble(&mut self, ty: Type) -> Value {
        let start = self.dice.pick(&[Op::Poison, Op::Undef]);
        let mut whole = self.make(start, ty, &[]);
        for (member, index) in self.member_types(ty).into_iter().zip(0..) {
            let member = self.operand(member);
            whole = if matches!(ty, Type::Vector(..)) {
                let index = self.word(index);
                self.emit(Op::InsertLane, ty, &[whole, member, index])
            } else {
                self.emit(Op::InsertField(index), ty, &[whole, member])
            };
        }
        whole
    }

    pub fn observe_fields(&mut self, whole: Value) {
        for (ty, index) in self.member_types(self.ty(whole)).into_iter().zip(0..) {
            let field = self.emit(Op::ExtractField(index), ty, &[whole]);
            self.observe(field);
        }
    }

    pub fn members(&mut self) {
        let ty = self.type_where(|ty| matches!(ty, Type::Vector(..) | Type::Aggregate(_)));
        let whole = self.value(ty);
        let value = if let Type::Vector(lane, count) = ty {
            self.lane_operation(whole, lane, count)
        } else {
            let members = self.member_types(ty);
            let index = self.dice.index(members.len());
            if self.dice.one_in(2) {
                let member = self.operand(members[index]);
                self.emit(Op::InsertField(index as u32), ty, &[whole, member])
            } else {
                self.emit(Op::ExtractField(index as u32), members[index], &[whole])
            }
        };
        self.offer(value);
    }

    fn lane_operation(&mut self, vector: Value, lane: Lane, count: u16) -> Value {
        use BinaryOp::*;
        let (ty, scalar) = (self.ty(vector), Type::from(lane));
        match self.dice.below(9) {
            0 => {
                let index = self.lane_index(count);
                self.emit(Op::ExtractLane, scalar, &[vector, index])
            }
            1 => {
                let (member, index) = (self.operand(scalar), self.lane_index(count));
                self.emit(Op::InsertLane, ty, &[vector, member, index])
            }
            2 if scalar.is_float() => {
                let (op, start) = (self.dice.pick(&[FAdd, FMul]), self.operand(scalar));
                self.emit(Op::Reduce(op), scalar, &[start, vector])
            }
            2 => {
                let op = self.dice.pick(&[Add, Mul, And, Or, Xor, UMin, UMax, SMin, SMax]);
                self.emit(Op::Reduce(op), scalar, &[vector])
            }
            3 if ty.bits().is_multiple_of(32) => {
                let (known, bits) = (self.without_nan(vector), self.dice.pick(&[32, 16, 8]));
                self.cast(CastOp::Bitcast, known, Type::Vector(Lane::Int(bits), ty.bits() as u16 / bits))
            }
            4 => {
                let word = self.operand(scalar);
                self.splat(word, count)
            }
            5 if !scalar.is_float() => {
                let amount = self.shift_count(scalar);
                let (op, amounts) = (self.dice.pick(&SHIFTS), self.splat(amount, count));
                self.binary(op, vector, amounts)
            }
            _ => {
                let (other, length) = (self.operand(ty), self.dice.pick(&[count, count, count, 2, 4]));
                let picks = self.picks(count.into(), length.into());
                self.shuffle([vector, other], &picks)
            }
        }
    }

    /// A scalar in every lane, as a vectoriser writes it.
    pub fn splat(&mut self, scalar: Value, count: u16) -> Value {
        let ty = Type::Vector(self.ty(scalar).as_lane().expect("it is a lane"), count);
        let (nothing, first) = (self.make(Op::Poison, ty, &[]), self.word(0));
        let one = self.emit(Op::InsertLane, ty, &[nothing, scalar, first]);
        self.shuffle([one, nothing], &vec![0; count.into()])
    }

    /// The lanes that a shuffle of two vectors of `count` takes: any, or a pattern that machines have instructions for.
    pub fn picks(&mut self, count: u32, length: u32) -> Vec<u32> {
        let (pattern, start) = (self.dice.below(7), self.dice.pick(&[0, 1, count / 2]));
        let pick = |lane: u32| match pattern {
            0 => start + lane,
            1 => start % 2 + 2 * lane,
            2 => lane / 2 + lane % 2 * count,
            3 => start + lane / 2 + lane % 2 * count,
            4 => 2 * count + count - 1 - lane % count,
            _ => self.dice.below(2 * count),
        };
        (0..length).map(pick).map(|pick| pick % (2 * count)).collect()
    }

    pub fn shuffle(&mut self, [a, b]: [Value; 2], picks: &[u32]) -> Value {
        let (picks, length): (Vec<_>, _) = (picks.iter().map(|&pick| self.word(pick)).collect(), picks.len() as u16);
        let mask = self.make(Op::ConstList, Type::Vector(Lane::Int(32), length), &picks);
        let lane = self.ty(a).scalar().as_lane().expect("it is a vector");
        self.emit(Op::Shuffle, Type::Vector(lane, length), &[a, b, mask])
    }
}
