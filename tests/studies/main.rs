//! Whole studies with answers that come from theory or from a sum worked out beside them.

mod bad_input;
mod command_line;
mod commands;
mod compare;
mod costs;
mod demand;
mod keys;
mod lab;
mod large_models;
mod layout;
mod ledger;
mod long_runs;
#[cfg(unix)]
mod manual;
mod minimize;
mod money;
mod optimum;
mod overwriting;
mod placement;
mod policy;
mod prefix_cache;
mod random_studies;
mod range;
mod released;
mod resuming;
mod sampling;
mod scheduling;
mod schema;
mod serving;
mod sharing;
mod sizing;
mod supply;
mod theory;
mod tiers;
mod waits;
mod what_if;
