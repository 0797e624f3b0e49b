//! Arguments and results as text: `-5`, `0xff`, `1.5`, `nan`, `null`, `arena+16`, `{1, 2}`.

use affirm_backend::ir::{Function, Type};
use rustc_apfloat::Float;
use rustc_apfloat::ieee::X87DoubleExtended;
use rustc_apfloat::ppc::DoubleDouble;

use crate::invocation::{ARENA_SIZE, Argument, member_types};

/// Splits at the commas that stand outside all braces.
pub fn split(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let items = text.split(|letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        letter == ',' && depth == 0
    });
    if text.trim().is_empty() { Vec::new() } else { items.collect() }
}

/// Reads one value of each type.
pub fn read_all(texts: &[&str], types: &[Type], function: &Function) -> Result<Vec<Argument>, String> {
    if texts.len() != types.len() {
        return Err(format!("expected {} values, found {}", types.len(), texts.len()));
    }
    texts.iter().zip(types).map(|(text, &ty)| read(text, ty, function)).collect()
}

/// Reads a value of one of `function`'s types. In hexadecimal, a float is its bits.
pub fn read(text: &str, ty: Type, function: &Function) -> Result<Argument, String> {
    let text = text.trim();
    if let Some(types) = member_types(function, ty) {
        let members = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let members = members.ok_or_else(|| format!("expected members in braces, found `{text}`"))?;
        return read_all(&split(members), &types, function).map(Argument::Members);
    }
    let word = text.to_ascii_lowercase().replace([' ', '\t'], "");
    let value = match (ty, word.as_str()) {
        (Type::Ptr, "arena") => Some(Argument::Arena(0)),
        (Type::Ptr, _) if word.starts_with("arena+") => {
            integer(&word["arena+".len()..], ARENA_SIZE.ilog2()).map(|offset| Argument::Arena(offset as u32))
        }
        (Type::Ptr, "null") | (Type::I1, "false") => Some(Argument::Bits(0)),
        (Type::I1, "true") => Some(Argument::Bits(1)),
        (Type::F32, _) if !word.starts_with("0x") => word.parse().ok().map(|x: f32| Argument::Bits(x.to_bits().into())),
        (Type::F64, _) if !word.starts_with("0x") => word.parse().ok().map(|x: f64| Argument::Bits(x.to_bits().into())),
        (Type::F80, _) if !word.starts_with("0x") => decimal::<X87DoubleExtended>(&word),
        (Type::DoubleDouble, _) if !word.starts_with("0x") => decimal::<DoubleDouble>(&word),
        _ => integer(&word, ty.bits().clamp(1, 128)).map(Argument::Bits),
    };
    value.ok_or_else(|| match ty {
        Type::Ptr => format!("expected `null` or `arena+N` with N below {ARENA_SIZE}, found `{text}`"),
        Type::Int(bits) => format!("expected an integer of {bits} bits, found `{text}`"),
        _ => format!("expected a float, found `{text}`"),
    })
}

fn decimal<F: Float>(word: &str) -> Option<Argument> {
    word.parse().ok().map(|number: F| Argument::Bits(number.to_bits()))
}

/// A signed or unsigned number that fits in `bits`.
fn integer(word: &str, bits: u32) -> Option<u128> {
    let digits = word.strip_prefix('-').unwrap_or(word);
    let magnitude =
        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u128::from_str_radix(hex, 16)).ok()?;
    let mask = u128::MAX >> (128 - bits);
    if word.starts_with('-') {
        (magnitude <= mask / 2 + 1).then_some(magnitude.wrapping_neg() & mask)
    } else {
        (magnitude <= mask).then_some(magnitude)
    }
}

/// Writes one value of each type, with commas between them.
pub fn write_all(values: &[Argument], types: &[Type], function: &Function) -> String {
    values.iter().zip(types).map(|(value, &ty)| write(value, ty, function)).collect::<Vec<_>>().join(", ")
}

/// Writes a value so that [`read`] gives the same bits.
pub fn write(value: &Argument, ty: Type, function: &Function) -> String {
    let bits = match value {
        Argument::Members(members) => {
            return format!("{{{}}}", write_all(members, &member_types(function, ty).unwrap_or_default(), function));
        }
        Argument::Arena(offset) => return format!("arena+{offset}"),
        Argument::Bits(bits) => *bits,
    };
    let spare = 128 - ty.bits().clamp(1, 128);
    let signed = (bits << spare) as i128 >> spare;
    let text = match ty {
        Type::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        Type::F64 => format!("{:?}", f64::from_bits(bits as u64)),
        Type::Ptr if bits == 0 => "null".into(),
        Type::Int(2..) if signed.unsigned_abs() < 1000 => signed.to_string(),
        Type::I1 => bits.to_string(),
        _ => String::new(),
    };
    if read(&text, ty, function).as_ref() == Ok(value) { text.to_lowercase() } else { format!("{bits:#x}") }
}
