//! Load over time: its peak and its weekly pattern.

use jiff::tz::TimeZone;

use super::{Load, Spread};
use crate::demand::SOME_MONDAY;
use crate::units::Time;

/// Sums over equal steps from the first arrival to the last.
pub(super) struct Steps {
    step: Time,
    sums: Vec<f64>,
}

impl Steps {
    /// The steps are about `usual` long, but shorter in a short log. There are none in a log
    /// without length.
    pub fn over(span: Time, usual: Time) -> Option<Self> {
        const MOST: u64 = 1 << 20;
        let mut step = usual;
        for finer in [Time::MINUTE, Time::SECOND] {
            if span < step * 10 {
                step = step.min(finer);
            }
        }
        let step = step * (span.nanos() / step.nanos()).div_ceil(MOST).max(1);
        // A last, part step would be a false low or a false peak.
        let count = (span.nanos() / step.nanos()) as usize;
        (count > 0).then(|| Self {
            step,
            sums: vec![0.0; count],
        })
    }

    pub fn add_arrival(&mut self, time: Time) {
        if let Some(sum) = self
            .sums
            .get_mut((time.nanos() / self.step.nanos()) as usize)
        {
            *sum += 1.0;
        }
    }

    /// Each span has a start, an end and the GPUs that it holds.
    pub fn add_spans(&mut self, spans: impl Iterator<Item = (Time, Time, f64)>) {
        let mut changes = vec![0.0; self.sums.len() + 1];
        for (time, gpus) in spans.flat_map(|(start, end, gpus)| [(start, gpus), (end, -gpus)]) {
            let step = time.nanos() / self.step.nanos();
            if let Some(sum) = self.sums.get_mut(step as usize) {
                *sum += gpus * (self.step * (step + 1) - time).secs();
                changes[step as usize + 1] += gpus;
            }
        }
        let mut held = 0.0;
        for (sum, change) in self.sums.iter_mut().zip(changes) {
            held += change;
            *sum = (*sum + held * self.step.secs()).max(0.0);
        }
    }

    pub fn load(
        &self,
        start: Option<jiff::Timestamp>,
        is_weekly: bool,
        timezone: &TimeZone,
    ) -> Option<Load> {
        let Spread {
            mean,
            p95,
            max: peak,
            ..
        } = Spread::from_values(self.levels()).filter(|spread| spread.mean > 0.0)?;
        let utc = TimeZone::UTC;
        let monday = utc
            .to_timestamp(SOME_MONDAY)
            .ok()
            .filter(|_| is_weekly)
            .map(|start| (start, &utc));
        let week = match start.map(|start| (start, timezone)).or(monday) {
            Some((start, timezone)) => self.by_hour_of_week(start, timezone)?,
            None => Vec::new(),
        };
        let hours = week.first().map_or(0, |day| day.len());
        Some(Load {
            step_s: self.step.secs(),
            mean,
            p95,
            peak,
            peak_to_mean: peak / mean,
            by_weekday_and_hour: week.iter().map(|day| day.map(Mean::get).into()).collect(),
            by_weekday: week
                .iter()
                .map(|day| Mean::pooled(day.iter().copied()).get())
                .collect(),
            by_hour: (0..hours)
                .map(|hour| Mean::pooled(week.iter().map(|day| day[hour])).get())
                .collect(),
        })
    }

    /// The mean load in each hour of each day, from Monday.
    fn by_hour_of_week(
        &self,
        start: jiff::Timestamp,
        timezone: &TimeZone,
    ) -> Option<Vec<[Mean; 24]>> {
        let mut week = vec![[Mean::default(); 24]; 7];
        for (index, level) in (0..).zip(self.levels()) {
            let middle = std::time::Duration::from_nanos(
                (self.step * index + self.step.scaled(0.5)).nanos(),
            );
            let local = timezone.to_datetime(start.checked_add(middle).ok()?);
            let cell =
                &mut week[local.weekday().to_monday_zero_offset() as usize][local.hour() as usize];
            cell.sum += level;
            cell.count += 1.0;
        }
        Some(week)
    }

    fn levels(&self) -> impl Iterator<Item = f64> {
        self.sums.iter().map(|sum| sum / self.step.secs())
    }
}

#[derive(Clone, Copy, Default)]
struct Mean {
    sum: f64,
    count: f64,
}

impl Mean {
    fn pooled(means: impl Iterator<Item = Self>) -> Self {
        means.fold(Self::default(), |all, one| Self {
            sum: all.sum + one.sum,
            count: all.count + one.count,
        })
    }

    fn get(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}
