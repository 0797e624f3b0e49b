//! The hash of local names.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher};

use rustc_hash::FxBuildHasher;

use super::cursor::Local;

pub(super) type LocalMap<'t, T> = HashMap<Local<'t>, T, BuildHasherDefault<StemHasher>>;

/// Gives names that differ only in their last byte neighbouring places. Front ends number their names, so in a huge
/// function ten in a row then cost one cache miss. Only the last write counts, which for a [`Local`] is its name.
#[derive(Default)]
pub(super) struct StemHasher(u64);

impl Hasher for StemHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        // The table takes a place from the low bits, and a tag from the top seven.
        const STEP: u64 = 1 << 57 | 1;
        let (&last, stem) = bytes.split_last().unwrap_or((&0, &[]));
        self.0 = FxBuildHasher.hash_one(stem).wrapping_add(STEP.wrapping_mul(last.into()));
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
