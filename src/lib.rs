//! A capacity simulator for GPU clusters.

mod diagnostic;
mod random;
mod units;

mod catalog;
mod perf;
mod telemetry;
mod trace;

mod cluster;
mod sim;
mod study;

pub mod cli;
mod cost;
mod plan;
mod report;

pub use diagnostic::Error;
