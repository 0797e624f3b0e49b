//! Hooks that work round faults of Unicorn, in code that would meet them.

use std::ops::Range;

use affirm_backend::ir::Arch;
use unicorn_engine::{RegisterPPC, UcHookId, Unicorn, uc_error};

use super::ram::Ram;

/// Adds the hooks that some code needs.
pub fn remedy<D: 'static>(
    engine: &mut Unicorn<'static, D>,
    arch: Arch,
    ram: &Ram,
    code: Range<u32>,
) -> Result<Vec<UcHookId>, uc_error> {
    let bytes = ram.bytes(code.start, code.len() as u32).unwrap_or_default();
    let decode = if arch.is_big_endian() { u32::from_be_bytes } else { u32::from_le_bytes };
    let words = bytes.as_chunks().0.iter().map(|&word| decode(word));
    match arch {
        Arch::Mips | Arch::Mipsel if has_long_mips_block(words.clone()) => {
            Ok(vec![engine.add_code_hook(code.start.into(), code.end.into(), |_, _, _| {})?])
        }
        Arch::Ppc32 => {
            // `fmsubs`, `fmadds`, `fnmsubs` and `fnmadds`.
            let fused =
                (code.start.into()..).step_by(4).zip(words).filter(|(_, word)| word & 0xfc00_0038 == 0xec00_0038);
            fused
                .map(|(at, word)| engine.add_code_hook(at, at, move |engine, _, _| round_once(engine, at, word)))
                .collect()
        }
        _ => Ok(Vec::new()),
    }
}

/// Unicorn leaks one of its 512 temporaries for each MIPS instruction of a block that it translates, and overruns
/// their array. A hook on each instruction fills the translator's buffer, which ends the block, before that.
fn has_long_mips_block(mut words: impl ExactSizeIterator<Item = u32>) -> bool {
    const SAFE_LENGTH: usize = 256;
    let is_branch = |word: u32| matches!(word >> 26, 2..=7) || word & 0xfc00_003e == 8;
    let mut length = 0;
    words.len() > SAFE_LENGTH
        && words.any(|word| {
            length = if is_branch(word) { 0 } else { length + 1 };
            length > SAFE_LENGTH
        })
}

/// Unicorn rounds PowerPC's fused multiply-add of singles to a double first. Where that changes the result, this does
/// the instruction's work and steps over it.
fn round_once<D>(engine: &mut Unicorn<D>, address: u64, word: u32) {
    let register = |shift: u32| RegisterPPC::FPR0 as i32 + (word >> shift & 31) as i32;
    let [a, b, c] = [16, 11, 6].map(|shift| f64::from_bits(engine.reg_read(register(shift)).unwrap_or_default()));
    let b = if word & 2 == 0 { -b } else { b };
    let (once, twice) = ((a as f32).mul_add(c as f32, b as f32), a.mul_add(c, b) as f32);
    if once != twice && !once.is_nan() {
        let result = f64::from(if word & 4 == 0 { once } else { -once });
        let done = engine
            .reg_write(register(21), result.to_bits())
            .and_then(|()| engine.reg_write(RegisterPPC::PC, address + 4));
        done.expect("the machine has the registers");
    }
}
