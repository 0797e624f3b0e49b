//! The `affirmc` command, run as a user runs it.

mod config;
mod dumps;
mod reports;

use std::process::Command;

use tempfile::TempDir;

/// A directory to run commands in.
struct Desk(TempDir);

impl Desk {
    /// One that holds `text` as `a.ll`.
    fn with(text: &str) -> Desk {
        let desk = Desk(TempDir::new().unwrap());
        desk.write("a.ll", text);
        desk
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_affirmc"));
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path());
        command
    }

    /// Requires the exit status, and gives standard output and standard error.
    fn run(&self, line: &str, status: i32) -> [String; 2] {
        let output = self.command(line).output().unwrap();
        let texts = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}\n{texts:?}");
        texts
    }

    /// The standard output of a command that succeeds.
    fn output(&self, line: &str) -> String {
        let [output, _] = self.run(line, 0);
        output
    }
}

/// A function in which `count` values of a type are live across a block that does not name them.
fn crowded(name: &str, ty: &str, count: usize) -> String {
    let loads: String = (0..count).map(|i| format!("  %v{i} = load volatile {ty}, ptr @cell\n")).collect();
    let stores: String = (0..count).map(|i| format!("  store volatile {ty} %v{i}, ptr @cell\n")).collect();
    format!(
        "define void @{name}(i32 %n) {{\n{loads}  %stop = icmp eq i32 %n, 0\n  br i1 %stop, label %end, label %more\n\
         more:\n  store volatile i32 0, ptr @cell\n  br label %end\nend:\n{stores}  ret void\n}}\n"
    )
}

/// `words` has ten words live at once, and `doubles` three doubles.
fn two_functions() -> String {
    format!("@cell = global i64 0\n{}{}", crowded("words", "i32", 10), crowded("doubles", "double", 3))
}
