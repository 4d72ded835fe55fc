//! Rows as the formats give them, in file order and on the log's own clock, and their way to a
//! sorted trace.

mod bucket;
mod conversations;
mod hidden;
mod jobs;
mod requests;
mod window;

pub(super) use bucket::{Bin, Bucket, Tokens};
pub(crate) use hidden::HiddenDemand;
pub(super) use jobs::{JobLog, JobRow, Unstarted, identity};
pub(super) use requests::{Details, RequestLog};
