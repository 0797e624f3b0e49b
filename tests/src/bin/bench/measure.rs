//! Builds and runs one program with one compiler.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use affirm_tests::corpus::{Program, stem_of};
use affirm_tests::counter::Counter;
use affirm_tests::toolchain::Toolchain;
use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};
use wait4::Wait4;

/// What one or more processes took.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Cost {
    /// User and system CPU time.
    pub seconds: f64,
    /// The time on the clock.
    pub wall_seconds: f64,
    /// The greatest resident size, which never reads below that of this process.
    pub mib: f64,
}

impl Cost {
    pub fn of(command: &mut Command) -> Result<Cost> {
        let start = Instant::now();
        let used =
            command.stdout(Stdio::null()).spawn().with_context(|| format!("cannot start {command:?}"))?.wait4()?;
        ensure!(used.status.success(), "{command:?} ended with {}", used.status);
        let seconds = (used.rusage.utime + used.rusage.stime).as_secs_f64();
        Ok(Cost {
            seconds,
            wall_seconds: start.elapsed().as_secs_f64(),
            mib: used.rusage.maxrss as f64 / f64::from(1 << 20),
        })
    }

    /// The cost of the quickest of `runs` compilations.
    pub fn of_compiling(command: &mut Command, source: &Path, object: &Path, runs: u32) -> Result<Cost> {
        command.arg(source).arg("-o").arg(object);
        let costs = (0..runs).map(|_| Cost::of(command)).collect::<Result<Vec<_>>>()?;
        costs.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).context("nothing has run")
    }

    /// The cost of this and then `next`.
    pub fn then(self, next: Cost) -> Cost {
        Cost {
            seconds: self.seconds + next.seconds,
            wall_seconds: self.wall_seconds + next.wall_seconds,
            mib: self.mib.max(next.mib),
        }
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
            build.cost = build.cost.then(Cost::of_compiling(&mut compiler(), source, &object, runs)?);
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
    pub fn execute(&self, program: &Program, tools: Toolchain, counter: &Counter) -> Result<BTreeMap<String, u64>> {
        tools.link(&self.objects, &self.executable)?;
        let (printed, executed) = counter.run(tools, &self.executable)?;
        program.check_output(&printed).map(|()| executed)
    }
}
