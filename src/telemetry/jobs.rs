//! Ties readings to the jobs that caused them.

use rustc_hash::FxHashMap;

use super::labels::prefixes;
use super::measure::Measure;
use super::read::read;
use super::readings::{AT_WORK, EXPORT, Reading, Telemetry};
use crate::diagnostic::{Error, Result, WarningKind};
use crate::trace::{JobTrace, ReadContext, Tally, TraceSpec};
use crate::units::{Bytes, Gpus, Share, grouped, rounded};

#[derive(Clone, Copy, Default)]
struct GpuUse {
    busy: f64,
    samples: f64,
    peak_memory: f64,
}

impl GpuUse {
    /// Adds the values from `least` up. `compute` is the measure that stands for the time that the
    /// GPU was busy.
    fn add(&mut self, reading: &Reading, compute: Measure, least: f64) {
        for &(_, value) in reading.points.iter().filter(|(_, value)| *value >= least) {
            if reading.measure == compute {
                self.busy += value;
                self.samples += 1.0;
            } else if reading.measure == Measure::MemoryUsed {
                self.peak_memory = self.peak_memory.max(value);
            }
        }
    }

    fn share(&self) -> Option<Share> {
        (self.samples > 0.0).then(|| Share::new(self.busy / self.samples))
    }

    fn memory(&self) -> Option<Bytes> {
        (self.peak_memory > 0.0).then_some(Bytes(self.peak_memory as u64))
    }
}

/// Gives jobs the `gpu_util` and `gpu_memory` that they lack, and returns the account of that. A
/// job that the metrics name gets its own; any other gets the mean use and the highest peak, so
/// that it is never made too small.
pub(crate) fn describe_jobs(
    trace: &mut JobTrace,
    metrics: &TraceSpec,
    context: &ReadContext,
) -> Result<Tally> {
    let telemetry = read(std::slice::from_ref(metrics), context)?;
    if !telemetry.shows_work() {
        return Err(Error::new(format!("{} shows no GPU in use", metrics.path)).help(EXPORT));
    }
    let JobTrace { jobs, labels, .. } = trace;
    let ids = jobs
        .iter()
        .filter_map(|job| job.id)
        .map(|id| labels.text(id));
    let mut by_job = ids.map(|id| (id, GpuUse::default())).collect();
    let overall = measure_use(&telemetry, &mut by_job);
    let mut matched = 0.0;
    let mut unmatched = 0.0;
    for job in jobs.iter_mut().filter(|job| job.gpus > Gpus::ZERO) {
        let own = job
            .id
            .and_then(|id| by_job.get(labels.text(id)))
            .copied()
            .unwrap_or_default();
        if own.share().is_some() || own.memory().is_some() {
            matched += 1.0;
        } else {
            unmatched += 1.0;
        }
        job.gpu_util = job.gpu_util.or(own.share()).or(overall.share());
        job.gpu_memory = job.gpu_memory.or(own.memory()).or(overall.memory());
    }
    let mut account = Tally::default();
    account.files = telemetry.tally.files;
    account.note(format!(
        "{} jobs have their own GPU use and peak memory from {}.",
        grouped(matched),
        metrics.path
    ));
    if unmatched > 0.0 {
        let share = overall
            .share()
            .map(|share| format!("its mean use of {}%", rounded(share.get() * 100.0, 0)));
        let memory = overall
            .memory()
            .map(|size| format!("its highest memory of {size}"));
        let given: Vec<String> = share.into_iter().chain(memory).collect();
        let message = format!(
            "{} jobs are not named in {}, and get {}",
            grouped(unmatched),
            metrics.path,
            given.join(" and ")
        );
        let remedy =
            "export the same period with `pod` or `hpc_job` labels, so that each job gets its own";
        account.warn(WarningKind::UnmatchedTelemetry, message, remedy);
    }
    Ok(account)
}

/// Adds each reading to the job that it names, and gives the use of all GPUs.
fn measure_use(telemetry: &Telemetry, by_job: &mut FxHashMap<&str, GpuUse>) -> GpuUse {
    let mut overall = GpuUse::default();
    for gpu in telemetry.gpus.iter().filter(|gpu| !gpu.has_slices) {
        let compute = gpu.compute();
        for reading in &gpu.readings {
            let Some(job) = &reading.job else {
                // With no job named, a GPU that does nothing is most likely not allocated.
                overall.add(reading, compute, AT_WORK);
                continue;
            };
            overall.add(reading, compute, 0.0);
            if let Some(name) = prefixes(job).find(|name| by_job.contains_key(name))
                && let Some(own) = by_job.get_mut(name)
            {
                own.add(reading, compute, 0.0);
            }
        }
    }
    overall
}
