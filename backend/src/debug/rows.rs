//! Turns a function's rows into DWARF's call frame instructions, which say how each differs from the one before.

use gimli::Register;
use gimli::write::CallFrameInstruction as Step;

use super::trace::Row;
use crate::machine::{Function, Target};

pub fn steps(target: &dyn Target, function: &Function, rows: &[(u32, Row)]) -> Vec<(u32, Step)> {
    let mut steps = Vec::with_capacity(2 * (rows.len() - 1));
    let (mut old, mut remembered) = (rows[0].1, None::<(usize, Row)>);
    for (index, &(offset, new)) in rows.iter().enumerate().skip(1) {
        if let Some((_, row)) = remembered.take_if(|&mut (until, _)| until == index) {
            steps.push((offset, Step::RestoreState));
            old = row;
        } else if remembered.is_none()
            && let Some(length) = interruption(old, &rows[index - 1..])
        {
            steps.push((offset, Step::RememberState));
            remembered = Some((index - 1 + length, old));
        }
        let base = Register(target.dwarf_numbers(new.base)[0]);
        match (new.base != old.base, new.offset != old.offset) {
            (true, true) => steps.push((offset, Step::Cfa(base, new.offset))),
            (true, false) => steps.push((offset, Step::CfaRegister(base))),
            (false, true) => steps.push((offset, Step::CfaOffset(new.offset))),
            (false, false) => {}
        }
        let mut changed = old.saved ^ new.saved;
        while changed != 0 {
            let bit = changed.trailing_zeros();
            let (save, is_saved) = (function.saves[bit as usize], new.saved >> bit & 1 == 1);
            for (number, place) in target.dwarf_numbers(save.reg).into_iter().zip((save.offset..).step_by(4)) {
                let register = Register(number);
                steps.push((offset, if is_saved { Step::Offset(register, place) } else { Step::Restore(register) }));
            }
            changed &= changed - 1;
        }
        old = new;
    }
    steps
}

/// If `rows` start an epilogue after which the code goes on with the registers saved as in `body`: how many rows later.
fn interruption(body: Row, rows: &[(u32, Row)]) -> Option<usize> {
    if body.saved & !rows[1].1.saved == 0 {
        return None;
    }
    let length = 1 + rows.windows(2).position(|pair| pair[1].1.saved & !pair[0].1.saved != 0)?;
    (rows[length].1.saved == body.saved).then_some(length)
}
