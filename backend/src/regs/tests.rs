//! Laws of random banks against a model that knows only bits, and the behaviour of register lists.

use std::collections::BTreeSet;

use quickcheck::{Arbitrary, Gen, QuickCheck};

use super::*;
use crate::ir::Type;

/// A random declaration. Each register is made of registers with greater numbers, so parts are declared last.
#[derive(Clone, Debug)]
struct Model {
    parts: Vec<Vec<Reg>>,
    covered: Vec<bool>,
    aliases: Vec<(Reg, Reg)>,
    classes: Vec<Vec<Reg>>,
    chosen: Vec<Reg>,
    excluded: Vec<Reg>,
}

impl Arbitrary for Model {
    fn arbitrary(g: &mut Gen) -> Model {
        let count = 1 + u8::arbitrary(g) % 16;
        let some = |g: &mut Gen, from: u8, one_in: u8| -> Vec<Reg> {
            (from..count).filter(|_| u8::arbitrary(g) % one_in == 1).map(Reg).collect()
        };
        let parts: Vec<Vec<Reg>> = (0..count).map(|reg| some(g, reg + 1, 5).into_iter().take(3).collect()).collect();
        Model {
            covered: parts.iter().map(|parts| !parts.is_empty() && bool::arbitrary(g)).collect(),
            parts,
            aliases: some(g, 0, 6).into_iter().map(|reg| (reg, Reg(u8::arbitrary(g) % count))).collect(),
            classes: (2..5).map(|one_in| some(g, 0, one_in)).chain([(0..count).map(Reg).collect()]).collect(),
            chosen: some(g, 0, 3),
            excluded: some(g, 0, 8),
        }
    }
}

impl Model {
    fn bank(&self) -> Bank {
        let mut bank = Bank::builder();
        for reg in bank.numbered("r", 0..self.parts.len() as u8) {
            let parts: Vec<_> = ["a", "b", "c"].into_iter().zip(self.parts[reg.index()].iter().copied()).collect();
            if self.covered[reg.index()] { bank.made_of(reg, &parts) } else { bank.extends(reg, &parts) }
        }
        self.aliases.iter().for_each(|&(a, b)| bank.alias(a, b));
        for (name, members) in ["w", "x", "y", "z"].into_iter().zip(&self.classes) {
            bank.class(name, &[Type::I32], members.clone());
        }
        bank.build().unwrap()
    }

    /// The register and all that is inside it, in pre-order with repeats.
    fn tree(&self, reg: Reg) -> Vec<Reg> {
        std::iter::once(reg).chain(self.parts[reg.index()].iter().flat_map(|&part| self.tree(part))).collect()
    }

    /// The registers inside `reg` that have bits of their own.
    fn bits(&self, reg: Reg) -> BTreeSet<Reg> {
        self.tree(reg).into_iter().filter(|reg| !self.covered[reg.index()]).collect()
    }

    fn overlap(&self, a: Reg, b: Reg) -> bool {
        let touches = |reg, &(x, y): &(Reg, Reg)| self.tree(reg).iter().any(|&inside| inside == x || inside == y);
        !self.bits(a).is_disjoint(&self.bits(b)) || self.aliases.iter().any(|pair| touches(a, pair) && touches(b, pair))
    }
}

fn holds(law: fn(Model)) {
    QuickCheck::new().rng(Gen::from_size_and_seed(100, 1)).tests(500).quickcheck(law);
}

#[test]
fn registers_overlap_exactly_when_they_share_bits_or_an_alias() {
    holds(|model| {
        let bank = model.bank();
        for (a, b) in bank.regs().flat_map(|a| bank.regs().map(move |b| (a, b))) {
            assert_eq!(bank.overlap(a, b), model.overlap(a, b), "{a:?} and {b:?}");
        }
    });
}

#[test]
fn sub_registers_come_in_pre_order_and_each_has_an_index() {
    holds(|model| {
        let bank = model.bank();
        for reg in bank.regs() {
            let mut seen = BTreeSet::new();
            let inside: Vec<Reg> = model.tree(reg).into_iter().skip(1).filter(|&sub| seen.insert(sub)).collect();
            assert_eq!(bank.sub_registers(reg), inside);
            let indexed = bank.indexed_sub_registers(reg).filter_map(|(index, _)| bank.sub_register(reg, index));
            assert_eq!(indexed.collect::<BTreeSet<Reg>>(), seen);
            let outside: Vec<Reg> = bank.regs().filter(|&outer| model.tree(outer)[1..].contains(&reg)).collect();
            assert_eq!(bank.super_registers(reg), outside);
        }
    });
}

#[test]
fn a_register_is_preserved_exactly_when_all_its_bits_are() {
    holds(|model| {
        let bank = model.bank();
        let kept: BTreeSet<Reg> = model.chosen.iter().flat_map(|&reg| model.bits(reg)).collect();
        for reg in bank.regs() {
            assert_eq!(bank.covered(&model.chosen).contains(bank.units(reg)), model.bits(reg).is_subset(&kept));
        }
    });
}

#[test]
fn lists_allow_what_is_named_and_overlaps_nothing_excluded() {
    holds(|model| {
        let bank = model.bank();
        let names = |regs: &[Reg]| regs.iter().map(|&reg| bank.name(reg).to_owned()).collect::<Vec<_>>();
        let allowed = Allowed::new(&bank, &names(&model.chosen), &names(&model.excluded)).unwrap();
        for (class, members) in bank.classes().zip(&model.classes) {
            let shrinks = |wide: &&Vec<Reg>| {
                members.iter().all(|reg| wide.contains(reg)) && model.chosen.iter().any(|reg| wide.contains(reg))
            };
            let is_named = |reg: &Reg| model.chosen.contains(reg) || !model.classes.iter().any(|wide| shrinks(&wide));
            let is_free = |&reg: &Reg| model.excluded.iter().all(|&excluded| !model.overlap(reg, excluded));
            let expected: Vec<Reg> = members.iter().copied().filter(is_named).filter(is_free).collect();
            assert_eq!(allowed.order(class), expected);
            assert_eq!(allowed.units(class), bank.units_of(&expected));
            assert!(bank.regs().all(|reg| allowed.contains(class, reg) == expected.contains(&reg)));
        }
    });
}

const CORE: Class = Class(0);
const LOW: Class = Class(1);
const SINGLE: Class = Class(2);
const DOUBLE: Class = Class(3);

/// `r0` to `r3` with a pair, and `q0` over `d0`, `d1` and `s0` to `s3`.
fn example() -> BankBuilder {
    let mut bank = Bank::builder();
    let [r, s, d] = [("r", 4), ("s", 4), ("d", 2)].map(|(prefix, count)| bank.numbered(prefix, 0..count));
    let [q0, pair] = ["q0", "pair"].map(|name| bank.register(name));
    bank.other_name(r[3], "fp");
    bank.made_of(pair, &[("even", r[0]), ("odd", r[1])]);
    bank.made_of(q0, &[("dsub_0", d[0]), ("dsub_1", d[1])]);
    for (&double, halves) in d.iter().zip(s.chunks(2)) {
        bank.made_of(double, &[("ssub_0", halves[0]), ("ssub_1", halves[1])]);
    }
    bank.compose("dsub_1", "ssub_0", "ssub_2");
    bank.class("core", &[Type::I32], r.clone()).alternative_order([r[2], r[0]]);
    bank.class("low", &[Type::I8], [r[0], r[1]]);
    bank.class("single", &[Type::F32], s);
    bank.class("double", &[Type::F64], d).sub_register_class("ssub_0", SINGLE);
    bank
}

fn allow(reg_use: &str, reg_exclude: &str) -> Result<Allowed, String> {
    Allowed::new(&example().build().unwrap(), &[reg_use.into()], &[reg_exclude.into()]).map_err(|e| e.to_string())
}

fn orders(allowed: &Allowed) -> [String; 4] {
    let bank = example().build().unwrap();
    [CORE, LOW, SINGLE, DOUBLE].map(|class| allowed.order(class).iter().map(|&reg| bank.name(reg)).collect())
}

#[test]
fn indices_are_inherited_then_composed_then_inferred() {
    let bank = example().build().unwrap();
    let at = |index| bank.sub_register(bank.find("q0").unwrap(), index).map(|sub| bank.name(sub));
    assert_eq!(["ssub_1", "ssub_2", "dsub_1.ssub_1", "even"].map(at), [Some("s1"), Some("s2"), Some("s3"), None]);
}

#[test]
fn each_flaw_of_a_declaration_is_refused_by_name() {
    let refusal = |flaw: fn(&mut BankBuilder)| {
        let mut bank = example();
        flaw(&mut bank);
        bank.build().unwrap_err().to_string()
    };
    assert_eq!(refusal(|b| b.extends(Reg(8), &[("ssub_0", Reg(0))])), "register `d0` uses the index `ssub_0` twice");
    assert_eq!(
        refusal(|b| b.compose("dsub_2", "ssub_0", "ssub_4")),
        "the composition `ssub_4` goes through the index `dsub_2`, which no register has"
    );
    assert_eq!(
        refusal(|b| _ = b.class("c", &[Type::I32], [Reg(0)]).alternative_order([Reg(1)])),
        "an alternative order of class `c` lists `r1`, which is not a member"
    );
    assert_eq!(refusal(|b| _ = b.class("c", &[], [Reg(0)])), "class `c` has no type");
    assert_eq!(
        refusal(|b| _ = b.class("c", &[Type::I64], []).sub_register_class("odd", CORE).sub_register_class("odd", LOW)),
        "class `c` states the class of its index `odd` twice"
    );
    assert_eq!(
        refusal(|b| _ = b.class("c", &[Type::F64], [Reg(8)]).sub_register_class("ssub_0", CORE)),
        "in class `c`, the `ssub_0` of `d0` is not in the class stated for that index"
    );
    assert_eq!(refusal(|b| _ = b.class("c", &[Type::I32], [Reg(0); 2])), "an order of class `c` lists `r0` twice");
    assert_eq!(refusal(|b| _ = b.register("FP")), "the name `fp` is declared twice");
    assert_eq!(refusal(|b| b.extends(Reg(0), &[("all", Reg(11))])), "the sub-registers of `r0` form a cycle");
    assert_eq!(refusal(|b| b.alias(Reg(0), Reg(99))), "register number 99 is not declared");
    assert_eq!(refusal(|b| _ = b.numbered("x", 0..121)), "a bank has at most 128 units");
    assert_eq!(refusal(|b| _ = b.numbered("x", 0..245)), "a bank has at most 256 registers");
}

#[test]
fn a_qualified_name_shrinks_its_class_and_those_within_it() {
    assert_eq!(orders(&allow("low:r1", "").unwrap()), ["r0r1r2r3", "r1", "s0s1s2s3", "d0d1"]);
    assert_eq!(orders(&allow("core:r2,core:r0", "").unwrap()), ["r0r2", "r0", "s0s1s2s3", "d0d1"]);
}

#[test]
fn exclusion_wins_and_removes_all_that_overlaps() {
    assert_eq!(orders(&allow("r0,r2", "r0:r1,s2").unwrap()), ["r2", "", "s0s1s3", "d0"]);
}

#[test]
fn case_spacing_sigils_and_empty_items_change_nothing() {
    assert_eq!(allow(" R0 ,,Core : %FP\r\n", "$S1,\r"), allow("r0,core:r3", "s1"));
}

#[test]
fn unknown_names_are_reported_together_with_suggestions() {
    assert_eq!(
        allow("r00,cor:r1,low:r2", "accumulator").unwrap_err(),
        "--reg-use: unknown register `r00`; did you mean `r0`?\n\
         --reg-use: unknown class `cor`; did you mean `core`?\n\
         --reg-use: `r2` is not in class `low`\n\
         --reg-exclude: unknown register `accumulator`; --print-regs lists the names"
    );
}

#[test]
fn an_alternative_order_reorders_its_class_and_cuts_those_within_it() {
    let bank = example().build().unwrap();
    let allowed = allow("", "d1").unwrap();
    assert_eq!(allowed.in_order(&bank, 0), allowed);
    assert_eq!(orders(&allowed.in_order(&bank, 1)), ["r2r0", "r0", "s0s1", "d0"]);
    assert_eq!(allow("", "").unwrap().without(&bank, bank.units(Reg(9))), allowed);
}

#[test]
fn too_few_registers_are_refused_with_the_minimum() {
    let bank = example().build().unwrap();
    let allowed = allow("r2,r3", "").unwrap();
    assert!(allowed.require(&bank, &[(CORE, 2)]).is_ok());
    assert_eq!(
        allowed.require(&bank, &[(CORE, 2), (LOW, 1)]).unwrap_err().to_string(),
        "too few registers: class `low` needs at least 1 of r0 r1, but is left with none"
    );
}

#[test]
fn the_description_shows_units_parts_and_what_is_barred() {
    let text = allow("", "s0").unwrap().describe(&example().build().unwrap());
    let has_row = |row: &str| text.lines().any(|line| line.split_whitespace().eq(row.split(' ')));
    assert!(has_row("d1 6 7 ssub_0=s2 ssub_1=s3") && has_row("double 8 d1 (not d0)"), "{text}");
}
