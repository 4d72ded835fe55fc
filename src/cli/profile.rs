//! `gpuplan profile`: describes logs and telemetry.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::destination::Destination;
use super::inputs::{Reading, refuse_unused};
use super::output::warn;
use super::serving::parsed;
use crate::catalog::Catalog;
use crate::diagnostic::{Error, Place, Result};
use crate::profile::inputs::Inputs;
use crate::profile::{ClassRule, Options, Profile, Thresholds, drift, profile};
use crate::report;
use crate::table::Document;
use crate::units::{Money, Time};

const SAVED: &str = "profile.json";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Logs of jobs or requests, telemetry, or lists of nodes. A pattern in quotes is one log
    #[arg(required = true, value_name = "FILE")]
    files: Vec<String>,
    #[command(flatten)]
    reading: Reading,
    /// Put work in a class, as in team:vision=training or 'name:eval-*=batch-inference'
    #[arg(long, value_parser = parsed::<ClassRule>, value_name = "FIELD:VALUE=CLASS")]
    class: Vec<ClassRule>,
    /// List what drifted since this saved profile, and exit with 1 if anything did
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// The change that counts as drift [default: 0.2]
    #[arg(long, requires = "against", value_parser = amount, value_name = "SHARE")]
    tolerance: Option<f64>,
    /// A GPU is idle under this use [default: 0.05]
    #[arg(long, help_heading = "Telemetry", value_parser = share, value_name = "SHARE")]
    idle_below: Option<f64>,
    /// ... for at least this long [default: 30m]
    #[arg(long, help_heading = "Telemetry", value_parser = parsed::<Time>, value_name = "TIME")]
    idle_for: Option<Time>,
    /// Use is low if its p95 is under this [default: 0.3]
    #[arg(long, help_heading = "Telemetry", value_parser = share, value_name = "SHARE")]
    low_below: Option<f64>,
    /// Use is high if its median is over this [default: 0.85]
    #[arg(long, help_heading = "Telemetry", value_parser = share, value_name = "SHARE")]
    high_above: Option<f64>,
    /// Smaller hardware must hold the peak and this much more [default: 0.25]
    #[arg(long, help_heading = "Telemetry", value_parser = amount, value_name = "SHARE")]
    buffer: Option<f64>,
    /// What an hour of one GPU costs you [default: its list price on demand]
    #[arg(long, help_heading = "Telemetry", value_parser = amount, value_name = "PRICE")]
    gpu_hour: Option<f64>,
    #[command(flatten)]
    destination: Destination,
}

fn amount(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|amount| (0.0..=1e6).contains(amount))
        .ok_or("give a number from 0 to 1,000,000".to_owned())
}

fn share(text: &str) -> Result<f64, String> {
    amount(text)
        .ok()
        .filter(|share| *share <= 1.0)
        .ok_or("give a share from 0 to 1, such as 0.3".to_owned())
}

/// Says whether all is as it was, which it is unless `--against` finds drift.
pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<bool> {
    args.destination.check(&[SAVED], "profile")?;
    let catalog = Catalog::builtin();
    let timezone = args.reading.timezone()?;
    let earlier = args.against.as_deref().map(saved).transpose()?;
    let inputs = args.reading.read(&args.files, &catalog)?;
    let options = Options {
        catalog: &catalog,
        timezone: &timezone,
        classes: &args.class,
        thresholds: args.thresholds(&inputs)?,
        model: args.reading.model.as_deref(),
        gpu: args.reading.gpu.as_deref(),
        gpu_hour: args.gpu_hour.map(Money::new),
    };
    let mut profile = profile(&inputs, &options)?;
    profile.drift = earlier.map(|earlier| drift(&earlier, &profile, args.tolerance.unwrap_or(0.2)));
    for trace in &profile.traces {
        trace
            .warnings
            .iter()
            .for_each(|warning| warn(&warning.about(&trace.path)));
    }
    profile
        .telemetry
        .iter()
        .flat_map(|telemetry| &telemetry.warnings)
        .for_each(warn);

    args.destination.deliver(
        SAVED,
        &profile,
        report::files::for_profile,
        report::profile::summary(&profile),
        out,
    )?;
    Ok(profile.drift.is_none_or(|drift| drift.is_empty()))
}

fn saved(path: &Path) -> Result<Profile> {
    let help = "give a profile.json that this version of `gpuplan profile` saved";
    let unusable = |cause: String| {
        Error::new(format!("the file is not a profile: {cause}"))
            .at(Place::file(path))
            .help(help)
    };
    let profile: Profile = serde_json::from_slice(Document::open(path)?.text.as_bytes())
        .map_err(|error| unusable(error.to_string()))?;
    if profile.version == 1 {
        Ok(profile)
    } else {
        Err(unusable(format!("its version is {}", profile.version)))
    }
}

impl Args {
    fn thresholds(&self, inputs: &Inputs) -> Result<Thresholds> {
        let given = [
            ("idle-below", self.idle_below.is_some()),
            ("idle-for", self.idle_for.is_some()),
            ("low-below", self.low_below.is_some()),
            ("high-above", self.high_above.is_some()),
            ("buffer", self.buffer.is_some()),
            ("gpu-hour", self.gpu_hour.is_some()),
            ("gpu", self.reading.gpu.is_some()),
        ];
        refuse_unused(
            &given.map(|(name, is_given)| {
                (name, is_given && inputs.telemetry.is_none(), "telemetry")
            }),
        )?;
        refuse_unused(&[(
            "model",
            self.reading.model.is_some() && !inputs.has_requests(),
            "requests",
        )])?;
        let usual = Thresholds::default();
        let thresholds = Thresholds {
            idle_below: self.idle_below.unwrap_or(usual.idle_below),
            idle_for_s: self.idle_for.map_or(usual.idle_for_s, Time::secs),
            low_below: self.low_below.unwrap_or(usual.low_below),
            high_above: self.high_above.unwrap_or(usual.high_above),
            buffer: self.buffer.unwrap_or(usual.buffer),
        };
        if thresholds.low_below > thresholds.high_above {
            return Err(Error::new("--low-below is above --high-above")
                .help("lower the one, or raise the other"));
        }
        Ok(thresholds)
    }
}
