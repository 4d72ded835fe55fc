//! `[designs.NAME.pools.NAME]`, as typed.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::unused;
use super::timetable::{Days, TimeOfDay};
use super::{Failures, SharingKind, Spell, Supply};
use crate::diagnostic::Result;
use crate::trace::Edge;
use crate::units::{Share, Time};

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Pool")]
pub(super) struct PoolEntry {
    /// A node type from the catalog or from `nodes`.
    pub node: String,
    /// How many nodes. `size` searches a count that is left out.
    #[schemars(default)]
    pub count: u32,
    /// How the nodes are paid for. By default `buy`.
    #[serde(default)]
    pub supply: Supply,
    /// Off the hourly price, in place of `finance.cloud_discount`.
    pub discount: Option<Share>,
    /// The date on which existing nodes go.
    #[serde(default, deserialize_with = "crate::catalog::date")]
    #[schemars(with = "Option<String>")]
    pub retires: Option<Date>,

    /// How several tenants share one GPU. By default `none`.
    #[serde(default)]
    pub sharing: SharingKind,
    /// Tenants on a time-sliced or MPS GPU. By default 4, or as many as the replicas need.
    pub slots: Option<u32>,
    /// Fixed MIG slices on each GPU, such as ["3g.40gb", "2g.20gb"]. Without it, slices are cut on demand.
    pub layout: Option<Vec<String>>,
    /// MIG layouts that idle GPUs change between, as demand asks. `[]` is the whole GPU.
    pub layouts: Option<Vec<Vec<String>>>,
    /// MIG layouts by weekday and hour.
    pub schedule: Option<Vec<LayoutWindow>>,
    /// How long a MIG cut takes. By default "4s".
    pub reconfigure: Option<Time>,
    /// How long jobs may keep a GPU that is due for another layout.
    pub drain: Option<Time>,

    /// Nodes are rented only while they have work, up to `count`.
    #[serde(default)]
    pub elastic: bool,
    /// From renting a node until it can work. By default "5m".
    pub startup: Option<Time>,
    /// How long an idle elastic node is kept.
    pub idle_shutdown: Option<Time>,
    /// For each rental. By default "60s".
    pub minimum_billed: Option<Time>,
    /// How long a job waits for a fixed pool before it rents a node.
    pub burst_after: Option<Time>,

    /// A history of spot nodes on offer, with rows of `time,nodes`. Without it, losses are random.
    pub availability: Option<String>,
    /// The warning before a spot node is lost. By default "2m", or "30s" on `gcp-` and `azure-` nodes.
    pub notice: Option<Time>,
    /// How long a spot node lasts.
    pub lifetime: Option<Spell>,
    /// How long no spot node can be had in place of a lost one.
    pub outage: Option<Spell>,
    /// The share of spot losses that strike the whole pool at once. By default 0.3.
    pub together: Option<Share>,
    /// What stands in for a spot node that is away.
    pub fallback: Option<Fallback>,
    /// Random failures of nodes. Without it, nothing fails.
    pub failures: Option<Failures>,

    /// How many of its nodes took new jobs, from each date on. Before the first, all did.
    pub capacity: Option<Vec<CapacityStep>>,

    /// It takes only jobs of these partitions, and jobs that name none.
    #[serde(default)]
    pub partitions: Vec<String>,
    /// The team that goes first here.
    pub owner: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CapacityStep {
    /// A date, or a time since time zero such as "3d".
    pub at: Edge,
    /// At most the pool's `count`.
    pub nodes: u32,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Fallback {
    OnDemand,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LayoutWindow {
    /// The days on which the window opens. By default all.
    #[serde(default)]
    pub days: Days,
    /// When it opens. By default midnight.
    #[serde(default)]
    pub from: TimeOfDay,
    /// When it closes, which may be on the next day. By default midnight.
    #[serde(default)]
    pub to: TimeOfDay,
    /// The MIG slices while it is open. `[]` is the whole GPU.
    pub layout: Vec<String>,
}

impl PoolEntry {
    pub fn refuse_idle_keys(&self, has_jobs: bool) -> Result<()> {
        macro_rules! only_if {
            ($applies:expr, $needs:expr, $($key:ident),+) => {
                unused(&[$((stringify!($key), self.$key.is_some() && !$applies)),+], $needs)?
            };
        }
        let is_spot = self.supply == Supply::Spot;
        unused(
            &[(
                "elastic",
                self.elastic && !is_spot && self.supply != Supply::OnDemand,
            )],
            "to on-demand and spot pools",
        )?;
        unused(
            &[("owner", self.owner.is_some() && self.elastic)],
            "to pools that are not elastic",
        )?;
        only_if!(!self.supply.is_on_site(), "to rented pools", discount);
        only_if!(
            self.supply == Supply::Existing,
            "with `supply = \"existing\"`",
            retires,
            capacity
        );
        only_if!(
            self.elastic || is_spot,
            "to elastic and spot pools",
            startup
        );
        only_if!(
            self.elastic || self.fallback.is_some(),
            "with `elastic = true`",
            idle_shutdown,
            minimum_billed,
            burst_after
        );
        only_if!(has_jobs, "to studies with jobs", burst_after);
        only_if!(
            is_spot,
            "with `supply = \"spot\"`",
            availability,
            notice,
            lifetime,
            outage,
            together,
            fallback
        );
        only_if!(
            self.availability.is_none(),
            "without an `availability` file",
            lifetime,
            outage,
            together
        );
        only_if!(
            self.sharing == SharingKind::Mig,
            "with `sharing = \"mig\"`",
            layout,
            layouts,
            schedule,
            reconfigure
        );
        only_if!(
            self.schedule.is_some(),
            "with a `schedule` of layouts",
            drain
        );
        only_if!(
            self.layout.is_none() && self.schedule.is_none(),
            "without `layout` and `schedule`",
            layouts
        );
        only_if!(
            self.layout.is_none() || self.schedule.is_some(),
            "to layouts that change",
            reconfigure
        );
        let has_slots = matches!(self.sharing, SharingKind::TimeSlice | SharingKind::Mps);
        only_if!(
            has_slots,
            "with `sharing = \"time-slice\"` or `\"mps\"`",
            slots
        );
        Ok(())
    }
}
