//! The study file as typed, then a validated study, then concrete designs. The engine sees only the last.

mod autoscale;
mod check;
mod design;
mod objective;
mod scheduler;
mod timetable;
mod workloads;

pub(crate) use autoscale::{Autoscale, Feedback, Metric, Rule};
pub(crate) use design::*;
pub(crate) use objective::{JobObjective, Period, RequestLimits, RequestObjective, Target, Weight};
pub(crate) use scheduler::{Blocked, Downtime, Holds, Order, PlacementRule, Scheduler, TeamRules, UserLimits};
pub(crate) use timetable::Timetable;
pub(crate) use workloads::{Checkpoint, JobStream, PrefixCache, Routing, Service, SliceName, Workloads};
