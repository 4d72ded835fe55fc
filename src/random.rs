//! Seeded random streams, one for each purpose and item, so that adding one never reshuffles
//! another.

use rand::{RngExt, SeedableRng};

/// Portable: the same seed gives the same draws on every platform and release of `rand`.
pub(crate) type Stream = rand::rngs::Xoshiro256PlusPlus;

pub(crate) fn stream(seed: u64, purpose: &str, item: u64) -> Stream {
    // FNV-1a, as std's hashers may change between releases. `seed_from_u64` does the final mixing.
    let bytes = seed
        .to_le_bytes()
        .into_iter()
        .chain(purpose.bytes())
        .chain(item.to_le_bytes());
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    Stream::seed_from_u64(hash)
}

/// The next of a run of numbers from 0 to 1 that cover the range more evenly than random ones do.
pub(crate) fn evenly(first: f64, place: usize) -> f64 {
    const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
    (first + place as f64 * GOLDEN_RATIO).fract()
}

/// A seed of its own for whatever has this name, such as a workload, wherever it stands in a study.
pub(crate) fn seed_for(seed: u64, name: &str, item: u64) -> u64 {
    stream(seed, name, item).random()
}

/// Scrambles a number, never making two alike. This is the last step of SplitMix64.
pub(crate) fn mixed(number: u64) -> u64 {
    let number = (number ^ number >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ number >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ number >> 31
}
