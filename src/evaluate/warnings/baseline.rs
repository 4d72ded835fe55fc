//! Warnings that a replay of today does not match its log.

use crate::diagnostic::{Warning, WarningKind};
use crate::results::{DesignResult, Times};
use crate::units::Time;

/// The share by which a replay of today may miss the log.
const TOLERANCE: f64 = 0.3;

struct Compared {
    measure: &'static str,
    unit: Time,
    /// A smaller gap matters to nobody.
    noise: Time,
    remedy: &'static str,
}

const WAIT: Compared = Compared {
    measure: "wait",
    unit: Time::SECOND,
    noise: Time::MINUTE,
    remedy: "check today's partitions and limits, then fit the rest with `gpuplan calibrate --waits STUDY -o FILE`",
};

const LATENCY: Compared = Compared {
    measure: "latency",
    unit: Time::MILLISECOND,
    noise: Time::from_nanos(5_000_000),
    remedy: "benchmark the model, and run `gpuplan calibrate`",
};

pub(crate) fn of_baseline(baseline: &DesignResult) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (name, jobs) in &baseline.jobs {
        warnings.extend(WAIT.gap(name, jobs.recorded_wait_s, jobs.wait_s));
    }
    for (name, service) in &baseline.services {
        warnings.extend(LATENCY.gap(name, service.recorded_latency_ms, service.latency_ms));
    }
    warnings
}

impl Compared {
    fn gap(&self, workload: &str, recorded: Option<Times>, simulated: Times) -> Option<Warning> {
        let recorded = recorded?;
        let statistics = [
            ("mean", recorded.mean?, simulated.mean.unwrap_or(0.0)),
            ("p95", recorded.p95?, simulated.p95.unwrap_or(0.0)),
        ];
        let noise = self.noise.secs() / self.unit.secs();
        let is_far = |real: f64, ours: f64| (ours - real).abs() > (TOLERANCE * real).max(noise);
        let (statistic, real, ours) = statistics
            .into_iter()
            .find(|(_, real, ours)| is_far(*real, *ours))?;
        let message = format!(
            "replaying today gives `{workload}` a {statistic} {} of {}, but the log recorded {}",
            self.measure,
            self.unit.scaled(ours),
            self.unit.scaled(real)
        );
        Some(Warning::new(WarningKind::BaselineGap, message, self.remedy))
    }
}
