//! Reading the traces of a study's services and jobs, and putting them on one clock.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::check::{Under, unused};
use super::demand::checked_growth;
use super::jobs_entry::JobsEntry;
use super::request_logs::RequestLog;
use super::service_entry::ServiceEntry;
use super::{Changes, Finance, JobStream, Workloads};
use crate::catalog::Catalog;
use crate::demand::{self, Loaded};
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::random::seed_for;
use crate::trace::{self, Edge, JobTrace, ReadContext, RequestTrace, Trace};
use crate::units::Time;

/// What a workload's figures rest on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Evidence {
    pub workload: String,
    pub path: String,
    #[serde(skip)]
    pub files: Vec<PathBuf>,
    pub format: String,
    /// As read, before any repeats.
    pub count: u64,
    pub span_s: f64,
    /// The date and time in UTC at which it begins, if it has dates.
    #[serde(default)]
    pub starts: Option<String>,
    /// The work was described or shaped, not recorded.
    pub is_assumed: bool,
    /// It is a whole day's work, however short.
    #[serde(default)]
    pub is_daily: bool,
    /// The recorded system was full or turned work away, so true demand is higher.
    pub is_saturated: bool,
    pub notes: Vec<String>,
}

impl Evidence {
    /// The time that its log speaks for.
    pub fn covered_s(&self) -> f64 {
        if self.is_daily {
            Time::DAY.secs()
        } else {
            self.span_s
        }
    }
}

pub(super) struct Clock<'a> {
    pub horizon: Option<Time>,
    pub warmup: Time,
    pub overtime: Time,
    pub timezone: Option<&'a str>,
    pub start: Option<Edge>,
}

pub(super) struct Read {
    pub workloads: Workloads,
    pub evidence: Vec<Evidence>,
    pub warnings: Vec<Warning>,
    /// Each workload's own, if it has one.
    pub growths: Vec<Option<f64>>,
}

pub(super) fn read_workloads(
    services: &IndexMap<String, ServiceEntry>,
    jobs: &IndexMap<String, JobsEntry>,
    clock: &Clock,
    folder: &Path,
    seed: u64,
    catalog: &Catalog,
) -> Result<Read> {
    check_together(services, jobs)?;
    let timezone = clock.timezone()?;
    let context = |name: &str| ReadContext {
        folder,
        timezone: &timezone,
        seed: seed_for(seed, name, 0),
    };
    let mut logs = Vec::new();
    for (name, entry) in services {
        logs.extend(RequestLog::all_of(name, entry)?);
    }
    let labels = || logs.iter().map(|log| &log.label);
    let requests = logs.par_iter().map(|log| log.read(&context(&log.label)));
    let streams = Vec::from_iter(jobs).into_par_iter().map(|(name, entry)| {
        demand::read_jobs(&entry.trace, &context(name)).under(&["jobs", name, "trace"])
    });
    let (requests, streams): (Vec<_>, Vec<_>) =
        rayon::join(|| requests.collect(), || streams.collect());
    let mut requests: Vec<Loaded<RequestTrace>> = requests.into_iter().collect::<Result<_>>()?;
    let mut streams: Vec<Loaded<JobTrace>> = streams.into_iter().collect::<Result<_>>()?;

    let (mut evidence, mut warnings) = (Vec::new(), Vec::new());
    for (name, loaded) in labels().zip(&requests) {
        evidence.push(weigh(name, loaded, &mut warnings));
    }
    for (name, loaded) in jobs.keys().zip(&streams) {
        evidence.push(weigh(name, loaded, &mut warnings));
    }
    demand::rejoin(&mut requests);
    demand::rejoin(&mut streams);
    let timeline = demand::align(
        &mut labels()
            .zip(&mut requests)
            .map(|(name, loaded)| (name.as_str(), &mut loaded.trace))
            .collect::<Vec<_>>(),
        &mut jobs
            .keys()
            .zip(&mut streams)
            .map(|(name, loaded)| (name.as_str(), &mut loaded.trace))
            .collect::<Vec<_>>(),
        clock.horizon,
        clock.start(&timezone)?,
        &timezone,
    )
    .under(&["horizon"])?;
    warnings.extend(timeline.warnings);
    let last_requests = requests
        .iter()
        .filter_map(|loaded| Some(loaded.trace.requests.last()?.time));
    let last_arrival = last_requests
        .chain(
            streams
                .iter()
                .filter_map(|loaded| Some(loaded.trace.jobs.last()?.submit)),
        )
        .max();
    if clock.warmup >= timeline.horizon || last_arrival.is_some_and(|last| last < clock.warmup) {
        let error = Error::new("all work arrives in the warm-up, so nothing would be scored");
        return Err(error
            .help("shorten `warmup`, or use a longer log")
            .under("warmup"));
    }

    let growths = services
        .iter()
        .map(|(name, entry)| checked_growth("growth", entry.growth).under(&["services", name]));
    let growths =
        growths
            .chain(jobs.iter().map(|(name, entry)| {
                checked_growth("growth", entry.growth).under(&["jobs", name])
            }));
    let growths = growths.collect::<Result<_>>()?;
    let mut traces = labels()
        .cloned()
        .zip(requests.into_iter().map(|loaded| loaded.trace));
    let mut resolved = Vec::new();
    for (name, entry) in services {
        let service = entry.resolve(&mut traces).under(&["services", name])?;
        warnings.extend(
            service
                .all_traffic()
                .filter_map(|traffic| entry.unused_reuse(traffic)),
        );
        resolved.push(service);
    }
    let streams = jobs.iter().zip(streams).map(|((name, entry), loaded)| {
        entry
            .resolve(name, loaded, catalog, &mut warnings)
            .under(&["jobs", name])
    });
    let streams: Vec<JobStream> = streams.collect::<Result<_>>()?;
    let teams = streams.iter().flat_map(|stream| {
        stream
            .distinct(|job| job.team)
            .map(|team| team.unwrap_or(&stream.team))
    });
    let monday = || {
        demand::SOME_MONDAY
            .to_zoned_datetime(timezone.clone())
            .map_err(|error| Error::new(error.to_string()))
    };
    let workloads = Workloads {
        teams: teams.map(str::to_owned).collect(),
        time_zero: timeline.start.map_or_else(monday, |start| {
            Ok(start.to_zoned_datetime(timezone.clone()))
        })?,
        is_dated: timeline.start.is_some(),
        horizon: timeline.horizon,
        warmup: clock.warmup,
        overtime: clock.overtime,
        services: resolved,
        streams,
    };
    warnings.extend(teams_in_two_cases(&workloads));
    Ok(Read {
        workloads,
        evidence,
        warnings,
        growths,
    })
}

fn teams_in_two_cases(workloads: &Workloads) -> Option<Warning> {
    let mut spellings = IndexMap::new();
    let clash = |team| Some((spellings.insert(str::to_ascii_lowercase(team), team)?, team));
    let (first, second) = workloads.teams.iter().map(String::as_str).find_map(clash)?;
    let message = format!(
        "the teams `{first}` and `{second}` differ only in case, so a quota, owner or SLA of one holds for both"
    );
    Some(Warning::new(
        WarningKind::UnknownRows,
        message,
        "spell them alike in the log, or give each its own rules",
    ))
}

fn check_together(
    services: &IndexMap<String, ServiceEntry>,
    jobs: &IndexMap<String, JobsEntry>,
) -> Result<()> {
    if services.is_empty() && jobs.is_empty() {
        return Err(Error::new("the study has no work to replay")
            .help("add a [services.NAME] or [jobs.NAME] table"));
    }
    for (name, entry) in jobs {
        let is_idle = entry.preemptible && services.is_empty();
        unused(
            &[("preemptible", is_idle)],
            "beside services; jobs evict each other with the scheduler's `preempt`",
        )
        .under(&["jobs", name])?;
    }
    jobs.keys()
        .find(|name| services.contains_key(*name))
        .map_or(Ok(()), |name| {
            Err(Error::new(format!("`{name}` names both a service and jobs")).help("rename one"))
                .under(&["jobs", name])
        })
}

fn weigh<T: Trace>(name: &str, loaded: &Loaded<T>, warnings: &mut Vec<Warning>) -> Evidence {
    warnings.extend(loaded.warnings.iter().map(|warning| warning.about(name)));
    let start = loaded.trace.start();
    Evidence {
        workload: name.to_owned(),
        path: loaded.path.clone(),
        files: loaded.files.clone(),
        format: loaded.format.to_owned(),
        count: loaded.trace.count() as u64,
        span_s: loaded.trace.span().secs(),
        starts: start.map(|start| TimeZone::UTC.to_datetime(start).to_string()),
        is_assumed: loaded.is_assumed,
        is_daily: loaded.trace.coverage().is_daily,
        is_saturated: loaded.is_saturated,
        notes: loaded.notes.clone(),
    }
}

impl Clock<'_> {
    fn timezone(&self) -> Result<TimeZone> {
        self.timezone.map_or(Ok(TimeZone::UTC), trace::time_zone)
    }

    fn start(&self, timezone: &TimeZone) -> Result<Option<jiff::Timestamp>> {
        let moment = |edge| match edge {
            Edge::Date(date) => jiff::Timestamp::from_nanosecond(date.nanos(timezone)?.into()).ok(),
            Edge::After(_) => None,
        };
        let error = || {
            Error::new("`start` is not a date")
                .help("write it as \"2026-03-02 08:00\"")
                .under("start")
        };
        self.start
            .map(|edge| moment(edge).ok_or_else(error))
            .transpose()
    }
}

/// For each service and then each stream of jobs.
pub(super) fn read_changes(
    services: &IndexMap<String, ServiceEntry>,
    jobs: &IndexMap<String, JobsEntry>,
    finance: &Finance,
) -> Result<Vec<Changes>> {
    let of_services = services.iter().map(|(name, entry)| {
        Changes::new(entry.starts, entry.ends, &entry.steps, finance).under(&["services", name])
    });
    let of_jobs = jobs.iter().map(|(name, entry)| {
        Changes::new(entry.starts, entry.ends, &entry.steps, finance).under(&["jobs", name])
    });
    of_services.chain(of_jobs).collect()
}
