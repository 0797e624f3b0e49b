//! The long form of a branch in position-independent code, which cannot use `j`.
//!
//! The branch goes back to a jump through `$at`. That keeps `$at` and `$ra` in `hi` and `lo`, which hold nothing between
//! blocks, so it needs neither a free register nor a frame.

use std::fmt::{self, Display, Write};

use super::insts::split;

/// What precedes the branch. The upper and lower half of the distance are missing from `UPPER` and the word after it.
const JUMP: [(u32, &str); 11] = [
    (0x1000_000a, "b\t.+44"),
    (0x0000_0000, "nop"),
    (0x03e0_0011, "mthi\t$ra"),
    (0x0411_0001, "bal\t.+8"),
    (0x0020_0013, "mtlo\t$at"),
    (0x3c01_0000, "lui\t$at"),
    (0x2421_0000, "addiu\t$at, $at"),
    (0x003f_0821, "addu\t$at, $at, $ra"),
    (0x0000_f810, "mfhi\t$ra"),
    (0x0020_0008, "jr\t$at"),
    (0x0000_0812, "mflo\t$at"),
];
/// The index of the `lui`, whose address `bal` yields.
const UPPER: usize = 5;

/// The length of the whole form.
pub(super) const SIZE: u32 = 4 * JUMP.len() as u32 + 4;
/// How far the branch goes, from its own start.
pub(super) const BACK: i32 = 8 - 4 * JUMP.len() as i32;

/// The words of a jump to `distance` bytes from the first of them.
pub(super) fn words(distance: i32) -> [u32; JUMP.len()] {
    let (mut words, (high, low)) = (JUMP.map(|word| word.0), split(distance.wrapping_sub(4 * UPPER as i32)));
    words[UPPER] |= high as u32 >> 16;
    words[UPPER + 1] |= low as u32 & 0xffff;
    words
}

pub(super) fn print(target: impl Display, text: &mut String) -> fmt::Result {
    JUMP.iter().enumerate().try_for_each(|(index, (_, line))| match index.checked_sub(UPPER) {
        Some(0) => writeln!(text, "\t{line}, %hi({target}-.)"),
        Some(1) => writeln!(text, "\t{line}, %lo({target}-(.-4))"),
        _ => writeln!(text, "\t{line}"),
    })
}
