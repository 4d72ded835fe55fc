//! A metric's values over time.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::table::moment::Moment;
use crate::units::Time;

#[derive(Clone, Debug, Default)]
pub(crate) struct Series {
    /// Empty where a query dropped it.
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// Every value is finite.
    pub points: Vec<(Moment, f64)>,
    /// Without times the points are only in order.
    pub is_timed: bool,
}

impl Series {
    /// The first of these labels that has a value.
    pub fn label(&self, names: &[&str]) -> Option<&str> {
        let value = |name: &&str| {
            self.labels
                .iter()
                .find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty())
        };
        names
            .iter()
            .find_map(value)
            .map(|(_, value)| value.as_str())
    }

    /// A counter's growth from each point to the next. One that falls was restarted, and counts
    /// from zero.
    pub fn increases(&self) -> impl Iterator<Item = (Moment, Time, f64)> {
        self.points
            .array_windows()
            .map(|&[(from, before), (to, after)]| {
                let increase = if after >= before {
                    after - before
                } else {
                    after
                };
                (from, to.since(from), increase.max(0.0))
            })
    }
}

/// The median time between rising moments.
pub(crate) fn usual_step(moments: impl Iterator<Item = Moment> + Clone) -> Option<Time> {
    let gaps = moments
        .clone()
        .zip(moments.skip(1))
        .map(|(before, after)| after.since(before));
    let mut gaps: Vec<Time> = gaps.filter(|gap| *gap > Time::ZERO).collect();
    let middle = gaps.len().checked_sub(1)? / 2;
    Some(*gaps.select_nth_unstable(middle).1)
}

/// Puts the pieces of each series together, in order of time and with one point at each.
pub(crate) fn joined(pieces: Vec<Series>) -> Vec<Series> {
    let mut whole: IndexMap<_, Vec<(Moment, f64)>> = IndexMap::new();
    for Series {
        name,
        labels,
        points,
        is_timed,
    } in pieces
    {
        whole
            .entry((name, labels, is_timed))
            .or_default()
            .extend(points);
    }
    let tidy = |((name, labels, is_timed), mut points): (_, Vec<(Moment, f64)>)| {
        if is_timed {
            points.sort_by_key(|point| point.0);
            points.dedup_by_key(|point| point.0);
        }
        Series {
            name,
            labels,
            points,
            is_timed,
        }
    };
    whole.into_iter().map(tidy).collect()
}
