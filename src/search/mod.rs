//! Going through a study's designs: all of them in a sweep, or as few as it takes to find the
//! cheapest.

mod conclude;
pub(crate) mod estimate;
mod reproduce;
pub(crate) mod shard;
pub(crate) mod size;
mod sweep;

pub(crate) use sweep::Sweep;
