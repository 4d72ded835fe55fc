//! Describes logs and telemetry without simulating: demand, peaks, classes and waste.

mod advice;
mod class;
mod drift;
pub(crate) mod gpu_time;
pub(crate) mod inputs;
mod load;
mod results;
mod spread;
mod usage;
mod workloads;

use jiff::tz::TimeZone;

pub(crate) use class::ClassRule;
pub(crate) use drift::drift;
pub(crate) use results::*;
pub(crate) use spread::Spread;

use crate::catalog::Catalog;
use crate::diagnostic::Result;
use crate::units::Money;
use inputs::{Inputs, Workload};

pub(crate) struct Options<'a> {
    pub catalog: &'a Catalog,
    pub timezone: &'a TimeZone,
    pub classes: &'a [ClassRule],
    pub thresholds: Thresholds,
    /// For requests whose log does not name a built-in model.
    pub model: Option<&'a str>,
    /// For telemetry that does not name its GPU.
    pub gpu: Option<&'a str>,
    /// What an hour of a GPU costs the user, in place of its list price.
    pub gpu_hour: Option<Money>,
}

pub(crate) fn profile(inputs: &Inputs, options: &Options) -> Result<Profile> {
    class::check_rules(inputs, options.classes)?;
    Ok(Profile {
        version: 1,
        timezone: options.timezone.iana_name().unwrap_or("UTC").to_owned(),
        traces: inputs
            .workloads
            .iter()
            .map(|(_, workload)| profile_workload(workload, options))
            .collect(),
        telemetry: inputs
            .telemetry
            .as_ref()
            .map(|(_, telemetry)| usage::profile(telemetry, options))
            .transpose()?,
        nodes: inputs.nodes.clone(),
        drift: None,
    })
}

pub(super) fn growth_of(workload: &Workload) -> Option<Growth> {
    match workload {
        Workload::Requests(loaded) => load::growth(
            loaded
                .trace
                .requests
                .iter()
                .map(|request| (request.time, 1.0)),
        ),
        Workload::Jobs(loaded) => load::growth(
            loaded
                .trace
                .jobs
                .iter()
                .map(|job| (job.submit, job.gpu_hours())),
        ),
    }
}

fn profile_workload(workload: &Workload, options: &Options) -> TraceProfile {
    let profile = match workload {
        Workload::Requests(loaded) => workloads::requests(loaded, options),
        Workload::Jobs(loaded) => workloads::jobs(loaded, options),
    };
    TraceProfile {
        growth: growth_of(workload),
        ..profile
    }
}
