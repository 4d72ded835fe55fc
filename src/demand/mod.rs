//! Workloads on one clock, at a given load: describing, shaping, sampling, scaling, aligning and
//! repeating them.
//!
//! `load` takes a study's `trace` key through the first four. `align` then puts all of a study's
//! traces on one clock.

mod align;
mod copies;
mod days;
mod described;
mod episodes;
mod generator;
mod load;
mod loaded;
mod parts;
mod room;
mod sample;
mod scale;
mod shape;
pub(crate) mod synth;
mod write;

pub(crate) use align::{SOME_MONDAY, align};
pub(crate) use copies::{Copies, Incoming};
pub(crate) use generator::{Arrivals, Lengths, Load};
pub(crate) use load::{read_jobs, read_requests, read_sample};
pub(crate) use loaded::Loaded;
pub(crate) use parts::rejoin;
pub(crate) use scale::{Factors, between, scale};
pub(crate) use write::{write_availability, write_jobs, write_requests};

#[cfg(test)]
mod tests;
