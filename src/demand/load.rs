//! From a study's `trace` key to a workload: recorded or described, then shaped, sampled and
//! scaled.

use super::episodes::Work;
use super::loaded::Loaded;
use super::parts::on_files_clock;
use super::scale::{Factors, scale};
use super::{described, sample, shape};
use crate::diagnostic::{Error, Result};
use crate::random::seed_for;

use crate::telemetry;
use crate::trace::{
    self, HiddenDemand, JobTrace, ReadContext, RequestTrace, SamplingFactor, Tally, TraceSpec,
};
use crate::units::Time;

pub(crate) fn read_requests(
    spec: &TraceSpec,
    context: &ReadContext,
) -> Result<Loaded<RequestTrace>> {
    read_sample(spec, SamplingFactor::NONE, context)
}

/// A busy log is sampled before it is scaled, so that the whole of its scaled load is never in
/// memory.
pub(crate) fn read_sample(
    spec: &TraceSpec,
    sampling: SamplingFactor,
    context: &ReadContext,
) -> Result<Loaded<RequestTrace>> {
    let mut tally = Tally::default();
    let (trace, hidden) = if spec.path.is_empty() {
        (
            described::requests(spec, context, &mut tally)?,
            HiddenDemand::default(),
        )
    } else {
        let (recorded, hidden) = trace::read_request_log(spec, context, &mut tally)?;
        let mut shaped = shape::apply(
            on_files_clock(recorded, &mut tally),
            spec,
            context.seed,
            &mut tally,
        )?;
        shaped.is_weekly = shaped.start.is_none() && starts_on_monday(spec, &tally);
        (shaped, hidden)
    };
    let scaled = |trace| apply_scale(trace, spec, context, &tally);
    let sampled = |trace: RequestTrace| sample::apply(&trace, sampling, context.seed);
    let trace = match sampling.sample() {
        None => scaled(trace)?,
        Some(_) if sample::is_thin(&trace, sampling) => sampled(scaled(trace)?)?,
        Some(_) => scaled(sampled(trace)?)?,
    };
    if let Some(sample) = sampling.sample() {
        tally.note(format!(
            "{sample} of each hour is replayed, so each request stands for {}.",
            sampling.factor()
        ));
    }
    Ok(Loaded::new(mark_daily(trace, spec)?, hidden, spec, tally))
}

/// The jobs come with what any `telemetry` says of them.
pub(crate) fn read_jobs(spec: &TraceSpec, context: &ReadContext) -> Result<Loaded<JobTrace>> {
    let mut tally = Tally::default();
    let (trace, hidden) = if spec.path.is_empty() {
        (
            described::jobs(spec, context, &mut tally)?,
            HiddenDemand::default(),
        )
    } else {
        let (recorded, hidden) = trace::read_job_log(spec, context, &mut tally)?;
        let mut shaped = shape::apply(
            on_files_clock(recorded, &mut tally),
            spec,
            context.seed,
            &mut tally,
        )?;
        shaped.is_weekly = shaped.start.is_none() && starts_on_monday(spec, &tally);
        (shaped, hidden)
    };
    let trace = apply_scale(trace, spec, context, &tally)?;
    let mut loaded = Loaded::new(mark_daily(trace, spec)?, hidden, spec, tally);
    if let Some(metrics) = &spec.telemetry {
        let account = telemetry::describe_jobs(&mut loaded.trace, metrics, context);
        let account = account.map_err(|error| error.under("telemetry"))?;
        loaded.notes.extend(account.notes);
        loaded.warnings.extend(account.warnings);
        loaded.files.extend(account.files);
    }
    Ok(loaded)
}

fn apply_scale<T: Work>(
    trace: T,
    spec: &TraceSpec,
    context: &ReadContext,
    tally: &Tally,
) -> Result<T> {
    let Some(factor) = spec
        .scale
        .filter(|factor| *factor != 1.0 && !tally.is_scaled)
    else {
        return Ok(trace);
    };
    if !(factor > 0.0 && factor.is_finite()) {
        let error = Error::new(format!("a load cannot be scaled by {factor}"));
        return Err(error.help("give a number above zero").under("scale"));
    }
    let seed = seed_for(context.seed, "scale", 0);
    scale(&trace, Factors::new_users(factor), Time::NEVER, seed)
        .map_err(|error| error.under("scale"))
}

fn mark_daily<T: Work>(mut trace: T, spec: &TraceSpec) -> Result<T> {
    if spec.daily && trace.span() >= Time::DAY {
        let error = Error::new(format!("the work covers {}, not one day", trace.span()));
        return Err(error.help("remove `daily`").under("daily"));
    }
    trace.coverage_mut().is_daily = spec.daily;
    Ok(trace)
}

/// A generated or shaped trace does, unless its start was cut off.
fn starts_on_monday(spec: &TraceSpec, tally: &Tally) -> bool {
    spec.shape.is_some() || tally.is_assumed && spec.from.is_none()
}
