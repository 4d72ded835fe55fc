//! Scales, and the round numbers that label them.

use crate::units::{Time, rounded};

/// As many as a phone has room for.
const MOST_STEPS: f64 = 5.0;

pub(in crate::report) struct Axis {
    pub(super) title: String,
    pub(super) ticks: Vec<(f64, String)>,
    ends: [f64; 2],
    warp: fn(f64) -> f64,
}

fn range(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite
        .map(|value| [value; 2])
        .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
        .unwrap_or([0.0, 1.0])
}

/// Such as "1.5M".
fn compact(value: f64) -> String {
    let (unit, suffix) = [(1e12, "T"), (1e9, "bn"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(unit, _)| value.abs() >= *unit)
        .unwrap_or((1.0, ""));
    rounded(value / unit + 0.0, 4) + suffix
}

impl Axis {
    fn stepped(title: String, [low, high]: [f64; 2], least_step: f64) -> Self {
        let span = if high > low {
            high - low
        } else {
            high.abs().max(1.0)
        };
        let rough = (span / MOST_STEPS).max(least_step);
        let power = 10_f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .find(|multiple| multiple * power >= rough)
            .unwrap_or(10.0)
            * power;
        let first = (low / step + 1e-9).floor();
        let count = ((high / step - 1e-9).ceil() - first).clamp(1.0, 2.0 * MOST_STEPS) as u32;
        let ticks = (0..=count)
            .map(|index| (first + f64::from(index)) * step)
            .map(|at| (at, compact(at)));
        Self {
            title,
            ticks: ticks.collect(),
            ends: [first * step, (first + f64::from(count)) * step],
            warp: |value| value,
        }
    }

    pub fn linear(title: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        Self::stepped(title.into(), range(values), 1e-4)
    }

    pub fn from_zero(title: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        Self::linear(title, values.into_iter().chain([0.0]))
    }

    /// For things that are counted.
    pub fn whole(title: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        Self::stepped(title.into(), range(values), 1.0)
    }

    /// From zero to exactly `end`.
    pub fn until(title: impl Into<String>, end: f64) -> Self {
        let mut axis = Self::from_zero(title, [end]);
        axis.ticks.retain(|(at, _)| *at <= end * (1.0 + 1e-9));
        Self {
            ends: [0.0, end],
            ..axis
        }
    }

    pub fn percent(title: impl Into<String>) -> Self {
        let ticks = (0..=4).map(|quarter| (f64::from(quarter) / 4.0, format!("{}%", quarter * 25)));
        Self {
            title: title.into(),
            ticks: ticks.collect(),
            ends: [0.0, 1.0],
            warp: |value| value,
        }
    }

    /// The fewest of `marks`, which rise, that enclose the values.
    fn among(
        title: String,
        marks: &[f64],
        [low, high]: [f64; 2],
        warp: fn(f64) -> f64,
        label: fn(f64) -> String,
    ) -> Self {
        let first = marks
            .iter()
            .rposition(|mark| *mark <= low)
            .unwrap_or(0)
            .min(marks.len() - 2);
        let last = marks
            .iter()
            .position(|mark| *mark >= high)
            .unwrap_or(marks.len() - 1)
            .max(first + 1);
        let ticks = marks[first..=last].iter().map(|at| (*at, label(*at)));
        Self {
            title,
            ticks: ticks.collect(),
            ends: [marks[first], marks[last]],
            warp,
        }
    }

    /// Percentage points above or below a target, stretched near zero, where passing is decided.
    pub fn margin(values: impl IntoIterator<Item = f64>) -> Self {
        let marks = [
            -100.0, -30.0, -10.0, -3.0, -1.0, 0.0, 1.0, 3.0, 10.0, 30.0, 100.0,
        ];
        let label = |at: f64| {
            if at == 0.0 {
                "target".to_owned()
            } else {
                format!("{at:+}")
            }
        };
        let ends = range(values.into_iter().chain([-1.0, 1.0]));
        Self::among(
            "Percentage points above or below target".to_owned(),
            &marks,
            ends,
            f64::asinh,
            label,
        )
    }

    /// Logarithmic, for times in seconds.
    pub fn time(title: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let marks = [
            1e-4, 1e-3, 0.01, 0.1, 1.0, 10.0, 60.0, 600.0, 3600.0, 21_600.0, 86_400.0, 604_800.0,
            31_536e3,
        ];
        let label = |at: f64| match Time::from_secs_f64(at).to_string() {
            minutes if minutes.ends_with('m') => minutes + "in",
            other => other,
        };
        Self::among(title.into(), &marks, range(values), f64::ln, label).thinned()
    }

    /// Logarithmic, for amounts above zero.
    pub fn powers(title: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let marks: Vec<f64> = (-4..=18).map(|power| 10_f64.powi(power)).collect();
        Self::among(title.into(), &marks, range(values), f64::ln, compact).thinned()
    }

    fn thinned(self) -> Self {
        let every = self.ticks.len().div_ceil(MOST_STEPS as usize + 2);
        Self {
            ticks: self.ticks.into_iter().step_by(every).collect(),
            ..self
        }
    }

    /// From 0 to 1. A value beyond an end is drawn at that end.
    pub(super) fn place(&self, value: f64) -> f64 {
        let [low, high] = self.ends.map(self.warp);
        let share = ((self.warp)(value) - low) / (high - low);
        if share.is_nan() {
            0.0
        } else {
            share.clamp(0.0, 1.0)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: &Axis) -> String {
        axis.ticks
            .iter()
            .map(|(_, label)| label.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn ticks_are_round_and_enclose_the_values() {
        assert_eq!(
            labels(&Axis::from_zero("", [2_129_432.0])),
            "0 500k 1M 1.5M 2M 2.5M"
        );
        assert_eq!(labels(&Axis::whole("", [3.0, 4.0])), "3 4");
        assert_eq!(
            labels(&Axis::time("", [0.5, 90.0])),
            "100ms 1s 10s 1min 10min"
        );
        assert_eq!(labels(&Axis::margin([-4.0, 0.5])), "-10 -3 -1 target +1");
    }

    #[test]
    fn values_that_span_nothing_still_have_a_place() {
        for values in [
            vec![],
            vec![0.0],
            vec![7.0, 7.0],
            vec![f64::NAN],
            vec![-1e308, 1e308],
        ] {
            for axis in [
                Axis::linear("", values.clone()),
                Axis::time("", values.clone()),
                Axis::until("", 0.0),
            ] {
                assert!(
                    [0.0, 7.0, f64::NAN]
                        .iter()
                        .all(|value| (0.0..=1.0).contains(&axis.place(*value)))
                );
            }
        }
    }
}
