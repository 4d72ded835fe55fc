//! What the logs themselves recorded, whatever design is simulated.

use indexmap::IndexMap;

use crate::results::{Logged, Times};
use crate::sim::Distribution;
use crate::study::{JobStream, Service, Workloads};
use crate::units::Time;

/// For each service and then each stream of jobs.
pub(super) fn of_all(workloads: &Workloads) -> Vec<Logged> {
    let services = workloads.services.iter();
    let streams = workloads.streams.iter();
    services
        .map(|service| of_service(service, workloads.warmup))
        .chain(streams.map(|stream| of_jobs(stream, workloads.warmup)))
        .collect()
}

pub(super) fn of_service(service: &Service, warmup: Time) -> Logged {
    let trace = &service.trace;
    let first = trace
        .requests
        .partition_point(|request| request.time < warmup);
    let scored = first..trace.requests.len();
    let ttfts = scored
        .clone()
        .filter_map(|request| trace.recorded.ttft(request));
    let latencies = scored.filter_map(|request| trace.recorded.latency(request));
    Logged {
        ttft_ms: times(ttfts, Time::MILLISECOND),
        latency_ms: times(latencies, Time::MILLISECOND),
        ..Logged::default()
    }
}

pub(super) fn of_jobs(stream: &JobStream, warmup: Time) -> Logged {
    let jobs = &stream.trace.jobs;
    let scored = jobs.iter().filter(|job| job.submit >= warmup);
    let mut gpu_hours: IndexMap<&str, f64> = IndexMap::new();
    for job in jobs {
        if let Some(gpu) = stream.gpu_that_ran(job) {
            *gpu_hours.entry(&gpu.name).or_default() += job.gpu_hours();
        }
    }
    let commonest = gpu_hours
        .into_iter()
        .max_by(|(_, a), (_, b)| a.total_cmp(b));
    Logged {
        wait_s: times(scored.filter_map(|job| job.recorded_wait), Time::SECOND),
        gpu: commonest.map(|(gpu, _)| gpu.to_owned()),
        ..Logged::default()
    }
}

pub(super) fn of_partition(stream: &JobStream, partition: &str, warmup: Time) -> Logged {
    let jobs = stream.trace.jobs.iter();
    let own =
        jobs.filter(|job| job.submit >= warmup && stream.text(job.partition) == Some(partition));
    Logged {
        wait_s: times(own.filter_map(|job| job.recorded_wait), Time::SECOND),
        ..Logged::default()
    }
}

fn times(recorded: impl Iterator<Item = Time>, unit: Time) -> Option<Times> {
    let mut all = Distribution::default();
    for time in recorded {
        all.record(time);
    }
    (all.count() > 0).then(|| Times::from_distribution(&all, unit))
}
