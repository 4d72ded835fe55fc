//! Load over time: its peak, its weekly pattern and its growth.

use jiff::tz::TimeZone;

use super::{Growth, Load, Spread};
use crate::trace::SOME_MONDAY;
use crate::units::Time;

/// Sums over equal steps from the first arrival to the last.
pub(super) struct Steps {
    step: Time,
    sums: Vec<f64>,
}

impl Steps {
    /// The steps are about `usual` long, but shorter in a short log. There are none in a log without length.
    pub fn over(span: Time, usual: Time) -> Option<Self> {
        const MOST: u64 = 1 << 20;
        let step = [Time::MINUTE, Time::SECOND]
            .into_iter()
            .fold(usual, |step, finer| if span < step * 10 { step.min(finer) } else { step });
        let step = step * (span.nanos() / step.nanos()).div_ceil(MOST).max(1);
        // A last, part step would be a false low or a false peak.
        let count = (span.nanos() / step.nanos()) as usize;
        (count > 0).then(|| Self { step, sums: vec![0.0; count] })
    }

    pub fn add_arrival(&mut self, time: Time) {
        if let Some(sum) = self.sums.get_mut((time.nanos() / self.step.nanos()) as usize) {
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

    pub fn load(&self, start: Option<jiff::Timestamp>, is_weekly: bool, timezone: &TimeZone) -> Option<Load> {
        let levels = || self.sums.iter().map(|sum| sum / self.step.secs());
        let Spread { mean, p95, max: peak, .. } = Spread::of(levels()).filter(|spread| spread.mean > 0.0)?;
        let utc = TimeZone::UTC;
        let monday = utc.to_timestamp(SOME_MONDAY).ok().filter(|_| is_weekly).map(|start| (start, &utc));
        let mut week = Vec::new();
        if let Some((start, timezone)) = start.map(|start| (start, timezone)).or(monday) {
            week = vec![[(0.0, 0.0); 24]; 7];
            for (index, level) in (0..).zip(levels()) {
                let middle = std::time::Duration::from_nanos((self.step * index + self.step.scaled(0.5)).nanos());
                let local = timezone.to_datetime(start.checked_add(middle).ok()?);
                let cell = &mut week[local.weekday().to_monday_zero_offset() as usize][local.hour() as usize];
                *cell = (cell.0 + level, cell.1 + 1.0);
            }
        }
        let mean_of = |cells: &mut dyn Iterator<Item = (f64, f64)>| {
            let (sum, count) = cells.fold((0.0, 0.0), |all, cell| (all.0 + cell.0, all.1 + cell.1));
            (count > 0.0).then(|| sum / count)
        };
        Some(Load {
            step_s: self.step.secs(),
            mean,
            p95,
            peak,
            peak_to_mean: peak / mean,
            by_weekday_and_hour: week
                .iter()
                .map(|day| day.map(|cell| mean_of(&mut [cell].into_iter())).into())
                .collect(),
            by_weekday: week.iter().map(|day| mean_of(&mut day.iter().copied())).collect(),
            by_hour: (0..week.first().map_or(0, |day| day.len()))
                .map(|hour| mean_of(&mut week.iter().map(|day| day[hour])))
                .collect(),
        })
    }
}

/// Fits a line to the logarithm of each whole week's work. It takes four weeks with work in them.
pub(super) fn growth(work: impl DoubleEndedIterator<Item = (Time, f64)> + Clone) -> Option<Growth> {
    let (span, _) = work.clone().next_back()?;
    // A log of four weeks ends a little before the fourth does.
    let whole_weeks = ((span + Time::HOUR * 6).nanos() / Time::WEEK.nanos()) as usize;
    let mut weeks = Some(vec![0.0; whole_weeks]).filter(|_| whole_weeks >= 4)?;
    for (time, amount) in work {
        weeks.get_mut((time.nanos() / Time::WEEK.nanos()) as usize).into_iter().for_each(|week| *week += amount);
    }
    let points: Vec<(f64, f64)> = (0..)
        .zip(&weeks)
        .filter(|(_, work)| **work > 0.0)
        .map(|(week, work)| (f64::from(week), f64::ln(*work)))
        .collect();
    let count = Some(points.len() as f64).filter(|count| *count >= 4.0)?;
    let sum = |term: &dyn Fn(f64, f64) -> f64| points.iter().map(|&(x, y)| term(x, y)).sum::<f64>();
    let (mean_x, mean_y) = (sum(&|x, _| x) / count, sum(&|_, y| y) / count);
    let squares = sum(&|x, _| (x - mean_x).powi(2));
    let slope = sum(&|x, y| (x - mean_x) * (y - mean_y)) / squares;
    let error = (sum(&|x, y| (y - mean_y - slope * (x - mean_x)).powi(2)) / (count - 2.0) / squares).sqrt();
    let yearly = |slope: f64| (slope * Time::YEAR.secs() / Time::WEEK.secs()).min(20.0).exp_m1();
    Some(Growth { weeks, per_year: yearly(slope), low: yearly(slope - 2.0 * error), high: yearly(slope + 2.0 * error) })
}
