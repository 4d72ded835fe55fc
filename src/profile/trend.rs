//! A straight line through noisy weekly figures. A point is a week's number and its value, and
//! points come in order of week.

/// Fewer leave too little to judge the noise by.
pub(super) const FEWEST_POINTS: usize = 4;

pub(super) type Point = (usize, f64);

pub(super) struct Slope {
    pub per_week: f64,
    /// Half the width of a 95% interval.
    pub margin: f64,
}

/// Busy weeks come in runs, which ordinary least squares takes for a trend. So the noise is AR(1).
/// A few weeks cannot tell its correlation, so fits at several are averaged by their likelihood.
pub(super) fn slope(points: &[Point]) -> Option<Slope> {
    if points.len() < FEWEST_POINTS {
        return None;
    }
    let fits: Vec<Fit> = (0..10)
        .map(|tenths| Fit::with_correlation(points, f64::from(tenths) / 10.0))
        .collect();
    let best = fits
        .iter()
        .map(|fit| fit.log_likelihood)
        .fold(f64::MIN, f64::max);
    let weight = |fit: &Fit| (fit.log_likelihood - best).exp();
    let total: f64 = fits.iter().map(weight).sum();
    let mean = |value: &dyn Fn(&Fit) -> f64| {
        fits.iter().map(|fit| weight(fit) * value(fit)).sum::<f64>() / total
    };
    let per_week = mean(&|fit| fit.slope);
    let variance = mean(&|fit| fit.variance + (fit.slope - per_week).powi(2));
    let margin = students_t(points.len() - 2) * variance.sqrt();
    margin.is_finite().then_some(Slope { per_week, margin })
}

/// Generalised least squares, at one correlation between neighbouring weeks.
struct Fit {
    slope: f64,
    variance: f64,
    /// Restricted (REML), up to a constant.
    log_likelihood: f64,
}

impl Fit {
    fn with_correlation(points: &[Point], correlation: f64) -> Self {
        // Prais-Winsten: taking out what the point before predicts leaves independent noise.
        let mut rows = Vec::new();
        let mut log_scales = 0.0;
        let mut previous: Option<Point> = None;
        for &(week, value) in points {
            let carried = previous.map_or(0.0, |(last, _)| correlation.powf((week - last) as f64));
            let (last_week, last_value) = previous.unwrap_or_default();
            let scale = (1.0 - carried * carried).sqrt();
            let x = week as f64 - carried * last_week as f64;
            let y = value - carried * last_value;
            rows.push([1.0 - carried, x, y].map(|term| term / scale));
            log_scales += scale.ln();
            previous = Some((week, value));
        }
        let sum = |term: &dyn Fn([f64; 3]) -> f64| rows.iter().copied().map(term).sum::<f64>();
        let ones = sum(&|[one, _, _]| one * one);
        let mean_x = sum(&|[one, x, _]| one * x) / ones;
        let mean_y = sum(&|[one, _, y]| one * y) / ones;
        let squares = sum(&|[one, x, _]| (x - one * mean_x).powi(2));
        let slope = sum(&|[one, x, y]| (x - one * mean_x) * (y - one * mean_y)) / squares;
        let residuals = sum(&|[one, x, y]| (y - one * mean_y - slope * (x - one * mean_x)).powi(2));
        // An exact line has no residuals to take the logarithm of.
        let residuals = residuals.max(1e-18);
        let freedom = points.len() as f64 - 2.0;
        Self {
            slope,
            variance: residuals / freedom / squares,
            log_likelihood: -log_scales - ((ones * squares).ln() + freedom * residuals.ln()) / 2.0,
        }
    }
}

/// The points that lie far from a Theil-Sen line, which they cannot pull towards themselves, each
/// with its residual. One within `tolerance` is never far.
pub(super) fn outliers(points: &[Point], tolerance: f64) -> Vec<Point> {
    /// Bounds the pairs, which grow with the square.
    const MOST_PAIRED: usize = 200;
    /// A normal distribution's standard deviation over its median absolute deviation.
    const DEVIATIONS_PER_MAD: f64 = 1.4826;
    if points.len() < FEWEST_POINTS {
        return Vec::new();
    }
    let stride = points.len().div_ceil(MOST_PAIRED);
    let paired: Vec<Point> = points.iter().copied().step_by(stride).collect();
    let slopes = paired.iter().enumerate().flat_map(|(at, (week, value))| {
        let later = paired[at + 1..].iter();
        later.map(move |(to_week, to_value)| (to_value - value) / (to_week - week) as f64)
    });
    let slope = median(slopes);
    let level = |&(week, value): &Point| value - slope * week as f64;
    let intercept = median(points.iter().map(level));
    let residual = |point: &Point| level(point) - intercept;
    let deviation = DEVIATIONS_PER_MAD * median(points.iter().map(|point| residual(point).abs()));
    // Twice the usual 95%, as dropping ordinary weeks would make the interval too narrow.
    let limit = (2.0 * students_t(points.len() - 2) * deviation).max(tolerance);
    points
        .iter()
        .map(|point| (point.0, residual(point)))
        .filter(|(_, residual)| residual.abs() > limit)
        .collect()
}

/// Zero if there are no values.
pub(super) fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => 0.0,
        count => values[(count - 1) / 2].midpoint(values[count / 2]),
    }
}

/// The 97.5th percentile, to within 1% from two degrees of freedom up.
fn students_t(freedom: usize) -> f64 {
    let freedom = freedom as f64;
    1.96 + 2.37 / freedom + 2.82 / freedom.powi(2) + 3.5 / freedom.powi(3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_t_agrees_with_the_tables() {
        for (freedom, tabled) in [(2, 4.303), (3, 3.182), (6, 2.447), (30, 2.042)] {
            assert!((students_t(freedom) / tabled - 1.0).abs() < 0.01);
        }
    }

    #[test]
    fn exact_line_is_found_across_a_gap() {
        let points = [0, 1, 2, 40, 41].map(|week| (week, 3.0 + 0.25 * week as f64));
        let found = slope(&points).unwrap();
        assert!((found.per_week - 0.25).abs() < 1e-9 && found.margin < 1e-6);
        assert!(slope(&points[..3]).is_none());
    }

    #[test]
    fn interval_covers_the_truth_when_busy_weeks_come_in_runs() {
        let mut state = 1_u64;
        let mut uniform = || {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            (state >> 11) as f64 / (1_u64 << 53) as f64 - 0.5
        };
        let mut covered = 0;
        for _ in 0..400 {
            let mut noise = uniform();
            let mut points = Vec::new();
            for week in 0..26 {
                noise = 0.5 * noise + uniform();
                points.push((week, 0.01 * week as f64 + noise));
            }
            let found = slope(&points).unwrap();
            covered += usize::from((found.per_week - 0.01).abs() <= found.margin);
        }
        // 95% of 400 is 380, with a standard deviation of 4.4.
        assert!((367..=393).contains(&covered), "{covered}");
    }
}
