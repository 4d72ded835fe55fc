//! Reasons to doubt a design's figures or the study's answer, each with something to try.

use indexmap::IndexSet;

use super::Planner;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::perf::TestedRange;
use crate::results::{DesignResult, Times};
use crate::sim::Outcome;
use crate::study::{Design, Order, Pool, Sharing, Study, Supply};
use crate::units::{Gpus, Time, grouped, rounded};

pub(super) fn cannot_be_built(obstacle: &Error) -> Warning {
    Warning::new(WarningKind::CannotBeBuilt, obstacle.cause(), obstacle.remedy().unwrap_or("change the design"))
}

pub(super) fn of_design(planner: &Planner, design: &Design, outcome: &Outcome) -> Vec<Warning> {
    let workloads = &*planner.simulator.recorded;
    let mut warnings = Vec::new();
    let mut add = |count: u64, kind, message: String, remedy: &str| {
        warnings.extend(
            (count > 0).then(|| Warning::new(kind, message.replace("{count}", &grouped(count as f64)), remedy)),
        );
    };
    for (name, backlog) in workloads.names().zip(&outcome.growing_backlogs) {
        let message = format!("the backlog of `{name}` is still growing when its arrivals end, with {{count}} waiting");
        let remedy = "add capacity; on a longer log its waits would be longer still";
        add(backlog.unwrap_or(0), WarningKind::GrowingBacklog, message, remedy);
    }
    let never_ends =
        "is cut off by `overtime` or can never end; check for nodes that never return, and add checkpoints";
    for (service, score) in workloads.services.iter().zip(&outcome.services) {
        let message = format!("`{}`: {{count}} of its requests cannot fit in a replica's KV cache", service.name);
        add(
            score.too_large,
            WarningKind::Rejected,
            message,
            "give each replica more GPU memory, or use `kv_precision = \"fp8\"`",
        );
        let message = format!("`{}`: {{count}} of its requests never finish", service.name);
        let unfinished = score.requests - score.completed() - score.rejected();
        add(unfinished, WarningKind::Unfinished, message, "check that it has replicas, and that their nodes return");
    }
    for (stream, score) in workloads.streams.iter().zip(&outcome.streams) {
        if let Some(job) = score.first_unplaceable {
            let first = format!("the first, on line {}, asks for {} GPUs", job.line, job.gpus);
            let message = format!("`{}`: {{count}} of its jobs can never be placed; {first}", stream.name);
            let remedy = "check the nodes' GPUs, CPUs and memory beside the replicas, and any quota or GPU type";
            add(score.unplaceable, WarningKind::Unplaceable, message, remedy);
        }
        let message = format!("`{}`: {{count}} of its jobs never finish", stream.name);
        add(score.unfinished, WarningKind::Unfinished, message, &format!("such a job {never_ends}"));
    }
    if design.scheduler.order == Order::Sjf && !workloads.streams.is_empty() {
        let message = "`sjf` orders jobs by their true duration, which no real scheduler knows";
        warnings.push(Warning::new(WarningKind::IdealScheduler, message, "read its waits as a best case"));
    }
    warnings.extend(extrapolations(planner, design, outcome));
    warnings.extend(of_sharing(design));
    let sampled = workloads.services.iter().filter_map(|it| Some((&it.name, it.trace.stretch.sample()?)));
    warnings.extend(sampled.map(|(name, sample)| {
        let message = format!(
            "only {sample} of each hour of `{name}` is replayed, which can miss its worst bursts and hide slow scaling"
        );
        Warning::new(WarningKind::Sampled, message, "before ordering, run this design without `sample`")
    }));
    warnings
}

fn of_sharing(design: &Design) -> Option<Warning> {
    let is_unchecked = |pool: &&Pool| matches!(pool.sharing, Sharing::TimeSlice { .. } | Sharing::Mps { .. });
    let pool = design.pools.iter().filter(is_unchecked).find(|pool| pool.count > 0)?;
    let message =
        format!("how neighbours slow each other in pool `{}` has not been checked against measurements", pool.name);
    Some(Warning::new(WarningKind::Unvalidated, message, "load-test one such GPU before ordering"))
}

/// The estimate was checked over one generation of GPUs, which gained up to about this much.
const LARGEST_CHECKED_SPEEDUP: f64 = 2.5;

pub(super) fn of_job_speeds(result: &DesignResult) -> Vec<Warning> {
    let all = result.jobs.iter().flat_map(|(name, jobs)| jobs.speed.iter().map(move |(gpu, speed)| (name, gpu, speed)));
    let far = all.filter(|(.., speed)| speed.is_estimated && speed.speedup > LARGEST_CHECKED_SPEEDUP);
    let warnings = far.map(|(name, gpu, speed)| {
        let times = rounded(speed.speedup, 1);
        let message = format!("`{name}` is guessed to run {times} times as fast on {gpu}, which small jobs seldom do");
        Warning::new(
            WarningKind::GuessedJobSpeed,
            message,
            format!("time a typical job, and set speed = {{ {gpu} = ... }}"),
        )
    });
    warnings.collect()
}

/// A search makes hundreds of simulations, at about a million requests a second.
const MANY_REQUESTS: f64 = 1e7;

/// For the user to see before the wait, so it is no part of the results.
pub(crate) fn of_length(study: &Study) -> Vec<Warning> {
    let counts = study.workloads.services.iter().zip(study.demand.required().0);
    let counts = counts.map(|(service, load)| (service, service.trace.requests.len() as f64 * load));
    let warnings = counts.filter(|(_, count)| *count > MANY_REQUESTS).map(|(service, count)| {
        let (requests, time) = (grouped(count), Time::from_secs((count / 1e6) as u64));
        let message =
            format!("one simulation of `{}` replays {requests} requests, which takes about {time}", service.name);
        Warning::new(
            WarningKind::LongRun,
            message,
            "search with a short `sample` of each hour, and confirm the answer without",
        )
    });
    warnings.collect()
}

fn extrapolations(planner: &Planner, design: &Design, outcome: &Outcome) -> Vec<Warning> {
    let workloads = &*planner.simulator.recorded;
    let beyond = design.deployments.iter().filter_map(|deployment| {
        let (tested, score) = (deployment.speed.provenance.range?, &outcome.services[deployment.service]);
        let (input_tokens, output_tokens) = planner.lengths.get(deployment.service, || {
            let requests = &workloads.services[deployment.service].trace.requests;
            let p95 = |length: fn(&crate::trace::Request) -> u32| {
                let mut lengths: Vec<u32> = requests.iter().step_by(requests.len() / 100_000 + 1).map(length).collect();
                let place = lengths.len() * 95 / 100;
                if lengths.is_empty() { 0 } else { *lengths.select_nth_unstable(place).1 }
            };
            (p95(|request| request.input_tokens), p95(|request| request.output_tokens))
        });
        // By Little's law, over the time that the service's replicas had work.
        let own =
            design.deployments.iter().zip(&outcome.deployments).filter(|(it, _)| it.service == deployment.service);
        let decoding_secs = (score.latency.mean_secs() - score.ttft.mean_secs())
            * score.completed() as f64
            * f64::from(workloads.services[deployment.service].trace.stretch.factor());
        let sequences = (decoding_secs / own.map(|(_, it)| it.busy_secs).sum::<f64>()) as u32;
        let sequences = sequences.min(deployment.limits.max_sequences);
        let excess = tested.exceeded_by(TestedRange { input_tokens, output_tokens, sequences })?;
        let message = format!("the speed of `{}` is extrapolated to {excess}", deployment.name);
        Some(Warning::new(
            WarningKind::Extrapolation,
            message,
            "benchmark work of that size, and run `gpuplan calibrate`",
        ))
    });
    beyond.collect()
}

/// An objective is decided by its misses, and fewer than this many say little.
const LEAST_MISSES: f64 = 10.0;

pub(super) fn of_objectives(study: &Study) -> Vec<Warning> {
    let workloads = &study.workloads;
    let scored = |time: &Time| *time >= workloads.warmup;
    let of_services = workloads.services.iter().flat_map(|service| {
        let count = service.trace.requests.len() - service.trace.requests.partition_point(|it| !scored(&it.time));
        service.sla.iter().map(move |it| (&service.name, it.describe(), it.target().share.get(), count))
    });
    let of_jobs = workloads.streams.iter().flat_map(|stream| {
        stream.sla.iter().map(move |it| {
            let jobs = stream.trace.jobs.iter().filter(|job| scored(&job.submit));
            let count = jobs.filter(|job| it.covers(job.gpus, stream.team_of(job), stream.text(job.partition))).count();
            (&stream.name, it.describe(), it.target().share.get(), count)
        })
    });
    let all: Vec<_> = of_services.chain(of_jobs).collect();
    if all.is_empty() {
        let message = "the study has no SLA, so every design that can be built passes";
        return vec![Warning::new(
            WarningKind::NoObjective,
            message,
            "add one, as in `sla = [{ wait = \"4h\", share = 0.95 }]`",
        )];
    }
    let few = all.into_iter().filter(|(.., share, count)| (*count as f64) < LEAST_MISSES / (1.0 - share).max(0.001));
    let warnings = few.map(|(name, objective, share, count)| {
        let (count, share, wanted) =
            (grouped(count as f64), rounded(share * 100.0, 3), grouped(LEAST_MISSES / (1.0 - share).max(0.001)));
        let message = format!("`{name}` has only {count} items to judge {objective} at {share}% by");
        Warning::new(WarningKind::FewSamples, message, format!("use a log with {wanted} or more"))
    });
    warnings.collect()
}

/// Fails where designs differ in GPU or slice and nothing says what some jobs ran on.
pub(super) fn check_job_speeds(study: &Study, designs: &[Design]) -> Result<()> {
    for stream in study.workloads.streams.iter().filter(|it| it.speed.recorded_on.is_none()) {
        let unknown = || {
            stream
                .trace
                .jobs
                .iter()
                .filter(|job| job.gpus > Gpus::ZERO && job.gpu_type.is_none() && stream.gpu_that_ran(job).is_none())
        };
        let is_sliced = unknown().any(|job| job.slice.is_none() && job.gpu_memory.is_some());
        let pools = designs.iter().flat_map(|design| &design.pools).filter(|pool| pool.stands_in_for.is_none());
        let usable = pools.filter(|pool| stream.allows_pool(&pool.name));
        let kinds = usable.filter_map(|pool| {
            let gpu = pool.node.gpu.as_ref().filter(|gpu| stream.allows_gpu(gpu))?;
            Some(format!("{}{}", gpu.name, if is_sliced && pool.mig().is_some() { " slices" } else { "" }))
        });
        let kinds: Vec<String> = kinds.collect::<IndexSet<_>>().into_iter().collect();
        let has_own = |kind: &String| stream.speed.speed.iter().any(|(gpu, _)| kind.split(' ').next() == Some(gpu));
        if kinds.len() > 1 && !kinds.iter().all(has_own) && designs.len() > 1 && unknown().next().is_some() {
            let cause = format!(
                "nothing says what the jobs of `{}` ran on, so {} cannot be compared",
                stream.name,
                kinds.join(" and ")
            );
            let error =
                Error::new(cause).help("set `recorded_on` to the GPU in the log, or give your own `speed` for each");
            return Err(study.file.locate(error.under(&stream.name).under("jobs")));
        }
    }
    Ok(())
}

/// The share by which a replay of today may miss the log.
const BASELINE_TOLERANCE: f64 = 0.3;

pub(super) fn of_baseline(baseline: &DesignResult) -> Vec<Warning> {
    let of_jobs = baseline
        .jobs
        .iter()
        .map(|(name, it)| (name, "wait", it.recorded_wait_s, it.wait_s, Time::SECOND, Time::MINUTE));
    let of_services = baseline.services.iter().map(|(name, it)| {
        (name, "latency", it.recorded_latency_ms, it.latency_ms, Time::MILLISECOND, Time::MILLISECOND * 5)
    });
    let gaps = of_jobs.chain(of_services).filter_map(
        |(name, measure, recorded, simulated, unit, noise): (_, _, Option<Times>, Times, _, _)| {
            let pairs = [
                ("mean", recorded?.mean?, simulated.mean.unwrap_or(0.0)),
                ("p95", recorded?.p95?, simulated.p95.unwrap_or(0.0)),
            ];
            let is_far = |real: f64, ours: f64| {
                (ours - real).abs() > (BASELINE_TOLERANCE * real).max(noise.secs() / unit.secs())
            };
            let (statistic, real, ours) = pairs.into_iter().find(|(_, real, ours)| is_far(*real, *ours))?;
            let (real, ours) = (unit.scaled(real), unit.scaled(ours));
            let message = format!(
                "replaying today gives `{name}` a {statistic} {measure} of {ours}, but the log recorded {real}"
            );
            let remedy = match measure {
                "wait" => "fit the scheduler's holds and limits with `gpuplan calibrate --waits STUDY -o FILE`",
                _ => "benchmark the model, and run `gpuplan calibrate`",
            };
            Some(Warning::new(WarningKind::BaselineGap, message, remedy))
        },
    );
    gaps.collect()
}

pub(super) fn of_prices(study: &Study, design: &Design) -> Vec<Warning> {
    let today = study.finance.first_day();
    let nodes: indexmap::IndexMap<_, _> = design
        .pools
        .iter()
        .filter(|pool| pool.count > 0 && pool.supply != Supply::Existing)
        .map(|it| (&it.node.name, &it.node))
        .collect();
    let warnings = nodes.into_values().flat_map(|node| {
        let stale = node.priced_on.filter(|day| day.duration_until(today).as_hours() > 183 * 24).map(|day| {
            let message = format!("the price of `{}` dates from {day}, over six months ago", node.name);
            Warning::new(WarningKind::StalePrice, message, "get a current quote, and put it under [nodes.NAME]")
        });
        let expired = node.quote.expires.filter(|day| *day < today).map(|day| {
            Warning::new(
                WarningKind::ExpiredQuote,
                format!("the quote for `{}` expired on {day}", node.name),
                "have it renewed",
            )
        });
        [stale, expired]
    });
    let is_free = |pool: &&Pool| pool.node.price.is_none() && pool.node.quote.maintenance.is_none();
    let old = design.pools.iter().filter(|pool| pool.count > 0 && pool.supply == Supply::Existing).find(is_free);
    let old = old.filter(|_| study.finance.maintenance > 0.0).map(|pool| {
        let message = format!("`{}` has no price, so keeping it costs no maintenance", pool.node.name);
        Warning::new(WarningKind::MissingCost, message, "give it quote = { maintenance = ... }, for a node and a year")
    });
    let is_metered = design.pools.iter().any(|pool| pool.count > 0 && pool.elastic.is_some());
    let understated = study.demand.during(0.0).largest() - 1.0;
    let rent = (is_metered && understated >= 0.02).then(|| {
        let share = rounded(understated * 100.0, 0);
        let message =
            format!("each year is costed at its opening load; growth within it adds up to {share}% to elastic rent");
        Warning::new(WarningKind::MissingCost, message, "add that before comparing it with a purchase")
    });
    warnings.flatten().chain(old).chain(rent).collect()
}

/// What makes an answer indicative at best.
pub(super) fn thin_evidence(study: &Study) -> Vec<Warning> {
    let assumed: Vec<String> =
        study.evidence.iter().filter(|it| it.is_assumed).map(|it| format!("`{}`", it.workload)).collect();
    let assumed = (!assumed.is_empty()).then(|| {
        let message = format!("the demand of {} is assumed or synthetic, not recorded", assumed.join(", "));
        Warning::new(WarningKind::AssumedDemand, message, "log a week of real use")
    });
    let recorded = study.evidence.iter().filter(|evidence| !evidence.is_assumed).flat_map(|evidence| {
        let (name, span) = (&evidence.workload, Time::from_secs_f64(evidence.span_s));
        let saturated = evidence.is_saturated.then(|| {
            let message =
                format!("the log of `{name}` comes from a system that turned work away, so true demand is higher");
            Warning::new(WarningKind::UnmetDemand, message, "count the work that was refused or never submitted")
        });
        let short = (span < Time::HOUR * 20).then(|| {
            let remedy = "collect at least a day, and better a week that includes a busy day";
            Warning::new(WarningKind::ShortTrace, format!("the log of `{name}` covers only {span}"), remedy)
        });
        [saturated, short]
    });
    assumed.into_iter().chain(recorded.flatten()).collect()
}
