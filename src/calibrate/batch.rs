//! Turns load tests of any server into times by batch size.
//!
//! A server with n items in flight that answers x a second is modelled as taking n / x for a batch
//! of n. That gives back the measured throughput and latency at each load, whatever batching or
//! threads the server really uses.

use std::collections::BTreeMap;

use crate::benchmark::{Measure, Row};
use crate::diagnostic::{Error, Result};
use crate::load_test::mean;
use crate::perf::BatchCost;
use crate::units::Time;

/// A batch beyond the first that comes this near the best throughput would only add waiting.
const AS_GOOD_AS_BEST: f64 = 0.95;

/// The items in flight, and the seconds that they take.
pub(super) fn point(row: &Row) -> Result<(u32, f64)> {
    let latency = row.measured[Measure::LatencyMean].map(|ms| ms / 1e3);
    let throughput = row.measured[Measure::Throughput];
    match (row.load.rate, row.load.clients, throughput, latency) {
        (None, Some(clients), Some(throughput), _) => {
            Ok((clients, f64::from(clients) / throughput))
        }
        (None, Some(clients), None, Some(latency)) => Ok((clients, latency)),
        (Some(rate), _, _, Some(latency)) => {
            let throughput = throughput.unwrap_or(rate);
            let size = (throughput * latency).round().clamp(1.0, 1e6);
            Ok((
                size as u32,
                if throughput * latency < 1.0 {
                    latency
                } else {
                    size / throughput
                },
            ))
        }
        _ => Err(
            Error::new("the run has no measurement that gives its speed")
                .help("give `latency_mean_ms`, or `throughput` with `concurrency`")
                .at(row.place.clone()),
        ),
    }
}

pub(super) struct Fitted {
    pub cost: BatchCost,
    /// The heaviest load was still the fastest, so the server may do more.
    pub is_unsaturated: bool,
}

/// There is at least one point.
pub(super) fn fit(points: impl Iterator<Item = (u32, f64)>) -> Fitted {
    let mut by_size: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
    for (size, seconds) in points {
        by_size.entry(size).or_default().push(seconds);
    }
    let times: Vec<(u32, f64)> = by_size
        .into_iter()
        .filter_map(|(size, times)| Some((size, mean(times)?)))
        .collect();
    let throughput = |(size, seconds): &(u32, f64)| f64::from(*size) / seconds;
    let best = times.iter().map(throughput).fold(0.0, f64::max);
    let kept = times
        .iter()
        .position(|point| throughput(point) >= best * AS_GOOD_AS_BEST)
        .map_or(0, |last| last + 1);
    let points: Vec<_> = times[..kept]
        .iter()
        .map(|(size, seconds)| (*size, Time::from_secs_f64(*seconds)))
        .collect();
    Fitted {
        cost: BatchCost::from_points(&points),
        is_unsaturated: kept == times.len(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batch_limit_is_where_throughput_stops_growing() {
        let fitted = fit([(1, 0.009), (1, 0.011), (4, 0.02), (8, 0.0398), (16, 0.09)].into_iter());
        assert_eq!(
            fitted.cost.points(),
            [(1, Time::MILLISECOND * 10), (4, Time::MILLISECOND * 20)]
        );
        assert!(!fitted.is_unsaturated && fit([(1, 0.01), (2, 0.01)].into_iter()).is_unsaturated);
    }
}
