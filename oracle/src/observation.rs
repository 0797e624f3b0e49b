//! What a run shows to the outside, in one form for the interpreter and the emulator.

use std::fmt;
use std::ops::Range;

use affirm_backend::ir::{SignatureId, Symbol, SymbolData, Type};

use crate::value::cell::{Cell, Cells, low_bits, wide_bits};
use crate::value::float;

/// The bytes of memory that one line shows.
pub(crate) const ROW: usize = 16;

/// An integer, float or pointer, of which some bits may be unknown.
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    /// Its type.
    pub ty: Type,
    pub(crate) cells: Cells,
    /// For an address, what it points at.
    pub(crate) target: Option<String>,
    /// The register that carried it, if that lacks the extension or rounding that the ABI promises.
    pub(crate) malformed: Option<u64>,
}

impl Scalar {
    pub(crate) fn new(ty: Type, cells: &[Cell]) -> Scalar {
        Scalar { ty, cells: Cells::from_slice(cells), target: None, malformed: None }
    }

    /// Its bits, if all are known and there are at most 128.
    pub fn bits(&self) -> Option<u128> {
        (self.cells.len() <= 2 && self.is_known()).then(|| wide_bits(&self.cells))
    }

    /// Whether it is a NaN, whatever its sign and payload.
    pub fn is_nan(&self) -> bool {
        float::is_nan(self.ty, &self.cells)
    }

    pub(crate) fn is_known(&self) -> bool {
        self.cells.iter().all(|cell| cell.unknown == 0)
    }

    /// The bits in hexadecimal, with `?` for a digit that is not wholly known.
    fn digits(&self) -> String {
        let digit = |index: u32| {
            let cell = self.cells[index as usize / 16];
            hex_digit((cell.bits >> (index % 16 * 4)) as u8, (cell.unknown >> (index % 16 * 4)) as u8)
        };
        (0..self.ty.bits().div_ceil(4)).rev().map(digit).collect()
    }
}

fn hex_digit(bits: u8, unknown: u8) -> char {
    if unknown & 15 == 0 { b"0123456789abcdef"[usize::from(bits & 15)].into() } else { '?' }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            Type::Ptr => f.write_str("ptr ")?,
            Type::F32 => f.write_str("float ")?,
            Type::F64 => f.write_str("double ")?,
            Type::F80 => f.write_str("x86_fp80 ")?,
            Type::DoubleDouble => f.write_str("ppc_fp128 ")?,
            other => write!(f, "i{} ", other.bits())?,
        }
        let digits = self.digits();
        match (self.ty, self.bits(), &self.target) {
            _ if self.cells[0].is_poison() => f.write_str("poison")?,
            _ if self.is_nan() => f.write_str("nan")?,
            (_, None, Some(target)) => f.write_str(target)?,
            (_, Some(_), Some(target)) => write!(f, "{target} (0x{digits})")?,
            (Type::I1, Some(bit), _) => write!(f, "{}", bit != 0)?,
            (Type::Int(width), Some(bits), _) => {
                write!(f, "{} (0x{digits})", (bits << (128 - width)) as i128 >> (128 - width))?
            }
            (Type::F32, Some(bits), _) => write!(f, "{:?} (0x{digits})", f32::from_bits(bits as u32))?,
            (Type::F64, Some(bits), _) => write!(f, "{:?} (0x{digits})", f64::from_bits(bits as u64))?,
            _ => write!(f, "0x{digits}")?,
        }
        match self.malformed {
            Some(register) if self.ty.is_float() => write!(f, ", not rounded: {register:#018x}"),
            Some(register) => write!(f, ", not extended: {:#010x}", register & low_bits(32)),
            None => Ok(()),
        }
    }
}

/// How a run ends.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// The function returns these scalars: none for `void`, several for a vector or aggregate.
    Returned(Vec<Scalar>),
    /// The program calls `exit`.
    Exited(i32),
    /// The program calls `abort` or traps.
    Aborted,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Returned(values) if values.is_empty() => f.write_str("returns"),
            Ending::Returned(values) => write!(f, "returns {}", listed(values)),
            Ending::Exited(status) => write!(f, "exits with status {status}"),
            Ending::Aborted => f.write_str("aborts"),
        }
    }
}

fn listed(values: &[Scalar]) -> String {
    values.iter().map(Scalar::to_string).collect::<Vec<_>>().join(", ")
}

/// A call of a function that neither the module nor the host model defines.
#[derive(Clone, Debug)]
pub struct RecordedCall {
    /// The callee's name.
    pub callee: String,
    /// The scalars of its arguments; the content of a `byval` argument stands in place of its address.
    pub arguments: Vec<Scalar>,
    /// The calling function and the call's signature, where they are known.
    pub(crate) site: Option<(Symbol, SignatureId)>,
    /// What the answer is derived from.
    pub(crate) seed: u64,
}

impl fmt::Display for RecordedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "calls @{}({})", self.callee, listed(&self.arguments))
    }
}

/// The final content of the arena or of an externally visible variable.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub name: String,
    pub data: Vec<u8>,
    /// For each byte, the bits that are not known; empty if all are.
    pub unknown: Vec<u8>,
    /// Covers the bytes that the run changes.
    pub changed: Range<usize>,
}

impl Region {
    pub const ARENA: &str = "arena";

    /// The name of the region that stands for a symbol, if the symbol's content is observed.
    pub fn name_of(symbol: &SymbolData) -> Option<String> {
        let is_observed = symbol.variable().is_some() && symbol.is_defined() && !symbol.linkage.is_local();
        is_observed.then(|| ["@", &symbol.name].concat())
    }

    pub fn unknown_at(&self, offset: usize) -> u8 {
        self.unknown.get(offset).copied().unwrap_or(0)
    }

    /// The line that shows the row at `start`.
    pub fn row(&self, start: usize) -> String {
        let mut line = format!("{}+{start:#06x}:", self.name);
        for offset in start..self.data.len().min(start + ROW) {
            let (bits, unknown) = (self.data[offset], self.unknown_at(offset));
            line.extend([' ', hex_digit(bits >> 4, unknown >> 4), hex_digit(bits, unknown)]);
        }
        line
    }
}

/// All that a run shows.
#[derive(Clone, Debug)]
pub struct Observation {
    /// How it ends.
    pub ending: Ending,
    /// The calls that leave the module, in order.
    pub calls: Vec<RecordedCall>,
    /// What it prints, on any stream.
    pub output: Vec<u8>,
    /// Its length: IR instructions in the interpreter, bytes of machine code in the emulator.
    pub steps: u64,
    pub(crate) memory: Vec<Region>,
    /// A generous bound on the bytes of stack that compiled code needs for the run.
    pub(crate) stack_bound: u32,
}

impl Observation {
    /// The bits that the function returns, if that is one scalar and all of them are known.
    pub fn result(&self) -> Option<u128> {
        let Ending::Returned(scalars) = &self.ending else { return None };
        if let [scalar] = &scalars[..] { scalar.bits() } else { None }
    }

    /// The final content of an externally visible variable.
    pub fn variable(&self, name: &str) -> Option<&[u8]> {
        self.memory.iter().find(|region| region.name.strip_prefix('@') == Some(name)).map(|region| &region.data[..])
    }

    /// The lines that show the calls, the output and the ending.
    pub(crate) fn events(&self) -> String {
        let calls = self.calls.iter().map(RecordedCall::to_string);
        let lines = self.output.split_inclusive(|&byte| byte == b'\n');
        let output = lines.map(|line| format!("prints \"{}\"", line.escape_ascii()));
        calls.chain(output).chain([self.ending.to_string()]).map(|line| line + "\n").collect()
    }
}

impl fmt::Display for Observation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.events())?;
        for region in self.memory.iter().filter(|region| !region.changed.is_empty()) {
            let rows = (region.changed.start / ROW * ROW..region.changed.end).step_by(ROW);
            rows.into_iter().try_for_each(|start| writeln!(f, "{}", region.row(start)))?;
        }
        Ok(())
    }
}
