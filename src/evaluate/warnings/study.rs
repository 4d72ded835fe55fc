//! Warnings about a study's work and objectives, whatever the design.

use indexmap::IndexSet;

use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::study::{Design, Evidence, JobStream, Minimize, Study, Target};
use crate::trace::Job;
use crate::units::{Gpus, Time, grouped, rounded};

/// A search makes hundreds of simulations, at about a million requests a second.
const MANY_REQUESTS: f64 = 1e7;

/// For the user to see before the wait, so it is no part of the results.
pub(crate) fn of_length(study: &Study) -> Vec<Warning> {
    let load = study.demand.required();
    let mut warnings = Vec::new();
    for (index, service) in study.workloads.services.iter().enumerate() {
        let count = service.traced_requests() as f64 * load.factor(index);
        if count > MANY_REQUESTS {
            let requests = grouped(count);
            let time = Time::from_secs((count / 1e6) as u64);
            let message = format!(
                "one simulation of `{}` replays {requests} requests, which takes about {time}",
                service.name
            );
            let remedy =
                "search with a short `sample` of each hour, and confirm the answer without";
            warnings.push(Warning::new(WarningKind::LongRun, message, remedy));
        }
    }
    warnings
}

pub(crate) fn of_objectives(study: &Study) -> Vec<Warning> {
    let workloads = &study.workloads;
    if !workloads.has_sla() && study.minimize == Minimize::Cost {
        let message = "the study has no SLA, so every design that can be built passes";
        let remedy = "add one, as in `sla = [{ wait = \"4h\", share = 0.95 }]`";
        return vec![Warning::new(WarningKind::NoObjective, message, remedy)];
    }
    let mut warnings = part_of_a_day(study);
    for service in &workloads.services {
        for objective in &service.sla {
            let traffic = service.traffic(objective.tier);
            let requests = &traffic.trace.requests;
            let scored = requests.len()
                - requests.partition_point(|request| request.time < workloads.warmup);
            warnings.extend(few_samples(
                &traffic.label,
                &objective.describe(),
                objective.target(),
                scored,
            ));
        }
    }
    for stream in &workloads.streams {
        for objective in &stream.sla {
            let scored = stream
                .trace
                .jobs
                .iter()
                .filter(|job| job.submit >= workloads.warmup);
            let covered = scored.filter(|job| {
                objective.covers(job.gpus, stream.team_of(job), stream.text(job.partition))
            });
            warnings.extend(few_samples(
                &stream.name,
                &objective.describe(),
                objective.target(),
                covered.count(),
            ));
        }
    }
    warnings
}

/// A day's work comes a whole number of times, but yearly figures divide by the time that is scored.
fn part_of_a_day(study: &Study) -> Vec<Warning> {
    const TOLERATED: f64 = 0.1;
    let scored = study.workloads.window();
    let days = scored.hours() / 24.0;
    let error = f64::max(days.ceil() - days, days.fract()) / days;
    let daily = study
        .evidence
        .iter()
        .filter(|log| log.is_daily && error > TOLERATED);
    let warning = |log: &Evidence| {
        let message = format!(
            "`{}` comes once a day, but {scored} is scored, so its part of yearly figures may be off by {}%",
            log.workload,
            rounded(error * 100.0, 0)
        );
        let remedy = "set `horizon` to the warm-up and a whole number of days";
        Warning::new(WarningKind::ShortTrace, message, remedy)
    };
    daily.map(warning).collect()
}

/// An objective is decided by its misses, and fewer than this many say little.
const LEAST_MISSES: f64 = 10.0;

fn few_samples(workload: &str, objective: &str, target: Target, items: usize) -> Option<Warning> {
    let share = target.share.get();
    let wanted = LEAST_MISSES / (1.0 - share).max(0.001);
    if items as f64 >= wanted {
        return None;
    }
    let items = grouped(items as f64);
    let percent = rounded(share * 100.0, 3);
    let message =
        format!("`{workload}` has only {items} items to judge {objective} at {percent}% by");
    Some(Warning::new(
        WarningKind::FewSamples,
        message,
        format!("use a log with {} or more", grouped(wanted)),
    ))
}

/// Fails where designs differ in GPU or slice and nothing says what some jobs ran on.
pub(crate) fn check_job_speeds(study: &Study, designs: &[&Design]) -> Result<()> {
    let streams = study
        .workloads
        .streams
        .iter()
        .filter(|stream| stream.speed.recorded_on.is_none());
    for stream in streams.filter(|_| designs.len() > 1) {
        let is_unknown = |job: &&Job| {
            job.gpus > Gpus::ZERO && job.gpu_type.is_none() && stream.gpu_that_ran(job).is_none()
        };
        let mut unknown = stream.trace.jobs.iter().filter(is_unknown).peekable();
        if unknown.peek().is_none() {
            continue;
        }
        let takes_slices = unknown.any(|job| job.slice.is_none() && job.gpu_memory.is_some());
        let kinds = kinds_of_gpu(stream, designs, takes_slices);
        let has_own_speed =
            |kind: &GpuKind| stream.speed.speed.iter().any(|(gpu, _)| gpu == kind.gpu);
        if kinds.len() > 1 && !kinds.iter().all(has_own_speed) {
            let kinds: Vec<String> = kinds.iter().map(GpuKind::name).collect();
            let kinds = kinds.join(" and ");
            let cause = format!(
                "nothing says what the jobs of `{}` ran on, so {kinds} cannot be compared",
                stream.name
            );
            let help = "set `recorded_on` to the GPU in the log, or give your own `speed` for each";
            return Err(study.file.locate(
                Error::new(cause)
                    .help(help)
                    .under(&stream.name)
                    .under("jobs"),
            ));
        }
    }
    Ok(())
}

#[derive(PartialEq, Eq, Hash)]
struct GpuKind<'a> {
    gpu: &'a str,
    is_sliced: bool,
}

impl GpuKind<'_> {
    fn name(&self) -> String {
        format!(
            "{}{}",
            self.gpu,
            if self.is_sliced { " slices" } else { "" }
        )
    }
}

/// Those that the stream's jobs may run on, in any of the designs.
fn kinds_of_gpu<'a>(
    stream: &JobStream,
    designs: &[&'a Design],
    takes_slices: bool,
) -> IndexSet<GpuKind<'a>> {
    let pools = designs.iter().flat_map(|design| &design.pools);
    let usable =
        pools.filter(|pool| pool.stands_in_for.is_none() && stream.allows_pool(&pool.name));
    let kinds = usable.filter_map(|pool| {
        let gpu = pool
            .node
            .gpu
            .as_ref()
            .filter(|gpu| stream.allows_gpu(gpu))?;
        Some(GpuKind {
            gpu: &gpu.name,
            is_sliced: takes_slices && pool.mig().is_some(),
        })
    });
    kinds.collect()
}

/// What makes an answer indicative at best.
pub(crate) fn thin_evidence(study: &Study) -> Vec<Warning> {
    let (assumed, recorded): (Vec<_>, Vec<_>) = study
        .evidence
        .iter()
        .partition(|evidence| evidence.is_assumed);
    let mut warnings = Vec::new();
    if !assumed.is_empty() {
        let names: Vec<String> = assumed
            .iter()
            .map(|evidence| format!("`{}`", evidence.workload))
            .collect();
        let message = format!(
            "the demand of {} is assumed or synthetic, not recorded",
            names.join(", ")
        );
        warnings.push(Warning::new(
            WarningKind::AssumedDemand,
            message,
            "log a week of real use",
        ));
    }
    for evidence in recorded {
        let name = &evidence.workload;
        if evidence.is_saturated {
            let message = format!(
                "the log of `{name}` comes from a system that was full or turned work away, so \
                 true demand is higher"
            );
            let remedy =
                "allow more headroom, or count the work that was refused or never submitted";
            warnings.push(Warning::new(WarningKind::UnmetDemand, message, remedy));
        }
        let span = Time::from_secs_f64(evidence.covered_s());
        if span < Time::HOUR * 20 {
            let remedy = "collect at least a day, and better a week that includes a busy day";
            warnings.push(Warning::new(
                WarningKind::ShortTrace,
                format!("the log of `{name}` covers only {span}"),
                remedy,
            ));
        }
    }
    warnings
}
