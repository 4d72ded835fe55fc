//! SLA objectives: limits that a share of the requests or jobs must keep.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check::unused;
use super::{Clause, Measure};
use crate::diagnostic::{Error, Result, within};
use crate::units::{Gpus, Share, Time};

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RequestObjective {
    /// The longest time to the first token.
    pub ttft: Option<Time>,
    /// The longest mean time for each later token.
    pub tpot: Option<Time>,
    /// Another way to give `tpot`: the slowest that a request's tokens may come.
    pub tokens_per_second: Option<f64>,
    /// The longest time for a whole request.
    pub latency: Option<Time>,
    /// As `latency`, in the words of batch traffic: from a request's arrival to its end.
    deadline: Option<Time>,
    /// Whose requests count: 0 for the service's own, or the number of one of its tiers.
    #[serde(skip)]
    pub tier: u8,
    /// The share of requests that must keep every limit.
    share: Share,
    /// The share must hold in every such window of arrival.
    per: Option<Period>,
    /// How many windows may miss it.
    bad_windows: Option<u32>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct JobObjective {
    /// From submission to the first start.
    pub wait: Option<Time>,
    /// From submission to the end.
    pub deadline: Option<Time>,
    /// Time from submission to the end, over the time that the work itself took.
    pub slowdown: Option<f64>,
    /// The share of jobs that must keep every limit.
    share: Share,
    /// The share must hold in every such window of arrival.
    per: Option<Period>,
    /// How many windows may miss it.
    bad_windows: Option<u32>,
    /// Only jobs of at least this size count.
    min_gpus: Option<Gpus>,
    /// Only jobs of at most this size count.
    max_gpus: Option<Gpus>,
    /// Only this team's jobs count.
    pub team: Option<String>,
    /// Only this partition's jobs count.
    pub partition: Option<String>,
    /// What the share is of. By default `jobs`.
    #[serde(default)]
    pub weight: Weight,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Weight {
    #[default]
    Jobs,
    GpuHours,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, derive_more::Display,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Period {
    #[display("hour")]
    Hour,
    #[display("day")]
    Day,
}

impl Period {
    pub fn length(self) -> Time {
        if self == Self::Hour {
            Time::HOUR
        } else {
            Time::DAY
        }
    }
}

/// How many must keep the limits: in all or, with `per`, in every window but the worst `bad_windows`.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Target {
    pub share: Share,
    pub per: Option<Period>,
    pub bad_windows: u32,
}

impl Target {
    fn clause(self) -> Option<Clause> {
        let but = if self.bad_windows > 0 {
            format!(" but {}", self.bad_windows)
        } else {
            String::new()
        };
        self.per
            .map(|per| Clause::Other(format!("every {per}{but}")))
    }
}

/// A limit that was not given is `NEVER`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RequestLimits {
    pub ttft: Time,
    pub tpot: Time,
    pub latency: Time,
}

fn check(
    has_limit: bool,
    per: Option<Period>,
    bad_windows: Option<u32>,
    example: &str,
) -> Result<()> {
    if !has_limit {
        return Err(Error::new("this objective has no limit to keep")
            .help(format!("add one, as in `{example}`")));
    }
    unused(
        &[("bad_windows", bad_windows.is_some() && per.is_none())],
        "with `per = \"hour\"` or `per = \"day\"`",
    )
}

impl RequestObjective {
    pub fn new(
        ttft: Option<Time>,
        tpot: Option<Time>,
        latency: Option<Time>,
        share: Share,
    ) -> Self {
        Self {
            ttft,
            tpot,
            tokens_per_second: None,
            latency,
            deadline: None,
            tier: 0,
            share,
            per: None,
            bad_windows: None,
        }
    }

    pub fn target(&self) -> Target {
        Target {
            share: self.share,
            per: self.per,
            bad_windows: self.bad_windows.unwrap_or(0),
        }
    }

    pub fn limits(&self) -> RequestLimits {
        let given = |limit: Option<Time>| limit.unwrap_or(Time::NEVER);
        let per_token = self
            .tokens_per_second
            .map(|rate| Time::from_secs_f64(rate.recip()));
        RequestLimits {
            ttft: given(self.ttft),
            tpot: given(self.tpot).min(given(per_token)),
            latency: given(self.latency).min(given(self.deadline)),
        }
    }

    pub(super) fn for_tier(self, tier: u8) -> Self {
        Self { tier, ..self }
    }

    pub fn needs_tokens(&self) -> bool {
        self.tpot.is_some() || self.tokens_per_second.is_some()
    }

    pub fn clauses(&self) -> Vec<Clause> {
        let clauses = [
            Clause::within(Measure::Ttft, self.ttft),
            Clause::within(Measure::Tpot, self.tpot),
            self.tokens_per_second
                .map(|rate| Clause::Other(format!("≥ {rate} tokens/s"))),
            Clause::within(Measure::Latency, self.latency),
            Clause::within(Measure::Done, self.deadline),
            self.target().clause(),
        ];
        clauses.into_iter().flatten().collect()
    }

    pub fn describe(&self) -> String {
        Clause::sentence(&self.clauses())
    }

    pub(super) fn check(&self) -> Result<()> {
        within(
            "tokens_per_second",
            self.tokens_per_second.unwrap_or(1.0),
            0.001..=1e6,
        )?;
        let has_limit =
            self.ttft.or(self.latency).or(self.deadline).is_some() || self.needs_tokens();
        check(
            has_limit,
            self.per,
            self.bad_windows,
            "{ ttft = \"2s\", share = 0.99 }",
        )
    }
}

impl JobObjective {
    pub fn target(&self) -> Target {
        Target {
            share: self.share,
            per: self.per,
            bad_windows: self.bad_windows.unwrap_or(0),
        }
    }

    pub fn clauses(&self) -> Vec<Clause> {
        let limits = [
            Clause::within(Measure::Wait, self.wait),
            Clause::within(Measure::Done, self.deadline),
        ];
        let others = [
            self.slowdown.map(|most| format!("slowdown ≤ {most}")),
            self.min_gpus.map(|gpus| format!("from {gpus} GPUs")),
            self.max_gpus.map(|gpus| format!("up to {gpus} GPUs")),
            self.team.as_ref().map(|team| format!("team {team}")),
            self.partition
                .as_ref()
                .map(|partition| format!("partition {partition}")),
            (self.weight == Weight::GpuHours).then(|| "by GPU-hours".to_owned()),
        ];
        let others = others.into_iter().flatten().map(Clause::Other);
        limits
            .into_iter()
            .flatten()
            .chain(others)
            .chain(self.target().clause())
            .collect()
    }

    pub fn describe(&self) -> String {
        Clause::sentence(&self.clauses())
    }

    pub fn covers_all(&self) -> bool {
        let has_filter = self.min_gpus.or(self.max_gpus).is_some()
            || self.team.is_some()
            || self.partition.is_some();
        !has_filter && self.weight == Weight::Jobs
    }

    pub fn covers(&self, gpus: Gpus, team: &str, partition: Option<&str>) -> bool {
        self.min_gpus.is_none_or(|least| gpus >= least)
            && self.max_gpus.is_none_or(|most| gpus <= most)
            && self
                .team
                .as_deref()
                .is_none_or(|wanted| wanted.eq_ignore_ascii_case(team))
            && self
                .partition
                .as_deref()
                .is_none_or(|wanted| Some(wanted) == partition)
    }

    pub(super) fn check(&self) -> Result<()> {
        within("slowdown", self.slowdown.unwrap_or(1.0), 1.0..=1e9)?;
        let has_limit = self.wait.is_some() || self.deadline.is_some() || self.slowdown.is_some();
        check(
            has_limit,
            self.per,
            self.bad_windows,
            "{ wait = \"4h\", share = 0.95 }",
        )
    }
}
