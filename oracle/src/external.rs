//! Another compiler, run as a shell command on one program or on many at once.

use std::process::{Command, Stdio};
use std::{fs, io};

use affirm_backend::ir::{Module, Symbol};
use affirm_backend::llvm;
use cranelift_entity::EntityRef;

use crate::fault::{COMPLAINT_LINES, Fault, FaultKind};
use crate::host::Routine;
use crate::mentions::mentions;

/// The object that `command` makes of a module.
pub(crate) fn compile(command: &str, module: &Module) -> Result<Vec<u8>, Fault> {
    run(command, module).unwrap_or_else(|error| {
        Err(Fault::new(FaultKind::Usage, "the compiler cannot be run", format!("cannot run `{command}`: {error}")))
    })
}

fn run(command: &str, module: &Module) -> io::Result<Result<Vec<u8>, Fault>> {
    let directory = tempfile::tempdir()?;
    let (input, output) = (directory.path().join("case.ll"), directory.path().join("case.o"));
    fs::write(&input, llvm::print(module))?;
    // The paths reach the shell as variables, so nothing in them is read as syntax.
    let placeholders = [("in", "\"$AFFIRM_IN\""), ("out", "\"$AFFIRM_OUT\"")];
    let script = placeholders.iter().fold(command.to_owned(), |script, (name, variable)| {
        script.replace(&format!("'{{{name}}}'"), variable).replace(&format!("{{{name}}}"), variable)
    });
    let mut shell = Command::new("sh");
    let run = shell
        .args(["-c", &script])
        .env("AFFIRM_IN", &input)
        .env("AFFIRM_OUT", &output)
        // LLVM's tools take ten times as long to name the frames of a crash as to compile a program.
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdin(Stdio::null())
        .output()?;
    let complaint = String::from_utf8_lossy(&run.stderr).replace(&format!("{}/", directory.path().display()), "");
    let complaint = complaint.lines().take(COMPLAINT_LINES).collect::<Vec<_>>().join("\n");
    let failure = |what: String| {
        let title = complaint.lines().find(|line| !line.starts_with("PLEASE")).unwrap_or(&what);
        Fault::new(FaultKind::Crash, title, format!("{what}\n{complaint}"))
    };
    Ok(match run.status.code() {
        Some(0) => fs::read(output).map_err(|_| failure("the compiler wrote no object".into())),
        // The shell's statuses for a command that is not executable or not found.
        Some(126 | 127) => return Err(io::Error::other(complaint)),
        _ => Err(failure(format!("the compiler ended with {}", run.status))),
    })
}

/// Gives the symbols of each module a suffix of its own, and makes one module of them all. Its object then serves as
/// that of each. The modules are for one machine and one relocation model, and have no constructors.
pub(crate) fn join(modules: &mut [Module]) -> Module {
    let mut joined = Module { symbols: Default::default(), ..modules[0].clone() };
    for (number, module) in modules.iter_mut().enumerate() {
        let (first, mut symbols) = (joined.symbols.len(), Vec::new());
        for data in module.symbols.values_mut() {
            let is_library = !data.is_defined() && Routine::named(&data.name, module.arch).is_some();
            if !is_library {
                data.name = format!("{}.{number}", data.name);
            }
            let known = is_library.then(|| joined.find(&data.name)).flatten();
            symbols.push(known.unwrap_or_else(|| joined.symbols.push(data.clone())));
        }
        let renumber = |symbol: &mut Symbol| *symbol = symbols[symbol.index()];
        joined.symbols.values_mut().skip(first).for_each(|data| mentions(data, renumber));
    }
    joined
}

#[cfg(test)]
mod tests {
    use affirm_backend::Compiler;
    use affirm_backend::ir::Arch;

    use super::*;
    use crate::case::Case;
    use crate::compare::Oracle;
    use crate::verdict::Verdict;

    #[test]
    fn a_joined_module_serves_each_program_even_where_it_computes_in_vain() {
        let read = |number: u32| {
            let text = format!(
                "@g = global i32 {number}
                declare i32 @strlen(ptr)
                define i32 @f() {{
                  %unused = load i8, ptr getelementptr (i8, ptr @g, i32 1)
                  %length = call i32 @strlen(ptr @g)
                  ret i32 %length
                }}"
            );
            Case::read(&text, Arch::Arm).unwrap()
        };
        let cases = [read(0x41), read(0x41_4141)];
        let mut modules = cases.clone().map(|case| case.module);
        let joined = join(&mut modules);
        assert!(!llvm::print(&joined).contains("undef") && joined.symbols.len() == 5);
        let object = Compiler::new(Arch::Arm, &Default::default()).unwrap().object(&joined).unwrap().bytes;
        for (module, case) in modules.iter().zip(&cases) {
            assert_eq!(Oracle::default().check(module, &object, &case.invocations()), Verdict::Agreed);
        }
    }
}
