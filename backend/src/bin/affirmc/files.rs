//! Reads inputs and writes outputs.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::failure::Failure;

/// The path that means standard input or output.
pub const STANDARD: &str = "-";

/// What messages call an input.
pub fn name(input: &Path) -> String {
    if input == STANDARD { "<stdin>".into() } else { input.display().to_string() }
}

/// The file in the current directory that has the input's name and another extension.
pub fn named_after(input: &Path, extension: &str) -> PathBuf {
    Path::new(input.file_name().unwrap_or_default()).with_extension(extension)
}

/// Refuses an output that would replace its own input.
pub fn require_distinct(input: &Path, output: &Path) -> Result<(), Failure> {
    let place = |path: &Path| path.canonicalize().ok().filter(|place| path != STANDARD && place.is_file());
    if place(input).is_some_and(|input| place(output) == Some(input)) {
        return Err(Failure::usage(format!("the output {} is the input; name another with -o", output.display())));
    }
    Ok(())
}

/// All of a file, or of standard input.
pub fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let result =
        if path == STANDARD { io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { std::fs::read(path) };
    result.map_err(|error| Failure::usage(format!("cannot read {}: {error}", name(path))))
}

/// Replaces a regular file in one step, so that none is ever left half written.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    let result = if path == STANDARD {
        io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
    } else if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        std::fs::write(path, bytes)
    } else {
        replace(path, bytes)
    };
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::usage(format!("cannot write {}: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let create = |temporary: &Path| std::fs::File::create_new(temporary);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    file.write_all(bytes)?;
    file.persist(&path).map(drop).map_err(|error| error.error)
}
