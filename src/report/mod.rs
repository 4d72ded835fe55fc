//! Results as tables and files.

pub(crate) mod calibration;
mod case;
pub(crate) mod catalog;
mod chart;
pub(crate) mod designs_csv;
mod document;
pub(crate) mod files;
mod html;
pub(crate) mod json;
pub(crate) mod knee;
mod listing;
mod markdown;
pub(crate) mod prediction;
mod procurement;
pub(crate) mod profile;
pub(crate) mod records;
mod shortlist;
pub(crate) mod table;
pub(crate) mod waits;
mod words;
