//! Prints the blocks and instructions of a function.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::constant::Constants;
use super::{Printer, behaviour, block_name, commas, convention, name, parameter, passed_type, value_attributes, when};
use crate::ir::{
    Access, Align, Block, CallFlags, Flags, Function, Intrinsic, Op, Ordering, Signature, SymbolData, Tail, Transfer,
    Type, UnaryOp, Value,
};
use crate::llvm::spelling::{FLAGS, FLOAT_CONDITIONS, INT_CONDITIONS, INTRINSICS, OPCODES, ORDERINGS, RMW_OPS};

pub(super) struct Body<'p, 'm> {
    printer: &'p mut Printer<'m>,
    pub(super) function: &'m Function,
    constants: Constants<'p>,
    numbers: Vec<u32>,
    /// LLVM wants a phi entry for each edge, not for each predecessor.
    edge_counts: FxHashMap<(Block, Block), usize>,
    temporaries: u32,
}

pub(super) fn print<'m>(printer: &mut Printer<'m>, data: &SymbolData, function: &'m Function) {
    let params = &function.signature.params;
    let results = function.blocks.values().flat_map(|block| &block.insts).filter(|&&v| function[v].ty != Type::Void);
    let mut numbers = vec![u32::MAX; function.values.len()];
    results.zip(params.len() as u32..).for_each(|(value, number)| numbers[value.index()] = number);
    if printer.listed.is_some() {
        numbers = function.values.keys().map(Value::as_u32).collect();
    }
    let mut edge_counts = FxHashMap::default();
    for block in function.blocks.keys() {
        targets(function, block).into_iter().for_each(|to| *edge_counts.entry((block, to)).or_default() += 1);
    }
    for routine in function.routines.iter().filter(|routine| printer.module.find(routine).is_none()) {
        printer.declarations.insert(routine.to_string(), format!("declare void @{}()", name(routine)));
    }
    let constants = Constants { module: printer.module, function, function_name: &data.name };
    let mut body = Body { printer, function, constants, numbers, edge_counts, temporaries: 0 };
    for (block, data) in function.blocks.iter() {
        body.printer.line(format!("{}{}:", when(block != Block::ENTRY, "\n"), block_name(block)));
        if block == Block::ENTRY {
            for (index, _) in params.iter().enumerate().filter(|(_, param)| param.ty != passed_type(param)) {
                body.printer.line(format!("  %v{index} = ptrtoint ptr %v{index}.address to i32"));
            }
        }
        data.insts.iter().for_each(|&value| body.instruction(block, value));
    }
}

/// The labels that a block's terminator lists. A jump table is a switch whose default is the first successor.
fn targets(function: &Function, block: Block) -> Vec<Block> {
    let successors = &function[block].successors;
    match function[block].insts.last().map(|&last| function[last].op) {
        Some(Op::JumpTable(table)) => {
            [0].iter().chain(&function.tables[table]).map(|&entry| successors[entry as usize]).collect()
        }
        _ => successors.to_vec(),
    }
}

/// How a type appears in the name of an intrinsic.
fn mangled(ty: Type) -> String {
    match ty {
        Type::Int(bits) => format!(".i{bits}"),
        Type::Ptr => ".p0".into(),
        Type::DoubleDouble => ".ppcf128".into(),
        Type::Vector(lane, count) => format!(".v{count}{}", &mangled(lane.into())[1..]),
        Type::Void | Type::Aggregate(_) => String::new(),
        float => format!(".f{}", float.bits()),
    }
}

fn split_flags(op: Op) -> (Op, Flags) {
    match op {
        Op::Binary(_, flags) | Op::Unary(_, flags) | Op::Cast(_, flags) => (op.with_flags(Flags::NONE), flags),
        _ => (op, Flags::NONE),
    }
}

fn ordering(ordering: Ordering) -> &'static str {
    ORDERINGS.word(ordering).unwrap_or_default()
}

/// What follows the operands of a memory access.
fn access_suffix(access: Access) -> String {
    let order = access.ordering.map(|order| format!(" {}", ordering(order)));
    format!("{}, align {}", order.unwrap_or_default(), access.align.bytes())
}

/// What follows `load` or `store`.
fn access_prefix(access: Access) -> String {
    [when(access.ordering.is_some(), " atomic"), when(access.volatile, " volatile")].concat()
}

impl Body<'_, '_> {
    pub(super) fn operand(&self, value: Value) -> String {
        match self.function[value].op {
            Op::Param(index) => format!("%v{index}"),
            Op::Address(..) | Op::Routine(_) if self.is_listed() => self.constants.pointer(value).unwrap_or_default(),
            op if op.is_constant() => self.constants.text(value),
            _ => format!("%v{}", self.numbers[value.index()]),
        }
    }

    pub(super) fn typed(&self, value: Value) -> String {
        format!("{} {}", self.function.type_name(self.function[value].ty), self.operand(value))
    }

    pub(super) fn all_typed(&self, values: &[Value]) -> String {
        commas(values.iter().map(|&value| self.typed(value)))
    }

    /// Prints a helping instruction and returns its name.
    pub(super) fn temporary(&mut self, text: String) -> String {
        self.temporaries += 1;
        self.printer.line(format!("  %t{} = {text}", self.temporaries));
        format!("%t{}", self.temporaries)
    }

    /// An address as a `ptr`, without the type.
    pub(super) fn pointer(&mut self, value: Value) -> String {
        match self.constants.pointer(value) {
            Some(pointer) => pointer,
            None if self.function[value].ty == Type::Ptr || self.is_listed() => self.operand(value),
            None => self.temporary(format!("inttoptr {} to ptr", self.typed(value))),
        }
    }

    /// Makes an instruction that gives a `ptr` give `ty`.
    fn address_as(&mut self, ty: Type, text: String) -> String {
        if ty == Type::I32 && !self.is_listed() {
            format!("ptrtoint ptr {} to i32", self.temporary(text))
        } else {
            text
        }
    }

    fn instruction(&mut self, block: Block, value: Value) {
        let text = match self.function[value].op {
            op if op.is_terminator() => self.terminator(block, value),
            Op::Phi(_) => self.phi(block, value),
            _ => self.computation(value),
        };
        let line = match self.function[value].ty {
            Type::Void => format!("  {text}"),
            _ => format!("  %v{} = {text}", self.numbers[value.index()]),
        };
        match &mut self.printer.listed {
            Some(listed) => listed[value.index()] = line,
            None => self.printer.line(line),
        }
    }

    fn is_listed(&self) -> bool {
        self.printer.listed.is_some()
    }

    fn phi(&self, block: Block, phi: Value) -> String {
        let entries = self.function.incoming(phi).flat_map(|(from, value)| {
            let edges = self.edge_counts.get(&(from, block)).copied().unwrap_or(1);
            std::iter::repeat_n(format!("[ {}, %{} ]", self.operand(value), block_name(from)), edges)
        });
        format!("phi {} {}", self.function.type_name(self.function[phi].ty), commas(entries))
    }

    fn terminator(&mut self, block: Block, value: Value) -> String {
        let (function, op, args) = (self.function, self.function[value].op, self.function.args(value));
        let labels: Vec<_> =
            targets(function, block).into_iter().map(|to| format!("label %{}", block_name(to))).collect();
        let text = match op {
            Op::Jump => return format!("br {}", labels.join(", ")),
            Op::Branch => format!("br {}, {}", self.typed(args[0]), labels.join(", ")),
            Op::Switch | Op::JumpTable(_) => {
                let case =
                    |index: usize| args.get(index).map_or(format!("i32 {}", index - 1), |&case| self.typed(case));
                let cases: String = (1..labels.len()).map(|i| format!("    {}, {}\n", case(i), labels[i])).collect();
                format!("switch {}, {} [\n{cases}  ]", self.typed(args[0]), labels[0])
            }
            Op::IndirectJump => format!("indirectbr ptr {}, [{}]", self.pointer(args[0]), labels.join(", ")),
            Op::Return if args.is_empty() => "ret void".into(),
            Op::Return => format!("ret {}", self.typed(args[0])),
            _ => "unreachable".into(),
        };
        let weights = &function[block].weights;
        if weights.is_empty() || matches!(op, Op::JumpTable(_)) {
            return text;
        }
        format!("{text}, !prof !{{!\"branch_weights\", {}}}", commas(weights.iter().map(|w| format!("i32 {w}"))))
    }

    fn computation(&mut self, value: Value) -> String {
        let (function, ty, args) = (self.function, self.function[value].ty, self.function.args(value));
        let (op, flags) = split_flags(function[value].op);
        if let Some(opcode) = OPCODES.word(op) {
            let flags = FLAGS.0.iter().filter(|flag| flags.contains(flag.1)).flat_map(|flag| [" ", flag.0]);
            let operands = match op {
                Op::Binary(..) => format!("{}, {}", self.typed(args[0]), self.operand(args[1])),
                Op::Cast(..) => format!("{} to {}", self.typed(args[0]), function.type_name(ty)),
                _ => self.all_typed(args),
            };
            return format!("{opcode}{} {operands}", flags.collect::<String>());
        }
        let compare = |opcode, condition: Option<&str>| {
            format!("{opcode} {} {}, {}", condition.unwrap_or_default(), self.typed(args[0]), self.operand(args[1]))
        };
        match op {
            Op::ICmp(condition) => compare("icmp", INT_CONDITIONS.word(condition)),
            Op::FCmp(condition) => compare("fcmp", FLOAT_CONDITIONS.word(condition)),
            Op::PtrAdd => format!("getelementptr i8, {}", self.all_typed(args)),
            Op::ExtractField(index) => format!("extractvalue {}, {index}", self.all_typed(args)),
            Op::InsertField(index) => format!("insertvalue {}, {index}", self.all_typed(args)),
            Op::Call(signature, flags) => self.call(&function.signatures[signature], flags, args),
            Op::Intrinsic(Intrinsic::Barrier) => {
                let (ty, tie) = (function.type_name(ty), when(!args.is_empty(), "=r,0,"));
                format!("call {ty} asm sideeffect \"\", \"{tie}~{{memory}}\"({})", self.all_typed(args))
            }
            _ => match INTRINSICS.word(op) {
                Some(name) => self.intrinsic(name, value),
                None => self.memory(value),
            },
        }
    }

    fn memory(&mut self, value: Value) -> String {
        let (ty, args) = (self.function[value].ty, self.function.args(value));
        let alloca = |size: String, align: Align| format!("alloca i8, {size}, align {}", align.bytes());
        match self.function[value].op {
            Op::Alloca(extent) => self.address_as(ty, alloca(format!("i32 {}", extent.size as i32), extent.align)),
            Op::DynamicAlloca(align) => self.address_as(ty, alloca(self.typed(args[0]), align)),
            Op::Load(access) => self.load(access, ty, args[0]),
            Op::Store(access) => self.store(access, self.typed(args[0]), args[1]),
            Op::MemCopy(transfer) => self.transfer("memcpy.p0.p0.i32", transfer, args),
            Op::MemMove(transfer) => self.transfer("memmove.p0.p0.i32", transfer, args),
            Op::MemSet(transfer) => self.transfer("memset.p0.i32", transfer, args),
            Op::AtomicRmw(op, access) => {
                let (volatile, op) = (when(access.volatile, "volatile "), RMW_OPS.word(op).unwrap_or_default());
                let address = self.pointer(args[0]);
                format!("atomicrmw {volatile}{op} ptr {address}, {}{}", self.typed(args[1]), access_suffix(access))
            }
            Op::CmpXchg(access) | Op::CompareSwap(access) => {
                let success = access.ordering.unwrap_or(Ordering::SeqCst);
                let (volatile, address) = (when(access.volatile, "volatile "), self.pointer(args[0]));
                let suffix = access_suffix(Access { ordering: Some(success.on_failure()), ..access });
                let operands = self.all_typed(&args[1..]);
                let exchange = format!("cmpxchg {volatile}ptr {address}, {operands} {}{suffix}", ordering(success));
                if self.function[value].op == Op::CmpXchg(access) {
                    return exchange;
                }
                let name = self.function.type_name(self.function[value].ty);
                format!("extractvalue {{ {name}, i1 }} {}, 0", self.temporary(exchange))
            }
            Op::Fence(order) => format!("fence {}", ordering(order)),
            _ if self.is_listed() => self.listed_form(value),
            _ => self.legal_form(value),
        }
    }

    pub(super) fn load(&mut self, access: Access, ty: Type, address: Value) -> String {
        let (ty, address) = (self.function.type_name(ty), self.pointer(address));
        format!("load{} {ty}, ptr {address}{}", access_prefix(access), access_suffix(access))
    }

    pub(super) fn store(&mut self, access: Access, typed_value: String, address: Value) -> String {
        format!("store{} {typed_value}, ptr {}{}", access_prefix(access), self.pointer(address), access_suffix(access))
    }

    fn transfer(&mut self, name: &str, transfer: Transfer, args: &[Value]) -> String {
        let mut aligned = |align: Align, value| (Type::Ptr, format!("align {} {}", align.bytes(), self.pointer(value)));
        let destination = aligned(transfer.destination, args[0]);
        let is_fill = name.starts_with("memset");
        let source = if is_fill { (Type::I8, self.operand(args[1])) } else { aligned(transfer.source, args[1]) };
        let (size, volatile) = ((Type::I32, self.operand(args[2])), (Type::I1, transfer.volatile.to_string()));
        self.declared_call(name.to_string(), Type::Void, &[destination, source, size, volatile])
    }

    fn intrinsic(&mut self, name: &str, value: Value) -> String {
        let (function, ty, args) = (self.function, self.function[value].ty, self.function.args(value));
        if let Op::Intrinsic(intrinsic) = function[value].op {
            let mut args: Vec<_> = args.iter().map(|&arg| (Type::Ptr, self.pointer(arg))).collect();
            if matches!(intrinsic, Intrinsic::FrameAddress | Intrinsic::ReturnAddress) {
                args.push((Type::I32, "0".into()));
            }
            let suffix = when(
                !matches!(
                    intrinsic,
                    Intrinsic::Trap | Intrinsic::ReturnAddress | Intrinsic::StackGuard | Intrinsic::StackProtector
                ),
                ".p0",
            );
            let result = if ty == Type::Void { ty } else { Type::Ptr };
            let call = self.declared_call(format!("{name}{suffix}"), result, &args);
            return self.address_as(ty, call);
        }
        let mut args: Vec<_> = args.iter().map(|&arg| (function[arg].ty, self.operand(arg))).collect();
        let mut suffix = mangled(args[args.len() - 1].0);
        match function[value].op {
            Op::Cast(..) | Op::PtrMask => suffix.insert_str(0, &mangled(ty)),
            Op::Unary(UnaryOp::Abs | UnaryOp::Ctlz | UnaryOp::Cttz, flags) => {
                args.push((Type::I1, flags.contains(Flags::NO_EDGE_CASE).to_string()));
            }
            _ => {}
        }
        self.declared_call(format!("{name}{suffix}"), ty, &args)
    }

    fn declared_call(&mut self, name: String, result: Type, args: &[(Type, String)]) -> String {
        let type_name = |ty| self.function.type_name(ty);
        let callee = format!("{} @llvm.{name}", type_name(result));
        let call =
            format!("call {callee}({})", commas(args.iter().map(|(ty, arg)| format!("{} {arg}", type_name(*ty)))));
        let declaration = || format!("declare {callee}({})", commas(args.iter().map(|arg| type_name(arg.0))));
        self.printer.declarations.entry(name).or_insert_with(declaration);
        call
    }

    fn call(&mut self, signature: &Signature, flags: CallFlags, args: &[Value]) -> String {
        let (function, callee) = (self.function, self.pointer(args[0]));
        let unnamed = signature.fixed_params.filter(|_| flags.tail == Tail::Must).map(|_| "...".to_string());
        let named = signature.params.iter().zip(&args[1..]).map(|(param, &arg)| {
            let arg = if passed_type(param) == Type::Ptr { self.pointer(arg) } else { self.operand(arg) };
            format!("{} {arg}", parameter(function, param))
        });
        let passed = commas(named.chain(unnamed));
        let mut ty = function.type_name(signature.result.ty);
        if let Some(fixed) = signature.fixed_params {
            let fixed = signature.params[..fixed as usize].iter().map(|param| function.type_name(passed_type(param)));
            ty += &format!(" ({})", commas(fixed.chain(["...".to_string()])));
        }
        let tail = match flags.tail {
            Tail::No => "",
            Tail::May => "tail ",
            Tail::Must => "musttail ",
        };
        let known = match function[args[0]].op {
            Op::Address(symbol, 0) => self.printer.module.symbols[symbol].function().map(|callee| callee.attributes),
            _ => None,
        };
        // The callee's own attributes hold at every call, so only further ones are printed.
        let known = known.unwrap_or_default();
        let (no_return, cold) = (flags.no_return && !known.no_return, flags.cold && !known.cold);
        let behaviour = behaviour(no_return, cold, flags.returns_twice && !known.returns_twice);
        let (convention, attributes) = (convention(signature.convention), value_attributes(&signature.result));
        format!("{tail}call {convention}{attributes}{ty} {callee}({passed}){behaviour}")
    }
}
