//! Warnings about one design's simulation.

use crate::diagnostic::{Error, Warning, WarningKind};
use crate::evaluate::memo::Memo;
use crate::perf::TestedRange;
use crate::results::DesignResult;
use crate::sim::{Outcome, ServiceScore, TrafficScore};
use crate::study::{Deployment, Design, Order, Pool, Service, Sharing, Traffic, Workloads};
use crate::trace::Request;
use crate::units::{grouped, rounded};

/// For each service, the p95 of its input tokens and of its output tokens.
pub(in crate::evaluate) type LongRequests = Memo<usize, (u32, u32)>;

pub(in crate::evaluate) fn cannot_be_built(obstacle: &Error) -> Warning {
    Warning::new(
        WarningKind::CannotBeBuilt,
        obstacle.cause(),
        obstacle.remedy().unwrap_or("change the design"),
    )
}

pub(in crate::evaluate) fn of_design(
    design: &Design,
    workloads: &Workloads,
    outcome: &Outcome,
    long_requests: &LongRequests,
) -> Vec<Warning> {
    let mut warnings = growing_backlogs(workloads, outcome);
    warnings.extend(lost_requests(workloads, outcome));
    warnings.extend(lost_jobs(workloads, outcome));
    if design.scheduler.order == Order::Sjf && !workloads.streams.is_empty() {
        let message = "`sjf` orders jobs by their true duration, which no real scheduler knows";
        warnings.push(Warning::new(
            WarningKind::IdealScheduler,
            message,
            "read its waits as a best case",
        ));
    }
    for deployment in &design.deployments {
        warnings.extend(extrapolation(
            deployment,
            design,
            workloads,
            outcome,
            long_requests,
        ));
    }
    warnings.extend(unvalidated_sharing(design));
    warnings.extend(workloads.services.iter().filter_map(sampled));
    warnings
}

/// None for none.
fn counted(count: u64) -> Option<String> {
    (count > 0).then(|| grouped(count as f64))
}

fn growing_backlogs(workloads: &Workloads, outcome: &Outcome) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (name, backlog) in workloads.names().zip(&outcome.growing_backlogs) {
        if let Some(count) = backlog.and_then(counted) {
            let message = format!(
                "the backlog of `{name}` is still growing when its arrivals end, with {count} \
                 waiting"
            );
            let remedy = "add capacity; on a longer log its waits would be longer still";
            warnings.push(Warning::new(WarningKind::GrowingBacklog, message, remedy));
        }
    }
    warnings
}

fn lost_requests(workloads: &Workloads, outcome: &Outcome) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let traffic = workloads.services.iter().flat_map(Service::all_traffic);
    let scores = outcome.services.iter().flat_map(ServiceScore::all_traffic);
    for (Traffic { label: name, .. }, score) in traffic.zip(scores) {
        if let Some(count) = counted(score.too_large) {
            let message = format!(
                "`{name}`: {count} of its requests are longer than a replica's context, or cannot fit in its KV cache"
            );
            let remedy = "raise `max_context` if the model allows it, give each replica more GPU memory, or use `kv_precision = \"fp8\"`";
            warnings.push(Warning::new(WarningKind::Rejected, message, remedy));
        }
        if let Some(count) = counted(score.unfinished()) {
            let message = format!("`{name}`: {count} of its requests never finish");
            let remedy = "check that it has replicas, and that their nodes return";
            warnings.push(Warning::new(WarningKind::Unfinished, message, remedy));
        }
    }
    warnings
}

fn lost_jobs(workloads: &Workloads, outcome: &Outcome) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (stream, score) in workloads.streams.iter().zip(&outcome.streams) {
        let name = &stream.name;
        if let Some(((line, gpus), count)) = score.first_unplaceable.zip(counted(score.unplaceable))
        {
            let first = format!(
                "the first, on line {}, asks for {} GPUs",
                line,
                crate::units::rounded(gpus, 3)
            );
            let message = format!("`{name}`: {count} of its jobs can never be placed; {first}");
            let remedy = "check the nodes' GPUs, CPUs and memory beside the replicas, and any quota or GPU type";
            warnings.push(Warning::new(WarningKind::Unplaceable, message, remedy));
        }
        if let Some(count) = counted(score.unfinished) {
            let message = format!("`{name}`: {count} of its jobs never finish");
            let remedy = "such a job is cut off by `overtime` or can never end; check for nodes that never return, \
                          and add checkpoints";
            warnings.push(Warning::new(WarningKind::Unfinished, message, remedy));
        }
    }
    warnings
}

fn sampled(service: &Service) -> Option<Warning> {
    let sample = service.trace.sampling.sample()?;
    let message = format!(
        "only {sample} of each hour of `{}` is replayed, which can miss its worst bursts and \
         hide slow scaling",
        service.name
    );
    Some(Warning::new(
        WarningKind::Sampled,
        message,
        "before ordering, run this design without `sample`",
    ))
}

fn unvalidated_sharing(design: &Design) -> Option<Warning> {
    let is_unchecked = |pool: &&Pool| {
        matches!(
            pool.sharing,
            Sharing::TimeSlice { .. } | Sharing::Mps { .. }
        )
    };
    let pool = design
        .pools
        .iter()
        .filter(is_unchecked)
        .find(|pool| pool.count > 0)?;
    let message = format!(
        "how neighbours slow each other in pool `{}` rests on the measurements of one small model",
        pool.name
    );
    Some(Warning::new(
        WarningKind::Unvalidated,
        message,
        "load-test one such GPU before ordering",
    ))
}

fn extrapolation(
    deployment: &Deployment,
    design: &Design,
    workloads: &Workloads,
    outcome: &Outcome,
    long_requests: &LongRequests,
) -> Option<Warning> {
    let tested = deployment.speed.provenance.range?;
    let trace = &workloads.services[deployment.service].trace;
    let (input_tokens, output_tokens) = long_requests.get(deployment.service, || {
        let input = p95(&trace.requests, |request| request.input_tokens);
        (input, p95(&trace.requests, |request| request.output_tokens))
    });
    // By Little's law, over the time that the service's replicas had work.
    let score = &outcome.services[deployment.service];
    let decoding = |traffic: &TrafficScore| {
        (traffic.latency.mean_secs() - traffic.ttft.mean_secs()) * traffic.completed() as f64
    };
    let decoding_secs =
        score.all_traffic().map(decoding).sum::<f64>() * f64::from(trace.sampling.factor());
    let all = design.deployments.iter().zip(&outcome.deployments);
    let own = all.filter(|(other, _)| other.service == deployment.service);
    let busy_secs: f64 = own.map(|(_, replicas)| replicas.busy_secs).sum();
    let sequences = ((decoding_secs / busy_secs) as u32).min(deployment.limits.max_sequences);

    let excess = tested.exceeded_by(TestedRange {
        input_tokens,
        output_tokens,
        sequences,
    })?;
    let message = format!(
        "the speed of `{}` is extrapolated to {excess}",
        deployment.name
    );
    Some(Warning::new(
        WarningKind::Extrapolation,
        message,
        "benchmark work of that size, and run `gpuplan calibrate`",
    ))
}

/// Of at most 100,000, spread over the log.
fn p95(requests: &[Request], length: fn(&Request) -> u32) -> u32 {
    let mut lengths: Vec<u32> = requests
        .iter()
        .step_by(requests.len() / 100_000 + 1)
        .map(length)
        .collect();
    let place = lengths.len() * 95 / 100;
    if lengths.is_empty() {
        0
    } else {
        *lengths.select_nth_unstable(place).1
    }
}

/// The estimate was checked over one generation of GPUs, which gained up to about this much.
const LARGEST_CHECKED_SPEEDUP: f64 = 2.5;

pub(in crate::evaluate) fn of_job_speeds(result: &DesignResult) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (name, jobs) in &result.jobs {
        for (gpu, speed) in &jobs.speed {
            if speed.is_estimated && speed.speedup > LARGEST_CHECKED_SPEEDUP {
                let times = rounded(speed.speedup, 1);
                let message = format!(
                    "`{name}` is guessed to run {times} times as fast on {gpu}, which small \
                     jobs seldom do"
                );
                let remedy = format!("time a typical job, and set speed = {{ {gpu} = ... }}");
                warnings.push(Warning::new(WarningKind::GuessedJobSpeed, message, remedy));
            }
        }
    }
    warnings
}
