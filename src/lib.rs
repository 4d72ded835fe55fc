//! A capacity simulator for GPU clusters.

mod diagnostic;
mod random;
mod units;

mod trace;

pub use diagnostic::Error;
