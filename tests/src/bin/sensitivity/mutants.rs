//! Runs a short campaign on each of a seeded sample of mutants of the back end.
//!
//! cargo-mutants lists the mutants. They are built in a copy of the repository, whose target directory starts as a copy
//! of the one that holds this program, so that no dependency is built again.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use affirm_backend::ir::Arch;
use affirm_oracle::campaign::Report;
use affirm_tests::corpus::{Program, stem_of};
use affirm_tests::toolchain::{Toolchain, files_in, output};
use anyhow::{Context, Result, ensure};

use crate::{print_header, print_row};

/// Legalisation, selection, the ABIs and encoding.
const SOURCES: [&str; 3] = ["backend/src/legalize/**", "backend/src/select/**", "backend/src/target/**"];
/// A campaign runs objects, so the text of assembly is left to the tests that assemble it.
const EXCLUDED: [&str; 2] = ["print.rs", "tests.rs"];

/// The share of wrong mutants that campaigns must catch, in percent.
const BAR: usize = 95;

#[derive(clap::Args)]
pub struct Mutants {
    /// How many mutants that change the emitted code to judge
    #[arg(long, default_value_t = 60)]
    count: usize,
    /// Decides the sample and the campaigns
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How long each campaign runs
    #[arg(long, default_value_t = 20)]
    seconds: u32,
    /// Run this many cases in place of a time, which makes the result the same on any machine
    #[arg(long, conflicts_with = "seconds")]
    cases: Option<u64>,
    /// How many workers each campaign has [default: one for each core]
    #[arg(short, long)]
    jobs: Option<u16>,
    /// The real programs that show whether a mutant changes the code, and whether a survivor is wrong
    #[arg(long, value_parser = Program::named, value_delimiter = ',', default_value = "lz4,zlib,bzip2")]
    programs: Vec<Program>,
    /// Judge only the mutants whose names contain this
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
}

#[derive(serde::Deserialize)]
struct Mutant {
    name: String,
    file: PathBuf,
    diff: String,
}

/// What becomes of a mutant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Unviable,
    Unchanged,
    Caught,
    Survived,
    Missed,
}

impl Fate {
    fn name(self) -> &'static str {
        match self {
            Fate::Unviable => "does not build",
            Fate::Unchanged => "changes no code",
            Fate::Caught => "caught",
            Fate::Survived => "survives, and nothing else finds it wrong",
            Fate::Missed => "survives, though wrong",
        }
    }
}

/// A copy of the repository to mutate.
struct Scratch<'a> {
    arguments: &'a Mutants,
    root: tempfile::TempDir,
    /// The name of the directory that cargo builds in, which is that of the profile, or `debug`.
    profile: String,
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Scratch<'_> {
    fn new(arguments: &Mutants) -> Result<Scratch<'_>> {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let built = env::current_exe()?.parent().context("this program has no directory")?.to_owned();
        let root = tempfile::tempdir_in(built.join(".."))?;
        let files = output(Command::new("git").args(["ls-files", "-z"]).current_dir(&repository))?;
        let mut copy = Command::new("cp");
        output(
            copy.args(["-p", "--parents", "-t"])
                .arg(root.path())
                .args(files.split_terminator('\0'))
                .current_dir(&repository),
        )?;
        let seeded = root.path().join("target").join(stem_of(&built));
        fs::create_dir_all(&seeded)?;
        output(Command::new("cp").args(["-a", "deps", "build", ".fingerprint"]).arg(seeded).current_dir(&built))?;
        Ok(Scratch { arguments, root, profile: stem_of(&built) })
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root.path()).env("CARGO_TARGET_DIR", self.root.path().join("target"));
        command
    }

    /// One of the mutant's own programs, which may loop or grow without end.
    fn built(&self, name: &str, seconds: u32) -> Command {
        let mut command = self.command("timeout");
        command
            .args([&seconds.to_string(), "prlimit", "--data=4000000000"])
            .arg(format!("target/{}/{name}", self.profile));
        command
    }

    fn list(&self) -> Command {
        let mut list = self.command("cargo");
        list.args(["mutants", "--list", "--colors=never", "--package", "affirm-backend"]);
        list
    }

    /// The names of all mutants, shuffled. Each starts with its file, line and column.
    fn sample(&self) -> Result<Vec<String>> {
        let mut list = self.list();
        list.args(SOURCES.iter().flat_map(|glob| ["--file", glob]));
        let listed = output(list.args(EXCLUDED.iter().flat_map(|glob| ["--exclude", glob])))?;
        let mut names: Vec<_> =
            listed.lines().filter(|it| it.contains(&self.arguments.only)).map(String::from).collect();
        ensure!(!names.is_empty(), "no mutant's name contains `{}`", self.arguments.only);
        names.sort_by_cached_key(|name| digest((self.arguments.seed, name)));
        Ok(names)
    }

    /// Diffs are made one at a time, since those of all mutants would take minutes.
    fn mutant(&self, name: &str) -> Result<Mutant> {
        let (place, file) = name.split(' ').next().zip(name.split(':').next()).context("a mutant has no name")?;
        let listed = output(self.list().args(["--json", "--file", file, "--re", place]))?;
        let mutants: Vec<Mutant> = serde_json::from_str(&listed)?;
        mutants.into_iter().find(|mutant| mutant.name == name).with_context(|| format!("`{name}` has no diff"))
    }

    fn build(&self) -> Result<bool> {
        let mut cargo = self.command("cargo");
        cargo.args(["build", "--quiet", "--locked", "--workspace", "--bin", "affirm", "--bin", "affirmc"]);
        cargo.args(["--profile", if self.profile == "debug" { "dev" } else { &self.profile }]);
        Ok(cargo.stderr(Stdio::null()).status()?.success())
    }

    /// The title of the first failure of `affirm fuzz`, and how many cases ran.
    fn campaign(&self, options: &[&str]) -> Result<(Option<String>, u64)> {
        let mut fuzz = self.built("affirm", self.arguments.seconds.saturating_add(3600));
        fuzz.args("fuzz --max-failures 1 --reduce-seconds 0 --timeout 10 --json report.json".split(' ')).args(options);
        fuzz.args(self.arguments.jobs.map(|jobs| format!("-j{jobs}")));
        let done = fuzz.output()?;
        if !matches!(done.status.code(), Some(0 | 1)) {
            return Ok((Some(String::from_utf8_lossy(&done.stderr).lines().next().unwrap_or("it stops").into()), 0));
        }
        let report = Report::read(&fs::read(self.root.path().join("report.json"))?).map_err(anyhow::Error::msg)?;
        Ok((report.findings.first().map(|finding| finding.fault.heading()[1..].trim().into()), report.total.cases))
    }

    fn random_campaign(&self) -> Result<(Option<String>, u64)> {
        self.campaign(&[&format!("--seed={}", self.arguments.seed), &self.arguments.extent()])
    }

    fn object(&self, input: &Path, arch: Arch) -> Option<PathBuf> {
        let object = self.root.path().join(format!("target/{}.o", stem_of(input)));
        output(self.built("affirmc", 60).args(["--target", arch.name()]).arg(input).arg("-o").arg(&object)).ok()?;
        Some(object)
    }

    fn regression_cases(&self) -> Result<Vec<PathBuf>> {
        files_in(&self.root.path().join("tests/cases"), "ll")
    }

    /// A digest of the objects of the regression cases and the real programs, which owe nothing to the generator.
    fn code(&self, arch: Arch) -> Result<u64> {
        let mut inputs = self.regression_cases()?;
        for program in &self.arguments.programs {
            inputs.extend(program.ir(arch)?);
        }
        Ok(digest(inputs.iter().map(|input| fs::read(self.object(input, arch)?).ok()).collect::<Vec<_>>()))
    }

    /// What shows a survivor to be wrong on a machine, if anything does.
    fn witness(&self, arch: Arch) -> Result<Option<String>> {
        let mut check = self.built("affirm", 600);
        if check.args(["check", "--timeout", "10"]).args(self.regression_cases()?).output()?.status.code() == Some(1) {
            return Ok(Some("a regression case fails".into()));
        }
        let (toolchain, executable) = (Toolchain::of(arch), self.root.path().join("target/program"));
        for program in &self.arguments.programs {
            let objects: Option<Vec<_>> = program.ir(arch)?.iter().map(|input| self.object(input, arch)).collect();
            let linked = objects.context("it does not compile").and_then(|it| toolchain.link(&it, &executable));
            if linked.and_then(|()| program.check_output(&toolchain.run(&executable)?)).is_err() {
                return Ok(Some(format!("{} fails on {arch}", program.name)));
            }
        }
        let (failure, _) = self.campaign(&["--sweep", "--target", arch.name(), &self.arguments.extent()])?;
        Ok(failure.map(|title| format!("the sweep finds: {title}")))
    }

    fn fate(&self, mutant: &Mutant, right_code: &BTreeMap<Arch, u64>) -> Result<(Fate, String)> {
        if !self.build()? {
            return Ok((Fate::Unviable, String::new()));
        }
        let (failure, cases) = self.random_campaign()?;
        if let Some(title) = failure {
            return Ok((Fate::Caught, format!("{title}, in case {cases}")));
        }
        let is_own =
            |arch: Arch| mutant.file.iter().any(|part| part.to_str().is_some_and(|it| arch.name().starts_with(it)));
        let is_shared = !Arch::ALL.into_iter().any(is_own);
        for (&arch, &right) in right_code.iter().filter(|(arch, _)| is_shared || is_own(**arch)) {
            if self.code(arch)? != right {
                return Ok(self
                    .witness(arch)?
                    .map_or((Fate::Survived, format!("{cases} cases")), |it| (Fate::Missed, it)));
            }
        }
        Ok((Fate::Unchanged, format!("{cases} cases")))
    }

    fn judge(&self, mutant: &Mutant, right_code: &BTreeMap<Arch, u64>) -> Result<(Fate, String)> {
        let (source, patch) = (self.root.path().join(&mutant.file), self.root.path().join("mutant.diff"));
        let original = fs::read(&source)?;
        fs::write(&patch, &mutant.diff)?;
        output(self.command("patch").arg(&source).arg(&patch))?;
        let fate = self.fate(mutant, right_code);
        fs::write(source, original)?;
        fate
    }
}

impl Mutants {
    /// The option that limits a campaign.
    fn extent(&self) -> String {
        self.cases.map_or_else(|| format!("--seconds={}", self.seconds), |cases| format!("--cases={cases}"))
    }

    /// Tells whether campaigns catch enough of the mutants that are known to be wrong.
    pub fn run(self) -> Result<bool> {
        let scratch = Scratch::new(&self)?;
        let sample = scratch.sample()?;
        ensure!(scratch.build()?, "the repository does not build; are all its files known to git?");
        if let (Some(title), _) = scratch.random_campaign()? {
            anyhow::bail!("the campaign fails without any mutation: {title}");
        }
        let right_code = Arch::ALL.into_iter().map(|arch| Ok((arch, scratch.code(arch)?))).collect::<Result<_>>()?;
        let mut counts = BTreeMap::<Fate, usize>::new();
        print_header(&["Mutant", "Fate", "Evidence"]);
        for name in &sample {
            if counts.range(Fate::Caught..).map(|(_, count)| count).sum::<usize>() >= self.count {
                break;
            }
            let (fate, evidence) = scratch.judge(&scratch.mutant(name)?, &right_code)?;
            *counts.entry(fate).or_default() += 1;
            print_row(&[&format!("`{}`", name.replace('|', "\\|")), &fate.name(), &evidence]);
        }
        println!();
        print_header(&["Fate", &format!("Mutants, drawn from {}", sample.len())]);
        counts.iter().for_each(|(fate, count)| print_row(&[&fate.name(), count]));
        let [caught, missed] = [Fate::Caught, Fate::Missed].map(|fate| counts.get(&fate).copied().unwrap_or(0));
        Ok(100 * caught >= BAR * (caught + missed))
    }
}
