//! The profile's file: any number of records, one for each module of each run. All numbers are little-endian.
//!
//! ```text
//! "affirmpf"  u32 version  u32 functions
//! for each function:  u64 checksum of its graph  u32 counters  u32 bytes of its name  the name
//! for each counter of each function:  u64 count
//! u64 hash: of each byte before the counts, and then of each count
//! ```

use super::Profile;
use super::counters::Counters;

const MAGIC: &[u8; 8] = b"affirmpf";
const VERSION: u32 = 1;

/// The constants of 64-bit FNV-1a.
pub const HASH_START: u64 = 0xcbf2_9ce4_8422_2325;
pub const HASH_FACTOR: u64 = 0x100_0000_01b3;

/// One step of the hash. It loses nothing, so a change to any one word shows.
pub fn mix(hash: u64, word: u64) -> u64 {
    (hash ^ word).wrapping_mul(HASH_FACTOR)
}

pub fn hash_of_head(head: &[u8]) -> u64 {
    head.iter().fold(HASH_START, |hash, &byte| mix(hash, byte.into()))
}

/// What a record holds before its counts.
pub fn head(functions: &[(String, Counters)]) -> Vec<u8> {
    let mut head = [&MAGIC[..], &VERSION.to_le_bytes(), &(functions.len() as u32).to_le_bytes()].concat();
    for (name, counters) in functions {
        head.extend(counters.checksum.to_le_bytes());
        head.extend(counters.count.to_le_bytes());
        head.extend((name.len() as u32).to_le_bytes());
        head.extend(name.as_bytes());
    }
    head
}

/// Sums up the records of a file, or says what is wrong with it.
pub fn read(bytes: &[u8]) -> Result<Profile, String> {
    if !bytes.starts_with(MAGIC) {
        let what = if bytes.is_empty() { "it is empty" } else { "it is another kind of file" };
        return Err(format!("{what}; a program that is built with --profile-generate writes one"));
    }
    let (mut profile, mut reader) = (Profile::default(), Reader { rest: bytes });
    while !reader.rest.is_empty() {
        let start = bytes.len() - reader.rest.len();
        reader.record(&mut profile).map_err(|why| format!("the record at byte {start} {why}"))?;
    }
    Ok(profile)
}

struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: u64) -> Result<&'a [u8], String> {
        usize::try_from(count).ok().and_then(|count| self.rest.split_off(..count)).ok_or_else(|| "is cut short".into())
    }

    fn number(&mut self, size: u64) -> Result<u64, String> {
        Ok(self.bytes(size)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn record(&mut self, profile: &mut Profile) -> Result<(), String> {
        const CORRUPT: &str = "is corrupt";
        let start = self.rest;
        if self.bytes(MAGIC.len() as u64)? != MAGIC {
            return Err(CORRUPT.into());
        }
        let version = self.number(4)?;
        if version != u64::from(VERSION) {
            return Err(format!("has format version {version}, and this compiler reads version {VERSION}"));
        }
        let mut functions = Vec::new();
        for _ in 0..self.number(4)? {
            let (checksum, count, length) = (self.number(8)?, self.number(4)?, self.number(4)?);
            functions.push((String::from_utf8_lossy(self.bytes(length)?), checksum, count));
        }
        let mut hash = hash_of_head(&start[..start.len() - self.rest.len()]);
        for (name, checksum, count) in functions {
            let counts = self.bytes(8 * count)?.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
            let sums = profile.functions.entry(name.into()).or_default().entry(checksum).or_default();
            sums.resize(sums.len().max(counts.len()), 0);
            for (sum, count) in sums.iter_mut().zip(counts) {
                (*sum, hash) = (sum.saturating_add(count), mix(hash, count));
            }
        }
        if self.number(8)? == hash { Ok(()) } else { Err(CORRUPT.into()) }
    }
}
