//! Which weeks of a log can be compared. A week that the log covers only in part would pass for a
//! quiet one.

use super::trend::{self, Point, median};

/// A thin week or day has under this share of the usual arrivals.
const THIN: f64 = 0.1;
/// A week with fewer arrivals may hold only stray rows.
const HANDFUL: f64 = 5.0;
/// A week may lack this share of its work and still count as whole.
const NEGLIGIBLE: f64 = 0.08;
/// So many expected arrivals all fail to come by chance once in a thousand times.
const FEWEST_MISSED: f64 = 7.0;
/// A week this close to the trend, as a logarithm, is ordinary however even the others are.
const TOLERANCE: f64 = 0.02;

#[derive(Clone, Default)]
pub(super) struct Week {
    pub daily_arrivals: [f64; 7],
    /// Requests, or GPU-hours submitted.
    pub work: f64,
    /// An end of the log may have cut its jobs short, or added earlier ones.
    pub is_cut: bool,
}

impl Week {
    fn arrivals(&self) -> f64 {
        self.daily_arrivals.iter().sum()
    }

    fn lacks_days(&self, usual_days: &[f64; 7]) -> bool {
        let days = usual_days.iter().zip(self.daily_arrivals);
        let missed: f64 = days
            .filter(|(usual, arrivals)| *arrivals < THIN * **usual)
            .map(|(usual, _)| usual)
            .sum();
        let usual_week: f64 = usual_days.iter().sum();
        missed >= FEWEST_MISSED.max(NEGLIGIBLE * usual_week)
    }
}

/// The numbers of the weeks that the log covers in full, in order.
pub(super) fn complete(weeks: &[Week]) -> Vec<usize> {
    let busy = busy_week(weeks);
    // In a sparse log, a few stray rows are more than a tenth of a week.
    let fewest = (THIN * busy).max(HANDFUL.min(busy / 3.0));
    let mut kept: Vec<usize> = (0..weeks.len()).collect();
    kept.retain(|&at| weeks[at].work > 0.0 && weeks[at].arrivals() >= fewest);

    // Each day is set beside the same day of other weeks, so that a weekend is no gap.
    let usual_days =
        std::array::from_fn(|day| median(kept.iter().map(|&at| weeks[at].daily_arrivals[day])));
    kept.retain(|&at| !weeks[at].is_cut && !weeks[at].lacks_days(&usual_days));

    // Arrivals vary less than GPU-hours, so they show a smaller loss.
    let arrivals = logarithms(weeks, &kept, Week::arrivals);
    let outliers = trend::outliers(&arrivals, NEGLIGIBLE);
    kept.retain(|at| {
        !outliers
            .iter()
            .any(|(week, residual)| week == at && *residual < 0.0)
    });
    kept
}

/// The logarithm of the work in each of the `complete` weeks that is not an outlier.
pub(super) fn ordinary(weeks: &[Week], complete: &[usize]) -> Vec<Point> {
    let mut points = logarithms(weeks, complete, |week| week.work);
    let outliers = trend::outliers(&points, TOLERANCE);
    points.retain(|(at, _)| outliers.iter().all(|(week, _)| week != at));
    points
}

fn logarithms(weeks: &[Week], kept: &[usize], amount: fn(&Week) -> f64) -> Vec<Point> {
    kept.iter()
        .map(|&at| (at, amount(&weeks[at]).ln()))
        .collect()
}

/// The arrivals of the third busiest week. The median will not do, as most weeks may hold only
/// stray rows; nor will the busiest two, which one burst may straddle.
fn busy_week(weeks: &[Week]) -> f64 {
    let mut arrivals: Vec<f64> = weeks.iter().map(Week::arrivals).collect();
    arrivals.sort_by(|a, b| b.total_cmp(a));
    let total: f64 = arrivals.iter().sum();
    let beyond_two: f64 = arrivals.iter().skip(2).sum();
    // Two weeks that hold nearly everything are the log, and not a burst in it.
    let rank = if beyond_two < THIN * total { 0 } else { 2 };
    arrivals.get(rank).copied().unwrap_or_default()
}
