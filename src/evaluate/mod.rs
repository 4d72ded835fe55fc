//! A design under a scenario to an outcome, and from outcomes to the design's entry in the results.
//!
//! The `Evaluator` runs every simulation of a cluster, and remembers outcomes by a typed key. The
//! `Planner` asks it whatever a study wants to know of one design.

mod bisect;
mod complete;
mod costing;
mod delay;
mod describe;
mod draws;
mod evaluator;
pub(crate) mod featured;
mod fill;
mod interval;
mod key;
mod limits;
mod logged;
mod memo;
mod planner;
mod replay;
mod runway;
mod scenario;
mod verdict;
pub(crate) mod warnings;

pub(crate) use bisect::{bisect, largest_factor};
pub(crate) use complete::replicas_price;
pub(crate) use evaluator::{Evaluator, is_steady};
pub(crate) use key::DesignKey;
pub(crate) use limits::breaches;
pub(crate) use planner::{Evaluated, Planner};
pub(crate) use replay::Replay;
pub(crate) use runway::runway;
pub(crate) use scenario::Scenario;
