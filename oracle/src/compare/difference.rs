//! Whether two observations differ in anything that the first one knows, and a diff that shows only that.

use std::fmt::Write;

use similar::TextDiff;

use crate::observation::{Ending, Observation, ROW, Region, Scalar};
use crate::verdict::{Failure, FailureKind, Reason, Verdict};

/// The most rows of memory, and the most lines of a diff, that a report shows.
const MOST_ROWS: usize = 16;
const MOST_LINES: usize = 80;

/// How a value stands to the expected one, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Same,
    /// It lacks bits that are expected, which only an interpreted value can.
    Vague,
    Malformed,
    Different,
}

fn bits_fit(expected: (u64, u64), actual: (u64, u64)) -> Fit {
    let ((expected, free), (actual, unknown)) = (expected, actual);
    match ((expected ^ actual) & !(free | unknown), unknown & !free) {
        (0, 0) => Fit::Same,
        (0, _) => Fit::Vague,
        _ => Fit::Different,
    }
}

fn scalar_fit(expected: &Scalar, actual: &Scalar) -> Fit {
    if expected.is_nan() && actual.is_nan() {
        return Fit::Same;
    }
    let cells = expected.cells.iter().zip(&actual.cells);
    match cells.map(|(a, b)| bits_fit((a.bits, a.unknown), (b.bits, b.unknown))).max().unwrap_or(Fit::Same) {
        Fit::Same if expected.is_nan() => {
            if actual.is_known() {
                Fit::Different
            } else {
                Fit::Vague
            }
        }
        Fit::Same if expected.is_known() && actual.malformed.is_some() => Fit::Malformed,
        fit => fit,
    }
}

fn scalars_fit(expected: &[Scalar], actual: &[Scalar]) -> Fit {
    let worst = expected.iter().zip(actual).map(|(expected, actual)| scalar_fit(expected, actual)).max();
    if expected.len() == actual.len() { worst.unwrap_or(Fit::Same) } else { Fit::Different }
}

fn equality_fit(is_equal: bool) -> Fit {
    if is_equal { Fit::Same } else { Fit::Different }
}

fn ending_fit(expected: &Ending, actual: &Ending) -> Fit {
    match (expected, actual) {
        (Ending::Returned(expected), Ending::Returned(actual)) => scalars_fit(expected, actual),
        _ => equality_fit(expected == actual),
    }
}

fn calls_fit(expected: &Observation, actual: &Observation) -> Fit {
    let pairs = expected.calls.iter().zip(&actual.calls);
    let fits = pairs.map(|(a, b)| equality_fit(a.callee == b.callee).max(scalars_fit(&a.arguments, &b.arguments)));
    fits.fold(equality_fit(expected.calls.len() == actual.calls.len()), Fit::max)
}

/// The rows of a region that are not the same, each with its offset.
fn unfit_rows<'a>(expected: &'a Region, actual: &'a Region) -> impl Iterator<Item = (usize, Fit)> + 'a {
    let size = expected.data.len().min(actual.data.len());
    let is_plain = actual.unknown.is_empty();
    let is_same = move |start: usize| match [expected, actual].map(|it| it.data[start..].first_chunk::<ROW>()) {
        [Some(expected), Some(actual)] => is_plain && expected == actual,
        _ => false,
    };
    let byte = |region: &Region, at: usize| (region.data[at].into(), region.unknown_at(at).into());
    let end = if is_plain && expected.data == actual.data { 0 } else { size };
    (0..end).step_by(ROW).filter(move |&start| !is_same(start)).filter_map(move |start| {
        let row = start..size.min(start + ROW);
        row.map(|at| bits_fit(byte(expected, at), byte(actual, at)))
            .max()
            .filter(|&fit| fit != Fit::Same)
            .map(|fit| (start, fit))
    })
}

/// The verdict on an invocation. `label` names the side that `actual` comes from.
pub fn judge(expected: &Observation, actual: Observation, invocation: usize, label: &str) -> Verdict {
    let regions = expected.memory.iter().zip(&actual.memory);
    let memory = regions.flat_map(|(expected, actual)| unfit_rows(expected, actual)).map(|(_, fit)| fit).max();
    // Calls and output come first, since they show the earliest point at which the runs part.
    let fits = [
        (calls_fit(expected, &actual), FailureKind::Calls),
        (equality_fit(expected.output == actual.output), FailureKind::Output),
        (ending_fit(&expected.ending, &actual.ending), FailureKind::Result),
        (memory.unwrap_or(Fit::Same), FailureKind::Memory),
    ];
    let kind = match fits.into_iter().rev().max_by_key(|&(fit, _)| fit) {
        Some((Fit::Different, kind)) => kind,
        Some((Fit::Malformed, _)) => FailureKind::Extension,
        Some((Fit::Vague, _)) => {
            return Verdict::Inconclusive(
                *Reason::Indeterminate.because(format!("the {label} run leaves bits unknown that are expected")),
            );
        }
        _ => return Verdict::Agreed,
    };
    Verdict::Failed(Failure { kind, invocation, report: report(expected, actual, label) })
}

/// Spells each value that fits as the expected one, so that a diff shows only true differences.
fn respell(expected: &[Scalar], actual: &mut [Scalar]) {
    for (expected, actual) in
        expected.iter().zip(actual).filter(|(expected, actual)| scalar_fit(expected, actual) <= Fit::Vague)
    {
        actual.clone_from(expected);
    }
}

fn report(expected: &Observation, mut actual: Observation, label: &str) -> String {
    if let (Ending::Returned(expected), Ending::Returned(actual)) = (&expected.ending, &mut actual.ending) {
        respell(expected, actual);
    }
    expected
        .calls
        .iter()
        .zip(&mut actual.calls)
        .for_each(|(expected, actual)| respell(&expected.arguments, &mut actual.arguments));
    let (mut before, mut after) = (expected.events(), actual.events());
    for (expected, actual) in expected.memory.iter().zip(&actual.memory) {
        for (start, _) in unfit_rows(expected, actual).filter(|&(_, fit)| fit == Fit::Different).take(MOST_ROWS) {
            let _ = (writeln!(before, "{}", expected.row(start)), writeln!(after, "{}", actual.row(start)));
        }
    }
    let diff =
        TextDiff::from_lines(&before, &after).unified_diff().context_radius(2).header("interpreted", label).to_string();
    let omitted = diff.lines().count().saturating_sub(MOST_LINES);
    let shown: String = diff.split_inclusive('\n').take(MOST_LINES).collect();
    if omitted == 0 { shown } else { format!("{shown}({omitted} more lines)\n") }
}
