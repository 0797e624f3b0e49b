//! Prints constants and initialisers.

use super::{block_name, commas, name, quoted};
use crate::ir::{AddressWord, AggregateKind, Function, Initializer, Label, Module, Op, Place, Symbol, Type, Value};

/// A run of at least this many zeros is printed as `zeroinitializer`.
const LONG_GAP: u32 = 32;

pub(super) fn address(module: &Module, symbol: Symbol, offset: i32) -> String {
    displaced(format!("@{}", name(&module.symbols[symbol].name)), offset)
}

fn displaced(base: String, offset: i32) -> String {
    if offset == 0 { base } else { format!("getelementptr (i8, ptr {base}, i32 {offset})") }
}

fn label_address(owner: &str, function: &Function, label: Label) -> String {
    format!("blockaddress(@{}, %{})", name(owner), block_name(function.labels[label]))
}

fn as_integer(pointer: String) -> String {
    format!("ptrtoint (ptr {pointer} to i32)")
}

/// Prints the constants of one function.
pub(super) struct Constants<'m> {
    pub(super) module: &'m Module,
    pub(super) function: &'m Function,
    pub(super) function_name: &'m str,
}

impl Constants<'_> {
    /// The `ptr` form of a constant that is an address known at link time.
    pub(super) fn pointer(&self, value: Value) -> Option<String> {
        match self.function[value].op {
            Op::Address(symbol, offset) => Some(address(self.module, symbol, offset)),
            Op::LabelAddress(label) => Some(label_address(self.function_name, self.function, label)),
            Op::Routine(index) => Some(format!("@{}", name(self.function.routines[index as usize]))),
            _ => None,
        }
    }

    pub(super) fn text(&self, value: Value) -> String {
        let (function, ty) = (self.function, self.function[value].ty);
        if let Some(pointer) = self.pointer(value) {
            return if ty == Type::Ptr { pointer } else { as_integer(pointer) };
        }
        match function[value].op {
            Op::Const(bits) => scalar(ty, bits),
            Op::WideConst(words) => wide(ty, &function.words[words.range()]),
            Op::Zero => "zeroinitializer".into(),
            Op::Undef => "undef".into(),
            Op::ConstList => {
                let typed =
                    |&member: &Value| format!("{} {}", function.type_name(function[member].ty), self.text(member));
                let members = commas(function.args(value).iter().map(typed));
                let Type::Aggregate(id) = ty else { return format!("<{members}>") };
                match function.aggregates[id].kind {
                    AggregateKind::Struct => format!("{{ {members} }}"),
                    AggregateKind::Packed => format!("<{{ {members} }}>"),
                    AggregateKind::Array(_) => format!("[{members}]"),
                }
            }
            _ => "poison".into(),
        }
    }
}

fn scalar(ty: Type, bits: u64) -> String {
    match ty {
        Type::I1 => (bits != 0).to_string(),
        Type::Ptr if bits == 0 => "null".into(),
        Type::Ptr => format!("inttoptr (i32 {} to ptr)", bits as i32),
        // Converting a NaN in hardware would set its quiet bit.
        Type::F32 if f32::from_bits(bits as u32).is_nan() => double(bits >> 31 << 63 | 0x7ff << 52 | bits << 41 >> 12),
        Type::F32 => double(f64::from(f32::from_bits(bits as u32)).to_bits()),
        Type::F64 => double(bits),
        _ => {
            let unused = 64 - ty.bits();
            ((bits << unused) as i64 >> unused).to_string()
        }
    }
}

fn double(bits: u64) -> String {
    let decimal = format!("{:?}", f64::from_bits(bits));
    if decimal.contains('.') && decimal.len() <= 12 { decimal } else { format!("0x{bits:016X}") }
}

fn wide(ty: Type, words: &[u32]) -> String {
    let hex = |words: &[u32]| words.iter().rev().map(|word| format!("{word:08X}")).collect::<String>();
    match ty {
        Type::F80 => format!("0xK{}", &hex(words)[4..]),
        Type::DoubleDouble => format!("0xM{}{}", hex(&words[..2]), hex(&words[2..])),
        _ if words[2..].iter().all(|&word| word == 0) => (u64::from(words[1]) << 32 | u64::from(words[0])).to_string(),
        _ => format!("u0x{}", hex(words).trim_start_matches('0')),
    }
}

/// The members of the packed struct that stands for an initialiser.
#[derive(Default)]
struct Pieces {
    /// Each member's type and value.
    members: Vec<(String, String)>,
    /// Bytes that are not a member yet.
    bytes: Vec<u8>,
    /// The offset after those bytes.
    end: u32,
}

impl Pieces {
    fn flush(&mut self) {
        let bytes = std::mem::take(&mut self.bytes);
        if bytes.iter().any(|&byte| byte != 0) {
            self.members.push((format!("[{} x i8]", bytes.len()), format!("c{}", quoted(&bytes))));
        } else {
            self.zeros(bytes.len());
        }
    }

    fn zeros(&mut self, count: usize) {
        if count > 0 {
            self.members.push((format!("[{count} x i8]"), "zeroinitializer".into()));
        }
    }

    fn pad_to(&mut self, offset: u32) {
        let gap = offset - std::mem::replace(&mut self.end, offset);
        if gap >= LONG_GAP {
            self.flush();
            self.zeros(gap as usize);
        } else {
            self.bytes.resize(self.bytes.len() + gap as usize, 0);
        }
    }

    fn address(&mut self, module: &Module, word: &AddressWord) {
        let place = |place| match place {
            Place::Symbol(symbol) => address(module, symbol, 0),
            Place::Label(owner, label) => {
                let owner = &module.symbols[owner];
                owner.function().map_or("poison".into(), |function| label_address(&owner.name, function, label))
            }
        };
        self.pad_to(word.offset);
        self.flush();
        self.end += 4;
        let target = displaced(place(word.target), word.addend);
        self.members.push(match word.base {
            None => ("ptr".into(), target),
            Some(base) => ("i32".into(), format!("sub (i32 {}, i32 {})", as_integer(target), as_integer(place(base)))),
        });
    }
}

/// The type and value of a variable of `size` bytes.
pub(super) fn initializer(module: &Module, initializer: &Initializer, size: u32) -> String {
    let mut pieces = Pieces::default();
    let mut words = initializer.addresses.iter().peekable();
    let bytes = initializer.runs.iter().flat_map(|(start, run)| run.iter().zip(*start..));
    for (&byte, offset) in bytes.filter(|&(&byte, _)| byte != 0) {
        while let Some(word) = words.next_if(|word| word.offset < offset) {
            pieces.address(module, word);
        }
        pieces.pad_to(offset);
        pieces.bytes.push(byte);
        pieces.end += 1;
    }
    words.for_each(|word| pieces.address(module, word));
    pieces.pad_to(size);
    pieces.flush();
    match &pieces.members[..] {
        [] => "[0 x i8] zeroinitializer".into(),
        [(ty, value)] => format!("{ty} {value}"),
        members => {
            let types = commas(members.iter().map(|(ty, _)| ty.clone()));
            format!("<{{ {types} }}> <{{ {} }}>", commas(members.iter().map(|(ty, value)| format!("{ty} {value}"))))
        }
    }
}
