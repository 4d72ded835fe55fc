//! Prefix blocks for a log that says only which conversation each request belongs to.

use rustc_hash::FxHashMap;

use crate::random::mixed;
use crate::trace::prefixes::PrefixBlocks;
use crate::trace::workload::Request;

/// In a prompt of the mean length. A turn loses the part-full block of the one before, so smaller
/// blocks would be truer, but each takes memory.
const BLOCKS: u64 = 32;
const FEWEST_TOKENS: u64 = 16;

/// A turn is taken to begin with the one before it, if its prompt is longer. If not, its history
/// was cut or rewritten, and it starts afresh. None if no turn follows another.
pub(super) fn blocks(
    requests: &[Request],
    conversation: impl Fn(usize) -> Option<u64>,
) -> Option<PrefixBlocks> {
    let all_tokens: u64 = requests
        .iter()
        .map(|request| u64::from(request.input_tokens))
        .sum();
    let mean = all_tokens / requests.len().max(1) as u64;
    let tokens_per_block = (mean / BLOCKS).next_power_of_two().max(FEWEST_TOKENS) as u32;
    // For each conversation: the request that began its present history, and its last prompt's length.
    let mut histories: FxHashMap<u64, (usize, u32)> = FxHashMap::default();
    let (mut hashes, mut ends) = (Vec::new(), Vec::with_capacity(requests.len()));
    let mut has_reuse = false;
    for (index, request) in requests.iter().enumerate() {
        if let Some(id) = conversation(index) {
            let earlier = histories
                .get(&id)
                .filter(|(_, tokens)| *tokens < request.input_tokens);
            has_reuse |= earlier.is_some();
            let first = earlier.map_or(index, |(first, _)| *first);
            histories.insert(id, (first, request.input_tokens));
            let places = 0..u64::from(request.input_tokens.div_ceil(tokens_per_block));
            hashes.extend(places.map(|place| mixed((first as u64) << 32 | place)));
        }
        ends.push(hashes.len());
    }
    has_reuse.then(|| PrefixBlocks::new(tokens_per_block, hashes, ends))
}
