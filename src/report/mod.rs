//! Results as tables and files.

pub(crate) mod calibration;
mod case;
pub(crate) mod catalog;
pub(crate) mod designs_csv;
pub(crate) mod json;
pub(crate) mod knee;
mod listing;
pub(crate) mod prediction;
pub(crate) mod profile;
pub(crate) mod records;
mod shortlist;
pub(crate) mod table;
pub(crate) mod waits;
mod words;
