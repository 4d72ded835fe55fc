//! The study file as typed, then a validated study, then design specs and concrete designs. The
//! engine sees only the last.

mod assumption;
mod autoscale;
mod calendar;
mod changes;
mod check;
mod clause;
mod demand;
mod deployment;
mod deployment_entry;
mod design;
mod extends;
mod family;
mod file;
mod finance;
mod jobs_entry;
mod keys;
mod limits;
mod load;
mod minimize;
mod objective;
mod overrides;
mod pool;
mod pool_entry;
mod repricing;
mod request_logs;
mod resolve;
mod reuse_entry;
mod scheduler;
mod schema;
mod service_entry;
mod spec;
mod spot_histories;
mod sweep;
mod tier_entry;
mod timetable;
mod traces;
mod traffic;
mod workloads;

pub(crate) use assumption::Assumption;
pub(crate) use autoscale::{Autoscale, Feedback, Metric, Rule};
pub(crate) use changes::{Change, ChangeKind, Changes};
pub(crate) use clause::{Clause, Measure};
pub(crate) use demand::Demand;
pub(crate) use deployment::{Deployment, EngineLimits, KvTransfer, Offload, ReplicaRole};
pub(crate) use design::{Design, OpenDeployment, OpenDesign, Replicas, Role, SavingsPlan};
pub(crate) use family::{Choice, Family, with_index};
pub(crate) use file::Study;
pub(crate) use finance::Finance;
pub(crate) use keys::{Keys, effective_keys};
pub(crate) use limits::Limits;
pub(crate) use load::{GrowthFrom, Level, Load};
pub(crate) use minimize::Minimize;
pub(crate) use objective::{JobObjective, RequestLimits, RequestObjective, Target, Weight};
pub(crate) use pool::{
    Elastic, Failures, Layout, LayoutChange, MigPlan, Pool, PoolId, Sharing, SharingKind, Spell,
    Spot, SpotModel, SpotSource, Supply,
};
pub(crate) use repricing::{Price, PriceChange};
pub(crate) use scheduler::{
    BaselineQuotas, Blocked, Downtime, Holds, Order, PlacementRule, QueueRules, Scheduler,
    TeamRules, UserLimits,
};
pub(crate) use schema::schema;
pub(crate) use spec::{DesignSpec, ScalingTarget};
pub(crate) use sweep::{Axis, AxisKind};
pub(crate) use timetable::Timetable;
pub(crate) use traces::Evidence;
pub(crate) use traffic::{PrefixCache, Tier, Traffic};
pub(crate) use workloads::{
    Checkpoint, JobStream, Routing, Service, SliceName, SpeedOnGpu, TokenPrices, Typical, Workloads,
};
