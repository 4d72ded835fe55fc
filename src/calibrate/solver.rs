//! Robust least squares by Levenberg-Marquardt, for some dozens of unknowns and a model that is not
//! smooth.

/// Wide, so that a slope is not swamped by the small jumps of a simulation.
pub(super) const PROBE: f64 = 0.04;
const LONGEST_STEP: f64 = 1.0;
const MOST_ROUNDS: usize = 20;
const DAMPING_TRIES: usize = 6;
/// The share by which a round must cut the loss for another to follow.
const WORTHWHILE_GAIN: f64 = 0.005;

pub(super) struct Problem<'a> {
    /// In units of the scatter that is expected of each.
    pub residuals: &'a dyn Fn(&[f64]) -> Vec<f64>,
    /// A quicker likeness of them, which gives the slopes.
    pub rough_residuals: &'a dyn Fn(&[f64]) -> Vec<f64>,
    /// How far each unknown is expected to lie from zero.
    pub spreads: &'a [f64],
}

#[derive(Clone, Debug)]
pub(super) struct Point {
    pub unknowns: Vec<f64>,
    pub loss: f64,
    residuals: Vec<f64>,
}

impl Problem<'_> {
    /// The loss of a large residual grows only in proportion, so that one odd run cannot drag the
    /// fit.
    pub fn at(&self, unknowns: Vec<f64>) -> Point {
        let residuals = (self.residuals)(&unknowns);
        let misfit: f64 = residuals
            .iter()
            .map(|residual| residual.hypot(1.0) - 1.0)
            .sum();
        let surprise: f64 = unknowns
            .iter()
            .zip(self.spreads)
            .map(|(value, spread)| (value / spread).powi(2) / 2.0)
            .sum();
        Point {
            unknowns,
            loss: misfit + surprise,
            residuals,
        }
    }

    pub fn descend(&self, point: Point) -> Point {
        self.descend_along(point, WORTHWHILE_GAIN, &|unknowns| self.slopes(unknowns))
    }

    /// `slopes` has a row for each unknown. A round must cut the loss by the share `worthwhile` for
    /// another to follow.
    pub fn descend_along(
        &self,
        mut point: Point,
        worthwhile: f64,
        slopes: &dyn Fn(&[f64]) -> Vec<Vec<f64>>,
    ) -> Point {
        let mut damping = 0.01;
        for _ in 0..MOST_ROUNDS {
            let equations = self.normal_equations(&point, &slopes(&point.unknowns));
            let better = (0..DAMPING_TRIES).find_map(|_| {
                let step = solve_damped(equations.clone(), damping);
                let shrink = LONGEST_STEP
                    / step
                        .iter()
                        .fold(LONGEST_STEP, |longest, change| longest.max(change.abs()));
                let tried = self.at(point
                    .unknowns
                    .iter()
                    .zip(step)
                    .map(|(from, by)| from + by * shrink)
                    .collect());
                damping *= if tried.loss < point.loss { 0.2 } else { 6.0 };
                (tried.loss < point.loss).then_some(tried)
            });
            let Some(better) = better else { break };
            let is_settled = better.loss > point.loss * (1.0 - worthwhile);
            point = better;
            if is_settled {
                break;
            }
        }
        point
    }

    fn slopes(&self, unknowns: &[f64]) -> Vec<Vec<f64>> {
        let here = (self.rough_residuals)(unknowns);
        let slope = |unknown: usize| -> Vec<f64> {
            let mut moved = unknowns.to_vec();
            moved[unknown] += PROBE;
            (self.rough_residuals)(&moved)
                .iter()
                .zip(&here)
                .map(|(new, old)| (new - old) / PROBE)
                .collect()
        };
        (0..self.spreads.len()).map(slope).collect()
    }

    /// A row for each unknown: the curvature against every unknown, then the downhill slope.
    fn normal_equations(&self, point: &Point, slopes: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let sizes: Vec<f64> = point
            .residuals
            .iter()
            .map(|residual| residual.hypot(1.0))
            .collect();
        let dot = |a: &[f64], b: &[f64]| -> f64 {
            let mut sum = 0.0;
            for index in 0..sizes.len() {
                sum += a[index] * b[index] / sizes[index];
            }
            sum
        };
        let rows = slopes.iter().enumerate().map(|(unknown, own)| {
            let stiffness = self.spreads[unknown].powi(-2);
            let mut row: Vec<f64> = slopes.iter().map(|other| dot(own, other)).collect();
            row[unknown] += stiffness;
            row.push(-dot(own, &point.residuals) - stiffness * point.unknowns[unknown]);
            row
        });
        rows.collect()
    }
}

/// Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting.
fn solve_damped(mut rows: Vec<Vec<f64>>, damping: f64) -> Vec<f64> {
    let size = rows.len();
    for (index, row) in rows.iter_mut().enumerate() {
        row[index] *= 1.0 + damping;
    }
    for index in 0..size {
        let pivot: Vec<f64> = rows[index]
            .iter()
            .map(|value| value / rows[index][index])
            .collect();
        for row in &mut rows {
            let factor = row[index];
            for (value, pivot) in row.iter_mut().zip(&pivot) {
                *value -= factor * pivot;
            }
        }
        rows[index] = pivot;
    }
    rows.iter().map(|row| row[size]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_is_found_despite_an_outlier_and_an_idle_unknown_stays_put() {
        let points = [(0.0, 1.0), (1.0, 3.0), (2.0, 50.0), (3.0, 7.0), (4.0, 9.0)];
        let residuals = |line: &[f64]| {
            points
                .iter()
                .map(|(x, y)| (line[0] + line[1] * x - y) / 0.01)
                .collect()
        };
        let problem = Problem {
            residuals: &residuals,
            rough_residuals: &residuals,
            spreads: &[10.0; 3],
        };
        let found = problem.descend(problem.at(vec![0.0; 3])).unknowns;
        assert!(
            (found[0] - 1.0).abs() < 0.1 && (found[1] - 2.0).abs() < 0.05 && found[2] == 0.0,
            "{found:?}"
        );
    }
}
