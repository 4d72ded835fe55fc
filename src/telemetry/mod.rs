//! GPU and host metrics as time series, each put with its GPU or host and in one unit.
//!
//! Its formats are in the same list as those of traces. Each gives series, or a table that `table`
//! turns into them.

mod host;
mod jobs;
mod labels;
mod measure;
mod read;
mod readings;
mod table;

pub(crate) use jobs::describe_jobs;
pub(crate) use measure::Measure;
pub(crate) use read::read;
pub(crate) use readings::{GpuMetrics, Reading, Telemetry};
