//! The options that `profile` and `init` share, which say how to read their files.

use jiff::tz::TimeZone;

use super::output::warn;
use crate::catalog::Catalog;
use crate::diagnostic::{Error, Result, suggest};
use crate::perf::batch_models;
use crate::profile::inputs::{Inputs, Source};
use crate::trace::time_zone;

#[derive(clap::Args)]
pub(super) struct Reading {
    /// A key of a study's `trace` table, for every file or for one: time_unit=ms,
    /// log.csv:where.team=vision
    #[arg(long, value_name = "[FILE:]KEY=VALUE")]
    set: Vec<String>,
    /// The zone of dates that name none, and of weekdays and hours
    #[arg(long, default_value = "UTC", value_name = "ZONE")]
    timezone: String,
    /// The model that serves requests whose log names no built-in one
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// The GPU type, where the files name no built-in one
    #[arg(long, value_name = "NAME")]
    pub gpu: Option<String>,
}

impl Reading {
    pub fn timezone(&self) -> Result<TimeZone> {
        time_zone(&self.timezone)
    }

    pub fn read(&self, files: &[String], catalog: &Catalog) -> Result<Inputs> {
        let models = || {
            catalog
                .models()
                .map(|model| &model.name)
                .chain(batch_models().keys())
        };
        if let Some(model) = self
            .model
            .as_ref()
            .filter(|model| models().all(|known| known != *model))
        {
            return Err(
                Error::new(format!("unknown model `{model}`")).help(suggest(model, models()))
            );
        }
        self.gpu
            .as_deref()
            .map(|name| catalog.gpu(name))
            .transpose()?;
        if files.is_empty() && !self.set.is_empty() {
            return Err(
                Error::new("--set says how to read files, and none is given").help("remove it"),
            );
        }
        let inputs = Inputs::read(Source::all(files, &self.set)?, &self.timezone()?);
        let inputs = inputs.inspect(|inputs| inputs.site_warnings.iter().for_each(warn));
        inputs.map_err(|error| match error.remedy() {
            Some(help) if help.contains(" = ") => {
                let help = format!("{help} (here, give such keys as --set KEY=VALUE)");
                error.help(help)
            }
            _ => error,
        })
    }
}

/// Refuses an option that the files give no use for. Each has its name, whether that is so, and
/// what it needs.
pub(super) fn refuse_unused(options: &[(&str, bool, &str)]) -> Result<()> {
    options
        .iter()
        .find(|(_, is_unused, _)| *is_unused)
        .map_or(Ok(()), |(name, _, needs)| {
            Err(Error::new(format!("--{name} applies only to {needs}"))
                .help("remove it, or add such a file"))
        })
}
