//! Benchmark results, from any of the tools that make them, as rows of one kind.
//!
//! One of `formats` turns a file into partial runs. The command line fills their gaps, and each
//! becomes a `Row`.

mod format;
mod formats;
mod json;
mod line;
mod measure;
mod partial_run;
mod pools;
mod read;
mod row;
mod subject;

pub(crate) use measure::{Measure, Measures};
pub(crate) use partial_run::PartialRun;
pub(crate) use read::read;
pub(crate) use row::Row;
pub(crate) use subject::Subject;
