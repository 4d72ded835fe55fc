//! The event loop. No I/O, no prices.

mod backlog;
mod buckets;
mod calendar;
mod distribution;
mod fleet;
mod jobs;
mod meter;
mod min_tree;
mod serving;
mod site;

mod tally;
mod treap;
mod world;

pub(crate) use distribution::Distribution;
pub(crate) use fleet::fixed_placements;
pub(crate) use jobs::{Breakdown, Fate, JobScore, WaitCause};
pub(crate) use meter::{PoolUsage, Timeline, Usage};
pub(crate) use serving::{Clock, Finished, ReplicaEngine, ServiceScore, TrafficScore, Work};
pub(crate) use tally::Tally;
pub(crate) use world::{Detail, Outcome, obstacle, simulate};
