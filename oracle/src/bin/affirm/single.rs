//! The commands on one case: `affirm run`, `gen` and `reduce`.

use std::path::PathBuf;

use affirm_backend::Options;
use affirm_backend::command::complain;
use affirm_backend::ir::Arch;
use affirm_oracle::campaign::replay_command;
use affirm_oracle::case::{self, Case, Flags};
use affirm_oracle::emulate::Emulator;
use affirm_oracle::fault::FaultKind;
use affirm_oracle::fuzz_targets::roundtrip_case;
use affirm_oracle::generate::sweep;
use affirm_oracle::interpret::Interpreter;
use affirm_oracle::invocation::{Invocation, Limits};
use affirm_oracle::judge::Judge;
use affirm_oracle::save::save;
use affirm_oracle::verdict::Verdict;
use affirm_oracle::worker::Worker;

use crate::{Programs, Source, Status, Subject, default_fuel, read_bytes, say};

#[derive(clap::Args)]
pub struct Run {
    /// LLVM IR
    #[arg(value_name = "FILE.ll")]
    file: PathBuf,

    /// The function's arguments: -5, 0xff, 1.5, nan, null, arena+16, {1,2}
    #[arg(value_name = "ARGS", allow_negative_numbers = true)]
    arguments: Vec<String>,

    /// The function to run [default: that of the first `run` comment, or `main`, or the only visible one]
    #[arg(long, value_name = "F")]
    function: Option<String>,

    /// Compile for this target and emulate it [default: interpret]
    #[arg(long, value_name = "T", ignore_case = true)]
    target: Option<Arch>,

    /// Stop after this many IR instructions [default: 1000000, or 2000000000 for `main`]
    #[arg(long, value_name = "N")]
    fuel: Option<u64>,

    #[command(flatten)]
    options: Options,
}

impl Run {
    pub fn run(self, flags: &Flags) -> Result<Status, String> {
        let source = Source::read(&self.file)?;
        let arch = case::targets(&source.text, self.target.as_slice()).map_err(|error| source.explain(error))?[0];
        let mut case = Case::read(&source.text, arch).map_err(|error| source.explain(error))?;
        case.flags.overrule(flags);
        case.runs = vec![self.invocation(&case)?.into()];
        let invocation = &case.runs[0].invocation;
        let limits = Limits { fuel: self.fuel.unwrap_or(default_fuel(case.runs_main())), ..Limits::default() };
        let observation = if self.target.is_none() {
            Interpreter::loaded(&case.module, limits).run(invocation).map_err(Verdict::Inconclusive)
        } else {
            match Judge::default().compile(&case) {
                Ok(object) => Emulator::new(arch).run(&case.module, &object, invocation, limits),
                Err(fault) => {
                    complain(format_args!("error: {fault}"));
                    return Ok(if fault.is_users() { Status::Usage } else { Status::Fault });
                }
            }
        };
        Ok(match observation {
            Ok(observation) => {
                say(observation.to_string().trim_end());
                Status::Fine
            }
            Err(verdict) => {
                complain(&verdict);
                if matches!(verdict, Verdict::Failed(_)) { Status::Fault } else { Status::NothingCompared }
            }
        })
    }

    fn invocation(&self, case: &Case) -> Result<Invocation, String> {
        let name = |run: &case::Run| case.module.symbols[run.invocation.function].name.as_str();
        let function = match (&self.function, &case.runs[..]) {
            (Some(function), _) => function.as_str(),
            (None, [first, rest @ ..]) if case.states_runs || rest.iter().all(|run| name(run) == name(first)) => {
                name(first)
            }
            (None, _) => return Err("say which function to run, with --function".into()),
        };
        let stated =
            case.runs.iter().find(|run| name(run) == function).filter(|_| case.states_runs || case.runs_main());
        match stated.filter(|_| self.arguments.is_empty()) {
            Some(run) => Ok(run.invocation.clone()),
            None => case.invocation(function, &self.arguments.iter().map(String::as_str).collect::<Vec<_>>()),
        }
    }
}

#[derive(clap::Args)]
pub struct Gen {
    /// A case's seed, as a campaign reports it
    #[arg(long, value_name = "N", required_unless_present = "artifact")]
    seed: Option<u64>,

    /// An input of `cargo fuzz run ra_roundtrip`, in place of a seed
    #[arg(long, value_name = "FILE", conflicts_with_all = ["seed", "target", "profiles", "avoided"])]
    artifact: Option<PathBuf>,

    /// The target to lay the program out for
    #[arg(long, value_name = "T", ignore_case = true, default_value = "arm")]
    target: Arch,

    #[command(flatten)]
    programs: Programs,

    /// Print the case of `fuzz --sweep` whose number is the seed
    #[arg(long, conflicts_with_all = ["artifact", "profiles"])]
    sweep: bool,

    #[command(flatten)]
    options: Options,
}

impl Gen {
    pub fn run(self, flags: &Flags) -> Result<Status, String> {
        let mix = self.programs.mix(Some(flags.clone()), self.sweep);
        if self.sweep && self.seed >= Some(sweep::count()) {
            return Err(format!("the cases of the sweep are numbered from 0 to {}", sweep::count() - 1));
        }
        let mut case = match &self.artifact {
            Some(path) => roundtrip_case(&read_bytes(path)?),
            None => mix.case(self.seed.unwrap_or_default(), self.target),
        };
        case.flags.overrule(flags);
        case.expect_interpreted(Limits::default());
        say(case.write().trim_end());
        Ok(Status::Fine)
    }
}

#[derive(clap::Args)]
pub struct Reduce {
    /// A case on which `affirm check` fails
    #[arg(value_name = "FILE.ll")]
    file: PathBuf,

    /// Where to write the reduced case [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// The target, for a file without a triple [default: the first on which it fails]
    #[arg(long, value_name = "T", ignore_case = true)]
    target: Option<Arch>,

    #[command(flatten)]
    subject: Subject,
}

impl Reduce {
    pub fn run(self, flags: &Flags) -> Result<Status, String> {
        let source = Source::read(&self.file)?;
        for arch in case::targets(&source.text, self.target.as_slice()).map_err(|error| source.explain(error))? {
            let mut case = Case::read(&source.text, arch).map_err(|error| source.explain(error))?;
            // The options move into the case, so that they shrink with it.
            let mut setup = self.subject.setup(flags, case.runs_main())?;
            let commands = setup.flags.take_commands();
            case.flags.overrule(&std::mem::replace(&mut setup.flags, commands));
            case.runs.iter_mut().for_each(|run| run.expected = None);
            let mut worker = Worker::new(setup.clone());
            let Some(fault) = worker.fault(&case) else { continue };
            if fault.kind == FaultKind::Usage {
                return Err(fault.to_string());
            }
            let before = case.size();
            let (case, fault) = worker.reduce(case, fault, || true);
            let text = fault.heading() + &case.write();
            complain(format_args!("{fault}\nreduced from {before} to {} instructions on {arch}", case.size()));
            match self.output.filter(|path| path.as_os_str() != "-") {
                Some(path) => {
                    save(&path, &text)?;
                    if let Some(page) = worker.save_pages(&path, &text, arch, &fault)? {
                        complain(format_args!("page:   {}", page.display()));
                    }
                    complain(format_args!("replay: {}", replay_command(&path, &setup, &fault)));
                }
                None => say(text.trim_end()),
            }
            return Ok(Status::Fine);
        }
        Err(format!("{} does not fail, so there is nothing to reduce", self.file.display()))
    }
}
