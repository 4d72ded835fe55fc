//! Replays request and job traces on candidate GPU clusters, and reports SLA compliance,
//! utilization and cost.
//!
//! A *study* is a TOML file. It names the work (services with request traces, and streams of queued
//! jobs), the SLAs that the work must keep, and *designs*: pools of nodes, the replicas of each
//! service, and a scheduler. Each design is simulated event by event, with services and jobs on the
//! same hardware, and then costed.
//!
//! ```
//! let text = r#"
//!     version = 1
//!
//!     [jobs.training]
//!     trace = "traces/training.csv"
//!     sla = [{ wait = "4h", share = 0.9 }]
//!
//!     [designs.owned.pools.main]
//!     node = "server-8x-h100"
//!     count = { from = 1, to = 12 }
//! "#;
//! let results = gpuplan::Study::from_toml(text, env!("CARGO_MANIFEST_DIR"))?.run()?;
//! assert!(results.recommended().is_some_and(|name| name.starts_with("owned main.count=")));
//! println!("{results}");
//! # Ok::<(), gpuplan::Error>(())
//! ```

#![warn(missing_docs)]

// Each uses only those before it. docs/architecture.md says what they do.
mod diagnostic;
mod random;
mod units;

mod catalog;

mod table;

mod trace;

mod telemetry;

mod demand;

mod perf;

mod study;

mod benchmark;

mod cluster;

mod sim;

mod ledger;

mod results;

mod evaluate;

mod search;

mod case;

mod compare;

mod load_test;

mod profile;

mod draft;

mod calibrate;

mod knee;

mod report;

mod api;
/// For the binary only; it is no part of the library's promise.
#[doc(hidden)]
pub mod cli;

pub use api::{Results, Study};
pub use diagnostic::Error;
