//! Recognises GPUs and models by the names that schedulers, drivers and hubs give them.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Gpu, Model};

/// Runs of letters and runs of digits, in lower case: `V100M32` is `v`, `100`, `m`, `32`.
fn words(text: &str) -> Vec<String> {
    let lower = text.to_ascii_lowercase();
    let runs = lower.as_bytes().chunk_by(|a, b| {
        (a.is_ascii_alphabetic() && b.is_ascii_alphabetic())
            || (a.is_ascii_digit() && b.is_ascii_digit())
    });
    runs.filter(|run| run[0].is_ascii_alphanumeric())
        .map(|run| String::from_utf8_lossy(run).into_owned())
        .collect()
}

/// How many words of a spelling such as "a100 pcie 40" the text has, if it has them all.
/// The family ("a100") must be in one piece; the rest may come in any order.
fn matched_words(spelling: &str, text: &[String]) -> Option<usize> {
    let (family, details) = spelling.split_once([' ', '-']).unwrap_or((spelling, ""));
    let (family, details) = (words(family), words(details));
    let has_family =
        !family.is_empty() && text.windows(family.len()).any(|window| window == family);
    (has_family && details.iter().all(|word| text.contains(word)))
        .then_some(family.len() + details.len())
}

/// The GPU with the longest spelling found in `text`, the first on ties.
pub(super) fn best_match<'a>(
    text: &str,
    gpus: impl Iterator<Item = &'a Arc<Gpu>>,
) -> Option<&'a Arc<Gpu>> {
    let text = words(text);
    let scored = gpus.filter_map(|gpu| {
        let spellings = gpu.aliases.iter().chain([&gpu.name]);
        spellings
            .filter_map(|spelling| matched_words(spelling, &text))
            .max()
            .map(|score| (score, gpu))
    });
    scored
        .min_by_key(|(score, _)| Reverse(*score))
        .map(|(_, gpu)| gpu)
}

/// Words after a model's name that leave its shape as it is.
const VARIANTS: &str = "instruct chat base hf it v0.1 v0.2 v0.3 fp8 fp4 nvfp4 mxfp4 dynamic kv int8 int4 awq gptq 4bit quantized.w8a8 \
                        quantized.w8a16 quantized.w4a16 bf16 fp16";

/// The model with the longest name that leaves only such words of `text`.
pub(super) fn base_model<'a>(
    text: &str,
    models: impl Iterator<Item = &'a Arc<Model>>,
) -> Option<&'a Arc<Model>> {
    let repository = text
        .trim_end_matches('/')
        .rsplit('/')
        .next()?
        .to_lowercase();
    let typed: Vec<&str> = repository
        .trim_start_matches("meta-")
        .split(['-', '_', ' '])
        .collect();
    let is_base = |model: &&Arc<Model>| {
        let name: Vec<&str> = model.name.split('-').collect();
        let is_known = |word: &&str| {
            name.contains(word) || VARIANTS.split(' ').any(|variant| variant == *word)
        };
        name.iter().all(|word| typed.contains(word)) && typed.iter().all(is_known)
    };
    models.filter(is_base).max_by_key(|model| model.name.len())
}
