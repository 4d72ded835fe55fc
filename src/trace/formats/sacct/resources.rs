//! Slurm's lists of resources: TRES such as `cpu=8,gres/gpu:a100=2`, and GRES such as `gpu:a100:2`.

use crate::trace::formats::may_be_gpus;
use crate::units::Bytes;

#[derive(Debug, Default, PartialEq)]
pub(in crate::trace) struct Resources<'a> {
    pub gpus: f64,
    pub model: Option<&'a str>,
    pub slice: Option<&'a str>,
    pub cpus: Option<f64>,
    pub nodes: Option<u32>,
    pub memory: Option<Bytes>,
    /// It holds shards or MPS shares, whose part of a GPU the log does not give.
    pub has_shards: bool,
    /// A resource that is named like an accelerator, and is not Slurm's `gpu`.
    pub unread: Option<&'a str>,
}

impl<'a> Resources<'a> {
    pub fn from_tres(text: &'a str) -> Option<Self> {
        let mut found = Self::default();
        let mut untyped = 0.0_f64;
        for entry in text
            .split(',')
            .map(str::trim)
            .filter(|entry| !entry.is_empty())
        {
            let (name, value) = entry.split_once('=')?;
            let (name, kind) = name
                .split_once(':')
                .map_or((name, None), |(name, kind)| (name, Some(kind)));
            match (name.to_ascii_lowercase().as_str(), kind) {
                ("cpu", _) => found.cpus = Some(count(value)?),
                ("node", _) => found.nodes = Some(count(value)? as u32),
                ("mem", _) => found.memory = Some(memory(value)?),
                ("gres/gpu", None) => untyped = count(value)?,
                ("gres/gpu", Some(kind)) => found.add_typed(kind, count(value)?),
                ("gres/shard" | "gres/mps", _) => found.has_shards = true,
                // What a job was seen to use, and not what it held.
                ("gres/gpumem" | "gres/gpuutil", _) => {}
                _ if may_be_gpus(name) => found.unread = Some(name),
                _ => {}
            }
        }
        // Where both are given, they count the same GPUs.
        found.gpus = found.gpus.max(untyped);
        Some(found)
    }

    /// What is not a GPU is passed over, such as `(null)` or a socket binding in brackets.
    pub fn from_gres(text: &'a str) -> Self {
        let mut found = Self::default();
        for entry in text
            .split(',')
            .map(|entry| entry.split('(').next().unwrap_or("").trim())
        {
            let words: Vec<&str> = entry
                .split([':', '/'])
                .skip_while(|word| !word.eq_ignore_ascii_case("gpu"))
                .collect();
            match (&words[..], words.last().and_then(|last| count(last))) {
                ([_], _) => found.gpus += 1.0,
                ([_, _], Some(gpus)) => found.gpus += gpus,
                ([_, kind, ..], gpus) => found.add_typed(kind, gpus.unwrap_or(1.0)),
                ([], _) => {}
            }
        }
        found
    }

    /// `kind` is a model, a MIG profile, or both, as in `nvidia_h100_80gb_hbm3_1g.10gb`.
    fn add_typed(&mut self, kind: &'a str, gpus: f64) {
        let profile = kind
            .find("g.")
            .and_then(|at| at.checked_sub(1))
            .filter(|at| kind.as_bytes()[*at].is_ascii_digit());
        let (model, slice) = kind.split_at(profile.unwrap_or(kind.len()));
        self.model = self
            .model
            .or(Some(model.trim_end_matches(['_', '-'])).filter(|model| !model.is_empty()));
        self.slice = self
            .slice
            .or(slice.split('+').next().filter(|slice| !slice.is_empty()));
        self.gpus += gpus;
    }
}

/// sacct shortens 2048 to `2K`.
pub(super) fn count(text: &str) -> Option<f64> {
    let (number, factor) = text
        .strip_suffix('K')
        .map_or((text, 1.0), |number| (number, 1024.0));
    number
        .parse::<f64>()
        .ok()
        .map(|number| (number * factor).round())
        .filter(|count| (0.0..=1e8).contains(count))
}

/// A bare number counts MiB.
pub(super) fn memory(text: &str) -> Option<Bytes> {
    if text.ends_with(|c: char| c.is_ascii_digit()) {
        format!("{text}M").parse()
    } else {
        text.parse()
    }
    .ok()
}
