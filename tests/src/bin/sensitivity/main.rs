//! Measures how much the verifiers and the oracle notice. `docs/sensitivity.md` has the method.

mod fault;
mod inject;
mod mutants;

use std::process::ExitCode;

use affirm_oracle::scatter::permute;
use clap::Parser;

/// Measures how much the verifiers and the oracle notice
///
/// The tables go to standard output as Markdown. The exit status is 1 if too much goes unnoticed.
#[derive(Parser)]
enum Command {
    /// Corrupt machine code between stages, and see whether the verifiers object to all that changes behaviour
    Faults(inject::Faults),
    /// Corrupt machine code with the verifiers off, and reduce what fails
    Reductions(inject::Reductions),
    /// Mutate the back end's source, and see whether a short campaign fails
    Mutants(mutants::Mutants),
}

/// A stream of random numbers.
struct Dice(u64);

impl Dice {
    fn next(&mut self) -> u64 {
        self.0 = permute(self.0.wrapping_add(0x9e37_79b9_7f4a_7c15));
        self.0
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.next().checked_rem(items.len() as u64)? as usize)
    }
}

fn print_row(cells: &[&dyn ToString]) {
    println!("| {} |", cells.iter().map(|cell| cell.to_string()).collect::<Vec<_>>().join(" | "));
}

fn print_header(titles: &[&str]) {
    println!("| {} |\n|{}", titles.join(" | "), "---|".repeat(titles.len()));
}

fn main() -> ExitCode {
    let is_sensitive = match Command::parse() {
        Command::Faults(command) => command.run(),
        Command::Reductions(command) => command.run(),
        Command::Mutants(command) => command.run(),
    };
    match is_sensitive {
        Ok(is_sensitive) => ExitCode::from(u8::from(!is_sensitive)),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
