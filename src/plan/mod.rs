//! Everything that runs many simulations, or sums them up.

pub(crate) mod benchmark;
pub(crate) mod calibrate;
mod case;
mod complete;
mod conclude;
mod describe;
mod doubts;
mod edge;
mod effort;
pub(crate) mod estimate;
mod evaluate;
mod featured;
mod fingerprint;
pub(crate) mod init;
pub(crate) mod inputs;
pub(crate) mod knee;
pub(crate) mod load_test;
pub(crate) mod predict;
pub(crate) mod profile;
mod replay;
pub(crate) mod results;
pub(crate) mod shard;
mod simulator;
pub(crate) mod size;
mod sweep;
mod verdict;
pub(crate) mod waits;

pub(crate) use doubts::of_length;
pub(crate) use evaluate::Planner;
pub(crate) use replay::Replay;
pub(crate) use sweep::Sweep;
