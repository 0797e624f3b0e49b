//! Declarations of banks, and the behaviour of register lists. The fuzz target `register_banks` has the laws.

use super::*;
use crate::ir::Type;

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
