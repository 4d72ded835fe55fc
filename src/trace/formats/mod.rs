//! A file for each format. Each adds the rows of one table to a log.

pub(super) mod jobs;
pub(super) mod requests;
