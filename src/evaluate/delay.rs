//! The mean wait of all jobs, or the mean latency of all requests.

use crate::results::Delay;
use crate::sim::{Distribution, Outcome};
use crate::study::Workloads;

/// Items of any workloads and simulations, taken together.
#[derive(Default)]
pub(super) struct DelaySum {
    arrived: f64,
    completed: f64,
    secs: f64,
}

impl DelaySum {
    pub fn add_waits(&mut self, outcome: &Outcome) {
        for stream in &outcome.streams {
            self.add(stream.jobs, &stream.wait, 1.0);
        }
    }

    pub fn add_latencies(&mut self, outcome: &Outcome, workloads: &Workloads) {
        for (score, service) in outcome.services.iter().zip(&workloads.services) {
            let stands_for = service.trace.sampling.factor();
            self.add(score.requests, &score.latency, stands_for.into());
        }
    }

    pub fn add(&mut self, arrived: u64, times: &Distribution, weight: f64) {
        let completed = times.count() as f64 * weight;
        self.arrived += arrived as f64 * weight;
        self.completed += completed;
        self.secs += times.mean_secs() * completed;
    }

    pub fn delay(&self) -> Delay {
        if self.arrived == 0.0 {
            return Delay::NONE;
        }
        Delay {
            completed: self.completed / self.arrived,
            mean_s: self.secs / self.completed.max(1.0),
        }
    }
}
