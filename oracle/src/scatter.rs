//! Bits that look random and depend on a seed alone.

/// More bytes than all but the largest programs draw.
const SEEDED_BYTES: usize = 6 << 10;

/// The bytes that a seed stands for.
pub fn seeded_bytes(seed: u64) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(SEEDED_BYTES);
    let mut state = permute(seed);
    while bytes.len() < SEEDED_BYTES {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        bytes.extend(permute(state).to_le_bytes());
    }
    bytes
}

/// The output function of SplitMix64: a permutation in which each bit depends on all.
pub fn permute(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// Well-scattered bits that depend on both numbers.
pub fn mix(seed: u64, more: u64) -> u64 {
    let product = u128::from(seed ^ 0x243f_6a88_85a3_08d3) * u128::from(more.wrapping_mul(2) ^ 0x9e37_79b9_7f4a_7c15);
    let folded = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xd6e8_feb8_6659_fd93);
    folded ^ folded >> 32
}
