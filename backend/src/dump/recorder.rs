//! Follows one function through the pipeline and keeps what its dumper asks for.

use cranelift_entity::EntityRef;

use super::listing::{Kind, Line, Listing};
use super::machine::{Code, Lister, frequency};
use super::{Dump, Dumper, Links, STAGES};
use crate::Violation;
use crate::ir::{self, Module, Position, Symbol};
use crate::legalize::Legalizer;
use crate::llvm;
use crate::select::Selector;
use crate::verify::Fault;
use crate::verify_ir::Flaw;

/// The stages that have no walk of their own, each with the stage whose code it shows a side of.
const VIEWS: [(&str, &str); 2] = [("abi", "prepared"), ("constraints", "sched")];

/// What a verifier has found, and how that is reported.
type Complaint<'a, T> = Option<&'a (T, Violation)>;

/// Hands its dump over when it is dropped, so that a failure loses none.
pub struct Recorder<'a> {
    dumper: &'a dyn Dumper,
    module: &'a Module,
    dump: Dump,
    /// The last stage that has run to its end.
    reached: &'static str,
}

impl<'a> Recorder<'a> {
    /// None if no stage of the function is wanted.
    pub fn new(
        dumper: &'a dyn Dumper,
        module: &'a Module,
        symbol: Symbol,
        function: &ir::Function,
    ) -> Option<Recorder<'a>> {
        let data = &module.symbols[symbol];
        STAGES.iter().any(|stage| dumper.wants(&data.name, stage.0)).then_some(())?;
        let mut positions: Vec<_> = function.positions.iter().copied().filter(|&at| at != Position::NONE).collect();
        positions.sort_unstable();
        positions.dedup();
        let dump = Dump {
            symbol,
            name: data.name.clone(),
            arch: module.arch,
            listings: Vec::new(),
            links: Links::default(),
            start: data.position,
            positions,
            remarks: Vec::new(),
        };
        Some(Recorder { dumper, module, dump, reached: "initial" })
    }

    /// Records verified input.
    pub fn initial(&mut self, function: &ir::Function) {
        if self.wants("initial") {
            self.keep("initial", self.list_ir(function, &[], None), None);
        }
    }

    /// Records what the legaliser has made of `input`.
    pub fn legal(&mut self, input: &ir::Function, legalizer: &Legalizer, complaint: Complaint<'_, Flaw>) {
        let links = input.values.keys().filter(|&value| !input[value].op.is_constant());
        let links = links.flat_map(|value| legalizer.parts(value).map(move |part| [value.as_u32(), part.as_u32()]));
        self.dump.links.initial = links.collect();
        let flaw = complaint.map(|complaint| &complaint.0);
        let is_whole = flaw.is_none_or(|flaw| flaw.rule != "ir/reference");
        if self.reach("legal", complaint) && is_whole {
            self.keep(
                "legal",
                self.list_ir(legalizer.function(), legalizer.frequencies(), flaw),
                complaint.map(|it| &it.1),
            );
        }
    }

    /// Records which machine values stand for those of the legal IR.
    pub fn selected(&mut self, legal: &ir::Function, selector: &Selector) {
        let links = legal.values.keys().filter(|&value| !legal[value].op.is_constant());
        let links = links.flat_map(|value| selector.parts(legal, value).map(move |it| [value.as_u32(), it.as_u32()]));
        self.dump.links.legal = links.collect();
    }

    /// Records machine code after a stage and its verifier.
    pub fn machine(&mut self, stage: &'static str, code: Code<'_>, complaint: Complaint<'_, Fault>) {
        let (is_wanted, fault) = (self.reach(stage, complaint), complaint.map(|complaint| &complaint.0));
        if fault.is_some_and(|fault| fault.rule == "code/malformed") {
            return;
        }
        if stage == "spill" {
            self.dump.links.machine = code.homes(true).map(|(vreg, slot)| [vreg.as_u32(), slot.as_u32()]).collect();
        }
        let list = |this: &Self, stage, fault| Lister { code, positions: &this.dump.positions, fault }.list(stage);
        if is_wanted {
            self.keep(stage, list(self, stage, fault), complaint.map(|complaint| &complaint.1));
        }
        for (view, _) in VIEWS.into_iter().filter(|view| view.1 == stage) {
            if self.wants(view) {
                self.keep(view, list(self, view, None), None);
            }
        }
    }

    fn wants(&self, stage: &str) -> bool {
        self.dumper.wants(&self.dump.name, stage)
    }

    /// Notes that a stage has run, and says whether its code is wanted.
    fn reach<T>(&mut self, stage: &'static str, complaint: Complaint<'_, T>) -> bool {
        self.reached = stage;
        self.dump.remarks.extend(complaint.map(|complaint| complaint.1.to_string()));
        self.wants(stage)
    }

    fn keep(&mut self, stage: &'static str, (listing, line): (Listing, usize), violation: Option<&Violation>) {
        let complaint = violation.map(|it| (line, format!("rule `{}` is broken: {}", it.rule, it.detail)));
        self.dump.listings.push(Listing { stage, function: self.dump.name.clone(), complaint, ..listing });
    }

    /// The listing of IR, and the line of the flaw.
    fn list_ir(&self, function: &ir::Function, frequencies: &[f32], flaw: Option<&Flaw>) -> (Listing, usize) {
        let (head, texts) = llvm::list(self.module, &self.module.symbols[self.dump.symbol], function);
        let (mut listing, mut faulty_line) = (Listing::default(), 0);
        listing.lines.push(Line::new(Kind::Heading, head, ""));
        for (block, data) in function.blocks.iter() {
            let note = frequencies.get(block.index()).copied().map(frequency).unwrap_or_default();
            listing.lines.push(Line::new(Kind::Label, format_args!("{block}:"), note));
            listing.edges.extend(data.successors.iter().map(|&next| (block, next)));
            for &value in &data.insts {
                if flaw.is_some_and(|flaw| flaw.value == Some(value)) {
                    faulty_line = listing.lines.len();
                }
                let origin = self.dump.positions.binary_search(&function.position(value)).ok();
                let lines = texts[value.index()].lines().map(|line| line.strip_prefix("  ").unwrap_or(line).into());
                listing.lines.extend(lines.map(|text| Line { text, origin, ..Line::default() }));
            }
        }
        (listing, faulty_line)
    }
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        let dump = &mut self.dump;
        if std::thread::panicking() {
            dump.remark(format!("The compiler panicked in the stage after `{}`.", self.reached));
        }
        dump.listings.sort_by_key(|listing| STAGES.iter().position(|stage| stage.0 == listing.stage));
        let (listings, links) = (std::mem::take(&mut dump.listings), std::mem::take(&mut dump.links));
        self.dumper.receive(Dump { listings, links, ..dump.clone() });
    }
}
