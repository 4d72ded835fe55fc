//! Describes logs and telemetry without simulating: demand, peaks, classes and waste.

mod advice;
mod class;
mod drift;
pub(crate) mod gpu_time;
mod growth;
pub(crate) mod inputs;
mod load;
mod results;
mod spread;
mod trend;
mod usage;
mod weeks;
mod workloads;

use jiff::tz::TimeZone;

pub(crate) use class::ClassRule;
pub(crate) use drift::drift;
pub(crate) use growth::{NoGrowth, growth_of};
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
        nodes: inputs.site.node_groups(),
        drift: None,
    })
}

fn profile_workload(workload: &Workload, options: &Options) -> TraceProfile {
    let mut profile = match workload {
        Workload::Requests(loaded) => workloads::requests(loaded, options),
        Workload::Jobs(loaded) => workloads::jobs(loaded, options),
    };
    match growth_of(workload) {
        Ok(growth) => profile.growth = Some(growth),
        Err(why @ NoGrowth::Incomplete { .. }) => {
            let note = format!("The log gives no rate of growth: {why}.");
            profile.notes.push(note);
        }
        Err(NoGrowth::Short | NoGrowth::NoGpuHours) => {}
    }
    profile
}
