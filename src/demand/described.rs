//! Workloads that a planner describes because there is no log yet.

use super::shape::warn_of_part_weeks;
use super::synth::{self, JobMix};
use crate::diagnostic::{Error, Result};
use crate::table::Moment;
use crate::trace::{
    Burstiness, Edge, JobTrace, Preset, ReadContext, RequestTrace, Rhythm, Tally, TraceSpec,
    early_scale,
};
use crate::units::{grouped, rounded};

/// A guess for staff who use an assistant on most days.
const REQUESTS_PER_USER: f64 = 20.0;

pub(super) fn requests(
    spec: &TraceSpec,
    context: &ReadContext,
    tally: &mut Tally,
) -> Result<RequestTrace> {
    let example =
        "{ preset = \"chat\", users = 2000 } or { preset = \"chat\", requests_per_day = 40000 }";
    let name = spec.preset.as_deref().ok_or_else(|| incomplete(example))?;
    let preset = Preset::named(name)?;
    let allow = |keys: &[&str]| {
        spec.allow_only(
            &[keys, &["preset", "burstiness", "launch"]].concat(),
            "this described service",
        )
    };
    let (per_day, amount) = match (spec.requests_per_day, spec.users) {
        (Some(per_day), _) => {
            allow(&["requests_per_day"])?;
            (positive(per_day, "requests_per_day")?, String::new())
        }
        (None, Some(users)) => {
            allow(&["users", "requests_per_user"])?;
            let each = positive(
                spec.requests_per_user.unwrap_or(REQUESTS_PER_USER),
                "requests_per_user",
            )?;
            (
                positive(users, "users")? * each,
                format!(" ({} users at {} each)", grouped(users), rounded(each, 1)),
            )
        }
        (None, None) => return Err(incomplete(example)),
    };
    let rhythm = spec.shape.unwrap_or(preset.rhythm());
    let burstiness = spec.burstiness.unwrap_or(Burstiness::POISSON);
    let share = early_scale(per_day * spec.length()?.hours() / 24.0, spec, tally);
    let trace = synth::requests(
        preset,
        rhythm,
        burstiness,
        per_day * share,
        spec.length()?,
        context.seed,
    )?;
    let work = format!("{} `{name}` requests a day{amount}", grouped(per_day));
    Ok(RequestTrace {
        launch: assume(&work, rhythm, burstiness, spec, context, tally)?,
        ..trace
    })
}

pub(super) fn jobs(spec: &TraceSpec, context: &ReadContext, tally: &mut Tally) -> Result<JobTrace> {
    let example = "{ preset = \"training\", busy_gpus = 32 }";
    let (name, busy_gpus) = spec
        .preset
        .as_deref()
        .zip(spec.busy_gpus)
        .ok_or_else(|| incomplete(example))?;
    spec.allow_only(
        &["preset", "busy_gpus", "burstiness", "launch"],
        "described jobs",
    )?;
    let rhythm = spec.shape.unwrap_or(Rhythm::Office);
    let burstiness = spec.burstiness.unwrap_or(Burstiness::POISSON);
    let busy_gpus = positive(busy_gpus, "busy_gpus")?;
    let trace = synth::jobs(
        JobMix::named(name)?,
        rhythm,
        burstiness,
        busy_gpus,
        spec.length()?,
        context.seed,
    )?;
    let work = format!(
        "`{name}` jobs that keep {} GPUs busy on average",
        rounded(busy_gpus, 1)
    );
    Ok(JobTrace {
        launch: assume(&work, rhythm, burstiness, spec, context, tally)?,
        ..trace
    })
}

fn incomplete(example: &str) -> Error {
    Error::new("the trace has no `path`, and does not describe the work in full").help(format!(
        "name a log with `path`, or describe the work, as in {example}"
    ))
}

fn positive(amount: f64, key: &str) -> Result<f64> {
    if amount > 0.0 && amount.is_finite() {
        return Ok(amount);
    }
    Err(Error::new(format!("`{key}` cannot be {amount}"))
        .help("give a number above zero")
        .under(key))
}

/// Records what was assumed, and gives the launch date.
fn assume(
    work: &str,
    rhythm: Rhythm,
    burstiness: Burstiness,
    spec: &TraceSpec,
    context: &ReadContext,
    tally: &mut Tally,
) -> Result<Option<jiff::Timestamp>> {
    tally.is_assumed = true;
    tally.format = "described";
    tally.note(format!(
        "Assumed, not recorded: {work}, with the `{}` shape and a burstiness of {burstiness}.",
        rhythm.name()
    ));
    warn_of_part_weeks(rhythm, spec.length()?, tally);
    match spec.launch {
        None => Ok(None),
        Some(Edge::After(_)) => Err(Error::new("a launch needs a date")
            .help("write one such as \"2027-03-01\"")
            .under("launch")),
        Some(edge @ Edge::Date(date)) => {
            let day = date.local.date();
            tally.note(format!(
                "It launches on {day}. Unless that day lies within the horizon, it runs throughout."
            ));
            let moment = edge.moment(
                Moment(0),
                true,
                &spec.conventions(context.timezone)?.timezone,
            );
            Ok(Some(
                moment.map_err(|error| error.under("launch"))?.timestamp(),
            ))
        }
    }
}
