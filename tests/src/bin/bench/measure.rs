//! Builds and runs one program with one compiler.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use affirm_tests::corpus::{self, Program, stem_of};
use affirm_tests::toolchain::{Toolchain, output};
use anyhow::{Context, Result, bail, ensure};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use wait4::Wait4;

/// What one or more processes took.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Cost {
    /// User and system CPU time.
    pub seconds: f64,
    /// The greatest resident size, which never reads below that of this process.
    pub mib: f64,
}

impl Cost {
    pub fn of(command: &mut Command) -> Result<Cost> {
        let used =
            command.stdout(Stdio::null()).spawn().with_context(|| format!("cannot start {command:?}"))?.wait4()?;
        ensure!(used.status.success(), "{command:?} ended with {}", used.status);
        let seconds = (used.rusage.utime + used.rusage.stime).as_secs_f64();
        Ok(Cost { seconds, mib: used.rusage.maxrss as f64 / f64::from(1 << 20) })
    }

    /// The cost of this and then `next`.
    pub fn then(self, next: Cost) -> Cost {
        Cost { seconds: self.seconds + next.seconds, mib: self.mib.max(next.mib) }
    }
}

/// A program's objects from one compiler.
pub struct Build {
    pub cost: Cost,
    pub objects: Vec<PathBuf>,
    pub executable: PathBuf,
}

impl Build {
    /// Compiles each file in a process of its own, and counts the quickest of `runs`.
    pub fn new(compiler: impl Fn() -> Command, sources: &[PathBuf], into: &Path, runs: u32) -> Result<Build> {
        fs::create_dir_all(into)?;
        let mut build = Build { cost: Cost::default(), objects: Vec::new(), executable: into.join("program") };
        for source in sources {
            let object = into.join(format!("{}.o", stem_of(source)));
            let costs = (0..runs).map(|_| Cost::of(compiler().arg(source).arg("-o").arg(&object)));
            let best = costs.collect::<Result<Vec<_>>>()?.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds));
            build.cost = build.cost.then(best.unwrap_or_default());
            build.objects.push(object);
        }
        Ok(build)
    }

    /// The bytes of the objects' sections whose names start with `prefix`.
    pub fn size(&self, prefix: &str) -> Result<u64> {
        let mut total = 0;
        for path in &self.objects {
            let bytes = fs::read(path)?;
            let file = object::File::parse(&*bytes)?;
            let sections = file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(prefix)));
            total += sections.map(|section| section.size()).sum::<u64>();
        }
        Ok(total)
    }

    /// Links and runs the program, checks what it prints, and gives the instructions executed in each function.
    pub fn execute(&self, program: &Program, tools: Toolchain, plugin: &Path) -> Result<BTreeMap<String, u64>> {
        tools.link(&self.objects, &self.executable)?;
        let counts = self.executable.with_file_name("counts");
        // qemu splits the option at commas, and reads a doubled one as text.
        let [plugin_text, counts_text] = [plugin, &counts].map(|path| path.to_string_lossy().replace(',', ",,"));
        let option = format!("{plugin_text},out={counts_text}");
        program.check_output(&output(tools.emulator().args(["-plugin", &option]).arg(&self.executable))?)?;

        let bytes = fs::read(&self.executable)?;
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
        Ok(executed)
    }
}

/// Builds the qemu plugin that counts executed blocks.
pub fn build_plugin(into: &Path) -> Result<PathBuf> {
    let (source, plugin) = (corpus::directory().join("count-blocks.c"), into.join("count-blocks.so"));
    output(Command::new("cc").args(["-O2", "-shared", "-fPIC"]).arg(source).arg("-o").arg(&plugin))?;
    Ok(plugin)
}
