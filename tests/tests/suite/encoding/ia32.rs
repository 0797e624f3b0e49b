//! Every ia32 row, with each register in each position and every kind of address.

use affirm_backend::ir::Arch;
use affirm_backend::machine::Operand::{Absent, Address, Block, Imm, OnStack};
use affirm_backend::machine::{Form, Opcode, Operand};

use super::Listing;

/// Rows, and the kinds of their operands; see [`choices`]. A name that ends in `+` has a twin that reads an address
/// in place of the first operand that may be a slot.
const ROWS: &[(&str, &str)] = &[
    ("MOV SET_STACK", "r source"),
    ("MOV", "slot r"),
    ("MOV", "slot imm"),
    ("MOV_LOAD LEA", "r memory"),
    ("MOVZB+ MOVSB+", "r b/slot"),
    ("MOVZB_HIGH", "r b"),
    ("MOVZW+ MOVSW+ BSF+ BSR+", "r r/slot"),
    ("XCHG BT", "r r"),
    ("ZERO BORROW POP TAIL_VIA", "r"),
    ("ADD+ OR+ ADC+ SBB+ AND+ SUB+ XOR+ GROW_STACK", "r = source"),
    ("ADD OR ADC SBB AND SUB XOR", "slot = r/imm"),
    ("INC DEC NOT NEG", "r/slot ="),
    ("ROL ROR SHL SHR SAR", "r/slot = count"),
    ("SHLD SHRD", "r/slot = r count"),
    ("BSWAP", "r ="),
    ("IMUL+", "r = r/slot"),
    ("SCALE+", "r r/slot imm"),
    ("MUL_WIDE+ IMUL_WIDE+", "eax eax r/slot edx"),
    ("DIV IDIV", "eax eax r/slot edx edx"),
    ("CLTD", "edx eax"),
    ("TEST_HIGH", "b imm8"),
    ("JMP_VIA+", "r/slot"),
    ("CALL_VIA+", "r/slot eax"),
    ("CALL TAIL", "symbol eax edx"),
    ("LOCK_CMPXCHG8B", "memory eax edx"),
    ("RET", "eax"),
    ("RET_POPPING", "popped eax"),
    ("PUSH+", "source"),
    ("MFENCE UD2 FPOP FADDP FSUBP FMULP FDIVP FSQRT FUCOMIP", ""),
    ("MOVAPS", "x x"),
    ("MOVSS_LOAD MOVSD_LOAD MOVUPS_LOAD", "x memory"),
    ("MOVSS_STORE MOVSD_STORE MOVUPS_STORE MOVD_STORE", "memory x"),
    ("MOVD_IN+ CVTSI2SS+ CVTSI2SD+", "x r/slot"),
    ("MOVD_OUT", "r x"),
    ("PUNPCKLQDQ ANDPS ANDNPS ORPS XORPS PACKUSWB PACKSSDW PMULUDQ PSLLD_BY PSRLD_BY PSRAD_BY", "x = x"),
    ("CMPSS+ CMPSD+ CMPPS+ CMPPD+", "x = x/slot lanes"),
    ("STORE_HIGH", "memory b"),
    ("PSHUFD+", "x x/slot selector"),
    ("SHUFPS+", "x = x/slot selector"),
    ("PSLLW PSLLD PSLLQ PSRLW PSRLD PSRLQ PSRAW PSRAD", "x = lanes"),
    ("PUNPCKLBW+ PUNPCKLWD+ PUNPCKLDQ+ PUNPCKHBW+ PUNPCKHWD+ PUNPCKHDQ+ PAND+ POR+ PXOR+ PMULLW+", "x = x/slot"),
    ("PADDB+ PADDW+ PADDD+ PADDQ+ PSUBB+ PSUBW+ PSUBD+ PSUBQ+ PMINUB+ PMAXUB+ PMINSW+ PMAXSW+", "x = x/slot"),
    ("PADDUSB+ PADDUSW+ PADDSB+ PADDSW+ PSUBUSB+ PSUBUSW+ PSUBSB+ PSUBSW+", "x = x/slot"),
    ("PCMPEQB+ PCMPEQW+ PCMPEQD+ PCMPGTB+ PCMPGTW+ PCMPGTD+", "x = x/slot"),
    ("ADDPS+ ADDPD+ MULPS+ MULPD+ SUBPS+ SUBPD+ DIVPS+ DIVPD+", "x = x/slot"),
    ("SQRTPS+ SQRTPD+ CVTDQ2PS+ CVTDQ2PD+ CVTTPS2DQ+ CVTTPD2DQ+ CVTPS2PD+ CVTPD2PS+", "x x/slot"),
    ("ZERO_XMM ONES_XMM", "x"),
    ("ANDPS_LOAD XORPS_LOAD", "x = memory"),
    ("ADDSS+ ADDSD+ MULSS+ MULSD+ SUBSS+ SUBSD+ DIVSS+ DIVSD+ MINSS+ MINSD+ MAXSS+ MAXSD+", "x = x/slot"),
    ("SQRTSS+ SQRTSD+ UCOMISS+ UCOMISD+ CVTSS2SD+ CVTSD2SS+", "x x/slot"),
    ("CVTTSS2SI+ CVTTSD2SI+", "r x/slot"),
    ("FLDS FLDL FLDT FSTPS FSTPL FSTPT", "memory"),
];

/// Rows whose variant is a width. `R` and `I` stand for the registers and immediates of that width.
const SIZED: &[(&str, &str)] = &[
    ("STORE ADD_TO OR_TO AND_TO SUB_TO XOR_TO CMP_LOAD TEST_LOAD", "memory R/I"),
    ("CMP TEST", "R/slot R/I"),
    ("CMP TEST", "R slot"),
    ("LOCK_ADD LOCK_OR LOCK_AND LOCK_XOR LOCK_CMPXCHG", "memory R"),
    ("LOCK_XCHG LOCK_XADD", "= memory R"),
    ("INC_AT DEC_AT", "memory"),
    ("SHL_AT SHR_AT SAR_AT", "memory count"),
];

/// Rows whose variant is a condition.
const CONDITIONAL: &[(&str, &str)] =
    &[("SET", "b"), ("SET_AT", "memory"), ("CMOV+", "r = r/slot"), ("MOVAPS_IF", "x = x")];

const WORDS: [&str; 8] = ["eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"];
const EDGES: [i32; 9] = [0, 1, -1, 127, -128, 128, -129, i32::MAX, i32::MIN];

fn register(listing: &Listing, name: &str) -> Operand {
    Operand::read_reg(listing.reg(name))
}

/// Every way to fill one place of a row.
fn choices(listing: &mut Listing, kind: &str) -> Vec<Vec<Operand>> {
    let symbols = [0, -4, 0x1234].map(|addend| Address(listing.external(), addend, 0));
    let registers = |names: &[&str]| names.iter().map(|name| register(listing, name)).collect::<Vec<_>>();
    let numbers = |numbers: &[i32]| numbers.iter().copied().map(Imm).collect::<Vec<_>>();
    let operands = match kind {
        _ if kind.contains('/') => return kind.split('/').flat_map(|kind| choices(listing, kind)).collect(),
        "source" => return choices(listing, "r/slot/imm"),
        "memory" => return [addresses(listing, symbols[2]), choices(listing, "slot")].concat(),
        "r" => registers(&WORDS),
        "b" => registers(&WORDS[..4]),
        "x" => (0..8).map(|number| register(listing, &format!("xmm{number}"))).collect(),
        "slot" => {
            ["esp", "ebp"].iter().flat_map(|base| [0, -128, 128].map(|at| OnStack(listing.reg(base), at))).collect()
        }
        "imm" => [numbers(&EDGES), symbols.to_vec()].concat(),
        "imm16" => numbers(&[0, 127, -128, 128, -129, 0x7fff, -0x8000]),
        "imm8" => numbers(&EDGES[..5]),
        "count" => [numbers(&[0, 1, 2, 31]), registers(&["ecx"])].concat(),
        "lanes" => numbers(&[0, 1, 31]),
        "selector" => numbers(&[0, 127, 128, 255]),
        "popped" => numbers(&[4, 0xffff]),
        "symbol" => symbols.to_vec(),
        "=" => vec![Absent],
        name => registers(&[name]),
    };
    operands.into_iter().map(|operand| vec![operand]).collect()
}

fn addresses(listing: &Listing, symbol: Operand) -> Vec<Vec<Operand>> {
    let indices = WORDS.iter().filter(|&&name| name != "esp").map(|name| register(listing, name));
    let mut scaled = indices.cycle().zip([1, 2, 4, 8].into_iter().cycle());
    let mut addresses = Vec::new();
    for base in WORDS.map(|name| register(listing, name)).into_iter().chain([Absent]) {
        for displacement in EDGES.map(Imm).into_iter().chain([symbol]) {
            let (index, scale) = scaled.next().unwrap();
            addresses.extend([vec![base, displacement], vec![base, displacement, index, Imm(scale)]]);
        }
    }
    addresses
}

/// Adds a row with every combination of operands, or if there are very many, each choice beside the first choices of
/// the other places and beside some further ones.
fn add_row(listing: &mut Listing, name: &str, kinds: &[&str], variant: u8) {
    let (opcode, places) = (listing.opcode(name), kinds.iter().map(|kind| choices(listing, kind)).collect::<Vec<_>>());
    let combinations: usize = places.iter().map(Vec::len).product();
    for combination in 0..combinations {
        let mut rest = combination;
        let mut picks = Vec::new();
        for place in &places {
            picks.push(rest % place.len());
            rest /= place.len();
        }
        if combinations > 400 && picks.iter().filter(|&&pick| pick != 0).count() > 1 && combination % 17 != 0 {
            continue;
        }
        let mut operands: Vec<Operand> =
            places.iter().zip(picks).flat_map(|(place, pick)| place[pick].clone()).collect();
        if kinds.get(1) == Some(&"=") {
            operands[1] = operands[0];
        }
        if kinds.first() == Some(&"=") {
            operands[0] = operands[operands.len() - 1];
        }
        listing.add(opcode, &operands).variant = variant;
    }
}

fn add_rows(listing: &mut Listing, names: &str, kinds: &str, variant: u8) {
    let kinds: Vec<&str> = kinds.split_whitespace().collect();
    for name in names.split(' ') {
        add_row(listing, name.trim_end_matches('+'), &kinds, variant);
        if let Some(name) = name.strip_suffix('+') {
            let twin =
                kinds.iter().map(|&kind| if kind.contains("slot") || kind == "source" { "memory" } else { kind });
            add_row(listing, &format!("{name}_LOAD"), &twin.collect::<Vec<_>>(), variant);
        }
    }
}

/// Jumps at both edges of their reach, and just beyond.
fn add_jumps(listing: &mut Listing, name: &str, variant: u8) {
    let (opcode, [behind, ahead, beyond]) = (listing.opcode(name), [(); 3].map(|()| listing.block()));
    listing.place(behind);
    listing.gap(126);
    listing.add(opcode, &[Block(behind)]).variant = variant;
    listing.refuse(opcode, &[Block(behind)]).variant = variant;
    listing.refuse(opcode, &[Block(beyond)]).variant = variant;
    listing.add(opcode, &[Block(ahead)]).variant = variant;
    listing.gap(127);
    listing.place(ahead);
    listing.gap(1);
    listing.place(beyond);
    for target in [behind, beyond] {
        let long = listing.add(opcode, &[Block(target)]);
        (long.variant, long.form) = (variant, Form::Long);
    }
}

fn add_refusals(listing: &mut Listing) {
    let [eax, ecx, esp, esi, xmm0] = ["eax", "ecx", "esp", "esi", "xmm0"].map(|name| register(listing, name));
    let (slot, symbol) = (OnStack(listing.reg("esp"), 4), Address(listing.external(), 0, 0));
    let refusals: &[(&str, u8, &[Operand])] = &[
        ("MOV", 0, &[slot, slot]),
        ("MOV", 0, &[eax, xmm0]),
        ("MOV", 0, &[Imm(0), eax]),
        ("MOV", 0, &[eax]),
        ("MOV", 0, &[eax, eax, eax]),
        ("MOV", 1, &[eax, eax]),
        ("MOV_LOAD", 0, &[eax, eax, Imm(0), esp, Imm(1)]),
        ("MOV_LOAD", 0, &[eax, eax, Imm(0), ecx, Imm(3)]),
        ("MOV_LOAD", 0, &[eax, eax, Imm(0), ecx, Imm(16)]),
        ("MOV_LOAD", 0, &[eax, xmm0, Imm(0)]),
        ("MOVZB", 0, &[eax, esi]),
        ("MOVZB_HIGH", 0, &[eax, esi]),
        ("STORE", 2, &[slot, esi]),
        ("STORE", 2, &[slot, Imm(128)]),
        ("STORE", 2, &[slot, Imm(-129)]),
        ("STORE", 2, &[slot, symbol]),
        ("STORE", 1, &[slot, Imm(0x8000)]),
        ("STORE", 1, &[slot, Imm(-0x8001)]),
        ("STORE", 1, &[slot, symbol]),
        ("STORE", 3, &[slot, eax]),
        ("ADD", 0, &[eax, ecx, ecx]),
        ("CMP", 0, &[slot, slot]),
        ("SHL", 0, &[eax, eax, Imm(32)]),
        ("SHL", 0, &[eax, eax, Imm(-1)]),
        ("SHL", 0, &[eax, eax, esi]),
        ("MUL_WIDE", 0, &[eax, eax, ecx, ecx]),
        ("SET", 4, &[esi]),
        ("SET", 16, &[eax]),
        ("ADDSD", 0, &[xmm0, xmm0, eax]),
        ("MOVAPS", 0, &[xmm0, slot]),
        ("CALL", 0, &[Imm(0)]),
        ("RET_POPPING", 0, &[Imm(0x1_0000)]),
        ("SUM", 0, &[eax, eax, ecx]),
    ];
    for &(name, variant, operands) in refusals {
        listing.refuse(listing.opcode(name), operands).variant = variant;
    }
    listing.refuse(Opcode::COPY, &[eax, ecx]);
}

#[test]
#[ignore = "needs GNU as for ia32"]
fn every_row_is_encoded_as_gnu_as_assembles_its_text() {
    let mut listing = Listing::new(Arch::Ia32);
    ROWS.iter().for_each(|(names, kinds)| add_rows(&mut listing, names, kinds, 0));
    for (variant, (registers, immediates)) in (0..).zip([("r", "imm"), ("r", "imm16"), ("b", "imm8")]) {
        for (names, kinds) in SIZED {
            add_rows(&mut listing, names, &kinds.replace('R', registers).replace('I', immediates), variant);
        }
    }
    for condition in 0..16 {
        CONDITIONAL.iter().for_each(|(names, kinds)| add_rows(&mut listing, names, kinds, condition));
        add_jumps(&mut listing, "JCC", condition);
    }
    add_jumps(&mut listing, "JMP", 0);
    add_refusals(&mut listing);
    listing.check();
}
