//! The event loop. No I/O, no prices.

mod calendar;
mod distribution;
mod min_tree;
mod serving;
mod tally;

pub(crate) use distribution::Distribution;
pub(crate) use serving::{Clock, Finished, ReplicaEngine, Work};
pub(crate) use tally::Tally;
