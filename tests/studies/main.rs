//! Whole studies with answers that come from theory or from a sum worked out beside them.

mod bad_input;
mod commands;
mod costs;
mod lab;
mod long_runs;
mod random_studies;
mod scheduling;
mod serving;
mod sharing;
mod sizing;
mod supply;
mod theory;
mod waits;
