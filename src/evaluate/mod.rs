//! A design under a scenario to an outcome, and from outcomes to the design's entry in the results.
//!
//! The `Evaluator` runs every simulation of a cluster, and remembers outcomes by a typed key. The
//! `Planner` asks it whatever a study wants to know of one design.

mod archive;
mod bisect;
mod costing;
mod delay;
mod describe;
mod draws;
mod evaluator;
mod excerpt;
pub(crate) mod featured;
mod interval;
mod key;
mod limits;
mod logged;
mod memo;
mod patience;
mod placement;
mod planner;
mod replay;
mod runway;
mod scenario;
mod session;
mod store;
mod verdict;
pub(crate) mod warnings;

pub(crate) use archive::Archive;
pub(crate) use bisect::{bisect, largest_factor};
pub(crate) use evaluator::{Evaluator, is_steady};
pub(crate) use key::DesignKey;
pub(crate) use limits::breaches;
pub(crate) use patience::NARROW_MISS;
pub(crate) use placement::replicas_price;
pub(crate) use planner::{Evaluated, Planner};
pub(crate) use replay::Replay;
pub(crate) use runway::runway;
pub(crate) use scenario::Scenario;
pub(crate) use session::Session;
