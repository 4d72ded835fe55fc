//! The top level of a study file, and the validated study that it becomes.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::check::Under;
use super::demand::DemandEntry;
use super::family::DesignEntry;
use super::finance::FinanceEntry;
use super::jobs_entry::JobsEntry;
use super::service_entry::ServiceEntry;
use super::traces::{Clock, read_workloads};
use super::{Assumption, Choice, Demand, Design, Evidence, Family, Finance, Limits, Scheduler, Workloads};
use crate::catalog::{Catalog, GpuEntry, ModelEntry, NodeEntry};
use crate::diagnostic::{Error, Result, TomlFile, Warning, from_toml, within};
use crate::perf::{Library, TimingEntry};
use crate::trace::{Availability, Edge};
use crate::units::Time;

const VERSION: i64 = 1;

pub(crate) struct Study {
    pub name: String,
    pub seed: u64,
    /// How many seeds a design with randomness is run on.
    pub seeds: u32,
    pub workloads: Workloads,
    pub demand: Demand,
    pub finance: Finance,
    pub limits: Limits,
    pub families: Vec<Family>,
    pub library: Library,
    pub file: TomlFile,
    pub includes: Vec<TomlFile>,
    /// One for each service, then each stream of jobs.
    pub evidence: Vec<Evidence>,
    pub warnings: Vec<Warning>,
    pub assumptions: Vec<Assumption>,
    /// The keys that every design's scheduler has, unless it gives its own.
    shared_scheduler: toml::Table,
    /// Spot histories by path, so that a sweep reads each once.
    histories: Mutex<IndexMap<String, Arc<Availability>>>,
}

/// A gpuplan study: the work, its SLAs, and the designs to compare.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Study")]
pub(super) struct StudyFile {
    /// The version of this format.
    #[serde(rename = "version")]
    #[schemars(with = "u32", extend("const" = VERSION))]
    _version: Option<IgnoredAny>,
    /// The report's title. By default the file's name.
    name: Option<String>,
    /// Files with `gpus`, `models`, `nodes`, `timing` and `scheduler` tables.
    include: Vec<PathBuf>,
    /// The first seed. By default 1.
    seed: Option<u64>,
    /// How many seeds a design with spot losses or failures runs on. By default 5.
    seeds: Option<u32>,
    /// How long work arrives for. By default from the first arrival to the last, in whole hours.
    horizon: Option<Time>,
    /// The first part of the horizon, which is simulated but not scored.
    warmup: Time,
    /// How long past the horizon work may run before it counts as unfinished. By default "10y".
    overtime: Option<Time>,
    /// For schedules and undated logs, such as "Europe/Berlin". By default UTC.
    timezone: Option<String>,
    /// The date of time zero. By default the log's, or a Monday at midnight.
    start: Option<Edge>,
    /// Work that requests drive, by name.
    services: IndexMap<String, ServiceEntry>,
    /// Streams of queued jobs, by name.
    jobs: IndexMap<String, JobsEntry>,
    /// The candidates, by name. Any value in one may be `{ from, to, step }` or `{ try = [..] }`.
    #[schemars(with = "IndexMap<String, DesignEntry>")]
    designs: IndexMap<String, toml::Table>,
    /// How the recorded load grows, and how much room the SLAs must leave.
    demand: DemandEntry,
    /// The rates that turn hardware and its use into money.
    finance: FinanceEntry,
    /// What a design must stay within to be recommended.
    limits: Limits,
    /// Keys that every design's scheduler has, unless it gives its own.
    #[schemars(with = "Scheduler")]
    scheduler: toml::Table,
    // The library reads these.
    /// Your own GPUs, by name.
    #[serde(rename = "gpus")]
    #[schemars(with = "IndexMap<String, GpuEntry>")]
    _gpus: Option<IgnoredAny>,
    /// Your own language models, by name.
    #[serde(rename = "models")]
    #[schemars(with = "IndexMap<String, ModelEntry>")]
    _models: Option<IgnoredAny>,
    /// Your own node types and quotes, by name.
    #[serde(rename = "nodes")]
    #[schemars(with = "IndexMap<String, NodeEntry>")]
    _nodes: Option<IgnoredAny>,
    /// Measured speeds, which override the datasheet model.
    #[serde(rename = "timing")]
    #[schemars(with = "Vec<TimingEntry>")]
    _timing: Option<IgnoredAny>,
}

impl Study {
    pub fn read(path: &Path) -> Result<Self> {
        Self::of_file(TomlFile::read(path)?)
    }

    pub fn of_file(file: TomlFile) -> Result<Self> {
        Self::build(&file).map_err(|error| file.locate(error))
    }

    fn build(file: &TomlFile) -> Result<Self> {
        let mut table = file.table()?;
        check_version(&table)?;
        let typed: StudyFile = from_toml(table.clone())?;
        let includes = typed.include.iter().zip(0..).map(|(path, index)| {
            TomlFile::read(&file.folder().join(path)).map_err(|error| error.under(index).under("include"))
        });
        let includes: Vec<TomlFile> = includes.collect::<Result<_>>()?;
        table.retain(|key, _| Library::KEYS.contains(&key));
        let mut tables: Vec<_> = includes.iter().map(|it| Ok((it.table()?, it.clone()))).collect::<Result<_>>()?;
        let included = tables.iter_mut().filter_map(|(table, file)| Some((table.remove("scheduler")?, file.clone())));
        let schedulers: Vec<_> = included.chain([(typed.scheduler.into(), file.clone())]).collect();
        tables.push((table, file.clone()));
        let quotes =
            tables.iter().filter_map(|(table, _)| table.get("nodes")?.as_table()).flat_map(|nodes| nodes.keys());
        let quotes: Vec<String> = quotes.cloned().collect();
        let library = Library::of_tables(tables, Catalog::builtin())?;

        let (seed, mut assumptions) = (typed.seed.unwrap_or(1), Vec::new());
        let finance = typed.finance.resolve(&mut assumptions).under(&["finance"])?;
        typed.limits.check(&library.catalog).under(&["limits"])?;
        let families = Family::all(&typed.designs, &quotes, &library.catalog)?;
        let clock = Clock {
            horizon: typed
                .horizon
                .map(|horizon| within("horizon", horizon, Time::SECOND..=Time::YEAR * 30))
                .transpose()?,
            warmup: typed.warmup,
            overtime: within("overtime", typed.overtime.unwrap_or(Time::YEAR * 10), Time::ZERO..=Time::YEAR * 100)?,
            timezone: typed.timezone.as_deref(),
            start: typed.start,
        };
        let read = read_workloads(&typed.services, &typed.jobs, &clock, file.folder(), seed, &library.catalog)?;
        let mut shared_scheduler = toml::Table::new();
        for (keys, file) in schedulers {
            let checked = from_toml(keys).map(|keys: toml::Table| shared_scheduler.extend(keys));
            let checked =
                checked.and_then(|()| from_toml::<Scheduler>(shared_scheduler.clone())?.check(&read.workloads));
            checked.map_err(|error| file.locate(error.under("scheduler")))?;
        }
        Ok(Self {
            name: typed
                .name
                .unwrap_or_else(|| file.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()),
            seed,
            seeds: within("seeds", typed.seeds.unwrap_or(5), 1..=1000)?,
            demand: typed.demand.resolve(&read.growths, &finance).under(&["demand"])?,
            workloads: read.workloads,
            finance,
            limits: typed.limits,
            families,
            library,
            file: file.clone(),
            includes,
            evidence: read.evidence,
            warnings: read.warnings,
            assumptions,
            shared_scheduler,
            histories: Mutex::default(),
        })
    }

    pub(super) fn availability(
        &self,
        path: &str,
        read: impl FnOnce() -> Result<Arc<Availability>>,
    ) -> Result<Arc<Availability>> {
        let mut histories = self.histories.lock().unwrap_or_else(PoisonError::into_inner);
        if !histories.contains_key(path) {
            histories.insert(path.to_owned(), read()?);
        }
        Ok(histories[path].clone())
    }

    /// Every file of data that the study, and the designs made from it so far, have read.
    pub fn data_files(&self) -> Vec<PathBuf> {
        let histories = self.histories.lock().unwrap_or_else(PoisonError::into_inner);
        let mut spot: Vec<PathBuf> = histories.keys().map(|path| self.file.folder().join(path)).collect();
        spot.sort();
        self.evidence.iter().flat_map(|evidence| evidence.files.clone()).chain(spot).collect()
    }

    /// The scheduler of a design's table, with the keys that it shares with all others.
    pub fn scheduler_of(&self, design: &toml::Table) -> toml::Table {
        let own = design.get("scheduler").and_then(toml::Value::as_table).cloned().unwrap_or_default();
        self.shared_scheduler.clone().into_iter().chain(own).collect()
    }

    pub fn design(&self, family: &Family, choice: &Choice) -> Result<Design> {
        family.design(choice, self).map_err(|error| self.file.locate(error))
    }
}

fn check_version(table: &toml::Table) -> Result<()> {
    match table.get("version") {
        Some(toml::Value::Integer(VERSION)) => Ok(()),
        Some(toml::Value::Integer(newer)) if *newer > VERSION => {
            let cause = format!("the study has format version {newer}, and this gpuplan reads up to {VERSION}");
            Err(Error::new(cause).help("install a newer gpuplan").under("version"))
        }
        _ => Err(Error::new("the study does not give its format version")
            .help("start it with `version = 1`")
            .under("version")),
    }
}
