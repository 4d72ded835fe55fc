//! How many replicas a metric asks for.

use std::collections::VecDeque;

use crate::study::{Feedback, Rule};
use crate::units::Time;

pub(super) struct Scaler {
    pub spec: Feedback,
    /// Recent desired counts, for the stabilization windows.
    recommendations: VecDeque<(Time, u32)>,
    /// Recent increases, for the rate limit.
    increases: VecDeque<(Time, u32)>,
    last_change: Option<Time>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Observation {
    /// What was last asked for.
    pub current: u32,
    pub ready: u32,
    /// The metric, summed over the ready replicas.
    pub total: f64,
    pub has_work: bool,
}

/// With a `behavior`, Kubernetes lets a deployment grow by the larger of four pods and 100% in this period.
const RATE_PERIOD: Time = Time::from_secs(15);

impl Scaler {
    pub fn new(spec: Feedback, initial: u32) -> Self {
        Self {
            spec,
            recommendations: [(Time::ZERO, initial)].into(),
            increases: VecDeque::new(),
            last_change: None,
        }
    }

    pub fn decide(&mut self, now: Time, seen: Observation) -> u32 {
        let wanted = match self.spec.rule {
            Rule::Hpa {
                target,
                tolerance,
                up_window,
                down_window,
                has_behavior,
            } => {
                let desired = hpa_desired(seen, target, tolerance).max(seen.has_work.into());
                let stable = self.stabilized(now, seen.current, desired, up_window, down_window);
                match has_behavior {
                    true => self.rate_limited(now, seen.current, stable),
                    false => stable.min(seen.current.saturating_mul(2).max(4)),
                }
            }
            Rule::Threshold {
                up,
                down,
                step,
                up_cooldown,
                down_cooldown,
            } => {
                let rested =
                    |cooldown: Time| self.last_change.is_none_or(|last| now - last >= cooldown);
                match seen.total / f64::from(seen.ready) {
                    _ if seen.ready == 0 => seen.current,
                    mean if mean > up && rested(up_cooldown) => seen.current + step,
                    mean if (mean < down || mean == 0.0) && rested(down_cooldown) => {
                        seen.current.saturating_sub(step)
                    }
                    _ => seen.current,
                }
            }
        };
        let wanted = wanted
            .max(seen.has_work.into())
            .clamp(self.spec.min, self.spec.max);
        if wanted != seen.current {
            self.last_change = Some(now);
        }
        if wanted > seen.current {
            self.increases.push_back((now, wanted - seen.current));
        }
        while self
            .increases
            .pop_front_if(|(time, _)| *time + RATE_PERIOD <= now)
            .is_some()
        {}
        wanted
    }

    fn stabilized(
        &mut self,
        now: Time,
        current: u32,
        desired: u32,
        up_window: Time,
        down_window: Time,
    ) -> u32 {
        while self
            .recommendations
            .pop_front_if(|(time, _)| *time + up_window.max(down_window) <= now)
            .is_some()
        {}
        let within = |window: Time| {
            let recent = self
                .recommendations
                .iter()
                .filter(move |(time, _)| *time + window > now);
            recent.map(|(_, count)| *count)
        };
        let floor = within(up_window).fold(desired, u32::min);
        let ceiling = within(down_window).fold(desired, u32::max);
        let stable = current.max(floor).min(ceiling);
        // A repeat only needs its latest time, which keeps long windows cheap.
        self.recommendations
            .pop_back_if(|(_, last)| *last == desired);
        self.recommendations.push_back((now, desired));
        stable
    }

    fn rate_limited(&self, now: Time, current: u32, wanted: u32) -> u32 {
        let recent = self
            .increases
            .iter()
            .filter(|(time, _)| *time + RATE_PERIOD > now);
        let at_start = current.saturating_sub(recent.map(|(_, added)| added).sum());
        wanted.min((at_start + 4).max(at_start * 2).max(current))
    }
}

fn hpa_desired(seen: Observation, target: f64, tolerance: f64) -> u32 {
    if seen.ready == 0 {
        return seen.current;
    }
    let needed = seen.total / target;
    let ratio = needed / f64::from(seen.ready);
    // On the way up, replicas that are still starting count as idle, so that they are not asked for
    // twice.
    let damped = if ratio > 1.0 {
        needed / f64::from(seen.current.max(seen.ready))
    } else {
        ratio
    };
    if (damped - 1.0).abs() <= tolerance + 1e-12 || (ratio > 1.0 && damped < 1.0) {
        return seen.current;
    }
    (needed - 1e-9).ceil() as u32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::Metric;

    fn scaler(rule: Rule) -> Scaler {
        Scaler::new(
            Feedback {
                min: 0,
                max: 100,
                metric: Metric::Concurrency,
                sync: RATE_PERIOD,
                rule,
            },
            2,
        )
    }

    fn hpa() -> Scaler {
        hpa_with(true)
    }

    #[test]
    fn hpa_without_a_behavior_grows_to_four_replicas_or_double() {
        let mut hpa = hpa_with(false);
        assert_eq!(decide(&mut hpa, 15, 2, 2, 900.0), 4);
        assert_eq!(decide(&mut hpa, 30, 4, 2, 900.0), 8);
    }

    fn hpa_with(has_behavior: bool) -> Scaler {
        scaler(Rule::Hpa {
            has_behavior,
            target: 10.0,
            tolerance: 0.1,
            up_window: Time::ZERO,
            down_window: Time::MINUTE * 5,
        })
    }

    fn decide(scaler: &mut Scaler, secs: u64, current: u32, ready: u32, total: f64) -> u32 {
        scaler.decide(
            Time::from_secs(secs),
            Observation {
                current,
                ready,
                total,
                has_work: total > 0.0,
            },
        )
    }

    #[test]
    fn hpa_ignores_a_ratio_within_tolerance_and_rounds_up_beyond_it() {
        assert_eq!(decide(&mut hpa(), 15, 2, 2, 22.0), 2);
        assert_eq!(decide(&mut hpa(), 15, 2, 2, 23.0), 3);
    }

    #[test]
    fn hpa_grows_by_at_most_four_replicas_or_double() {
        let mut hpa = hpa();
        assert_eq!(decide(&mut hpa, 15, 2, 2, 900.0), 6);
        assert_eq!(decide(&mut hpa, 20, 6, 2, 900.0), 6);
        assert_eq!(decide(&mut hpa, 30, 6, 2, 900.0), 12);
    }

    #[test]
    fn hpa_counts_starting_replicas_as_idle() {
        assert_eq!(decide(&mut hpa(), 15, 6, 2, 40.0), 6);
    }

    #[test]
    fn hpa_shrinks_only_to_the_highest_recommendation_of_the_last_five_minutes() {
        let mut hpa = hpa();
        assert_eq!(decide(&mut hpa, 15, 2, 2, 50.0), 5);
        assert_eq!(decide(&mut hpa, 100, 5, 5, 30.0), 5);
        assert_eq!(decide(&mut hpa, 315, 5, 5, 0.0), 3);
        assert_eq!(decide(&mut hpa, 400, 3, 3, 0.0), 0);
    }

    #[test]
    fn thresholds_wait_out_their_cooldowns() {
        let up_cooldown = Time::MINUTE;
        let down_cooldown = Time::MINUTE * 5;
        let mut scaler = scaler(Rule::Threshold {
            up: 10.0,
            down: 2.0,
            step: 2,
            up_cooldown,
            down_cooldown,
        });
        assert_eq!(decide(&mut scaler, 15, 2, 2, 21.0), 4);
        assert_eq!(decide(&mut scaler, 60, 4, 4, 99.0), 4);
        assert_eq!(decide(&mut scaler, 75, 4, 4, 99.0), 6);
        assert_eq!(decide(&mut scaler, 360, 6, 6, 6.0), 6);
        assert_eq!(decide(&mut scaler, 375, 6, 6, 6.0), 4);
    }
}
