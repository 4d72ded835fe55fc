//! The study file as typed, then a validated study, then concrete designs. The engine sees only the last.

mod autoscale;
mod check;
mod demand;
mod deployment;
mod design;
mod family;
mod file;
mod finance;
mod jobs_entry;
mod limits;
mod objective;
mod pool;
mod scheduler;
mod schema;
mod service_entry;
mod sweep;
mod timetable;
mod traces;
mod workloads;

pub(crate) use autoscale::{Autoscale, Feedback, Metric, Rule};
pub(crate) use demand::{Demand, Load};
pub(crate) use design::*;
pub(crate) use family::{Choice, Family};
pub(crate) use file::Study;
pub(crate) use finance::Finance;
pub(crate) use limits::Limits;
pub(crate) use objective::{JobObjective, RequestLimits, RequestObjective, Target, Weight};
pub(crate) use scheduler::{Blocked, Order, PlacementRule, Scheduler, TeamRules, UserLimits};
pub(crate) use schema::schema;
pub(crate) use timetable::Timetable;
pub(crate) use traces::Evidence;
pub(crate) use workloads::{
    Checkpoint, JobStream, PrefixCache, Routing, Service, SliceName, SpeedOnGpu, TokenPrices, Typical, Workloads,
};
