//! Splitting a sweep, and joining its parts into the results of one run.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::conclude::finish;
use crate::diagnostic::{Error, Place, Result};
use crate::results::Results;

/// Every `count`th design from `index` on, so that large and small designs spread evenly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };
    pub const MOST: usize = 100_000;

    pub fn designs(self, total: usize) -> impl ExactSizeIterator<Item = usize> {
        (self.index..total).step_by(self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let shard = text.split_once('/').and_then(|(index, count)| {
            Some(Self {
                index: index.parse().ok()?,
                count: count.parse().ok()?,
            })
        });
        let is_valid = |shard: &Self| shard.index < shard.count && shard.count <= Self::MOST;
        shard.filter(is_valid).ok_or_else(|| {
            format!(
                "write I/N, with I from 0 to N - 1 and N up to {}, as in 0/4",
                Self::MOST
            )
        })
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

/// A shard's designs, concluded as if they were all. So a merge needs neither the study nor its
/// traces.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShardResults {
    pub shard: Shard,
    pub results: Results,
}

impl ShardResults {
    /// For the only shard.
    pub fn whole(mut self) -> Results {
        finish(&mut self.results);
        self.results
    }
}

pub(crate) fn merge(mut parts: Vec<(PathBuf, ShardResults)>) -> Result<Results> {
    check(&parts)?;
    parts.sort_by_key(|(_, part)| part.shard.index);
    let count = parts.len();
    let numbered = parts.iter_mut().flat_map(|(_, part)| {
        part.shard
            .designs(usize::MAX)
            .zip(std::mem::take(&mut part.results.designs))
    });
    let mut numbered: Vec<_> = numbered.collect();
    numbered.sort_by_key(|(number, _)| *number);
    let best = numbered.iter().min_by(|(_, a), (_, b)| a.rank(b));
    if let Some(obstacle) = best.and_then(|(_, best)| best.obstacle.as_ref()) {
        return Err(Error::new(format!("no design can be built: {obstacle}"))
            .help("mend the study, and run it again"));
    }
    let mut part = parts
        .swap_remove(best.map_or(0, |(number, _)| number % count))
        .1;
    part.results.designs = numbered.into_iter().map(|(_, design)| design).collect();
    Ok(part.whole())
}

/// Every shard of one run must be there, once.
fn check(parts: &[(PathBuf, ShardResults)]) -> Result<()> {
    let relatives = |part: &ShardResults| {
        parts
            .iter()
            .filter(|(_, other)| difference(other, part).is_none())
            .count()
    };
    // Comparing every pair would be slow, and most of any real mix belongs with one of the first
    // few.
    let Some((usual_path, usual)) = parts
        .iter()
        .take(8)
        .rev()
        .max_by_key(|(_, part)| relatives(part))
    else {
        let help = "give the folders that `gpuplan run --shard I/N` saved in";
        return Err(Error::new("there are no shards to merge").help(help));
    };
    let mut seen: Vec<Option<&PathBuf>> = vec![None; usual.shard.count];
    for (path, part) in parts {
        if let Some(difference) = difference(part, usual) {
            let cause = format!(
                "shard {} is foreign: {difference} than {}",
                part.shard,
                usual_path.display()
            );
            return Err(Error::new(cause)
                .at(Place::file(path))
                .help("run it again like the others, or leave it out"));
        }
        if let Some(earlier) = seen[part.shard.index].replace(path) {
            let cause = format!(
                "shard {} is repeated: it is in {} too",
                part.shard,
                earlier.display()
            );
            return Err(Error::new(cause)
                .at(Place::file(path))
                .help("give each shard once"));
        }
    }
    let missing = (0..seen.len()).filter(|index| seen[*index].is_none());
    let missing: Vec<String> = missing
        .map(|index| {
            Shard {
                index,
                ..usual.shard
            }
            .to_string()
        })
        .collect();
    let Some(example) = missing.first() else {
        return Ok(());
    };
    let (named, others) = missing.split_at(missing.len().min(20));
    let more = if others.is_empty() {
        String::new()
    } else {
        format!(" and {} more", others.len())
    };
    let set = usual.results.reproduce.flags();
    let help = format!(
        "run each, as in `gpuplan run STUDY{set} --shard {example} --out DIR`, and give its folder"
    );
    Err(Error::new(format!("missing: shard {}{more}", named.join(", "))).help(help))
}

/// What shows that two shards are not of one run.
fn difference(part: &ShardResults, usual: &ShardResults) -> Option<&'static str> {
    let own = &part.results.reproduce;
    let other = &usual.results.reproduce;
    if own.gpuplan != other.gpuplan {
        Some("it comes from another version of gpuplan")
    } else if own.study != other.study {
        Some("it comes from another study")
    } else if own.set != other.set {
        Some("it was run with other --set values")
    } else if own.inputs != other.inputs {
        Some("it read other traces")
    } else if own != other || part.shard.count != usual.shard.count {
        Some("it is one of another number of shards")
    } else {
        None
    }
}
