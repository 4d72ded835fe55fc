//! A workload as it was read, before it is put on a study's clock.

use std::path::PathBuf;

use indexmap::IndexMap;

use crate::diagnostic::Warning;
use crate::table::Moment;
use crate::trace::{HiddenDemand, Tally, TraceSpec};
use crate::units::rounded;

/// A workload, and the account of where it came from.
#[derive(Clone, Debug)]
pub(crate) struct Loaded<T> {
    pub trace: T,
    /// As the user typed it; empty for a described workload.
    pub path: String,
    pub files: Vec<PathBuf>,
    sheet: Option<String>,
    /// Its time zero on its file's clock. Work that was described or shaped has none.
    pub(super) zero: Option<Moment>,
    pub format: &'static str,
    /// The work was described, generated or given a shape, not recorded.
    pub is_assumed: bool,
    /// The system turned work away or kept it waiting, so an answer from its log is a lower bound.
    pub is_saturated: bool,
    pub hidden: HiddenDemand,
    /// Rows that are not replayed, by reason.
    pub skipped: IndexMap<&'static str, u64>,
    pub warnings: Vec<Warning>,
    /// Sentences for the results: what was left out or assumed.
    pub notes: Vec<String>,
}

impl<T> Loaded<T> {
    pub(super) fn new(trace: T, hidden: HiddenDemand, spec: &TraceSpec, mut tally: Tally) -> Self {
        if let Some(factor) = spec.scale {
            tally.note(format!("The load is scaled by {}.", rounded(factor, 3)));
        }
        Self {
            trace,
            path: spec.path.clone(),
            notes: tally.all_notes(),
            files: tally.files,
            sheet: spec.sheet.clone(),
            zero: tally.origin.map(|origin| origin.zero),
            format: tally.format,
            is_assumed: tally.is_assumed,
            is_saturated: hidden.is_saturated,
            hidden,
            skipped: tally.skipped,
            warnings: tally.warnings,
        }
    }

    pub(super) fn has_the_file_of(&self, other: &Self) -> bool {
        self.files == other.files && self.sheet == other.sheet
    }
}
