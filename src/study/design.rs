//! One concrete design: every sweep chosen, every name resolved and every default filled in.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Autoscale, Scheduler, Timetable};
use crate::catalog::{Mig, NodeType, ProfileId};
use crate::diagnostic::Error;
use crate::perf::{Device, Part, Speed};
use crate::trace::Availability;
use crate::units::{Bytes, Cpus, Gpus, Money, Share, Time};

/// An index into `Design::pools`.
pub(crate) type PoolId = usize;

#[derive(Clone, Debug, Default)]
pub(crate) struct Design {
    pub name: String,
    /// The `[designs.NAME]` table that it came from.
    pub family: String,
    pub parameters: IndexMap<String, serde_json::Value>,
    pub pools: Vec<Pool>,
    pub deployments: Vec<Deployment>,
    /// Deployments that are still to be worked out. A design is simulated only when there are none.
    pub open: Vec<OpenDeployment>,
    pub scheduler: Scheduler,
    /// It is what the site has today.
    pub is_baseline: bool,
    /// Nodes have been taken out of it, so replicas that find no room are simply missing.
    pub is_degraded: bool,
    /// Paid once, if it has hardware on site.
    pub room_work: Money,
    pub savings_plan: Option<SavingsPlan>,
    /// Why its hardware cannot serve a model. In a sweep that is a finding, not a mistake.
    pub obstacle: Option<Error>,
    /// Defaults that stood in for what the design left out.
    pub assumptions: Vec<Assumption>,
}

impl Design {
    /// Stand-in nodes only replace others, so they add nothing.
    pub fn gpus(&self) -> u64 {
        self.pools.iter().filter(|pool| pool.stands_in_for.is_none()).map(Pool::gpus).sum()
    }

    pub fn stand_in_of(&self, spot_pool: PoolId) -> Option<PoolId> {
        self.pools.iter().position(|pool| pool.stands_in_for == Some(spot_pool))
    }

    /// Whether another seed could give another result.
    pub fn is_random(&self) -> bool {
        self.pools
            .iter()
            .any(|pool| pool.failures.is_some() || matches!(pool.spot_source(), Some(SpotSource::Model(_))))
    }
}

/// A promise to spend `hourly`, which buys on-demand nodes at a discount.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavingsPlan {
    /// The spend that is promised for every hour.
    #[serde(deserialize_with = "Money::price")]
    pub hourly: Money,
    /// Off the on-demand price.
    pub discount: Share,
}

#[derive(Clone, Debug)]
pub(crate) struct OpenDeployment {
    /// Each pool and part of a GPU that could serve it.
    pub options: Vec<Deployment>,
    pub has_replicas: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Assumption {
    pub key: String,
    pub value: String,
    pub source: String,
}

impl Assumption {
    pub fn new(key: impl Into<String>, value: impl ToString, source: &str) -> Self {
        Self { key: key.into(), value: value.to_string(), source: source.to_owned() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Pool {
    pub name: String,
    pub node: Arc<NodeType>,
    pub count: u32,
    pub supply: Supply,
    /// Off the hourly price, in place of `finance.cloud_discount`.
    pub discount: Option<Share>,
    pub retires_after_years: Option<f64>,
    pub sharing: Sharing,
    pub elastic: Option<Elastic>,
    /// From renting a node, or getting a spot node back, until it can work.
    pub startup: Time,
    pub spot: Option<Spot>,
    pub failures: Option<Failures>,
    /// The partitions that it serves; none means all.
    pub partitions: Vec<String>,
    pub owner: Option<String>,
    /// The spot pool whose missing nodes these replace, one for one.
    pub stands_in_for: Option<PoolId>,
}

impl Pool {
    pub const MOST_NODES: u32 = 200_000;

    pub fn gpus(&self) -> u64 {
        u64::from(self.count) * u64::from(self.node.gpus)
    }

    pub fn mig(&self) -> Option<(&Mig, &MigPlan)> {
        match &self.sharing {
            Sharing::Mig(plan) => Some((self.node.gpu.as_ref()?.mig.as_ref()?, plan)),
            _ => None,
        }
    }

    /// Whether it can take a replica's hardware away.
    pub fn displaces_replicas(&self) -> bool {
        self.spot.is_some() || self.failures.is_some() || self.changes_layout()
    }

    pub fn changes_layout(&self) -> bool {
        self.mig().is_some_and(|(_, plan)| !matches!(plan.change, LayoutChange::Never))
    }

    pub fn gpu_memory(&self) -> Bytes {
        self.node.gpu.as_ref().map_or(Bytes::ZERO, |gpu| gpu.memory)
    }

    pub fn spot_source(&self) -> Option<&SpotSource> {
        self.spot.as_ref().map(|spot| &spot.source)
    }

    /// The node's price an hour under this supply, if it is rented and has one.
    pub fn hourly(&self) -> Option<Money> {
        self.supply.hourly(&self.node)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Supply {
    #[default]
    Buy,
    Lease,
    Existing,
    OnDemand,
    #[serde(rename = "reserved-1y")]
    Reserved1y,
    #[serde(rename = "reserved-3y")]
    Reserved3y,
    Spot,
}

impl Supply {
    pub fn hourly(self, node: &NodeType) -> Option<Money> {
        match self {
            Self::Buy | Self::Lease | Self::Existing => None,
            Self::OnDemand => node.hourly.on_demand,
            Self::Reserved1y => node.hourly.reserved_1y,
            Self::Reserved3y => node.hourly.reserved_3y,
            Self::Spot => node.hourly.spot,
        }
    }

    pub fn is_on_site(self) -> bool {
        matches!(self, Self::Buy | Self::Lease | Self::Existing)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Buy => "buy",
            Self::Lease => "lease",
            Self::Existing => "existing",
            Self::OnDemand => "on-demand",
            Self::Reserved1y => "reserved-1y",
            Self::Reserved3y => "reserved-3y",
            Self::Spot => "spot",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Sharing {
    None,
    Mig(MigPlan),
    Fraction,
    TimeSlice { slots: u32 },
    Mps { slots: u32 },
}

impl Sharing {
    /// The share of a GPU that one slot stands for; all of it where there are no slots.
    pub fn slot(&self) -> Gpus {
        match self {
            Self::TimeSlice { slots } | Self::Mps { slots } => Gpus::ratio(1, *slots),
            _ => Gpus::ONE,
        }
    }
}

/// Slices and where they start. An empty layout is the whole GPU, with MIG off.
pub(crate) type Layout = Vec<(ProfileId, u8)>;

#[derive(Clone, Debug)]
pub(crate) struct MigPlan {
    /// None at all means that slices are cut on demand.
    pub layouts: Vec<Layout>,
    pub change: LayoutChange,
    pub reconfigure: Time,
    /// How long work may keep a GPU that is due for another layout.
    pub drain: Option<Time>,
}

impl MigPlan {
    pub fn cuts_on_demand(&self) -> bool {
        self.layouts.is_empty()
    }

    pub fn offers_whole_gpus(&self) -> bool {
        self.cuts_on_demand() || self.layouts.iter().any(Vec::is_empty)
    }

    pub fn offers(&self, profile: ProfileId) -> bool {
        self.cuts_on_demand() || self.layouts.iter().flatten().any(|(offered, _)| *offered == profile)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum LayoutChange {
    Never,
    /// Its values index `MigPlan::layouts`.
    Schedule(Timetable),
    WithDemand,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Elastic {
    pub idle_shutdown: Time,
    pub minimum_billed: Time,
    pub burst_after: Time,
}

#[derive(Clone, Debug)]
pub(crate) struct Spot {
    pub source: SpotSource,
    pub notice: Time,
}

#[derive(Clone, Debug)]
pub(crate) enum SpotSource {
    History(Arc<Availability>),
    Model(SpotModel),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SpotModel {
    pub lifetime: Spell,
    pub outage: Spell,
    /// The share of losses that strike the whole pool at once.
    pub together: Share,
}

/// A random length of time. The further the median is below the mean, the heavier the tail.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, derive_more::Display)]
#[display("median {median}, mean {mean}")]
#[serde(deny_unknown_fields)]
pub(crate) struct Spell {
    /// Half of the spells are shorter.
    pub median: Time,
    /// At least the median.
    pub mean: Time,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Failures {
    /// One node's mean time between failures.
    pub every: Time,
    /// How long a failed node is down.
    pub repair: Time,
}

#[derive(Clone, Debug)]
pub(crate) struct Deployment {
    pub name: String,
    /// An index into `Workloads::services`.
    pub service: usize,
    pub pool: PoolId,
    /// At time zero, and outside the windows of a schedule.
    pub replicas: u32,
    pub device: Device,
    pub cpus: Cpus,
    pub memory: Bytes,
    pub speed: Speed,
    pub limits: EngineLimits,
    pub batch_window: Time,
    pub autoscale: Option<Autoscale>,
    pub cold_start: Time,
    /// Rough figures: a replica's time for one request, and the replicas that the recorded peak keeps busy.
    pub request_secs: f64,
    pub peak_work: f64,
    /// The study left its size open.
    pub is_worked_out: bool,
}

impl Deployment {
    /// The key that asks for its part of a GPU, where one is needed.
    pub fn size_as_typed(&self, pool: &Pool) -> Option<(String, toml::Value)> {
        match self.device.part {
            Part::Whole(gpus) => Some(("gpus".to_owned(), gpus.into())),
            Part::Fraction(share) => Some(("gpus".to_owned(), share.count().into())),
            Part::Slice(profile) => Some(("slice".to_owned(), pool.mig()?.0.get(profile).name.as_str().into())),
            Part::Cpu | Part::TimeSliced(_) => None,
        }
    }

    /// The replicas that it never goes below.
    pub fn fewest_replicas(&self) -> u32 {
        self.autoscale.as_ref().map_or(self.replicas, Autoscale::fewest)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EngineLimits {
    pub max_sequences: u32,
    pub max_batch_tokens: u32,
}

impl Default for EngineLimits {
    fn default() -> Self {
        Self { max_sequences: 256, max_batch_tokens: 8192 }
    }
}
