//! The `trace` key of a study: a path, or a table that says how to read a file or describes the
//! work.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{self, value::MapAccessDeserializer};

use super::burstiness::Burstiness;
use super::fields::Field;
use super::rhythm::Rhythm;
use super::spec_values::{Edge, OneOf};
use crate::diagnostic::{Error, Result};
use crate::table::{Conventions, DateOrder, DecimalMark, Moment, Name, SizeUnit, TimeUnit};
use crate::units::{Gpus, Time};

#[derive(Clone, Copy)]
pub(crate) struct ReadContext<'a> {
    /// Paths are relative to it.
    pub folder: &'a Path,
    /// For dates that name no zone.
    pub timezone: &'a TimeZone,
    pub seed: u64,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(rename = "Trace")]
pub(crate) struct TraceSpec {
    /// A file, or a pattern such as "logs/*.csv". It is empty for work that is only described.
    pub path: String,

    // How to read the file.
    /// Which column holds what. Only the mapped columns are then read.
    pub(super) columns: IndexMap<Field, String>,
    /// The columns of a file that has no header.
    header: Option<OneOf>,
    /// Which sheet of a workbook. By default the fullest.
    pub sheet: Option<String>,
    /// What numeric times count.
    pub(super) time_unit: Option<TimeUnit>,
    /// What bare durations count.
    pub(super) duration_unit: Option<TimeUnit>,
    /// What bare sizes count.
    memory_unit: Option<SizeUnit>,
    /// Which comes first in 03/04/2026.
    date_order: Option<DateOrder>,
    /// The decimal mark, for 1,234.
    decimal: Option<DecimalMark>,
    /// The zone of dates that name none. By default the study's.
    timezone: Option<String>,
    /// Leaves malformed rows out, with a warning.
    pub skip_bad_rows: bool,
    /// Which moment of a request its time gives.
    pub(super) stamped: Option<Stamped>,
    /// The counter to read, or the name of series that lost theirs in a query.
    pub metric: Option<String>,
    /// The time that a rate counts requests in.
    pub(super) per: Option<Time>,
    /// What the processors of an SWF log are. By default `gpus`.
    pub(super) processors: Option<Processors>,
    /// Gives each job this many GPUs a node, for logs that count none.
    pub(super) gpus_per_node: Option<Gpus>,

    /// The number that stands for GPUs in the `tres_alloc` of Slurm's job table.
    pub(super) gpu_tres: Option<u32>,
    /// A list of Kubernetes nodes, which says how many time-sliced pods share each GPU.
    pub(super) nodes: Option<String>,

    // What to take from it.
    /// Keeps rows, or series, with these values.
    #[serde(rename = "where")]
    pub(super) filter: IndexMap<String, OneOf>,
    /// The start of the part to replay.
    pub from: Option<Edge>,
    /// The end of the part to replay, which is not included.
    pub to: Option<Edge>,
    /// Leaves out jobs without GPUs.
    pub(super) only_gpu_jobs: Option<bool>,
    /// Replays jobs that never started and requests that were refused.
    pub(super) replay_unmet: bool,
    /// Metrics that give the jobs their `gpu_util` and `gpu_memory`.
    pub telemetry: Option<Box<TraceSpec>>,

    // What to make of it.
    /// Multiplies the load by resampling, which keeps peaks in place.
    pub scale: Option<f64>,
    /// The log is one day's work, however short, so beside a longer log it repeats once a day.
    pub daily: bool,
    /// How load varies over the week, for a short log or described work.
    pub shape: Option<Rhythm>,
    /// Where in the week's shape a short log lies. By default `mean`.
    pub recorded_at: Option<RecordedAt>,
    /// Of described or shaped work. By default "7d".
    length: Option<Time>,
    /// The spread of the gaps between generated arrivals: 0 is even, 1 is Poisson, 2 is bursty.
    pub burstiness: Option<Burstiness>,
    /// The kind of described work, or the token lengths of a log that has none.
    #[schemars(extend("enum" = ["chat", "code", "rag", "summarize", "agent", "vision", "training", "experiments"]))]
    pub preset: Option<String>,

    // In place of a file.
    /// People who use the service on a working day.
    pub users: Option<f64>,
    /// A day. By default 20.
    pub requests_per_user: Option<f64>,
    /// On average, in place of `users`.
    pub requests_per_day: Option<f64>,
    /// GPUs that described jobs keep busy, on average.
    pub busy_gpus: Option<f64>,
    /// The date before which none of the described work arrives.
    pub launch: Option<Edge>,
}

/// Which moment of a request its time gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Stamped {
    Arrival,
    Completion,
}

/// What the processors of an SWF log are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Processors {
    Gpus,
    Cpus,
}

/// Where in a week's shape a short log lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RecordedAt {
    Peak,
    Mean,
}

pub(crate) fn time_zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).map_err(|_| {
        let help = "use a name such as \"Europe/Berlin\" or \"UTC\"";
        Error::new(format!("`{name}` is not a time zone"))
            .help(help)
            .under("timezone")
    })
}

impl TraceSpec {
    pub fn at(path: impl Into<String>) -> Self {
        Self::default().with_path(path)
    }

    pub fn with_path(self, path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            ..self
        }
    }

    /// `timezone` is the study's, which the trace's own overrides.
    pub fn conventions(&self, timezone: &TimeZone) -> Result<Conventions> {
        let own = self.timezone.as_deref().map(time_zone);
        let names = |list: &OneOf| {
            list.0
                .iter()
                .flat_map(|names| names.split(','))
                .map(str::to_owned)
                .collect()
        };
        Ok(Conventions {
            timezone: own.transpose()?.unwrap_or_else(|| timezone.clone()),
            time_unit: self.time_unit,
            duration_unit: self.duration_unit,
            memory_unit: self.memory_unit,
            date_order: self.date_order,
            decimal: self.decimal,
            header: self.header.as_ref().map(names),
        })
    }

    /// Of a workload that is described or given a shape.
    pub fn length(&self) -> Result<Time> {
        let length = self.length.unwrap_or(Time::WEEK);
        if !(Time::MINUTE..=Time::YEAR * 10).contains(&length) {
            return Err(Error::new("the length is out of range")
                .help("give one from \"1m\" to \"10y\"")
                .under("length"));
        }
        Ok(length)
    }

    /// The moments that `from` and `to` allow, in a log that starts at `first`.
    pub fn window(
        &self,
        first: Moment,
        is_dated: bool,
        timezone: &TimeZone,
    ) -> Result<Range<Moment>> {
        let timezone = self.conventions(timezone)?.timezone;
        let edge = |edge: Option<Edge>, key: &str, open: i64| {
            edge.map_or(Ok(Moment(open)), |edge| {
                edge.moment(first, is_dated, &timezone)
                    .map_err(|error| error.under(key))
            })
        };
        Ok(edge(self.from, "from", i64::MIN)?..edge(self.to, "to", i64::MAX)?)
    }

    /// For a first pass over rows that `where` will see later, in another form.
    pub(super) fn without_filter(&self) -> Self {
        Self {
            filter: IndexMap::new(),
            ..self.clone()
        }
    }

    /// The columns that `columns` and `where` name.
    pub(super) fn typed_names(&self) -> Vec<Name> {
        self.columns
            .values()
            .chain(self.filter.keys())
            .map(|name| Name::new(name))
            .collect()
    }

    /// The keys that were given, of those that suit only some workloads.
    fn special_keys(&self) -> impl Iterator<Item = &'static str> {
        macro_rules! given {
            ($($key:ident)*) => { [$((stringify!($key), self.$key.is_some())),*] };
        }
        let optional = given!(memory_unit stamped metric per processors gpus_per_node gpu_tres nodes only_gpu_jobs telemetry burstiness preset users
            requests_per_user requests_per_day busy_gpus launch);
        let of_files =
            given!(header sheet time_unit duration_unit date_order decimal from to recorded_at);
        let switches = [
            ("columns", !self.columns.is_empty()),
            ("where", !self.filter.is_empty()),
            ("skip_bad_rows", self.skip_bad_rows),
            ("replay_unmet", self.replay_unmet),
            ("daily", self.daily),
            ("timezone", self.timezone.is_some() && self.launch.is_none()),
        ];
        let of_files = of_files
            .into_iter()
            .chain(switches)
            .filter(|_| self.path.is_empty());
        let needs_shape = [
            ("length", self.length.is_some()),
            ("recorded_at", self.recorded_at.is_some()),
        ];
        let needs_shape = needs_shape
            .into_iter()
            .filter(|_| self.shape.is_none() && !self.path.is_empty());
        optional
            .into_iter()
            .chain(of_files)
            .chain(needs_shape)
            .filter(|(_, is_given)| *is_given)
            .map(|(key, _)| key)
    }

    /// For a file that is not a workload: refuses the keys that do more than say how to read it.
    pub fn allow_only_reading(&self, what: &str) -> Result<()> {
        let keys = [
            ("columns", !self.columns.is_empty()),
            ("replay_unmet", self.replay_unmet),
            ("duration_unit", self.duration_unit.is_some()),
            ("scale", self.scale.is_some()),
            ("shape", self.shape.is_some()),
            ("daily", self.daily),
        ];
        refuse_given(keys, what)?;
        self.allow_only(&["metric", "memory_unit"], what)
    }

    /// Of the keys that say how to read a file, refuses those that do not suit its format.
    pub(super) fn allow_only_format_keys(
        &self,
        suits: impl Fn(&str) -> bool,
        what: &str,
    ) -> Result<()> {
        let keys = [
            ("header", self.header.is_some()),
            ("time_unit", self.time_unit.is_some()),
            ("duration_unit", self.duration_unit.is_some()),
            ("memory_unit", self.memory_unit.is_some()),
            ("date_order", self.date_order.is_some()),
            ("decimal", self.decimal.is_some()),
            ("where", !self.filter.is_empty()),
            ("metric", self.metric.is_some()),
            ("gpu_tres", self.gpu_tres.is_some()),
            ("nodes", self.nodes.is_some()),
        ];
        refuse_given(
            keys.map(|(key, is_given)| (key, is_given && !suits(key))),
            what,
        )
    }

    /// Counts say nothing of single requests.
    pub(super) fn check_suits_counts(&self) -> Result<()> {
        refuse_given(
            [
                ("duration_unit", self.duration_unit.is_some()),
                ("replay_unmet", self.replay_unmet),
            ],
            "counts of requests",
        )
    }

    /// Refuses a key that would have no effect on `what`.
    pub fn allow_only(&self, allowed: &[&str], what: &str) -> Result<()> {
        let Some(key) = self.special_keys().find(|key| !allowed.contains(key)) else {
            return Ok(());
        };
        let error = does_not_apply(key, what);
        if matches!(key, "length" | "recorded_at") && !self.path.is_empty() {
            return Err(error.help("add `shape`, or cut the log with `from` and `to`"));
        }
        Err(error)
    }
}

fn refuse_given<const N: usize>(keys: [(&str, bool); N], what: &str) -> Result<()> {
    match keys.into_iter().find(|(_, is_given)| *is_given) {
        Some((key, _)) => Err(does_not_apply(key, what)),
        None => Ok(()),
    }
}

fn does_not_apply(key: &str, what: &str) -> Error {
    Error::new(format!("`{key}` does not apply to {what}"))
        .help("remove it")
        .under(key)
}

// Written by hand because an untagged enum would lose the place of an error inside the table.
impl<'de> Deserialize<'de> for TraceSpec {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PathOrTable;

        impl<'de> de::Visitor<'de> for PathOrTable {
            type Value = TraceSpec;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a path in quotes, or a table such as { path = \"log.csv\" }")
            }

            fn visit_str<E: de::Error>(self, path: &str) -> Result<TraceSpec, E> {
                Ok(TraceSpec::at(path))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<TraceSpec, A::Error> {
                TraceSpec::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(PathOrTable)
    }
}
