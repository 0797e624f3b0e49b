//! A judge in a process of its own, so that a crash or a hang costs one case and no more.
//!
//! Parent and worker exchange lines of JSON. The worker sets an alarm before each case: a hang kills it.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use affirm_backend::ir::Arch;
use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, alarm};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::case::{Case, Flags};
use crate::fault::{Fault, FaultKind};
use crate::generate::Mix;
use crate::invocation::Limits;
use crate::judge::{Judge, Outcome};
use crate::pages::{self, Pages};
use crate::reach::Reach;

/// A compiler that loops while it allocates must not take the machine with it.
const MEMORY_LIMIT: u64 = 3 << 30;
/// How many generated cases one process judges. It keeps every page that any of them has touched, such as those of a
/// huge stack frame.
const CASES_PER_PROCESS: usize = 10_000;

/// What a worker needs to know for all its cases.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// Another compiler's command line, with `{in}` and `{out}`.
    pub compiler: Option<String>,
    /// Compile options that overrule those of each case.
    pub flags: Flags,
    /// The most seconds that one compilation may take.
    pub timeout: u32,
    /// The most IR instructions that one run may execute.
    pub fuel: u64,
}

impl Setup {
    /// The limits of each run.
    pub fn limits(&self) -> Limits {
        Limits { fuel: self.fuel, ..Limits::default() }
    }
}

#[derive(Serialize, Deserialize)]
enum Request {
    /// Answered by a [`Harvest`].
    Generate(Mix, Vec<(u64, Arch)>),
    /// Answered as [`Judge::examine`] does.
    Examine(String, Arch),
    /// Answered as [`Judge::verdict`] does.
    Judge(String, Arch),
    /// Answered by [`Pages`].
    Pages(String, Arch, Fault),
}

/// What came of some generated cases.
#[derive(Default, Serialize, Deserialize)]
pub struct Harvest {
    /// The outcome and the size of each.
    pub cases: Vec<(Outcome, usize)>,
    /// What they exercised.
    pub reach: BTreeMap<Arch, Reach>,
    /// The worker's [`peak_memory`].
    pub memory: u64,
}

/// The most memory that this process has had resident, in KiB.
pub fn peak_memory() -> u64 {
    let unit = if cfg!(target_os = "macos") { 1024 } else { 1 };
    getrusage(UsageWho::RUSAGE_SELF).map_or(0, |usage| usage.max_rss() as u64 / unit)
}

fn harvest(judge: &mut Judge, setup: &Setup, mix: &Mix, seeds: &[(u64, Arch)]) -> Harvest {
    let mut cases = vec![(Outcome::Agreed, 0); seeds.len()];
    let mut batches = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for (index, &(seed, arch)) in seeds.iter().enumerate() {
        let case = mix.case(seed, arch);
        cases[index].1 = case.size();
        let relocation = setup.compiler.as_ref().map(|_| case.module.relocation as u8);
        batches.entry((arch, relocation)).or_default().extend([(index, case)]);
    }
    for (indices, batch) in batches.into_values() {
        indices.into_iter().zip(judge.verdicts(&batch)).for_each(|(index, outcome)| cases[index].0 = outcome);
    }
    Harvest { cases, reach: judge.take_reach(), memory: peak_memory() }
}

fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line)
}

/// The body of a worker process: answers standard input until it ends.
pub fn serve() -> io::Result<()> {
    let mut lines = io::stdin().lines();
    let setup: Setup = serde_json::from_str(&lines.next().ok_or(io::ErrorKind::UnexpectedEof)??)?;
    // Either limit may be lower already, which is as good.
    _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    if setup.compiler.is_none() {
        _ = setrlimit(Resource::RLIMIT_DATA, MEMORY_LIMIT, MEMORY_LIMIT);
    }
    let mut judge = Judge::new(setup.compiler.clone(), setup.limits()).with_alarm(setup.timeout);
    let read = |text: &str, arch| {
        let mut case = Case::read(text, arch)?;
        case.flags.overrule(&setup.flags);
        Ok::<_, Fault>(case)
    };
    for line in lines {
        let (request, out) = (serde_json::from_str(&line?)?, &mut io::stdout());
        alarm::set(setup.timeout);
        match request {
            Request::Generate(mix, seeds) => send(out, &harvest(&mut judge, &setup, &mix, &seeds))?,
            Request::Examine(text, arch) => send(out, &read(&text, arch).and_then(|case| judge.examine(&case)))?,
            Request::Pages(text, arch, fault) => {
                send(out, &read(&text, arch).map(|case| pages::render(&case, &text, &fault)).unwrap_or_default())?;
            }
            Request::Judge(text, arch) => {
                send(out, &read(&text, arch).map_or_else(Outcome::Failed, |case| judge.verdict(&case)))?;
            }
        }
        alarm::cancel();
    }
    Ok(())
}

/// The parent's end. It starts this executable with the argument `worker`, and again whenever that dies.
pub struct Worker {
    setup: Setup,
    process: Option<(Child, BufReader<ChildStdout>)>,
    /// The generated cases that the process has been given.
    cases: usize,
}

impl Worker {
    /// A worker that starts with its first request.
    pub fn new(setup: Setup) -> Worker {
        Worker { setup, process: None, cases: 0 }
    }

    /// What it was set up with.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    fn request(&mut self, request: &Request) -> Result<(), Fault> {
        self.try_request(request).map_err(|error| {
            self.stop();
            Fault::new(FaultKind::Usage, "no worker", format!("cannot start a worker process: {error}"))
        })
    }

    fn try_request(&mut self, request: &Request) -> io::Result<()> {
        if self.process.is_none() {
            // In a group of its own, it does not see Ctrl-C, and what it has started can be ended with it.
            let mut command = Command::new(std::env::current_exe()?);
            // The workers fill the cores between them, and a panic is traced only on the thread that judges.
            command.env("RAYON_NUM_THREADS", "1");
            let mut child =
                command.arg("worker").stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn()?;
            send(&mut child.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?, &self.setup)?;
            let replies = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
            self.process = Some((child, replies));
        }
        let requests = self.process.as_ref().and_then(|(child, _)| child.stdin.as_ref());
        send(&mut requests.ok_or(io::ErrorKind::BrokenPipe)?, request)
    }

    /// The next reply, or how the worker died.
    fn reply<T: DeserializeOwned>(&mut self) -> Result<T, Fault> {
        if let Some((_, replies)) = &mut self.process {
            for line in replies.lines().map_while(Result::ok) {
                match serde_json::from_str(&line) {
                    Ok(reply) => return Ok(reply),
                    // Someone is debugging the compiler with `println!`.
                    Err(_) => eprintln!("{line}"),
                }
            }
        }
        let signal = self.stop().and_then(|status| Signal::try_from(status.signal()?).ok());
        Err(if signal == Some(Signal::SIGALRM) {
            Fault::new(FaultKind::Timeout, "timeout", format!("no answer within {} s", self.setup.timeout))
        } else {
            let title = format!("the process died{}", signal.map(|signal| format!(" of {signal}")).unwrap_or_default());
            Fault::new(FaultKind::Crash, &title, &title)
        })
    }

    fn stop(&mut self) -> Option<std::process::ExitStatus> {
        let (mut child, _) = self.process.take()?;
        self.cases = 0;
        _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL);
        child.wait().ok()
    }

    /// Generates and judges a case for each seed, unless one of them ends the process.
    pub fn generate(&mut self, mix: &Mix, seeds: &[(u64, Arch)]) -> Result<Harvest, Fault> {
        if self.cases >= CASES_PER_PROCESS {
            self.stop();
        }
        self.cases += seeds.len();
        self.request(&Request::Generate(mix.clone(), seeds.into()))?;
        self.reply()
    }

    /// Writes the pages of a failing case beside its file, and gives the one to look at. There is none of another
    /// compiler's work, nor of a compilation that hangs or kills its process.
    pub fn save_pages(
        &mut self,
        file: &Path,
        text: &str,
        arch: Arch,
        fault: &Fault,
    ) -> Result<Option<PathBuf>, String> {
        if self.setup.compiler.is_some() || fault.kind == FaultKind::Timeout || !file.is_file() {
            return Ok(None);
        }
        let pages: Result<Pages, _> =
            self.request(&Request::Pages(text.into(), arch, fault.clone())).and_then(|()| self.reply());
        pages::save_beside(file, &pages.unwrap_or_default())
    }

    /// The outcome of each run of a case's file.
    pub fn examine(&mut self, text: &str, arch: Arch) -> Result<Vec<Outcome>, Fault> {
        self.request(&Request::Examine(text.into(), arch))?;
        self.reply()?
    }

    /// The first failure of a case.
    pub fn fault(&mut self, case: &Case) -> Option<Fault> {
        let asked = self.request(&Request::Judge(case.write(), case.module.arch));
        asked.and_then(|()| self.reply()).map_or_else(Some, Outcome::fault)
    }

    /// Reduces a case that fails for as long as `goes_on` says, and traces what is left to a stage.
    pub fn reduce(&mut self, case: Case, fault: Fault, goes_on: impl Fn() -> bool) -> (Case, Fault) {
        let (case, mut fault) =
            crate::reduce::reduce(case, fault, self.setup.limits(), |case| self.fault(case), goes_on);
        let outcomes = (fault.kind == FaultKind::WrongCode).then(|| self.examine(&case.write(), case.module.arch));
        let passes_alone = matches!(&outcomes, Some(Ok(outcomes)) if outcomes.iter().all(|it| *it == Outcome::Agreed));
        if passes_alone {
            fault.report += "\nIt fails only when it is compiled in one module with other programs.";
        }
        let traced = outcomes.and_then(Result::ok).into_iter().flatten().find_map(Outcome::fault);
        (case, traced.unwrap_or(fault))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}
