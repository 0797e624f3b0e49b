//! Counts the instructions that a program executes, with a plugin of qemu-user.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use object::{Object, ObjectSymbol, SymbolKind};

use crate::corpus;
use crate::toolchain::{Toolchain, output};

/// The built plugin.
pub struct Counter(PathBuf);

impl Counter {
    /// Builds the plugin in a directory.
    pub fn build(into: &Path) -> Result<Counter> {
        let (source, plugin) = (corpus::directory().join("count-blocks.c"), into.join("count-blocks.so"));
        output(Command::new("cc").args(["-O2", "-shared", "-fPIC"]).arg(source).arg("-o").arg(&plugin))?;
        Ok(Counter(plugin))
    }

    /// Runs a static executable, and gives what it printed and the instructions executed in each function.
    pub fn run(&self, tools: Toolchain, executable: &Path) -> Result<(String, BTreeMap<String, u64>)> {
        let counts = executable.with_file_name("counts");
        // qemu splits the option at commas, and reads a doubled one as text.
        let [plugin_text, counts_text] = [&self.0, &counts].map(|path| path.to_string_lossy().replace(',', ",,"));
        let printed =
            output(tools.emulator().args(["-plugin", &format!("{plugin_text},out={counts_text}")]).arg(executable))?;

        let bytes = fs::read(executable)?;
        let file = object::File::parse(&*bytes)?;
        let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined());
        // The lowest bit of an address marks Thumb code.
        let starts: BTreeMap<u64, &str> = functions.map(|f| (f.address() & !1, f.name().unwrap_or("?"))).collect();
        let mut executed = BTreeMap::new();
        for line in fs::read_to_string(counts)?.lines() {
            let numbers = line.split(' ').map(str::parse).collect::<Result<Vec<u64>, _>>()?;
            let [address, instructions, executions] = numbers[..] else { bail!("the plugin wrote {line:?}") };
            let function = starts.range(..=address).next_back().map_or("?", |(_, name)| name);
            *executed.entry(function.to_owned()).or_default() += instructions * executions;
        }
        Ok((printed, executed))
    }
}
