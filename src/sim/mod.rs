//! The event loop. No I/O, no prices.

mod backlog;
mod calendar;
mod distribution;
mod jobs;
mod meter;
mod min_tree;
mod serving;
mod site;
mod supply;
mod tally;
mod world;

pub(crate) use distribution::Distribution;
pub(crate) use jobs::{Breakdown, Fate, JobScore, WaitCause};
pub(crate) use meter::{PoolUsage, Timeline, Usage};
pub(crate) use serving::{Clock, Finished, ReplicaEngine, Work, first_seats};
pub(crate) use tally::Tally;
pub(crate) use world::{Detail, Outcome, obstacle, simulate};
