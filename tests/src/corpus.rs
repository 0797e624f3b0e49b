//! Real C programs as LLVM IR: their sources come from crates, and their drivers from `tests/corpus`.
//!
//! Sources and IR are cached in `corpus` under cargo's target directory. An entry appears by one rename, so runs that
//! share the cache never see half of one.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use affirm_backend::ir::Arch;
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::toolchain::{Toolchain, files_in, llvm_link, output};

const OPTIMIZATION: [&str; 3] = ["-O2", "-fno-vectorize", "-fno-slp-vectorize"];

/// The directory of the drivers and their expected output.
pub fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus")
}

/// The two parts of a program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// The files that come from a crate.
    Library,
    /// The file that holds `main`, whose IR is `driver.ll`.
    Driver,
}

/// A program, as `programs.json` describes it.
#[derive(Clone, Debug, Hash, serde::Deserialize)]
pub struct Program {
    /// Its name, which its driver shares.
    #[serde(skip)]
    pub name: String,
    #[serde(rename = "crate")]
    package: String,
    version: String,
    /// Where the crate keeps the C files.
    dir: String,
    /// The stems of the C files, or `*` for all.
    files: String,
    flags: String,
}

impl Program {
    /// Every program, by name.
    pub fn all() -> Result<Vec<Program>> {
        let programs: BTreeMap<String, Program> = serde_json::from_str(include_str!("../corpus/programs.json"))?;
        Ok(programs.into_iter().map(|(name, program)| Program { name, ..program }).collect())
    }

    /// The program of that name.
    pub fn named(name: &str) -> Result<Program> {
        let all = Program::all()?;
        let found = all.iter().find(|program| program.name.eq_ignore_ascii_case(name.trim())).cloned();
        let names: Vec<&str> = all.iter().map(|program| program.name.as_str()).collect();
        found.with_context(|| format!("unknown program `{name}`; the corpus has {}", names.join(", ")))
    }

    /// Fails unless `printed` is what the program prints on every target.
    pub fn check_output(&self, printed: &str) -> Result<()> {
        let expected = fs::read_to_string(directory().join(format!("{}.expected", self.name)))?;
        let start: String = printed.chars().take(200).collect();
        ensure!(printed.lines().eq(expected.lines()), "{} printed {start:?} instead of {expected:?}", self.name);
        Ok(())
    }

    /// The program's IR files for a machine, its driver among them.
    pub fn ir(&self, arch: Arch) -> Result<Vec<PathBuf>> {
        self.ir_by(arch, |_| {
            let mut clang = Toolchain::of(arch).clang();
            clang.args(OPTIMIZATION);
            clang
        })
    }

    /// The same with clang's vectorisers on.
    pub fn vectorized_ir(&self, arch: Arch) -> Result<Vec<PathBuf>> {
        self.ir_by(arch, |_| {
            let mut clang = Toolchain::of(arch).clang();
            clang.arg("-O2");
            clang
        })
    }

    /// The same, from the clang that `clang_for` sets up for each part.
    pub fn ir_by(&self, arch: Arch, clang_for: impl Fn(Part) -> Command + Sync) -> Result<Vec<PathBuf>> {
        let driver = directory().join(format!("{}.c", self.name));
        let mut key = DefaultHasher::new();
        (self, fs::read(&driver)?, fs::read(directory().join("common.h"))?).hash(&mut key);
        let commands = format!("{:?}", [Part::Library, Part::Driver].map(&clang_for));
        (commands, output(clang_for(Part::Driver).arg("--version"))?).hash(&mut key);
        let ir = cached(&format!("{arch}-{}-{:016x}", self.name, key.finish()), |into| {
            let sources = self.fetch()?;
            // Files are compiled by their bare names, so that no local path ends up in the IR.
            let compile = |part: Part, file: &Path, out: &Path| {
                let (directory, name) = file.parent().zip(file.file_name()).context("a C file has no name")?;
                let mut clang = clang_for(part);
                clang.args(self.flags.split_whitespace()).arg("-w");
                output(clang.current_dir(directory).arg("-isystem").arg(&sources).arg(name).arg("-o").arg(out))
            };
            let is_listed = |file: &&PathBuf| self.files.split(' ').any(|stem| stem == "*" || stem == stem_of(file));
            let files = files_in(&sources, "c")?;
            let listed = files.par_iter().filter(is_listed).map(|file| (file, format!("{}.ll", stem_of(file))));
            listed.try_for_each(|(file, name)| compile(Part::Library, file, &into.join(name)).map(drop))?;
            compile(Part::Driver, &driver, &into.join("driver.ll")).map(drop)
        })?;
        files_in(&ir, "ll")
    }

    /// Writes the whole program as one module.
    pub fn join(&self, arch: Arch, module: &Path) -> Result<()> {
        output(llvm_link().arg("-S").args(self.ir(arch)?).arg("-o").arg(module)).map(drop)
    }

    /// Writes the IR of a driver that gives the program other work than is measured, and the file that it reads.
    pub fn trainer(&self, arch: Arch, ir: &Path, input: &Path) -> Result<()> {
        let (sources, driver) = (self.fetch()?, directory().join(format!("training/{}.c", self.name)));
        let text = files_in(&sources, "c")?.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
        fs::write(input, text.concat())?;
        let mut clang = Toolchain::of(arch).clang();
        output(clang.args(OPTIMIZATION).arg("-isystem").arg(&sources).arg(driver).arg("-o").arg(ir)).map(drop)
    }

    /// The directory of the program's C files.
    fn fetch(&self) -> Result<PathBuf> {
        Ok(fetch_crate(&self.package, &self.version)?.join(&self.dir))
    }
}

/// The directory of a published crate's files.
pub fn fetch_crate(package: &str, version: &str) -> Result<PathBuf> {
    let root = cached(&format!("{package}-{version}"), |into| {
        let manifest = format!(
            "[package]\nname = \"corpus\"\nedition = \"2021\"\n[lib]\npath = \"lib.rs\"\n[workspace]\n\
             [dependencies]\n{package} = {{ version = \"={version}\", default-features = false }}\n"
        );
        fs::write(into.join("Cargo.toml"), manifest)?;
        fs::write(into.join("lib.rs"), "")?;
        output(Command::new(env!("CARGO")).args(["vendor", "--quiet"]).current_dir(into)).map(drop)
    })?;
    Ok(root.join("vendor").join(package))
}

/// A file's name without its directory and extension.
pub fn stem_of(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The cache's directory of that name, which `fill` makes the first time.
fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let executable = env::current_exe()?;
    let profile = executable.ancestors().skip(1).find(|directory| !directory.ends_with("deps"));
    let cache = profile.and_then(Path::parent).context("cannot find cargo's target directory")?.join("corpus");
    let entry = cache.join(name);
    if !entry.exists() {
        fs::create_dir_all(&cache)?;
        let unfinished = tempfile::tempdir_in(&cache)?;
        fill(unfinished.path())?;
        // Another run may have made the same entry meanwhile.
        fs::rename(unfinished.path(), &entry).or_else(|error| if entry.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(entry)
}
