//! Everything that runs many simulations, or sums them up.

mod case;
mod complete;
mod conclude;
mod describe;
mod doubts;
mod edge;
pub(crate) mod estimate;
mod evaluate;
mod featured;
mod fingerprint;
mod replay;
pub(crate) mod shard;
mod simulator;
pub(crate) mod size;
mod sweep;
mod verdict;

pub(crate) use doubts::of_length;
pub(crate) use evaluate::Planner;
pub(crate) use replay::Replay;
pub(crate) use sweep::Sweep;
