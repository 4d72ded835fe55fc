//! What the HTTP load testers share: they report only a rate and a mean latency.

use crate::benchmark::measure::Measure;
use crate::benchmark::partial_run::PartialRun;
use crate::demand::{Arrivals, Load};

/// Users may pause between requests, so the load is what was in flight, by Little's law.
pub(super) fn steady_run(per_second: f64, latency_ms: f64) -> PartialRun {
    let in_flight = per_second * latency_ms / 1e3;
    let mut partial = if in_flight < 0.8 {
        let load = Load {
            clients: Some(1),
            rate: Some(per_second),
        };
        PartialRun {
            load,
            arrivals: Some(Arrivals::Even),
            ..PartialRun::default()
        }
    } else {
        PartialRun {
            load: Load {
                clients: Some(in_flight.round() as u32),
                rate: None,
            },
            ..PartialRun::default()
        }
    };
    partial.measured[Measure::Throughput] = Some(per_second);
    partial.measured[Measure::LatencyMean] = Some(latency_ms);
    partial
}
