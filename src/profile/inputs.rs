//! The files that `profile` and `init` are given, each read as whatever it turns out to hold.

use std::path::Path;

use jiff::tz::TimeZone;

use crate::demand::{self, Loaded};
use crate::diagnostic::{Error, Place, Result, Warning, from_toml, suggest};
use crate::table::Moment;
use crate::telemetry::{self, Telemetry};
use crate::trace::{self, JobTrace, Kind, ReadContext, RequestTrace, Site, Tally, TraceSpec};

/// A file, and the keys of a study's `trace` table that the user gave for it.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub path: String,
    pub keys: toml::Table,
}

impl Source {
    /// Each setting is `KEY=VALUE` for every file, or `FILE:KEY=VALUE` for one.
    pub fn all(paths: &[String], settings: &[String]) -> Result<Vec<Self>> {
        let mut sources: Vec<Self> = paths
            .iter()
            .map(|path| Self {
                path: path.clone(),
                keys: toml::Table::new(),
            })
            .collect();
        for setting in settings {
            let help = "write one such as --set time_unit=ms or --set log.csv:columns.time=stamp";
            let (key, value) = setting
                .split_once('=')
                .ok_or_else(|| Error::new(format!("`{setting}` is not KEY=VALUE")).help(help))?;
            let (file, key) = key
                .rsplit_once(':')
                .map_or((None, key), |(file, key)| (Some(file), key));
            if let Some(file) = file.filter(|file| !paths.iter().any(|path| path == file)) {
                return Err(Error::new(format!(
                    "--set names `{file}`, which is not among the files"
                ))
                .help(suggest(file, paths)));
            }
            let value = value
                .trim()
                .parse()
                .unwrap_or_else(|_| toml::Value::from(value.trim()));
            for source in sources
                .iter_mut()
                .filter(|source| file.is_none_or(|file| file == source.path))
            {
                source.set(key.trim(), value.clone());
            }
        }
        Ok(sources)
    }

    /// `key` may be dotted once, as `where.model` is.
    pub fn set(&mut self, key: &str, value: toml::Value) {
        let Some((outer, inner)) = key.split_once('.') else {
            self.keys.insert(key.to_owned(), value);
            return;
        };
        let mut table = self
            .keys
            .get(outer)
            .and_then(toml::Value::as_table)
            .cloned()
            .unwrap_or_default();
        table.insert(inner.to_owned(), value);
        self.keys.insert(outer.to_owned(), table.into());
    }

    pub fn spec(&self) -> Result<TraceSpec> {
        let spec: TraceSpec = from_toml(self.keys.clone())?;
        if !spec.path.is_empty() {
            return Err(
                Error::new("--set cannot give a `path`").help("name the file as an argument")
            );
        }
        Ok(spec.with_path(&self.path))
    }
}

pub(crate) enum Workload {
    Requests(Box<Loaded<RequestTrace>>),
    Jobs(Box<Loaded<JobTrace>>),
}

#[derive(Default)]
pub(crate) struct Inputs {
    pub workloads: Vec<(Source, Workload)>,
    pub telemetry: Option<(Vec<Source>, Telemetry)>,
    pub site: Site,
    /// About the files that describe the site.
    pub site_warnings: Vec<Warning>,
}

pub(crate) fn context(timezone: &TimeZone) -> ReadContext<'_> {
    ReadContext {
        folder: Path::new(""),
        timezone,
        seed: 1,
    }
}

impl Workload {
    pub fn read(source: &Source, kind: Kind, timezone: &TimeZone) -> Result<Self> {
        let spec = source.spec()?;
        let context = context(timezone);
        match kind {
            Kind::Requests => demand::read_requests(&spec, &context)
                .map(Box::new)
                .map(Self::Requests),
            _ => demand::read_jobs(&spec, &context)
                .map(Box::new)
                .map(Self::Jobs),
        }
    }

    /// Of its first and last arrival.
    pub fn dates(&self) -> Option<(Moment, Moment)> {
        let (start, span) = match self {
            Self::Requests(log) => (log.trace.start?, log.trace.requests.last()?.time),
            Self::Jobs(log) => (log.trace.start?, log.trace.jobs.last()?.submit),
        };
        Some((
            Moment::from_timestamp(start),
            Moment::from_timestamp(start).after(span),
        ))
    }

    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::Requests(loaded) => &loaded.warnings,
            Self::Jobs(loaded) => &loaded.warnings,
        }
    }
}

impl Inputs {
    pub fn has_requests(&self) -> bool {
        self.workloads
            .iter()
            .any(|(_, workload)| matches!(workload, Workload::Requests(_)))
    }

    pub fn read(sources: Vec<Source>, timezone: &TimeZone) -> Result<Self> {
        let context = context(timezone);
        let mut inputs = Self::default();
        let mut metrics = Vec::new();
        let mut logs = Vec::new();
        let mut shared_nodes = None;
        for source in sources {
            let spec = source.spec()?;
            match trace::kind_of(&spec, &context)? {
                (kind @ (Kind::Requests | Kind::Jobs), takes_nodes) => {
                    logs.push((source, kind, takes_nodes))
                }
                (Kind::Telemetry, _) => metrics.push(source),
                (Kind::Nodes, _) => {
                    let mut tally = Tally::default();
                    trace::read_site(&spec, &context, &mut inputs.site, &mut tally)?;
                    inputs.site_warnings.extend(
                        tally
                            .warnings
                            .iter()
                            .map(|warning| warning.about(&source.path)),
                    );
                    shared_nodes =
                        shared_nodes.or(inputs.site.shares_gpus().then_some(source.path));
                }
                (kind @ Kind::Availability, _) => {
                    let error =
                        Error::new(format!("the file holds {}, not a workload", kind.name()));
                    return Err(error
                        .at(Place::file(Path::new(&source.path)))
                        .help(kind.place()));
                }
            }
        }
        for (mut source, kind, takes_nodes) in logs {
            if let Some(path) = shared_nodes
                .clone()
                .filter(|_| takes_nodes && kind == Kind::Jobs)
            {
                source.keys.entry("nodes").or_insert(path.into());
            }
            let workload = Workload::read(&source, kind, timezone)?;
            inputs.workloads.push((source, workload));
        }
        if !metrics.is_empty() {
            let specs = metrics
                .iter()
                .map(Source::spec)
                .collect::<Result<Vec<_>>>()?;
            inputs.telemetry = Some((metrics, telemetry::read(&specs, &context)?));
        }
        Ok(inputs)
    }
}
