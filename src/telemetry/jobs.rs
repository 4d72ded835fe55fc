//! Ties readings to the jobs that caused them.

use rustc_hash::FxHashMap;

use super::Measure;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::trace::metrics::Series;
use crate::trace::{JobTrace, Loaded, ReadContext, TraceSpec};
use crate::units::{Bytes, Gpus, Share, grouped, rounded};

/// Any use that does not round to 0%.
pub(super) const AT_WORK: f64 = 0.005;

/// The job and the workload that a series is labelled with.
pub(super) fn named_by(series: &Series) -> Option<(String, String)> {
    if let Some(job) = series.label(&["hpc_job", "slurm_job_id", "slurmjobid", "jobid", "job_id"]) {
        return Some((job.to_owned(), job.to_owned()));
    }
    // Prometheus renames the exporter's labels when they clash with its own, which name the exporter's pod.
    let pod = series.label(&["exported_pod", "pod"]).filter(|pod| !pod.contains("dcgm-exporter"))?;
    let namespace =
        series.label(&["exported_namespace", "namespace"]).map(|name| format!("{name}/")).unwrap_or_default();
    // Kubernetes makes up suffixes without vowels, so that they spell no words.
    let is_made_up =
        |word: &str| word.parse::<u32>().is_ok() || word.len() >= 5 && !word.contains(['a', 'e', 'i', 'o', 'u']);
    let workload = prefixes(pod).take(3).find(|name| !name.rsplit_once('-').is_some_and(|(_, last)| is_made_up(last)));
    Some((format!("{namespace}{pod}"), format!("{namespace}{}", workload.unwrap_or(pod))))
}

/// A pod's name, and then the names that its job may have.
fn prefixes(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| name.rsplit_once('-').map(|(rest, _)| rest))
}

#[derive(Clone, Copy, Default)]
struct Use {
    busy: f64,
    samples: f64,
    peak_memory: f64,
}

impl Use {
    fn share(&self) -> Option<Share> {
        (self.samples > 0.0).then(|| Share::new(self.busy / self.samples))
    }

    fn memory(&self) -> Option<Bytes> {
        (self.peak_memory > 0.0).then_some(Bytes(self.peak_memory as u64))
    }
}

/// Reads a log of jobs together with any `telemetry` that it names.
pub(crate) fn read_jobs(spec: &TraceSpec, context: &ReadContext) -> Result<Loaded<JobTrace>> {
    let mut loaded = crate::trace::read_jobs(spec, context)?;
    if let Some(metrics) = &spec.telemetry {
        describe(&mut loaded, metrics, context).map_err(|error| error.under("telemetry"))?;
    }
    Ok(loaded)
}

/// Gives jobs the `gpu_util` and `gpu_memory` that they lack. A job that the
/// metrics name gets its own; any other gets the mean use and the highest peak, so that it is never made too small.
fn describe(loaded: &mut Loaded<JobTrace>, metrics: &TraceSpec, context: &ReadContext) -> Result<()> {
    let telemetry = super::read(std::slice::from_ref(metrics), context)?;
    let JobTrace { jobs, labels, .. } = &mut loaded.trace;
    let mut by_job: FxHashMap<&str, Use> =
        jobs.iter().filter_map(|job| Some((labels.text(job.id?), Use::default()))).collect();
    let mut overall = Use::default();
    for gpu in telemetry.gpus.iter().filter(|gpu| !gpu.has_slices) {
        let compute = gpu.compute();
        for reading in &gpu.readings {
            let add = |to: &mut Use, least: f64| {
                for value in reading.points.iter().map(|point| point.1).filter(|value| *value >= least) {
                    if reading.measure == compute {
                        (to.busy, to.samples) = (to.busy + value, to.samples + 1.0);
                    } else if reading.measure == Measure::MemoryUsed {
                        to.peak_memory = to.peak_memory.max(value);
                    }
                }
            };
            // With no job named, a GPU that does nothing is most likely not allocated.
            add(&mut overall, if reading.job.is_some() { 0.0 } else { AT_WORK });
            let known = reading.job.as_deref().and_then(|job| prefixes(job).find(|name| by_job.contains_key(name)));
            known.and_then(|name| by_job.get_mut(name)).into_iter().for_each(|own| add(own, 0.0));
        }
    }
    if !telemetry.shows_work() {
        return Err(Error::new(format!("{} shows no GPU in use", metrics.path)).help(super::EXPORT));
    }
    let (mut matched, mut unmatched) = (0.0, 0.0);
    for job in jobs.iter_mut().filter(|job| job.gpus > Gpus::ZERO) {
        let own = job.id.and_then(|id| by_job.get(labels.text(id))).copied().unwrap_or_default();
        *if own.share().is_some() || own.memory().is_some() { &mut matched } else { &mut unmatched } += 1.0;
        job.gpu_util = job.gpu_util.or(own.share()).or(overall.share());
        job.gpu_memory = job.gpu_memory.or(own.memory()).or(overall.memory());
    }
    loaded.notes.push(format!(
        "{} jobs have their own GPU use and peak memory from {}.",
        grouped(matched),
        metrics.path
    ));
    if unmatched > 0.0 {
        let share = overall.share().map(|share| format!("its mean use of {}%", rounded(share.get() * 100.0, 0)));
        let given: Vec<_> =
            share.into_iter().chain(overall.memory().map(|size| format!("its highest memory of {size}"))).collect();
        let message =
            format!("{} jobs are not named in {}, and get {}", grouped(unmatched), metrics.path, given.join(" and "));
        let remedy = "export the same period with `pod` or `hpc_job` labels, so that each job gets its own";
        loaded.warnings.push(Warning::new(WarningKind::UnmatchedTelemetry, message, remedy));
    }
    loaded.files.extend(telemetry.tally.files);
    Ok(())
}
