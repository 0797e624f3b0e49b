//! The stages of one function's compilation, and the loop that runs them.

use std::cell::Cell;

use crate::debug::{Annotator, Imbalance, Placed};
use crate::dump::{self, Recorder};
use crate::emit::{Code, Names};
use crate::finish::{self, Finisher};
use crate::frame::Framer;
use crate::ir::{self, Module, Symbol};
use crate::legalize::Legalizer;
use crate::machine::{self, InstId, Opcode, SlotKind, pressure};
use crate::regalloc::{self, Allocate, Allocator, Palette, Task};
use crate::schedule::{Scheduler, stall_cycles};
use crate::select::Selector;
use crate::statistics::Statistics;
use crate::timing::Clock;
use crate::verify::{Fault, Verifier};
use crate::verify_ir;
use crate::{Compiler, Error, Observer, Verify, Violation};

/// The most bytes of locals in one frame.
const MAX_LOCALS: u64 = 1 << 30;

/// A stage that works on machine code.
struct Stage {
    /// What dumps, observers and violations call the code that it leaves.
    name: &'static str,
    run: fn(&mut Job<'_>) -> Result<(), Error>,
    verify: fn(&mut Job<'_>) -> Result<(), Fault>,
    /// Takes the statistics that the pass does not keep by itself. It runs only when they are asked for.
    measure: fn(&mut Job<'_>),
    /// What timing calls the verifier.
    verifier: &'static str,
}

const STAGES: [Stage; 6] = [
    Stage {
        name: "prepared",
        run: |job| job.select(),
        verify: |Job { compiler, tools, .. }| {
            let outcome = tools.verifier.ssa(compiler.isa(), &tools.function, tools.ir_verifier.flow());
            tools.verifier.remember(&tools.function);
            outcome
        },
        measure: |job| job.statistics.instructions_prepared = job.instructions(),
        verifier: "verify/prepared",
    },
    Stage {
        name: "sched",
        run: |Job { compiler, tools, .. }| {
            tools.scheduler.run(compiler.isa(), &mut tools.function, &compiler.options, compiler.selector);
            Ok(())
        },
        verify: |Job { compiler, tools, .. }| tools.verifier.schedule(compiler.isa(), &tools.function),
        measure: |Job { compiler, tools, statistics, .. }| {
            let ranges = pressure::live_ranges(&tools.function);
            let peak = pressure::peak(&pressure::at_each_point(compiler.isa(), &tools.function, &ranges));
            [statistics.peak_words, statistics.peak_singles, statistics.peak_doubles] = peak.map(u64::from);
        },
        verifier: "verify/sched",
    },
    Stage {
        name: "spill",
        run: |job| if job.outside().is_some() { Ok(()) } else { job.allocate(Allocator::spill) },
        verify: |job| {
            if job.outside().is_some() {
                return Ok(());
            }
            let (isa, allowed) = (job.compiler.isa(), job.palette().allowed());
            job.tools.verifier.pressure(isa, allowed, &job.tools.function, job.tools.allocator.ranges())
        },
        measure: |_| {},
        verifier: "verify/spill",
    },
    Stage {
        name: "regalloc",
        run: |job| match job.outside() {
            Some(allocator) => job.allocate_outside(allocator),
            None => job.allocate(Allocator::colour),
        },
        // The next stage's verifier proves all of this again, so this one only serves to name the stage at fault.
        verify: |job| match job.names_allocation() {
            true => job.tools.verifier.allocation(job.compiler.isa(), job.palette().allowed(), &job.tools.function),
            false => Ok(()),
        },
        measure: |job| {
            let slots = job.tools.function.slots.values();
            job.statistics.slots = slots.filter(|slot| slot.kind == SlotKind::Spill).count() as u64;
            job.statistics.instructions_regalloc = job.instructions();
        },
        verifier: "verify/regalloc",
    },
    Stage {
        name: "frame",
        run: |job| {
            job.tools.framer.run(
                job.compiler.isa(),
                job.palette().allowed(),
                &mut job.tools.function,
                &mut job.statistics,
            );
            Ok(())
        },
        verify: |job| job.tools.verifier.frame(job.compiler.isa(), job.palette().allowed(), &job.tools.function),
        measure: |job| job.statistics.instructions_frame = job.instructions(),
        verifier: "verify/frame",
    },
    Stage {
        name: "final",
        run: |job| {
            let (allowed, Job { compiler, tools, statistics, clock, .. }) = (job.palette().allowed(), job);
            tools.finisher.run(compiler.target, allowed, &mut tools.function, compiler.polishes, statistics, clock);
            Ok(())
        },
        verify: |Job { compiler, tools, .. }| {
            tools.verifier.finished(compiler.target, &tools.function, tools.finisher.block_offsets())
        },
        measure: |job| {
            job.statistics.instructions_final = job.instructions();
            job.statistics.stall_cycles = stall_cycles(job.compiler.isa(), &job.tools.function).round() as u64;
        },
        verifier: "verify/final",
    },
];

/// The passes with their buffers, which each thread keeps from one function to the next.
#[derive(Default)]
pub struct Tools {
    ir_verifier: verify_ir::Verifier,
    pub legalizer: Legalizer,
    selector: Selector,
    scheduler: Scheduler,
    allocator: Allocator,
    framer: Framer,
    pub finisher: Finisher,
    verifier: Verifier,
    annotator: Annotator,
    pub function: machine::Function,
    /// Where each instruction of the encoded function ends.
    pub ends: Vec<u32>,
}

/// The compilation of one function.
pub struct Job<'a> {
    compiler: &'a Compiler<'a>,
    module: &'a Module,
    symbol: Symbol,
    name: &'a str,
    input: &'a ir::Function,
    pub tools: Box<Tools>,
    pub statistics: Statistics,
    pub clock: Clock,
    recorder: Option<Recorder<'a>>,
    /// Whether the function has failed once, and is compiled again to find the stage at fault.
    is_retry: bool,
    pub warnings: Vec<Violation>,
}

thread_local! {
    static TOOLS: Cell<Option<Box<Tools>>> = const { Cell::new(None) };
}

impl<'a> Job<'a> {
    /// Runs `work` on a job for a defined function. The thread keeps its tools only if that succeeds, so that no pass
    /// ever sees buffers that another has left half filled.
    pub fn with<T>(
        compiler: &'a Compiler<'a>,
        module: &'a Module,
        (symbol, input): (Symbol, &'a ir::Function),
        clock: Clock,
        work: impl FnOnce(&mut Job<'a>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let data = &module.symbols[symbol];
        let tools = TOOLS.take().unwrap_or_default();
        let mut job = Job {
            compiler,
            module,
            symbol,
            name: &data.name,
            input,
            tools,
            statistics: Statistics::default(),
            clock,
            is_retry: false,
            recorder: compiler.dumper.and_then(|dumper| Recorder::new(dumper, module, symbol, input)),
            warnings: Vec::new(),
        };
        let result = work(&mut job)?;
        TOOLS.set(Some(job.tools));
        Ok(result)
    }

    fn palette(&self) -> &'a Palette {
        self.compiler.palette(self.tools.function.features, self.tools.function.frame.has_frame_pointer)
    }

    /// Checks the input and legalises it.
    pub fn legalize(&mut self) -> Result<(), Error> {
        let (tools, input) = (&mut *self.tools, self.input);
        let refusal = |flaw: verify_ir::Flaw| flaw.refusal(input, &self.module.symbols[self.symbol]);
        tools.ir_verifier.run(input, self.module).map_err(refusal)?;
        self.clock.lap("read");
        self.recorder.iter_mut().for_each(|recorder| recorder.initial(input));
        let mut native = self.compiler.target.native(input.attributes.features);
        native.vectors.take_if(|_| !self.compiler.palette(input.attributes.features, false).holds_vectors());
        let legal = tools.legalizer.run(self.module, input, tools.ir_verifier.flow(), &native);
        self.clock.lap("legal");
        if self.compiler.is_measured {
            let size = |function: &ir::Function| function.blocks.values().map(|block| block.insts.len() as u64).sum();
            (self.statistics.instructions_initial, self.statistics.instructions_legal) = (size(input), size(legal));
        }
        let is_verified = self.compiler.verify() != Verify::Off;
        let flaw = is_verified.then(|| tools.ir_verifier.run(legal, self.module).err()).flatten();
        let complaint = flaw.map(|flaw| {
            let legal = self.tools.legalizer.function();
            let instruction = flaw
                .value
                .map_or_else(|| "the function".into(), |value| format!("{value}: {:?}", legal.values.get(value)));
            let violation = self.violation("legal", flaw.rule, instruction, &flaw.detail);
            (flaw, violation)
        });
        self.clock.lap("verify/legal");
        if let Some(recorder) = &mut self.recorder {
            recorder.legal(input, &self.tools.legalizer, complaint.as_ref());
            self.clock.lap("inspect");
        }
        complaint.map_or(Ok(()), |(_, violation)| self.report(violation))
    }

    fn select(&mut self) -> Result<(), Error> {
        let (Tools { legalizer, selector, function, .. }, attributes) = (&mut *self.tools, self.input.attributes);
        function.reset(legalizer.frequencies());
        (function.features, function.relocation) = (attributes.features, self.compiler.options.relocation(self.module));
        function.frame.has_frame_pointer = attributes.frame_pointer || self.compiler.options.frame_pointer;
        selector.run(self.compiler.target, self.module, legalizer.function(), function)?;
        self.recorder.iter_mut().for_each(|recorder| recorder.selected(legalizer.function(), selector));
        // Registers that are set aside for vectors serve other values in a function that has none.
        let vector = self.compiler.isa().classes.vector;
        function.features.neon =
            function.features.neon && function.vregs.values().any(|data| Some(data.class) == vector);
        let locals =
            function.slots.values().map(|slot| u64::from(slot.extent.size) + u64::from(slot.extent.align.bytes()));
        if locals.sum::<u64>() > MAX_LOCALS {
            let position = self.input.position(self.input[ir::Block::ENTRY].insts[0]);
            return Err(Error::input(
                position,
                format!("the frame of `{}` is larger than the limit of 1 GiB", self.name),
            ));
        }
        Ok(())
    }

    /// Runs a half of the built-in allocator.
    fn allocate(
        &mut self,
        half: impl FnOnce(&mut Allocator, regalloc::Context<'_>, &mut machine::Function) -> Result<(), String>,
    ) -> Result<(), Error> {
        let (Compiler { target, strategy, .. }, palette) = (self.compiler, self.palette());
        let (statistics, clock) = (&mut self.statistics, &mut self.clock);
        let context = regalloc::Context {
            target: *target,
            palette,
            strategy,
            known: &self.tools.ir_verifier.flow().cfg,
            statistics,
            clock,
        };
        let outcome = half(&mut self.tools.allocator, context, &mut self.tools.function);
        outcome.map_err(|failure| Error::Usage(format!("in function `{}`, {failure}", self.name)))
    }

    fn outside(&self) -> Option<&'a dyn Allocate> {
        self.compiler.strategy.outside(&self.tools.function)
    }

    fn allocate_outside(&mut self, allocator: &dyn Allocate) -> Result<(), Error> {
        let (name, target) = (self.name, self.compiler.target);
        let answer = allocator.allocate(Task { name, function: &self.tools.function, target, palette: self.palette() });
        self.clock.lap("regalloc/outside");
        let outcome = answer.and_then(|answer| answer.apply(target, &mut self.tools.function, &mut self.statistics));
        outcome.map_err(|failure| Error::Allocator(format!("in function `{name}`, {failure}")))
    }

    /// Takes the function through every stage.
    pub fn compile(&mut self) -> Result<(), Error> {
        match self.run_stages() {
            Err(Error::Violation(violation)) if violation.stage == "frame" && !self.names_allocation() => {
                (self.is_retry, *self.tools) = (true, Tools::default());
                self.run_stages().and(Err(Error::Violation(violation)))
            }
            outcome => outcome,
        }
    }

    /// Whether allocation is verified by itself, and not only together with the frame.
    fn names_allocation(&self) -> bool {
        self.is_retry || self.observer("regalloc").is_some() || self.recorder.is_some() || self.outside().is_some()
    }

    fn observer(&self, stage: &str) -> Option<&'a dyn Observer> {
        self.compiler.observer.filter(|observer| observer.observes(stage))
    }

    fn run_stages(&mut self) -> Result<(), Error> {
        self.legalize()?;
        for stage in &STAGES {
            (stage.run)(self)?;
            self.clock.lap(stage.name);
            if let Some(observer) = self.observer(stage.name) {
                observer.observe(stage.name, self.name, self.compiler.isa(), &mut self.tools.function);
            }
            let fault = (self.compiler.verify() != Verify::Off).then(|| (stage.verify)(self).err()).flatten();
            self.clock.lap(stage.verifier);
            if fault.is_some() || self.recorder.is_some() || self.compiler.is_measured {
                self.inspect(stage, fault)?;
            }
        }
        if self.recorder.take().is_some() {
            self.clock.lap("inspect");
        }
        Ok(())
    }

    /// Dumps and measures what a stage has left, and reports its verifier's fault.
    #[cold]
    fn inspect(&mut self, stage: &Stage, fault: Option<Fault>) -> Result<(), Error> {
        let complaint = fault.map(|fault| {
            let place = fault.block.map_or_else(|| "the function".into(), |block| block.to_string());
            let instruction = fault.inst.map_or(place, |inst| self.display(inst));
            let violation = self.violation(stage.name, fault.rule, instruction, &fault.detail);
            (fault, violation)
        });
        let code = dump::Code {
            target: self.compiler.target,
            allowed: self.palette().allowed(),
            function: &self.tools.function,
            names: Names::new(self.module, self.symbol),
            ranges: self.outside().is_none().then(|| self.tools.allocator.ranges()),
            block_offsets: self.tools.finisher.block_offsets(),
        };
        self.recorder.iter_mut().for_each(|recorder| recorder.machine(stage.name, code, complaint.as_ref()));
        match complaint {
            Some((_, violation)) => self.report(violation)?,
            None if self.compiler.is_measured => (stage.measure)(self),
            None => {}
        }
        self.clock.lap("inspect");
        Ok(())
    }

    /// Encodes the finished function, and adds to its data what unwinders and debuggers need.
    pub fn encode(&mut self) -> Result<Code, Error> {
        let (Compiler { target, options, .. }, source) = (self.compiler, self.input.source.as_deref());
        if source.is_some_and(|source| !source.is_consistent(&self.module.sources)) {
            let message = format!("the source of `{}` names a file or an inlined call that does not exist", self.name);
            return Err(Error::input(ir::Position::NONE, message));
        }
        let Tools { function, finisher, annotator, ends, .. } = &mut *self.tools;
        let block_offsets = finisher.block_offsets();
        let code = match finish::encode(*target, function, block_offsets, ends) {
            Ok(code) => code,
            Err(inst) => return Err(self.unencodable(inst)),
        };
        self.statistics.code_bytes = code.bytes.len() as u64;
        self.clock.lap("emit/functions");
        let placed = Placed { function, block_offsets, ends, size: code.offset() };
        let (annotations, imbalance) = annotator.run(*target, placed, source, !options.no_unwind_tables);
        function.data.annotations = annotations;
        self.clock.lap("emit/unwind-and-lines");
        if let Some(Imbalance { block, detail }) = imbalance.filter(|_| options.verify != Verify::Off) {
            self.report(self.violation("final", "final/stack-pointer", block.to_string(), detail))?;
        }
        Ok(code)
    }

    /// How many machine instructions there are, without those that only mark a place.
    fn instructions(&self) -> u64 {
        let function = &self.tools.function;
        let marks = [Opcode::ENTRY, Opcode::PHIS, Opcode::BARRIER, Opcode::UNREACHABLE];
        let insts = function.layout.iter().flat_map(|&block| &function.code[block]);
        insts.filter(|&&inst| !marks.contains(&function[inst].opcode)).count() as u64
    }

    fn display(&self, inst: InstId) -> String {
        let names = Names::new(self.module, self.symbol);
        self.tools.function.display_named(self.compiler.isa(), Some(names), inst).to_string()
    }

    fn violation(&self, stage: &'static str, rule: &'static str, instruction: String, detail: &str) -> Violation {
        Violation { function: self.name.into(), stage, rule, instruction, detail: detail.into() }
    }

    fn report(&mut self, violation: Violation) -> Result<(), Error> {
        if self.compiler.verify() == Verify::Assert {
            return Err(Error::Violation(Box::new(violation)));
        }
        self.warnings.push(violation);
        Ok(())
    }

    /// The error for an instruction that has no encoding, which no setting can let pass.
    pub fn unencodable(&self, inst: InstId) -> Error {
        let detail =
            "an operand is of the wrong kind or out of range, or the encoding has another size than was laid out";
        Error::Violation(Box::new(self.violation("final", "final/encoding", self.display(inst), detail)))
    }
}
