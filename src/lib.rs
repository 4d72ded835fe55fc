//! A capacity simulator for GPU clusters.

mod diagnostic;
mod random;
mod units;

mod catalog;
mod perf;
mod trace;

pub use diagnostic::Error;
