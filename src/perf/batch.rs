//! The time of one batch of a model that answers in a single pass.

use crate::units::Time;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BatchCost {
    /// Never empty, and sizes rise strictly.
    points: Vec<(u32, Time)>,
}

impl BatchCost {
    /// The largest size is the batch limit.
    pub fn from_points(points: &[(u32, Time)]) -> Self {
        let mut points: Vec<_> = points
            .iter()
            .map(|(size, time)| (*size.max(&1), *time.max(&Time::NANOSECOND)))
            .collect();
        points.sort_unstable();
        points.dedup_by_key(|(size, _)| *size);
        if points.is_empty() {
            points.push((1, Time::NANOSECOND));
        }
        Self { points }
    }

    pub fn limit(&self) -> u32 {
        self.points[self.points.len() - 1].0
    }

    pub fn points(&self) -> &[(u32, Time)] {
        &self.points
    }

    /// A batch below the smallest known size takes as long as that one.
    pub fn time(&self, size: u32) -> Time {
        let size = size.min(self.limit());
        let above = self.points.partition_point(|(known, _)| *known < size);
        let (high_size, high) = self.points[above];
        let Some(&(low_size, low)) = self.points[..above].last() else {
            return high;
        };
        let weighted = u128::from(low.nanos()) * u128::from(high_size - size)
            + u128::from(high.nanos()) * u128::from(size - low_size);
        Time::from_nanos((weighted / u128::from(high_size - low_size)) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_between_points_are_interpolated() {
        let cost =
            BatchCost::from_points(&[(5, Time::MILLISECOND * 16), (2, Time::MILLISECOND * 10)]);
        assert_eq!(
            [1, 2, 3, 5].map(|size| cost.time(size).millis()),
            [10.0, 10.0, 12.0, 16.0]
        );
        assert_eq!(cost.limit(), 5);
    }
}
