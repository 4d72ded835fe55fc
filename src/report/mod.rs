//! Results as tables and files.

pub(crate) mod calibration;
mod case;
pub(crate) mod catalog;
mod chart;
mod designs_csv;
mod document;
pub(crate) mod failure;
pub(crate) mod files;
mod grid;
mod html;
pub(crate) mod json;
pub(crate) mod knee;
mod knee_page;
mod listing;
mod markdown;
mod operator;
pub(crate) mod prediction;
mod procurement;
pub(crate) mod profile;
mod profile_page;
pub(crate) mod records;
mod shortlist;
pub(crate) mod terminal;
pub(crate) mod waits;
mod words;
mod workbook;
