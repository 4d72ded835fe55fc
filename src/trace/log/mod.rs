//! Rows as the formats give them, in file order and on the log's own clock, and their way to a sorted trace.

mod hidden;
mod jobs;
mod requests;
mod window;

pub(crate) use hidden::Hidden;
pub(super) use jobs::{JobLog, JobRow, Unstarted, identity};
pub(super) use requests::{Details, RequestLog};
