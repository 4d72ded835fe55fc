//! The top level of a study file, and the validated study that it becomes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::check::Under;
use super::demand::DemandEntry;
use super::finance::FinanceEntry;
use super::jobs_entry::JobsEntry;
use super::repricing::PriceChange;
use super::resolve::{self, Context};
use super::service_entry::ServiceEntry;
use super::spec::DesignEntry;
use super::spot_histories::SpotHistories;
use super::traces::{Clock, read_changes, read_workloads};
use super::{
    Assumption, Choice, Demand, DesignSpec, Evidence, Family, Finance, Limits, Minimize,
    OpenDesign, Role, Scheduler, Workloads, overrides,
};
use crate::catalog::{Catalog, GpuEntry, ModelEntry, NodeEntry};
use crate::diagnostic::{Error, Result, TomlFile, Warning, from_toml, optional, within};
use crate::perf::{Library, TimingEntry};
use crate::trace::Edge;
use crate::units::Time;

const VERSION: i64 = 1;

#[derive(Clone)]
pub(crate) struct Study {
    pub name: String,
    pub seed: u64,
    /// How many seeds a design with randomness is run on.
    pub seeds: u32,
    pub workloads: Workloads,
    pub demand: Demand,
    pub finance: Finance,
    pub limits: Limits,
    pub minimize: Minimize,
    pub families: Vec<Family>,
    pub library: Library,
    pub file: TomlFile,
    pub includes: Vec<TomlFile>,
    /// Each `--set`, as typed.
    pub set: Vec<String>,
    /// One for each service and each of its tiers, then each stream of jobs.
    pub evidence: Vec<Evidence>,
    pub warnings: Vec<Warning>,
    pub assumptions: Vec<Assumption>,
    /// The keys that every design's scheduler has, unless it gives its own.
    shared_scheduler: toml::Table,
    /// Those that some design has, among the pools that jobs ask for by name.
    pool_names: IndexSet<String>,
    spot_histories: Arc<SpotHistories>,
    /// Applied to every design.
    price_change: Option<PriceChange>,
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
    #[serde(rename = "include")]
    #[schemars(with = "Vec<PathBuf>")]
    _include: Option<IgnoredAny>,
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
    /// What the recommended design has least of, within the SLAs and limits. By default "cost".
    minimize: Minimize,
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
        Self::read_with(path, &[])
    }

    /// Each of `set` is a `KEY=VALUE` that changes one value.
    pub fn read_with(path: &Path, set: &[String]) -> Result<Self> {
        Self::from_file(TomlFile::read(path)?, set)
    }

    pub fn from_file(file: TomlFile, set: &[String]) -> Result<Self> {
        let (file, includes) = overrides::distribute(file, set, |file| {
            read_includes(file).map_err(|error| file.locate(error))
        })?;
        Self::build(&file, includes, set).map_err(|error| file.locate(error))
    }

    fn build(file: &TomlFile, includes: Vec<TomlFile>, set: &[String]) -> Result<Self> {
        let table = file.table()?;
        check_version(&table)?;
        let typed: StudyFile = from_toml(table.clone())?;
        let Shared {
            library,
            quotes,
            schedulers,
        } = Shared::gather(&includes, file, table, typed.scheduler)?;

        let seed = typed.seed.unwrap_or(1);
        let mut assumptions = Vec::new();
        let finance = typed
            .finance
            .resolve(&mut assumptions)
            .under(&["finance"])?;
        typed.limits.check(&library.catalog).under(&["limits"])?;
        let shared_scheduler = schedulers
            .iter()
            .filter_map(|(keys, _)| keys.as_table().cloned())
            .flatten()
            .collect();
        let families = Family::all(&typed.designs, &quotes, &library.catalog, &shared_scheduler)?;
        let clock = Clock {
            horizon: optional("horizon", typed.horizon, Time::SECOND..=Time::YEAR * 30)?,
            warmup: typed.warmup,
            overtime: within(
                "overtime",
                typed.overtime.unwrap_or(Time::YEAR * 10),
                Time::ZERO..=Time::YEAR * 100,
            )?,
            timezone: typed.timezone.as_deref(),
            start: typed.start,
        };
        let read = read_workloads(
            &typed.services,
            &typed.jobs,
            &clock,
            file.folder(),
            seed,
            &library.catalog,
        )?;
        check_schedulers(schedulers, &read.workloads)?;
        let asked_for = read
            .workloads
            .streams
            .iter()
            .flat_map(|stream| stream.only_pools.iter().flatten());
        let pool_names = asked_for
            .filter(|pool| families.iter().any(|family| family.has_pool(pool)))
            .cloned()
            .collect();
        let file_name = || {
            file.path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        let changes = read_changes(&typed.services, &typed.jobs, &finance)?;
        Ok(Self {
            name: typed.name.unwrap_or_else(file_name),
            seed,
            seeds: within("seeds", typed.seeds.unwrap_or(5), 1..=1000)?,
            demand: typed
                .demand
                .resolve(&read.growths, changes, &finance)
                .under(&["demand"])?,
            minimize: typed.minimize.check(&read.workloads)?,
            workloads: read.workloads,
            finance,
            limits: typed.limits,
            families,
            library,
            file: file.clone(),
            includes,
            set: set.to_vec(),
            evidence: read.evidence,
            warnings: read.warnings,
            assumptions,
            shared_scheduler,
            pool_names,
            spot_histories: Arc::default(),
            price_change: None,
        })
    }

    /// Every file of data that the study, and the designs made from it so far, have read.
    pub fn data_files(&self) -> Vec<PathBuf> {
        let traces = self
            .evidence
            .iter()
            .flat_map(|evidence| evidence.files.clone());
        traces.chain(self.spot_histories.paths()).collect()
    }

    /// Of all its families. Saturates.
    pub fn design_count(&self) -> u64 {
        self.families
            .iter()
            .map(Family::count)
            .fold(0, u64::saturating_add)
    }

    pub fn spec(&self, family: &Family, choice: &Choice) -> Result<DesignSpec> {
        let checked = family.spec(choice).and_then(|spec| {
            spec.scheduler
                .check(&self.workloads)
                .under(&["scheduler"])?;
            Ok(spec)
        });
        self.in_family(&family.name, checked)
    }

    /// With its family.
    pub fn baseline(&self) -> Result<Option<(&Family, DesignSpec)>> {
        for family in self.families.iter().filter(|family| family.count() == 1) {
            let spec = self.spec(family, &family.choice(0))?;
            if spec.role() == Role::Baseline {
                return Ok(Some((family, spec)));
            }
        }
        Ok(None)
    }

    /// The keys of a design's scheduler that the study file gives itself, and no included file.
    pub fn stated_rules(&self, family: &Family) -> Result<IndexSet<String>> {
        let tables = [self.file.table()?, family.as_typed(&family.choice(0))];
        let schedulers = tables
            .iter()
            .filter_map(|table| table.get("scheduler")?.as_table());
        Ok(schedulers.flat_map(|keys| keys.keys().cloned()).collect())
    }

    /// From the text that results keep of their featured design.
    pub fn saved_spec(&self, text: &str) -> Result<DesignSpec> {
        let unreadable =
            || Error::new("the saved design cannot be read").help("run the study again");
        let saved: StudyFile = from_toml(text.parse::<toml::Table>().map_err(|_| unreadable())?)?;
        let (name, table) = saved.designs.into_iter().next().ok_or_else(unreadable)?;
        let family = Family::typed(&name, table, &self.shared_scheduler)?;
        self.spec(&family, &family.choice(0))
    }

    pub fn resolve(&self, spec: &DesignSpec) -> Result<OpenDesign> {
        let context = Context {
            file: &self.file,
            workloads: &self.workloads,
            library: &self.library,
            finance: &self.finance,
            spot_histories: &self.spot_histories,
            pool_names: &self.pool_names,
        };
        let mut design = self.in_family(&spec.family, resolve::design(spec, &context))?;
        if let Some(change) = &self.price_change {
            design.settled = change.design(&design.settled);
        }
        Ok(design)
    }

    /// The same question at another price.
    pub fn repriced(&self, change: PriceChange) -> Self {
        Self {
            finance: change.finance(&self.finance),
            price_change: Some(change),
            ..self.clone()
        }
    }

    pub fn design(&self, family: &Family, choice: &Choice) -> Result<OpenDesign> {
        self.resolve(&self.spec(family, choice)?)
    }

    fn in_family<T>(&self, family: &str, result: Result<T>) -> Result<T> {
        result
            .under(&["designs", family])
            .map_err(|error| self.file.locate(error))
    }
}

fn read_includes(study: &TomlFile) -> Result<Vec<TomlFile>> {
    let mut table = study.table()?;
    // A later format may include files in another way.
    check_version(&table)?;
    let paths = table.remove("include").map(from_toml).transpose();
    let paths: Vec<PathBuf> = paths.under(&["include"])?.unwrap_or_default();
    let read = |(index, path)| {
        TomlFile::read(&study.folder().join(path))
            .map_err(|error| error.under(index).under("include"))
    };
    paths.iter().enumerate().map(read).collect()
}

/// What a study and the files that it includes have in common.
struct Shared {
    library: Library,
    /// The names of the node types that they define.
    quotes: Vec<String>,
    /// Each `[scheduler]` table with its file. A later one overrides an earlier one.
    schedulers: Vec<(toml::Value, TomlFile)>,
}

impl Shared {
    fn gather(
        includes: &[TomlFile],
        study: &TomlFile,
        mut table: toml::Table,
        scheduler: toml::Table,
    ) -> Result<Self> {
        let mut tables = Vec::new();
        let mut schedulers = Vec::new();
        for file in includes {
            let mut table = file.table()?;
            schedulers.extend(table.remove("scheduler").map(|keys| (keys, file.clone())));
            tables.push((table, file.clone()));
        }
        table.retain(|key, _| Library::KEYS.contains(&key));
        tables.push((table, study.clone()));
        schedulers.push((scheduler.into(), study.clone()));
        let nodes = tables
            .iter()
            .filter_map(|(table, _)| table.get("nodes")?.as_table());
        let quotes = nodes.flat_map(|nodes| nodes.keys()).cloned().collect();
        Ok(Self {
            library: Library::from_tables(tables, Catalog::builtin())?,
            quotes,
            schedulers,
        })
    }
}

/// One file at a time, so that an error points at the file that brought it.
fn check_schedulers(schedulers: Vec<(toml::Value, TomlFile)>, workloads: &Workloads) -> Result<()> {
    let mut so_far = toml::Table::new();
    for (keys, file) in schedulers {
        let check = || {
            so_far.extend(from_toml::<toml::Table>(keys)?);
            from_toml::<Scheduler>(so_far.clone())?.check(workloads)
        };
        check().map_err(|error| file.locate(error.under("scheduler")))?;
    }
    Ok(())
}

fn check_version(table: &toml::Table) -> Result<()> {
    match table.get("version") {
        Some(toml::Value::Integer(VERSION)) => Ok(()),
        Some(toml::Value::Integer(newer)) if *newer > VERSION => {
            let cause = format!(
                "the study has format version {newer}, and this gpuplan reads up to {VERSION}"
            );
            Err(Error::new(cause)
                .help("install a newer gpuplan")
                .under("version"))
        }
        _ => Err(Error::new("the study does not give its format version")
            .help("start it with `version = 1`")
            .under("version")),
    }
}
