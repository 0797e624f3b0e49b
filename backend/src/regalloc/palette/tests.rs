//! How many floats fit in what is left of each target's registers, against a search through all placements.

use quickcheck::{Gen, QuickCheck};

use super::*;
use crate::ir::Arch;

/// The most singles that fit beside `doubles` doubles from the candidates, if those fit at all.
fn most_singles(palette: &Palette, candidates: &[Colour], doubles: u32, taken: Units) -> Option<u32> {
    if doubles == 0 {
        return Some(palette.colours(Kind::Single).iter().filter(|it| !it.1.overlaps(taken)).count() as u32);
    }
    let free = candidates.iter().enumerate().filter(|(_, it)| !it.1.overlaps(taken));
    free.filter_map(|(index, it)| most_singles(palette, &candidates[index + 1..], doubles - 1, taken | it.1)).max()
}

fn counts_are_exact(arch: Arch, excluded: &[u8], blocked: &[u8]) {
    let isa = crate::target::for_arch(arch).isa();
    let members = |class| &isa.bank.class(class).members;
    let (singles, doubles) = (members(isa.classes.single), members(isa.classes.double));
    // ARM's last doubles cover no single.
    let kept = isa.bank.units_of(&doubles[..5]) | isa.bank.units_of(&doubles[doubles.len() - 2..]);
    let pool: Vec<Reg> =
        singles.iter().chain(doubles).copied().filter(|&it| kept.contains(isa.bank.units(it))).collect();
    let pick =
        |draws: &[u8]| draws.iter().take(3).map(|&it| isa.bank.units(pool[usize::from(it) % pool.len()])).collect();
    let (excluded, blocked): (Units, Units) = (pick(excluded), pick(blocked));
    let palette = Palette::new(isa, Allowed::new(&isa.bank, &[], &[]).unwrap().without(&isa.bank, !kept | excluded));
    for doubles in 0..9 {
        let room = most_singles(&palette, palette.colours(Kind::Double), doubles, blocked);
        for singles in 0..13 {
            let (counts, fits) = (Counts([doubles, singles, 0, 0]), room >= Some(singles));
            let holds = |(shares, room): (Counts, u32)| shares.zip(counts, |a, b| a * b).0.iter().sum::<u32>() <= room;
            assert_eq!(palette.beside(blocked, counts).excess(counts).is_empty(), fits, "{arch}: {counts:?}");
            assert_eq!(palette.limits(blocked).into_iter().all(holds), fits, "{arch}: {counts:?}");
        }
    }
}

#[test]
fn the_spillers_count_says_that_floats_fit_exactly_when_a_placement_exists() {
    fn law(excluded: Vec<u8>, blocked: Vec<u8>) {
        Arch::ALL.into_iter().for_each(|arch| counts_are_exact(arch, &excluded, &blocked));
    }
    QuickCheck::new().rng(Gen::from_size_and_seed(5, 1)).tests(150).quickcheck(law as fn(_, _));
}
