//! Prints the legal forms, which LLVM lacks, as short sequences with the same meaning.

use super::body::Body;
use crate::ir::{Extension, Op, Type, Value};

/// A scalar within a value, with the field and lane indices that lead to it.
struct Leaf {
    ty: Type,
    /// The indices for `extractvalue`, each after a comma.
    path: String,
    /// The vector that holds it, and its lane there.
    lane: Option<(Type, u16)>,
}

fn extension_opcode(extension: Extension) -> &'static str {
    if extension == Extension::Sign { "sext" } else { "zext" }
}

impl Body<'_, '_> {
    /// The last instruction of the sequence; the others are printed.
    pub(super) fn legal_form(&mut self, value: Value) -> String {
        let (op, ty, args) = (self.function[value].op, self.function[value].ty, self.function.args(value));
        let mut narrowed = |bits| self.temporary(format!("trunc {} to i{bits}", self.typed(args[0])));
        match op {
            Op::SignExtend(width) => format!("sext i{} {} to i32", width as u16, narrowed(width as u16)),
            Op::StoreNarrow(access, width) => {
                let narrow = format!("i{} {}", width as u16, narrowed(width as u16));
                self.store(access, narrow, args[1])
            }
            Op::LoadNarrow(access, width, extension) => {
                let load = self.load(access, Type::Int(width as u16), args[0]);
                format!("{} i{} {} to i32", extension_opcode(extension), width as u16, self.temporary(load))
            }
            Op::MulWide(extension) => {
                let extend = extension_opcode(extension);
                let [a, b] = [0, 1].map(|index| self.temporary(format!("{extend} {} to i64", self.typed(args[index]))));
                format!("mul i64 {a}, {b}")
            }
            Op::Part(index, extension) => self.part(args[0], index, extension, ty),
            _ => self.join(ty, args),
        }
    }

    /// A legal form as one instruction, which LLVM would not read.
    pub(super) fn listed_form(&self, value: Value) -> String {
        let (op, ty) = (self.function[value].op, self.function.type_name(self.function[value].ty));
        let operands = self.all_typed(self.function.args(value));
        match op {
            Op::SignExtend(width) => format!("sext.i{} {operands}", width as u16),
            Op::StoreNarrow(_, width) => format!("store.i{} {operands}", width as u16),
            Op::LoadNarrow(_, width, extension) => {
                format!("load.i{}.{} {operands}", width as u16, extension_opcode(extension))
            }
            Op::MulWide(extension) => format!("mul.wide.{} {operands}", extension_opcode(extension)),
            Op::Part(index, _) => format!("part.{index} {operands} to {ty}"),
            Op::Join => format!("join {operands} to {ty}"),
            other => format!("{other:?} {operands}"),
        }
    }

    fn leaves(&self, ty: Type, path: String) -> Vec<Leaf> {
        match ty {
            Type::Aggregate(id) => {
                let fields = self.function.aggregates[id].fields.iter().enumerate();
                fields.flat_map(|(index, field)| self.leaves(field.ty, format!("{path}, {index}"))).collect()
            }
            Type::Vector(lane, count) => {
                (0..count).map(|index| Leaf { ty: lane.into(), path: path.clone(), lane: Some((ty, index)) }).collect()
            }
            _ => vec![Leaf { ty, path, lane: None }],
        }
    }

    fn parts(&self, ty: Type) -> Vec<Type> {
        let mut parts = Vec::new();
        self.function.for_each_part(ty, &mut |part| parts.push(part));
        parts
    }

    /// Converts a scalar through its bits, which `extension` widens.
    fn convert(&mut self, value: String, from: Type, to: Type, extension: Extension) -> String {
        let steps = [from, Type::Int(from.bits() as u16), Type::Int(to.bits() as u16), to];
        steps.windows(2).filter(|step| from != to && step[0] != step[1]).fold(value, |value, step| {
            let opcode = match (step[0], step[1]) {
                (Type::Ptr, _) => "ptrtoint",
                (_, Type::Ptr) => "inttoptr",
                (Type::Int(from), Type::Int(to)) if from > to => "trunc",
                (Type::Int(_), Type::Int(_)) => extension_opcode(extension),
                _ => "bitcast",
            };
            let [from, to] = [step[0], step[1]].map(|ty| self.function.type_name(ty));
            self.temporary(format!("{opcode} {from} {value} to {to}"))
        })
    }

    fn copy(&self, ty: Type, value: &str) -> String {
        let name = self.function.type_name(ty);
        match ty {
            Type::Aggregate(_) => format!("select i1 true, {name} {value}, {name} poison"),
            _ => format!("bitcast {name} {value} to {name}"),
        }
    }

    fn part(&mut self, whole: Value, mut index: u32, extension: Extension, ty: Type) -> String {
        let mut value = self.operand(whole);
        for leaf in self.leaves(self.function[whole].ty, String::new()) {
            let count = self.parts(leaf.ty).len() as u32;
            if index >= count {
                index -= count;
                continue;
            }
            if !leaf.path.is_empty() {
                value = self.temporary(format!("extractvalue {}{}", self.typed(whole), leaf.path));
            }
            if let Some((vector, lane)) = leaf.lane {
                value =
                    self.temporary(format!("extractelement {} {value}, i32 {lane}", self.function.type_name(vector)));
            }
            let mut source = leaf.ty;
            if index > 0 {
                source = Type::Int(leaf.ty.bits() as u16);
                value = self.convert(value, leaf.ty, source, extension);
                let shift = if extension == Extension::Sign { "ashr" } else { "lshr" };
                value = self.temporary(format!("{shift} i{} {value}, {}", source.bits(), index * ty.bits()));
            }
            value = self.convert(value, source, ty, extension);
            break;
        }
        self.copy(ty, &value)
    }

    fn join(&mut self, ty: Type, mut parts: &[Value]) -> String {
        let name = self.function.type_name(ty);
        let (mut whole, mut vector) = ("undef".to_string(), "undef".to_string());
        for leaf in self.leaves(ty, String::new()) {
            let (own, rest) = parts.split_at(self.parts(leaf.ty).len());
            parts = rest;
            let (mut member, mut member_type) = (self.join_scalar(leaf.ty, own), self.function.type_name(leaf.ty));
            if let Some((vector_type, lane)) = leaf.lane {
                let (scalar, before) = (member_type, if lane == 0 { "undef" } else { &vector });
                member_type = self.function.type_name(vector_type);
                vector = self.temporary(format!("insertelement {member_type} {before}, {scalar} {member}, i32 {lane}"));
                member = vector.clone();
            }
            whole = match leaf.path.as_str() {
                "" => member,
                path => self.temporary(format!("insertvalue {name} {whole}, {member_type} {member}{path}")),
            };
        }
        self.copy(ty, &whole)
    }

    fn join_scalar(&mut self, ty: Type, parts: &[Value]) -> String {
        let (part_type, bits) = (self.function[parts[0]].ty, ty.bits());
        let integer = if parts.len() == 1 { ty } else { Type::Int(bits as u16) };
        let mut joined = self.convert(self.operand(parts[0]), part_type, integer, Extension::Zero);
        for (index, &part) in (1..).zip(&parts[1..]) {
            let wide = self.convert(self.operand(part), part_type, integer, Extension::Zero);
            let shifted = self.temporary(format!("shl i{bits} {wide}, {}", index * part_type.bits()));
            joined = self.temporary(format!("or i{bits} {joined}, {shifted}"));
        }
        self.convert(joined, integer, ty, Extension::Zero)
    }
}
