//! A solver in another process: it gets a file in CPLEX's LP format, and lists the variables with their values.

use std::fmt::{self, Write};
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::model::Model;
use super::{Answer, Ending};
use crate::Error;
use crate::regalloc::child::{self, Child};

/// What the bare name of a well-known solver stands for.
const KNOWN: [(&str, &str); 2] = [
    ("cbc", "{in} timeMode elapsed seconds {seconds} solve solution {out}"),
    ("highs", "--time_limit {seconds} --solution_file {out} {in}"),
];
/// How long after the time limit a solver may take to write what it has.
const GRACE: Duration = Duration::from_millis(500);

/// A command line with placeholders.
#[derive(Debug)]
pub struct Command {
    words: Vec<String>,
}

impl Command {
    pub fn new(line: &str) -> Result<Command, Error> {
        let mut words = child::split("--ilp-solver", line)?;
        if let [program] = &words[..]
            && let Some(known) = KNOWN.iter().find(|known| Path::new(program).ends_with(known.0))
        {
            words.extend(known.1.split(' ').map(String::from));
        }
        Ok(Command { words })
    }

    pub(super) fn solve(&self, model: &Model, time: Duration) -> Result<Answer, String> {
        let complain = |what: String| format!("the ILP solver `{}` {what}", self.words[0]);
        let started = Instant::now();
        let finished = self.run(model, time).map_err(|error| complain(format!("cannot be run: {error}")))?;
        let Some((status, text)) = finished else { return Ok(Answer::none(Ending::Stopped)) };
        let claims_optimum = text.split_whitespace().any(|word| word.eq_ignore_ascii_case("optimal"));
        let values = read_values(&text, model.costs.len());
        let flaw = match model.broken_row(&values) {
            _ if !status.success() => format!("ended with {status}"),
            None if claims_optimum => return Ok(Answer { ending: Ending::Optimal, values: Some(values) }),
            None if values.contains(&true) => return Ok(Answer { ending: Ending::Stopped, values: Some(values) }),
            Some(row) if values.contains(&true) => format!("gave an answer that breaks row c{row} of the model"),
            _ => format!("gave no values for the variables: {}", child::excerpt(&text)),
        };
        // A solver that runs out of time may write a relaxation or nothing, and may say so by its status.
        if !claims_optimum && started.elapsed() >= time {
            Ok(Answer::none(Ending::Stopped))
        } else {
            Err(complain(flaw))
        }
    }

    /// The status and the text of the answer, unless the process overruns.
    fn run(&self, model: &Model, time: Duration) -> io::Result<Option<(ExitStatus, String)>> {
        let directory = tempfile::tempdir()?;
        let [input, output, log] = ["model.lp", "model.sol", "log"].map(|name| directory.path().join(name));
        let mut text = String::new();
        write_model(model, &mut text).map_err(io::Error::other)?;
        fs::write(&input, text)?;
        let fill = |word: &String| {
            let word = word.replace("{seconds}", &format!("{:.3}", time.as_secs_f64() + 0.001));
            word.replace("{in}", &input.to_string_lossy()).replace("{out}", &output.to_string_lossy())
        };
        let words: Vec<_> = self.words.iter().map(fill).collect();
        let mut child = Child::start(&words, File::open(&input)?.into(), File::create(&log)?.into())?;
        let Some(status) = child.wait(time + GRACE)? else { return Ok(None) };
        let answer = fs::read(if output.exists() { &output } else { &log })?;
        Ok(Some((status, String::from_utf8_lossy(&answer).into_owned())))
    }
}

fn write_model(model: &Model, text: &mut String) -> fmt::Result {
    text.push_str("Minimize\n cost:\n");
    // One term a line, since readers of the format limit a line's length.
    model.costs.iter().enumerate().try_for_each(|(index, cost)| writeln!(text, "  {cost:+} x{index}"))?;
    text.push_str("Subject To\n");
    for (number, row) in model.rows.iter().enumerate() {
        writeln!(text, " c{number}:")?;
        row.terms.iter().try_for_each(|(index, coefficient)| writeln!(text, "  {coefficient:+} x{index}"))?;
        writeln!(text, "  {} {}", if row.is_equation { "=" } else { "<=" }, row.bound)?;
    }
    text.push_str("Binaries\n");
    (0..model.costs.len()).try_for_each(|index| writeln!(text, " x{index}"))?;
    text.write_str("End\n")
}

/// Takes for each variable the first number that follows its name, and zero if there is none.
fn read_values(text: &str, count: usize) -> Vec<bool> {
    let mut values = vec![None; count];
    for line in text.lines() {
        let mut words = line.split_whitespace();
        let index = words.find_map(|word| word.strip_prefix('x')?.parse::<usize>().ok());
        let number = words.find_map(|word| word.parse::<f64>().ok());
        if let Some((value, number)) = index.and_then(|index| values.get_mut(index)).zip(number) {
            value.get_or_insert(number > 0.5);
        }
    }
    values.into_iter().map(Option::unwrap_or_default).collect()
}
