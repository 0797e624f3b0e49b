//! A judge in a process of its own, so that a crash or a hang costs one case and no more.
//!
//! Parent and worker exchange lines of JSON. The worker sets an alarm before each case: a hang kills it.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, Command, Stdio};

use affirm_backend::ir::Arch;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, alarm};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::case::{Case, Flags};
use crate::generate::{self, Mix};
use crate::invocation::Limits;
use crate::judge::{Fault, FaultKind, Judge, Outcome};

/// A compiler that loops while it allocates must not take the machine with it.
const MEMORY_LIMIT: u64 = 3 << 30;

/// What a worker needs to know for all its cases.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// Another compiler's command line, with `{in}` and `{out}`.
    pub compiler: Option<String>,
    /// Compile options that overrule those of each case.
    pub flags: Flags,
    /// The most seconds that one case may take.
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
    /// Answered by one [`Reply`] for each seed.
    Generate(Mix, Vec<(u64, Arch)>),
    /// Answered as [`Judge::examine`] does.
    Examine(String, Arch),
}

/// What came of a generated case, and its size.
pub type Reply = (Outcome, usize);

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
    let mut judge = Judge::new(setup.compiler.clone(), setup.limits());
    for line in lines {
        match serde_json::from_str(&line?)? {
            Request::Generate(mix, seeds) => {
                for (seed, arch) in seeds {
                    alarm::set(setup.timeout);
                    let case = generate::case(&generate::seeded_bytes(seed), arch, &mix);
                    send(&mut io::stdout(), &(judge.verdict(&case), case.size()))?;
                }
            }
            Request::Examine(text, arch) => {
                alarm::set(setup.timeout);
                let outcomes = Case::read(&text, arch).map_err(Fault::from).and_then(|mut case| {
                    case.flags.overrule(&setup.flags);
                    judge.examine(&case)
                });
                send(&mut io::stdout(), &outcomes)?;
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
}

impl Worker {
    /// A worker that starts with its first request.
    pub fn new(setup: Setup) -> Worker {
        Worker { setup, process: None }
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
        _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL);
        child.wait().ok()
    }

    /// Generates and judges a case for each seed, for as long as `receive` asks for more.
    pub fn generate(&mut self, mix: &Mix, seeds: &[(u64, Arch)], mut receive: impl FnMut(usize, Reply) -> bool) {
        let mut is_asked = false;
        for (index, &(seed, arch)) in seeds.iter().enumerate() {
            let asked =
                if is_asked { Ok(()) } else { self.request(&Request::Generate(mix.clone(), seeds[index..].into())) };
            let reply = asked.and_then(|()| self.reply());
            is_asked = reply.is_ok();
            let size = || crate::case::size(&generate::program(&generate::seeded_bytes(seed), arch, &mix.profiles));
            if !receive(index, reply.unwrap_or_else(|fault| (Outcome::Failed(fault), size()))) {
                self.stop();
                return;
            }
        }
    }

    /// The outcome of each run of a case's file.
    pub fn examine(&mut self, text: &str, arch: Arch) -> Result<Vec<Outcome>, Fault> {
        self.request(&Request::Examine(text.into(), arch))?;
        self.reply()?
    }

    /// The first failure of a case's file.
    pub fn fault(&mut self, text: &str, arch: Arch) -> Option<Fault> {
        self.examine(text, arch).map_or_else(Some, |outcomes| outcomes.into_iter().find_map(Outcome::fault))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}
