//! Times, streamed into a histogram. The mean and the maximum are exact, and percentiles good to
//! 1%.

use hdrhistogram::Histogram;

use super::buckets;
use crate::units::Time;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Distribution {
    #[serde(with = "buckets")]
    nanos: Histogram<u64>,
    sum: u128,
    #[serde(with = "crate::units::in_nanos")]
    least: Time,
    #[serde(with = "crate::units::in_nanos")]
    most: Time,
}

impl Default for Distribution {
    fn default() -> Self {
        Self {
            nanos: buckets::empty(),
            sum: 0,
            least: Time::NEVER,
            most: Time::ZERO,
        }
    }
}

impl Distribution {
    #[inline]
    pub fn record(&mut self, time: Time) {
        // The histogram grows to hold anything up to 292 years, which is beyond any simulated time.
        if self.nanos.record(time.nanos()).is_err() {
            self.nanos.saturating_record(time.nanos());
        }
        self.sum += u128::from(time.nanos());
        self.least = self.least.min(time);
        self.most = self.most.max(time);
    }

    /// As if each of another's times had been recorded here so often.
    pub(super) fn add(&mut self, other: &Self, often: u64) {
        for bucket in other.nanos.iter_recorded() {
            let (value, count) = (bucket.value_iterated_to(), bucket.count_at_value() * often);
            if self.nanos.record_n(value, count).is_err() {
                self.nanos.saturating_record_n(value, count);
            }
        }
        self.sum += other.sum * u128::from(often);
        self.least = self.least.min(other.least);
        self.most = self.most.max(other.most);
    }

    pub fn count(&self) -> u64 {
        self.nanos.len()
    }

    /// In seconds, so that it is not rounded.
    pub fn mean_secs(&self) -> f64 {
        self.sum as f64 / self.count().max(1) as f64 / 1e9
    }

    pub fn max(&self) -> Time {
        self.most
    }

    /// The time that `share` of the items do not exceed.
    pub fn quantile(&self, share: f64) -> Time {
        let middle = self
            .nanos
            .median_equivalent(self.nanos.value_at_quantile(share));
        Time::from_nanos(middle).max(self.least).min(self.most)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_one_percent_and_the_mean_is_exact() {
        let mut times = Distribution::default();
        for seconds in 1..=1000 {
            times.record(Time::from_secs(seconds));
        }
        for share in [0.5, 0.9, 0.99] {
            assert!((times.quantile(share).secs() / (1000.0 * share) - 1.0).abs() < 0.01);
        }
        assert_eq!(
            (times.mean_secs(), times.max()),
            (500.5, Time::from_secs(1000))
        );
    }
}
