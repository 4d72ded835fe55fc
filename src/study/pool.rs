//! A group of alike nodes: how they are paid for, shared and lost.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Finance, Timetable};
use crate::catalog::{Hourly, Mig, NodeType, ProfileId};
use crate::trace::Availability;
use crate::units::{Bytes, Gpus, Money, Share, Span, Time};

/// An index into `Design::pools`.
pub(crate) type PoolId = usize;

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
    /// How many nodes take new jobs over time. The others finish what they have.
    pub capacity: Option<Arc<Availability>>,
    /// The partitions that it serves; none means all.
    pub partitions: Vec<String>,
    pub owner: Option<String>,
    /// The spot pool whose missing nodes these replace, one for one.
    pub stands_in_for: Option<PoolId>,
}

impl Pool {
    pub const MOST_NODES: u32 = 200_000;
    /// Dates that lie within two days, in years, are taken as meant to be the same.
    pub const GRACE: f64 = 0.005;

    pub fn gpus(&self) -> u64 {
        u64::from(self.count) * u64::from(self.node.gpus)
    }

    pub fn serves(&self, partition: &str) -> bool {
        self.partitions.is_empty() || self.partitions.iter().any(|served| served == partition)
    }

    pub fn is_owned_by(&self, team: &str) -> bool {
        self.owner
            .as_ref()
            .is_some_and(|owner| owner.eq_ignore_ascii_case(team))
    }

    /// Whether its size is a decision, and not a fact.
    pub fn is_chosen(&self) -> bool {
        self.supply != Supply::Existing && self.stands_in_for.is_none()
    }

    /// The years from the start of the plan in which it runs and costs.
    pub fn in_service(&self, finance: &Finance) -> Span {
        let from = match self.supply.is_ordered() {
            true => finance.lead_time_years(),
            false => 0.0,
        };
        Span::new(from, self.retires_after_years.unwrap_or(f64::INFINITY))
    }

    pub fn is_retired_after(&self, years: f64) -> bool {
        self.retires_after_years
            .is_some_and(|retires| retires < years - Self::GRACE)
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
        self.mig()
            .is_some_and(|(_, plan)| !matches!(plan.change, LayoutChange::Never))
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

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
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
        self.among(node.hourly)
    }

    pub fn among(self, hourly: Hourly) -> Option<Money> {
        match self {
            Self::Buy | Self::Lease | Self::Existing => None,
            Self::OnDemand => hourly.on_demand,
            Self::Reserved1y => hourly.reserved_1y,
            Self::Reserved3y => hourly.reserved_3y,
            Self::Spot => hourly.spot,
        }
    }

    pub fn is_on_site(self) -> bool {
        matches!(self, Self::Buy | Self::Lease | Self::Existing)
    }

    /// Whether it has to be delivered.
    pub fn is_ordered(self) -> bool {
        matches!(self, Self::Buy | Self::Lease)
    }

    /// Whether it is billed whether or not it works.
    pub fn is_reserved(self) -> bool {
        matches!(self, Self::Reserved1y | Self::Reserved3y)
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

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Sharing")]
pub(crate) enum SharingKind {
    /// Whole GPUs.
    #[default]
    None,
    /// Slices with their own compute and memory.
    Mig,
    /// The share that each tenant asks for.
    Fraction,
    /// The whole GPU in turns.
    TimeSlice,
    /// Equal slots.
    Mps,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
        self.cuts_on_demand()
            || self
                .layouts
                .iter()
                .flatten()
                .any(|(offered, _)| *offered == profile)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LayoutChange {
    Never,
    /// Its values index `MigPlan::layouts`.
    Schedule(Timetable),
    WithDemand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SpotModel {
    pub lifetime: Spell,
    pub outage: Spell,
    /// The share of losses that strike the whole pool at once.
    pub together: Share,
}

/// A random length of time. The further the median is below the mean, the heavier the tail.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema, derive_more::Display,
)]
#[display("median {median}, mean {mean}")]
#[serde(deny_unknown_fields)]
pub(crate) struct Spell {
    /// Half of the spells are shorter.
    pub median: Time,
    /// At least the median.
    pub mean: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Failures {
    /// One node's mean time between failures.
    pub every: Time,
    /// How long a failed node is down.
    pub repair: Time,
}
